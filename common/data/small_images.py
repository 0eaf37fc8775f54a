"""A folder of small images for few-shot learning, split by class."""

from __future__ import annotations

import re
import tarfile
from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path, PurePosixPath
from typing import NamedTuple

import numpy as np
from PIL import Image

from common.data.photos import decode, find_photos, is_photo
from common.errors import InputError, decoding
from common.files import is_hidden
from common.limits import check_limit, check_memory

PARTS = ("train", "val", "test")


class Part(NamedTuple):
    """Examples of any shape, their labels, and the name of each label."""

    examples: np.ndarray
    labels: np.ndarray
    names: tuple[str, ...]


def read_small_images(folder: Path, size: int, seed: int = 0) -> dict[str, Part]:
    """The parts `train`, `val` and `test`, as `[n, size, size, channels]` from 0 to 1.

    Each folder that holds images is a class, whether on disk or inside `images.tar[.gz|.xz]`.
    `train.txt`, `val.txt` and `test.txt` list each part's classes by the end of their path;
    `/rot090` after one makes a class of its images turned by that angle. Without those lists,
    classes are dealt at random: 64%, 16% and 20%.
    """
    classes: dict[str, list[np.ndarray]] = defaultdict(list)
    for count, (name, content) in enumerate(sorted(_files(folder))):
        if not count % 1000:
            check_memory("The images", 50_000 * size**2)
        image = decode(content, name).resize((size, size), Image.Resampling.LANCZOS)
        classes[str(PurePosixPath(name).parent)].append(np.asarray(image))
    images = {name: np.stack(pictures) for name, pictures in classes.items()}
    if all((pictures == pictures[..., :1]).all() for pictures in images.values()):
        images = {name: pictures[..., :1] for name, pictures in images.items()}

    if any((folder / f"{part}.txt").exists() for part in PARTS):
        chosen = _listed(folder, images)
    else:
        order = np.random.default_rng(seed).permutation(list(images))
        dealt = np.split(order, [round(share * len(order)) for share in (0.64, 0.8)])
        chosen = [{str(name): images[name] for name in names} for names in dealt]
    if not all(chosen):
        raise InputError(f"{folder} has too few classes to fill {', '.join(PARTS)}: {len(images)}.")
    return {
        part: Part(
            np.concatenate(list(members.values())) / np.float32(255),
            np.arange(len(members)).repeat([len(pictures) for pictures in members.values()]),
            tuple(members),
        )
        for part, members in zip(PARTS, chosen, strict=True)
    }


def _files(folder: Path) -> Iterator[tuple[str, bytes]]:
    """Each image's path and content. An archive is read in memory, and never unpacked."""
    archive = min(folder.glob("images.tar*"), default=None)
    if archive is None:
        root = folder / "images" if (folder / "images").is_dir() else folder
        yield from ((p.relative_to(root).as_posix(), p.read_bytes()) for p in find_photos(root))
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
    for path in (folder / f"{part}.txt" for part in PARTS):
        with decoding(path, "a list of classes"):
            lines = path.read_text(encoding="utf-8-sig").replace("\\", "/").splitlines()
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
