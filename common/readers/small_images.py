"""A folder of small images for few-shot learning, split by class."""

import re
import tarfile
from collections import defaultdict
from collections.abc import Iterator, Sequence
from pathlib import Path, PurePosixPath
from typing import NamedTuple

import numpy as np
from PIL import Image

from common.data.dataset import PARTS
from common.errors import InputError, decoding
from common.files import is_hidden
from common.limits import check_limit, check_memory
from common.names import plain
from common.readers.charsets import read_text
from common.readers.photos import find_photos, is_photo
from common.readers.pixels import decode
from common.reading import Reading

_PARTS = ("train", "val", "test")


class Part(NamedTuple):
    """Examples of any shape, their labels, and the name of each label."""

    examples: np.ndarray
    labels: np.ndarray
    names: tuple[str, ...]


def read_small_images(folder: Path, size: int, seed: int = 0) -> dict[str, Part]:
    """The parts `train`, `test` and perhaps `val`, as `[n, size, size, channels]` from 0 to 1.

    Each folder that holds images is a class, whether on disk or inside `images.tar[.gz|.xz]`.
    `train.txt`, `val.txt` and `test.txt` list each part's classes by the end of their path;
    `/rot090` after one makes a class of its images turned by that angle. Without those lists, the
    folders `train`, `val` and `test` are the parts. Without either, classes are dealt at random:
    64%, 16% and 20%.
    """
    reading = Reading()
    classes: dict[str, list[np.ndarray]] = defaultdict(list)
    for count, (name, content) in enumerate(sorted(_files(folder, reading))):
        if not count % 1000:
            check_memory("The images", 50_000 * size**2)
        classes[str(PurePosixPath(name).parent)].append(np.asarray(_small(content, name, size)))
    images = {name: np.stack(pictures) for name, pictures in classes.items()}
    if all((pictures == pictures[..., :1]).all() for pictures in images.values()):
        images = {name: pictures[..., :1] for name, pictures in images.items()}

    if any((folder / f"{part}.txt").exists() for part in _PARTS):
        chosen, how = _listed(folder, images), "as listed"
    elif any(_part_of(name) for name in images):
        chosen, how = _by_folder(folder, images), "by their folders"
    else:
        order = np.random.default_rng(seed).permutation(list(images))
        dealt = np.split(order, [round(share * len(order)) for share in (0.64, 0.8)])
        chosen = [{str(name): images[name] for name in names} for names in dealt]
        how = "dealt at random"
    shares = ", ".join(
        f"{len(members)} {part}" for part, members in zip(_PARTS, chosen, strict=True)
    )
    if not chosen[0] or not chosen[2]:
        raise InputError(f"{folder} needs classes to train on and to test on. It has {shares}.")
    reading.read(folder, f"{shares} classes, {how}")
    reading.announce()
    return {
        part: Part(
            np.concatenate(list(members.values())) / np.float32(255),
            np.arange(len(members)).repeat([len(pictures) for pictures in members.values()]),
            tuple(members),
        )
        for part, members in zip(_PARTS, chosen, strict=True)
        if members
    }


def _small(content: bytes, name: object, size: int) -> Image.Image:
    return decode(content, name).resize((size, size), Image.Resampling.LANCZOS)


def as_small_images(paths: Sequence[Path], size: int, channels: int) -> np.ndarray:
    """Further images, for a model that trained on such."""
    images = (_small(path.read_bytes(), path, size) for path in paths)
    pixels = np.stack(
        [np.asarray(image.convert("L" if channels == 1 else "RGB")) for image in images]
    )
    return pixels.reshape(len(paths), size, size, channels) / np.float32(255)


def _part_of(name: str) -> str | None:
    """The part named by a folder above the class's own."""
    return next((PARTS[plain(step)] for step in name.split("/")[:-1] if plain(step) in PARTS), None)


def _by_folder(folder: Path, images: dict[str, np.ndarray]) -> list[dict[str, np.ndarray]]:
    owners: dict[str, str] = {}
    for name in images:
        if _part_of(name) is None:
            raise InputError(f"{folder} is split into parts, but {name!r} is in none of them.")
        within = "/".join(step for step in name.split("/") if plain(step) not in PARTS)
        if owners.setdefault(within, name) != name:
            raise InputError(
                f"{folder} has both {owners[within]!r} and {name!r}. Few-shot learning tests on "
                "classes that it never trained on, so each must be in one part only."
            )
    return [{name: images[name] for name in images if _part_of(name) == part} for part in _PARTS]


def _files(folder: Path, reading: Reading) -> Iterator[tuple[str, bytes]]:
    """Each image's path and content. An archive is read in memory, and never unpacked."""
    archive = min(folder.glob("images.tar*"), default=None)
    if archive is None:
        root = folder / "images" if (folder / "images").is_dir() else folder
        for path in find_photos(root, reading):
            yield path.relative_to(root).as_posix(), path.read_bytes()
        return
    with decoding(archive, "a tar archive"), tarfile.open(archive) as members:
        for member in members:
            check_limit("unpacked bytes", member.offset + member.size)
            path = Path(member.name)
            if member.isfile() and is_photo(path) and not is_hidden(path):
                yield member.name, members.extractfile(member).read()  # type: ignore[union-attr]


def _listed(folder: Path, images: dict[str, np.ndarray]) -> list[dict[str, np.ndarray]]:
    endings = defaultdict(list)
    for name in images:
        steps = name.split("/")
        for start in range(len(steps)):
            endings["/".join(steps[start:])].append(name)
    owners: dict[str, Path] = {}
    parts = []
    for path in (folder / f"{part}.txt" for part in _PARTS):
        with decoding(path, "a list of classes"):
            text = read_text(path, Reading()) if path.exists() or path.stem != "val" else ""
        lines = text.replace("\\", "/").splitlines()
        members = {}
        for line in filter(None, map(str.strip, lines)):
            ending, angle = re.fullmatch(r"(.*?)(?:/rot(000|090|180|270))?/?", line).groups("0")  # type: ignore[union-attr]
            if len(found := endings[ending]) != 1:
                raise InputError(f"{path}: {ending!r} matches {len(found)} folders of images.")
            if owners.setdefault(found[0], path) != path:
                raise InputError(f"{ending!r} is in both {owners[found[0]]} and {path}.")
            members[line] = np.rot90(images[found[0]], int(angle) // 90, axes=(1, 2))
        parts.append(members)
    return parts
