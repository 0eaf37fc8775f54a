"""Whatever carries labels of its own, as a Series or a data frame does, is matched by them."""

from collections.abc import Sequence
from typing import Any

import pandas as pd

from common.errors import InputError
from common.names import match_columns, plain

_LABELLED = (pd.Series, pd.DataFrame)


def _is_default(labels: pd.Index) -> bool:
    return labels.dtype.kind in "iu" and labels.equals(pd.RangeIndex(len(labels)))


def as_frame(values: Any) -> Any:
    """A Series as a data frame of one row. Anything else stays as it is."""
    return values.to_frame().T.reset_index(drop=True) if isinstance(values, pd.Series) else values


def headers(values: Any) -> tuple[str, ...] | None:
    """A data frame's headers as text, unless they only count its columns."""
    if not isinstance(values, pd.DataFrame) or _is_default(values.columns):
        return None
    return tuple(map(str, values.columns))


def in_column_order(values: Any, wanted: Sequence[str] | None, count: int, kind: str) -> Any:
    """`values` with the columns `wanted`, where both sides have headers. There are `count`."""
    values = as_frame(values)
    given, numbered = headers(values), tuple(map(str, range(count)))
    wanted = tuple(wanted or numbered)
    only_counts = given == numbered and set(wanted) != set(numbered)
    if (
        not given
        or only_counts
        or len(given) < count
        or (wanted == numbered and set(given) != set(wanted))
    ):
        return values
    return values.iloc[:, match_columns(given, wanted, kind)]


def in_row_order(values: Any, rows: Any, what: str) -> Any:
    """`values`, such as labels, in the order of the index of `rows`, where both have one."""
    if not isinstance(values, _LABELLED) or not isinstance(rows, pd.DataFrame):
        return values
    ours, theirs = values.index, rows.index
    if ours.equals(theirs) or len(ours) != len(theirs):
        return values
    if ours.is_unique and theirs.is_unique and ours.isin(theirs).all():
        return values.loc[theirs]
    if _is_default(ours) or _is_default(theirs):
        return values
    raise InputError(
        f"The index of {what} is not that of the features. "
        f"To match them by position, pass {what}.to_numpy()."
    )


def in_name_order(values: Any, names: Sequence[str]) -> Any:
    """A data frame's rows in the order of `names`, where its index holds any of them."""
    if not isinstance(values, pd.DataFrame) or _is_default(values.index):
        return values
    given = list(map(str, values.index))
    shared = set(map(plain, given)) & set(map(plain, names))
    if not shared or (values.index.dtype.kind in "iu" and len(shared) < len(names)):
        return values
    return values.iloc[match_columns(given, names, "class")]
