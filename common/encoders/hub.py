"""Where a pretrained model's files are, and which weights they hold."""

import contextlib
import functools
import hashlib
import json
import re
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Any, NamedTuple

from common.data.source import Source
from common.errors import InputError, decoding, optional

_WEIGHTS = ("*.safetensors", "*.h5")
_NEEDED = ["*.json", "*.safetensors", "*.weights.h5"]
CARD = "README.md"
_ON_HUB = re.compile(r"(hf://)?(?P<name>\w[\w.-]*(/[\w.-]+)?)(@(?P<revision>.+))?")


class Files(NamedTuple):
    """A model's `name` without any revision, its `folder`, and its commit if it is on the hub."""

    name: str
    folder: Path
    revision: str | None = None

    def json(self, name: str) -> Any:
        """The contents of one of them, which are empty if it is not there."""
        with decoding(f"{name} of {self.name}", "JSON"):
            path = self.folder / name
            return json.loads(path.read_bytes()) if path.exists() else {}

    @property
    def is_siglip(self) -> bool:
        return self.json("config.json").get("model_type") == "siglip"

    @property
    def digest(self) -> str:
        paths = sorted(path for pattern in _WEIGHTS for path in self.folder.glob(pattern))
        each = (_digest(path, path.stat().st_size, path.stat().st_ctime_ns) for path in paths)
        return hashlib.sha256(b"".join(each)).hexdigest()[:16]


@functools.cache
def _digest(path: Path, *_version: int) -> bytes:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").digest()


def find(name: str, revision: str | None = None, is_described: bool = False) -> Files:
    """A folder, a model on the Hugging Face hub, or a keras-hub preset. It is downloaded only once.

    Args:
        is_described: Whether a run has recorded how to use it, so that its card is not needed.
    """
    if (folder := Path(name).expanduser()).is_dir():
        return Files(str(folder.resolve()), folder)
    on_hub = _ON_HUB.fullmatch(name)
    if not on_hub and "://" not in name:
        raise InputError(
            f"The backbone {name} is not a folder. If it has moved, give its place as --backbone."
        )
    with decoding(f"The backbone {name}", "a folder or a model on the hub"):
        if not on_hub or (
            "/" not in name and name in optional("keras_hub").models.Backbone.presets
        ):
            get_file = optional("keras_hub.src.utils.preset_utils").get_file
            files = ("config.json", "metadata.json", "image_converter.json", "model.weights.h5")
            return Files(name, Path([get_file(name, file) for file in files][-1]).parent)
        folder = _snapshot(on_hub["name"], on_hub["revision"] or revision, is_described)
    return Files(f"hf://{on_hub['name']}", folder, folder.name)


def _snapshot(name: str, revision: str | None, is_described: bool) -> Path:
    hub = optional("huggingface_hub")
    download = functools.partial(hub.snapshot_download, name, revision=revision)
    with contextlib.suppress(OSError):
        folder = Path(download(allow_patterns=_NEEDED, local_files_only=True))
        # Other programs fill the same cache, with only the files that they need.
        has_weights = any(path for pattern in _WEIGHTS for path in folder.glob(pattern))
        if has_weights and (is_described or (folder / CARD).exists()):
            return folder
    with optional("huggingface_hub.utils.tqdm").disable_progress_bars():
        return Path(download(allow_patterns=[*_NEEDED, CARD]))


def kind_on_hub(name: str) -> str | None:
    """The `model_type` of `hf://NAME`, without fetching its weights."""
    hub, parts = optional("huggingface_hub"), _ON_HUB.fullmatch(name)
    if not parts:
        return None
    with decoding(f"The backbone {name}", "a model on the hub"):
        file = {"repo_id": parts["name"], "filename": "config.json", "revision": parts["revision"]}
        path = hub.try_to_load_from_cache(**file)
        path = path if isinstance(path, str) else hub.hf_hub_download(**file)
        return json.loads(Path(path).read_bytes()).get("model_type")


def places_of(names: Iterable[str | Path], sources: Sequence[Source]) -> dict[str, str]:
    """Where each named model is, under its weights, which must be those of one of the `sources`."""
    own = {view.weights for each in sources for view in (each, *(v for _, v in each.views))}
    places = {}
    for files in (find(str(name), is_described=True) for name in names):
        if files.digest not in own:
            raise InputError(f"The weights of {files.name} are those of no network of the run's.")
        places[files.digest] = f"{files.name}@{files.revision}" if files.revision else files.name
    return places
