"""A folder's examples: its tables, each perhaps in shards, or else its folders of photos."""

import dataclasses
import os
import re
from collections import defaultdict
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from common.data.columns import Columns
from common.data.dataset import PARTS
from common.errors import InputError, listing
from common.names import plain
from common.readers import photo_folders, sample_columns
from common.readers.folder import Folder
from common.readers.labelling import Labelling
from common.readers.photos import are_photo_names, find_photos, is_photo
from common.readers.sample_table import Listed, SampleTable
from common.readers.samples import Entries, Samples, as_samples
from common.readers.tables.table import Table
from common.reading import Reading

_SHARD = r"-(\d+)-of-(\d+)(-[\da-f]+)?"
_PHOTO_LISTS = "metadata|labels"
Files = list[tuple[Path, str]]  # tables, each with the part that its name says


@dataclasses.dataclass(frozen=True)
class Examples:
    """Tables, and any `array` of their features. Or else `photos`, beneath the folder `images`."""

    reading: Reading
    tables: Sequence[SampleTable] = ()
    array: Path | None = None
    images: Path = Path()
    photos: Sequence[Path] = ()

    @classmethod
    def of_tables(
        cls,
        files: Files,
        reading: Reading,
        listed: Listed,
        known: Sequence[str] = (),
        array: Path | None = None,
    ) -> Examples:
        """The first table's columns hold for the others."""
        tables, earlier = list[SampleTable](), reading.remembered
        for path, part in files:
            tables.append(SampleTable(path, reading, listed, part, known, array))
            if tables[-1].kind != tables[0].kind:
                raise InputError(f"{path} does not have the columns of {files[0][0].name}.")
            known = known or tables[0].feature_headers
            reading.remembered = dataclasses.replace(tables[0].columns, ignored=earlier.ignored)
        reading.remembered = earlier
        return cls(reading, tables, array)

    @classmethod
    def of_photos(cls, images: Path, reading: Reading, others: Sequence[Path] = ()) -> Examples:
        return cls(reading, images=images, photos=find_photos(images, reading, others))

    @property
    def are_photos(self) -> bool:
        return not self.tables or self.tables[0].kind == "photos"

    @property
    def are_raw(self) -> bool:
        """Whether they are photos or texts, for which the labels' own words describe a class."""
        return not self.tables or self.tables[0].is_raw

    @property
    def class_names(self) -> list[str]:
        return self.tables[0].class_names if self.tables else []

    def first_labels(self) -> set[str]:
        folders = {
            name for path in self.photos for name in path.relative_to(self.images).parent.parts
        }
        return folders.union(*(table.first_labels for table in self.tables))

    def read(
        self,
        labelling: Labelling,
        backbone: Any,
        choose: Callable[[np.ndarray], np.ndarray] | None = None,
    ) -> Samples:
        """`choose` says from the rows' parts which of them are wanted."""
        if self.tables:
            each = [table.read(labelling) for table in self.tables]
            entries = Entries.joined(each, [table.table.path for table in self.tables])
        else:
            entries = self._photo_entries(labelling)
        if choose:
            parts = entries.rows["part"].to_numpy(str)
            rows = entries.rows.assign(part=np.where(choose(parts), parts, "aside"))
            entries = entries._replace(rows=rows)
        samples = as_samples(entries, labelling, backbone, self.reading, self.array)
        columns = self.tables[0].columns if self.tables else Columns()
        return samples._replace(source=dataclasses.replace(samples.source, columns=columns))

    def _photo_entries(self, labelling: Labelling) -> Entries:
        paths, names, parts = photo_folders.sort_photos(self.images, self.photos, labelling)
        rows = pd.DataFrame({"label": names, "part": parts, "item": paths, "id": ""})
        rows["input"] = [photo_folders.printable(os.path.relpath(p, self.images)) for p in paths]
        is_blank = rows["label"] == ""
        parts_given = rows["part"].replace("", "labelled").mask(is_blank, "unlabelled")
        rows["part"] = parts_given.mask(is_blank & (rows["part"] == "test"), "aside")
        for path in rows["item"][rows["part"] == "aside"]:
            self.reading.pass_over(path.name, "a test photo with no label", self.images)
        nothing = pd.DataFrame(index=rows.index)
        return Entries(rows, dict.fromkeys(names, str(self.images)), nothing, nothing, {})


def find_examples(folder: Folder, listed: Listed, known: Sequence[str] = ()) -> Examples:
    reading = folder.reading
    if samples := _take(folder, "samples"):
        array = folder.take("features", suffixes=(".npy", ".npz"))
        if array:
            folder.take("features", suffixes=(".json",))
        files = [(path, "labelled") for path in samples]
        return _owning_photos(folder, Examples.of_tables(files, reading, listed, known, array))
    if files := _photo_lists(folder):
        return _owning_photos(folder, Examples.of_tables(files, reading, listed))
    images = folder.matching("images", suffixes=("",))
    # Beside `images/`, tables of the parts count only if they list the photos.
    files = _part_tables(folder.copy())
    if files and (not images or _lists_photos(files[0][0], reading)):
        examples = Examples.of_tables(_part_tables(folder), reading, listed, known)
        return _owning_photos(folder, examples)
    if images:
        folder.unused.remove(images[0])
        return Examples.of_photos(images[0], reading)
    if not any(map(is_photo, folder.path.rglob("*"))):
        raise InputError(f"{folder.path} has no samples.csv (or such a table), and no photos.")
    folder.unused = [path for path in folder.unused if path.is_file() and not is_photo(path)]
    return Examples.of_photos(folder.path, reading, folder.unused)


def _take(folder: Folder, stem: str) -> list[Path]:
    """The one table with this stem, or else all its shards."""
    if whole := folder.take(stem):
        return [whole]
    shards, counts = folder.matching(stem + _SHARD), defaultdict[int, int](int)
    for path in shards:
        counts[int(re.findall(_SHARD, path.stem)[-1][1])] += 1
        folder.unused.remove(path)
    if shards and counts != {len(shards): len(shards)}:
        raise InputError(
            f"{folder.path} has {listing(path.name for path in shards)}, "
            "which are not all the shards of one table."
        )
    return shards


def _part_tables(folder: Folder) -> Files:
    """`train`, `val` and `test`, here or in `data/`, where Hugging Face puts them."""
    words = {word: part for word, part in PARTS.items() if part != "unlabelled"}
    files = [
        (path, "test" if part == "test" else "labelled")
        for word, part in (words | {"features": "train"}).items()
        for path in _take(folder, word)
    ]
    inner = [path for path in folder.matching("data", suffixes=("",)) if path.is_dir()]
    if not files and inner and (files := _part_tables(Folder(inner[0], folder.reading))):
        folder.unused.remove(inner[0])
    return sorted(files, key=lambda file: file[1] == "test")


def _photo_lists(folder: Folder) -> Files:
    """A `metadata.csv` that labels photos: here, in `images/`, or in each part's folder."""
    homes = [folder.path, *(path for path in folder.unused if path.is_dir())]
    files = []
    for home in homes:
        part = PARTS.get(plain(home.name)) if home != folder.path else None
        if part or home == folder.path or plain(home.name) == "images":
            found = Folder(home, folder.reading).matching(_PHOTO_LISTS)
            if found := [path for path in found if _lists_photos(path, folder.reading)]:
                files.append((found[0], part if part in ("test", "unlabelled") else "labelled"))
    folder.unused = [path for path in folder.unused if path not in dict(files)]
    return sorted(files, key=lambda file: file[1] != "labelled")


def _lists_photos(path: Path, reading: Reading) -> bool:
    """Whether a table names photos that need it: it labels them, or their folders do not."""
    try:
        table = Table(path, sample_columns.KEYS, reading.afresh())
    except InputError:
        return False
    named = [
        set(cells) - {""} for cells in map(table.cells, table.columns) if are_photo_names(cells)
    ]
    has_label = reading.told.label or table.find(*sample_columns.LABEL_HEADERS) is not None
    return any(has_label or len({Path(name).parent for name in names}) == 1 for names in named)


def _owning_photos(folder: Folder, examples: Examples) -> Examples:
    """A table of photos uses the photos and the folders beside it."""
    if examples.are_photos:
        folder.unused = [path for path in folder.unused if path.is_file() and not is_photo(path)]
    return examples
