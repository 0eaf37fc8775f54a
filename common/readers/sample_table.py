"""One table of examples: a label, perhaps a split, and each row's features, texts or photo."""

import functools
from collections import Counter
from collections.abc import Callable, Collection, Sequence
from pathlib import Path

import numpy as np
import pandas as pd

from common.data import roles
from common.data.columns import Columns
from common.data.dataset import PARTS
from common.data.vocabulary import vocabulary
from common.errors import InputError, counted, listing
from common.limits import check_limit, check_memory
from common.names import label_form, plain
from common.numerals import is_number
from common.readers import sample_columns
from common.readers.labelling import Ids, Labelling
from common.readers.sample_columns import photos_in, require_headers, texts_in
from common.readers.samples import Entries
from common.readers.tables.chunk import Chunk
from common.readers.tables.frames import label_names
from common.readers.tables.table import Table
from common.reading import Reading

Listed = Callable[[], Collection[str]]  # gives the classes' names and ids, in `label_form`


class SampleTable:
    """Finds what its columns are when it is opened.

    Args:
        part: That of its rows, where the file's name says it.
        known: Headers that are features, whatever they look like.
        array: A file that holds the features in its place.
    """

    def __init__(
        self,
        path: Path,
        reading: Reading,
        listed: Listed,
        part: str = "labelled",
        known: Sequence[str] = (),
        array: Path | None = None,
    ) -> None:
        self.table = table = Table(path, sample_columns.KEYS, reading)
        self.part, self._known = part, known
        check_memory(f"Reading {path}", 2 * path.stat().st_size)
        self.split = sample_columns.split_column(table)
        sure = {*map(plain, known), *vocabulary(known)}
        taken = {self.split, table.find("text"), *sample_columns.named_columns(table, "text")}
        taken |= {column for column in table.columns if plain(table.header[column]) in sure}
        self.label = sample_columns.label_column(table, listed, taken)
        self._repeats = self._repeated_labels(taken)
        self.texts, self.photo = list[int](), None
        if not (array or known):
            self.texts, self.photo = sample_columns.raw_columns(table, self._reserved)
        self.numeric, self.worded = list[int](), list[int]()
        if self.is_raw:
            self._check_other_columns()
        else:
            self._find_features(array, listed)
        if not (array or table.needs_numbers(self.numeric)):
            table.keep_every_row()
            require_headers(table)
        if not table.sample:
            raise InputError(f"{path} has no rows beneath its header.")

    @property
    def kind(self) -> str:
        return "texts" if self.texts else "features" if self.photo is None else "photos"

    @property
    def is_raw(self) -> bool:
        return self.kind != "features"

    @property
    def columns(self) -> Columns:
        header, reading = self.table.header, self.table.reading
        label, photo = (None if c is None else header[c] for c in (self.label, self.photo))
        return Columns(label, tuple(header[c] for c in self.texts), photo, reading.told.ignored)

    @property
    def feature_headers(self) -> list[str]:
        """As another table's `known` takes them."""
        return [*self.table.names(self.numeric), *(f"{n}=" for n in self.table.names(self.worded))]

    @property
    def first_labels(self) -> set[str]:
        return set() if self.label is None else set(self.table.cells(self.label)) - {""}

    @functools.cached_property
    def class_names(self) -> list[str]:
        """Those that the file itself lists for its labels, in the order of their numbers."""
        return label_names(self.table.path).get(self.columns.label or "", [])

    @property
    def _reserved(self) -> set[int | None]:
        return {self.label, self.split, *self._repeats}

    def _repeated_labels(self, taken: Collection[int | None]) -> list[int]:
        """Columns headed as labels that follow from the label, and would leak it."""
        table, repeats = self.table, []
        labels = table.cells(self.label or 0)
        for column in table.columns if self.label is not None else ():
            is_headed = plain(table.header[column]) in sample_columns.LABEL_HEADERS
            if is_headed and column != self.label and column not in taken:  # noqa: SIM102
                if len(set(zip(labels, table.cells(column), strict=True))) == len(set(labels)):
                    table.reading.pass_over(table.header[column], "the label again", table.path)
                    repeats.append(column)
        return repeats

    def _check_other_columns(self) -> None:
        table, used = self.table, {*self._reserved, *self.texts, self.photo}
        require_headers(table)
        others = [column for column in table.columns if column not in used]
        doubtful = sample_columns.unexplained(table, others)
        if self.label is None and doubtful and self.part != "test":
            sample_columns.refuse_missing_label(table, doubtful)
        for column in others:
            reason = "beside the text" if self.texts else "beside the photo"
            table.reading.pass_over(table.header[column] or "column 1", reason, table.path)

    def _find_features(self, array: Path | None, listed: Listed) -> None:
        table, path = self.table, self.table.path
        if self.label is None:
            self.label = table.find("y") if "y" not in map(plain, self._known) else None
        if self.label is None and self.part != "test":
            named = [c for c in table.columns if label_form(table.header[c]) in listed()]
            sample_columns.refuse_missing_label(table, named)
        reserved = {*self._reserved, *sample_columns.bookkeeping(table)}
        if array:
            reserved |= {table.find("text"), *sample_columns.named_columns(table, "text")}
        columns = table.data_columns(reserved, self._known)
        check_limit("features per row", len(columns))
        if array and columns:
            raise InputError(
                f"{path} has the feature columns {listing(table.names(columns))}, "
                f"and there is {array.name} too. Keep the features in one place."
            )
        if not array and not columns:
            raise InputError(
                f"{path} has no feature columns, and there is no features.npy. Name its input "
                "with --text_column or --photo_column."
            )
        self.worded = table.categorical(columns, self._known)
        self.numeric = sorted(set(columns) - set(self.worded))

    def read(self, labelling: Labelling) -> Entries:
        table, blocks, frames = self.table, [], []
        for chunk in table.chunks(self.numeric):
            chunk = self._without_summaries(chunk, labelling)
            blocks.append(chunk.numbers())
            frames.append(self._described(chunk, labelling))
            check_limit("rows", sum(map(len, frames)))
        rows = pd.concat(frames)
        counts = rows["part"].value_counts(sort=False).drop("aside", errors="ignore")
        contents = ", ".join(f"{size:,} {part}" for part, size in counts.items()) or "0"
        width = len(self.numeric) + len(self.worded)
        kind = self.kind if self.is_raw else counted(width, "feature")
        table.reading.read(
            table.path, f"{contents} rows{f', {kind}' if self.is_raw or width else ''}"
        )
        labels = rows["label"].drop_duplicates()
        header = self.columns.label
        return Entries(
            rows[["label", "part", "item", "input", "id"]],
            {label: f"{table.path}, row {row}, column {header!r}" for row, label in labels.items()},
            pd.DataFrame(np.concatenate(blocks), columns=table.names(self.numeric), copy=False),
            rows[self.worded].set_axis(table.names(self.worded), axis=1),
            self._ids(rows),
        )

    def _without_summaries(self, chunk: Chunk, labelling: Labelling) -> Chunk:
        """A row with a class is a sample. A lone `Total` in the label's place is no class."""
        if self.is_raw or self.label is None:
            return chunk
        labels = chunk.text(self.label, required=False)
        counts = Counter(labels[labels.isin(list(filter(roles.is_summary_name, labels.unique())))])
        lone = [name for name, count in counts.items() if count == 1 and not labelling.knows(name)]
        if labelling.new == "all":  # One example is enough for a new class.
            lone = list(filter(lambda name: roles.TOTAL.fullmatch(plain(name)), lone))
        for name in lone:
            self.table.reading.pass_over(name, "a summary row", self.table.path)
        has_class = labels.isin([label for label in labels.unique() if labelling.knows(label)])
        return chunk.rows(~labels.isin(lone)).without_summaries(has_class, self.worded)

    def _described(self, chunk: Chunk, labelling: Labelling) -> pd.DataFrame:
        """Each row's `label`, `part` and `item`, and its words under their columns' positions."""
        table, reading = self.table, self.table.reading
        rows = pd.DataFrame(
            {c: chunk.text(c, required=False) for c in (*self.worded, *self._repeats)},
            chunk.cells.index,
        )
        labels = "" if self.label is None else chunk.text(self.label, required=False)
        rows = rows.assign(label=labels, item=rows.index, input=table.places(chunk))
        identifier = table.find("id")
        rows["id"] = "" if identifier is None else chunk.text(identifier, required=False)
        if self.is_raw:
            photo = self.photo
            rows["item"] = texts_in(chunk, self.texts) if photo is None else photos_in(chunk, photo)
            for row in rows.index[rows["item"] == ""]:
                reading.pass_over(f"row {row}", "empty", table.path)
            chunk, rows = chunk.rows(rows["item"] != ""), rows[rows["item"] != ""]
        blanks = list(filter(labelling.is_blank, rows["label"].unique()))
        for label in filter(None, blanks):
            reading.pass_over(label, "no label", table.path)
        parts = self._parts(chunk)
        is_blank, is_test = rows["label"].isin(blanks), parts == "test"
        for row in rows.index[is_blank & is_test]:
            reading.pass_over(f"row {row}", "a test row with no label", table.path)
        parts = parts.mask(is_blank, "unlabelled").mask(is_blank & is_test, "aside")
        return rows.assign(part=parts)

    def _parts(self, chunk: Chunk) -> pd.Series:
        if self.split is None or self.part == "test":
            return pd.Series(self.part, chunk.cells.index, object)
        words, parts = chunk.text(self.split), {}
        for row, word in words.drop_duplicates().items():
            if plain(word) not in PARTS:
                problem = f"The split must be 'train', 'val', 'test' or 'unlabelled', not {word!r}."
                raise chunk.error(row, self.split, problem)
            parts[word] = PARTS[plain(word)]
        return words.map(parts).astype(object)

    def _ids(self, rows: pd.DataFrame) -> Ids:
        """The numbers that the file itself has for its labels."""
        ids = {str(number): name for number, name in enumerate(self.class_names)}
        for column in self._repeats:
            pairs = rows.loc[~rows["part"].isin(["unlabelled", "aside"]), [column, "label"]]
            pairs = pairs.drop_duplicates()
            if pairs[column].is_unique and pairs[column].map(is_number).all():
                ids = dict(pairs.to_numpy().tolist()) | ids
        return ids
