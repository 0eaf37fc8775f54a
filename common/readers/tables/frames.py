"""Parquet, JSON and .npz files as data frames, with a number or a text in each cell."""

import json
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from common.errors import InputError, listing
from common.names import plain
from common.readers.charsets import read_text
from common.readers.npy import read_npz
from common.reading import Reading

_INDEX = "__index_level_"  # how pandas saves an index that has no name


def parquet_frames(path: Path, cells: int, reading: Reading) -> Iterator[pd.DataFrame]:
    """About `cells` cells at a time. Labels get the names that the file has for them."""
    from pyarrow import parquet

    names = label_names(path)
    with parquet.ParquetFile(path) as file:
        for batch in file.iter_batches(max(1, cells // len(file.schema_arrow))):
            frame = batch.to_pandas(ignore_metadata=True, integer_object_nulls=True)
            for header in frame.columns.intersection(list(names)):
                frame[header] = frame[header].map(dict(enumerate(names[header])))
            yield _flat(frame, reading)


def label_names(path: Path) -> dict[str, list[str]]:
    """The classes' names, in order, that Hugging Face records for a Parquet file's columns."""
    if path.suffix.lower() != ".parquet":
        return {}
    from pyarrow import parquet

    record = json.loads((parquet.read_schema(path).metadata or {}).get(b"huggingface", "{}"))
    features = record.get("info", {}).get("features", {}).items()
    return {header: kind["names"] for header, kind in features if "names" in kind}


def json_frame(path: Path, reading: Reading) -> pd.DataFrame:
    """From a record on each line, a list of records or of names, or a mapping."""
    text = read_text(path, reading).strip()
    if path.suffix.lower() == ".jsonl" or (text.startswith("{") and "\n{" in text):
        content = [_record(line, number) for number, line in enumerate(text.split("\n"), 1)]
    else:
        content = json.loads(text)
    if isinstance(content, dict):
        return _flat(_of_mapping(content).convert_dtypes(), reading)
    records = [entry if isinstance(entry, dict) else {"name": entry} for entry in content]
    return _flat(pd.DataFrame(records, dtype=object).convert_dtypes(), reading)


def _record(line: str, number: int) -> Any:
    try:
        return json.loads(line.strip() or "{}")
    except json.JSONDecodeError as error:
        raise ValueError(f"line {number}: {error.msg}") from None


def _of_mapping(content: dict[str, Any]) -> pd.DataFrame:
    """Columns by header, as pandas writes them, or else what each name or id stands for."""
    values = list(content.values())
    if all(isinstance(value, list) for value in values):
        return pd.DataFrame(content, dtype=object)
    if all(isinstance(value, dict) for value in values):
        frame = pd.DataFrame(content, dtype=object)
        is_by_column = frame.index.str.isdecimal().all()
        return frame.reset_index(drop=True) if is_by_column else frame.T.reset_index(names="name")
    if all(map(str.isdecimal, content)):
        headers = ["id", "name"]
    else:
        headers = ["name", "id" if all(isinstance(v, int) for v in values) else "description"]
    return pd.DataFrame(content.items(), columns=headers)


def _flat(frame: pd.DataFrame, reading: Reading) -> pd.DataFrame:
    index, others, ignored = [], [], reading.ignored
    for header, column in frame.items():
        if header.startswith(_INDEX):
            index.append(column.rename(""))
        elif plain(header) in ignored:
            others.append(pd.Series("", column.index, name=header))
        else:
            others.append(_unpacked(column) if column.dtype == object else column)
    return pd.concat([*index, *others], axis=1) if others else frame


def _unpacked(column: pd.Series) -> pd.Series | pd.DataFrame:
    """Vectors as a column for each position. Any other list is one cell, parted by bars."""

    def as_cell(value: Any) -> Any:
        if isinstance(value, dict) and value.get("bytes"):
            raise InputError(
                f"The column {column.name!r} holds files, where gzsl reads their paths. Save the "
                "photos in a folder, or name the column in --ignore_columns."
            )
        if isinstance(value, dict):
            return value.get("path") or str(value)
        return "|".join(map(str, value)) if isinstance(value, list | np.ndarray) else value

    shapes = {np.shape(value) if isinstance(value, list | np.ndarray) else () for value in column}
    if len(shapes) == 1 and shapes.pop() > (1,) and np.asarray(column.iloc[0]).dtype.kind in "biuf":
        return pd.DataFrame(np.stack(column.tolist())).add_prefix(f"{column.name}_")
    return pd.Series(list(map(as_cell, column)), column.index, object, column.name)


def npz_frame(path: Path) -> pd.DataFrame:
    """Each vector is a column under its key, and the one matrix has numbered columns."""
    arrays = read_npz(path)
    matrices = [key for key, array in arrays.items() if array.ndim == 2 and array.shape[1] > 1]
    if len(matrices) != 1:
        raise InputError(f"{path} must hold one matrix. It has {listing(matrices) or 'none'}.")
    matrix = pd.DataFrame(arrays.pop(matrices[0]))
    headers = [key for key in arrays if plain(key) in ("attribute names", "feature names")]
    if headers:
        matrix.columns = pd.Index(arrays.pop(headers[0]).astype(str))
    if odd := [key for key, array in arrays.items() if array.size != len(matrix)]:
        raise InputError(f"{path}: {listing(odd)} must have a value for each of the matrix's rows.")
    vectors = {
        key: array.ravel().astype(str) if array.dtype.kind == "S" else array.ravel()
        for key, array in arrays.items()
    }
    return pd.concat([pd.DataFrame(vectors), matrix], axis=1)
