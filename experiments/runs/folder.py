"""The run folder: claimed by one process, resumable, and never overwritten."""

import contextlib
import hashlib
import importlib.metadata
import json
import math
import platform
import shutil
import time
import zipfile
from collections.abc import Collection, Iterator, Mapping
from pathlib import Path
from typing import TYPE_CHECKING, Any

from common.errors import InputError, about, decoding, listing
from common.files import SCRATCH_PREFIX, atomic, write_text
from common.limits import check_memory
from common.versions import FORMAT_VERSION, check_format
from experiments.shared import models

if TYPE_CHECKING:
    import keras

MODEL, RESULTS, REPORT, TENSORBOARD = "model.keras", "results.json", "report.html", "tensorboard"
_IDENTITY, _LOCK, _CHECKPOINT, _CURVES = "run.json", ".lock", "checkpoint.keras", "curves.json"
_IDENTITY_KEYS = {"model", "seed", "fingerprint", "settings"}
_LIBRARIES = ("gzsl", "tensorflow", "keras", "ltn", "numpy", "scipy", "networkx")


class Run:
    """A folder for the run that `identity` describes. `results.json` appears last, and ends it.

    Args:
        folder: By default, one under `runs/` that is named after the identity.
        identity: All that decides the result: model, settings, seed and the data's fingerprint.
        changed: The names of the settings that the user gave.
    """

    def __init__(
        self, folder: str | Path | None, identity: Mapping[str, Any], changed: Collection[str] = ()
    ) -> None:
        self._changed = {*changed, "axioms", "weights"}
        self.identity = json.loads(json.dumps(identity))
        digest = hashlib.sha256(json.dumps(identity, sort_keys=True).encode()).hexdigest()
        name = identity["model"].rpartition(":")[2]
        self.folder = Path(folder or f"runs/{name}-{digest[:8]}").expanduser()
        self.seconds: dict[str, float] = {}

    @contextlib.contextmanager
    def claimed(self) -> Iterator[dict[str, Any] | None]:
        """Holds the folder against other processes. Yields the results if it is finished."""
        from filelock import FileLock, Timeout

        check_folder(self.folder)
        self.folder.mkdir(parents=True, exist_ok=True)
        try:
            lock = FileLock(self.folder / _LOCK).acquire(blocking=False)
        except Timeout:
            raise InputError(f"Another run is using {self.folder}. Choose another --out.") from None
        with lock:
            finished = (self.folder / RESULTS).exists()
            begun = finished or any((self.folder / name).exists() for name in (_CHECKPOINT, MODEL))
            if begun and not self._is(_read_json(self.folder / _IDENTITY)):
                raise InputError(
                    f"{self.folder} holds {'a finished' if finished else 'an unfinished'} run with "
                    "other data or settings. Choose another --out."
                )
            if finished and not (self.folder / MODEL).exists():
                raise InputError(
                    f"{self.folder} has this run's figures, but its {MODEL} is missing. "
                    "Put it back, or choose another --out to train again."
                )
            if not begun:
                _require_only(self.folder, _LOCK, _IDENTITY, _CURVES, TENSORBOARD)
                write_text(self.folder / _IDENTITY, json.dumps(self.identity, indent=2))
                shutil.rmtree(self.folder / TENSORBOARD, ignore_errors=True)
            yield read_results(self.folder) if finished else None
            if not finished:
                for name in (_CHECKPOINT, _CURVES):
                    (self.folder / name).unlink(missing_ok=True)

    def _is(self, saved: dict[str, Any]) -> bool:
        """A run of an earlier release lacks the newer settings, which must then be left alone."""
        ours, name = self.identity["settings"].items(), self.identity["model"]
        shared = {k: v for k, v in ours if k in saved["settings"] or k in self._changed}
        retired = models.settings_class(name).RETIRED if name in models.MODELS else {}
        shared |= {k: v for k, v in retired.items() if k in saved["settings"]}
        return saved == self.identity | {"settings": shared}

    @contextlib.contextmanager
    def phase(self, name: str) -> Iterator[None]:
        start = time.perf_counter()
        yield
        self.seconds[name] = round(time.perf_counter() - start, 2)

    def save_checkpoint(self, model: keras.Model, curves: list[dict[str, float]]) -> None:
        # The curves go first: they may then run ahead of the model, but never lag.
        write_text(self.folder / _CURVES, json.dumps(curves))
        save_model(model, self.folder / _CHECKPOINT)

    def load_checkpoint(self) -> tuple[Any, list[dict[str, float]]]:
        """The model and each epoch's logs, or None and no logs."""
        if not (self.folder / _CHECKPOINT).exists():
            return None, []
        return load_model(self.folder / _CHECKPOINT, True), _read_json(self.folder / _CURVES)

    def finish(self, results: Mapping[str, Any]) -> dict[str, Any]:
        from common import devices

        versions = {name: importlib.metadata.version(name) for name in _LIBRARIES}
        results = {
            **results,
            "versions": versions | {"python": platform.python_version()},
            "device": devices.description(),
            "seconds": self.seconds,
            "format_version": FORMAT_VERSION,
        }
        write_text(self.folder / RESULTS, json.dumps(results, indent=2) + "\n")
        return results


def check_folder(folder: str | Path | None) -> None:
    """Refuses an output folder that holds anything but a run."""
    if not folder:
        return
    path = Path(folder).expanduser()
    if path.exists() and not _is_run(path):
        _require_only(path, _LOCK)


def _is_run(folder: Path) -> bool:
    """Whether gzsl wrote the folder's `run.json`. Other programs use that name too."""
    try:
        identity = _read_json(folder / _IDENTITY)
    except InputError:
        return False
    return isinstance(identity, dict) and set(identity) == _IDENTITY_KEYS


def _require_only(folder: Path, *names: str) -> None:
    def is_ours(path: Path) -> bool:
        if path.name == _LOCK:  # Taking a lock empties its file.
            return not path.stat().st_size
        return path.name in (*names, "lost+found") or path.name.startswith(SCRATCH_PREFIX)

    if not folder.is_dir() or not all(map(is_ours, folder.iterdir())):
        raise InputError(f"{folder} exists and is not a run folder. Choose another --out.")


def percent(figures: Mapping[str, float]) -> dict[str, float | None]:
    """Fractions in percent, with None for what could not be measured."""
    return {
        k: None if math.isnan(v) else round(100 * v, 3) for k, v in figures.items() if k != "loss"
    }


def read_results(folder: Path) -> dict[str, Any]:
    if not (folder / RESULTS).is_file():
        hint = " Repeat the command that began it." if _is_run(folder) else ""
        raise InputError(f"{folder} is not a finished run: it has no {RESULTS}.{hint}")
    results = _read_json(folder / RESULTS)
    check_format(isinstance(results, dict) and results.get("format_version"), str(folder))
    settings = results.get("settings")
    if lacking := [key for key in sorted(_IDENTITY_KEYS) if key not in results]:
        raise InputError(f"{folder / RESULTS} is damaged: it lacks {listing(lacking)}.")
    if not isinstance(settings, dict):
        raise InputError(f"{folder / RESULTS} is damaged: its settings are {settings!r}.")
    return results


def check_zero_shot_run(folder: Path) -> dict[str, Any]:
    results = read_results(folder)
    if results.get("model") == "few_shot":
        raise InputError(f"{folder} is a few-shot run. Only predict takes one, with --support.")
    return results


def weights_digest(model: keras.Model) -> str:
    weights = b"".join(weight.tobytes() for weight in model.get_weights())
    return hashlib.sha256(weights).hexdigest()[:16]


def save_model(model: keras.Model, path: Path) -> None:
    with atomic(path) as draft:
        model.save(draft)


def load_model(path: Path, to_train: bool = False) -> Any:
    """Builds only classes that are already registered, and imports nothing that the file names."""
    import keras

    from common.model import ZeroShotModel
    from proto_ltn import FewShotProtoLTN

    for name in models.MODELS:
        models.model_class(name)
    with decoding(path, "a saved model"), about(path):
        with zipfile.ZipFile(path) as archive:
            check_memory("Loading it", 2 * sum(member.file_size for member in archive.infolist()))
            saved = json.loads(archive.read("config.json"))
        name = str(saved.get("registered_name"))
        model_class = keras.saving.get_registered_object(name)
        if model_class is None and "classes" in saved["config"] and ">" in name:
            module = saved.get("module") or name.partition(">")[0]
            raise InputError(
                f"Its model, {name}, is not gzsl's own. If you trust it, pass --import={module}."
            )
        if not (
            isinstance(model_class, type)
            and issubclass(model_class, ZeroShotModel | FewShotProtoLTN)
        ):
            raise InputError("This is not a gzsl model.")
        check_format(saved["config"].get("format_version"), "The model")
        return keras.saving.load_model(path, compile=to_train, safe_mode=True)


def _read_json(path: Path) -> Any:
    with decoding(path, "JSON"):
        return json.loads(path.read_bytes())
