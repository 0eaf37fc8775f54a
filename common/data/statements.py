"""From a class table as it was written, with its categories, sentences and rules, to numbers."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from common.data import blanks, categories
from common.data.alignment import as_frame, headers, in_column_order, in_name_order
from common.data.arrays import as_matrix, check_finite
from common.data.graph import Edge
from common.data.rules import Comparison, Rule
from common.errors import InputError
from common.limits import check_limit
from common.names import NameIndex, plain

TEXT_HEADERS, RULE_HEADERS = ("description", "descriptions"), ("rule", "rules")


class Statements(NamedTuple):
    """`values` `[classes, attributes]` has NaN for what is unknown, and may have no column."""

    values: np.ndarray
    attribute_names: tuple[str, ...]
    texts: dict[str, str]
    rules: dict[str, str]


def read_statements(
    table: Any, names: Sequence[str], attribute_names: Sequence[str] | None, fitted: bool = False
) -> Statements:
    """From an array, a data frame or None. If `fitted`, it must have those attributes or none."""
    table = in_name_order(as_frame(table), names)
    if isinstance(table, pd.DataFrame) and len(table) != len(names):
        raise InputError(f"There are {len(names)} names for {len(table)} rows of attributes.")
    table, texts = without_words(table, TEXT_HEADERS, names)
    table, rules = without_words(table, RULE_HEADERS, names)
    if table is None or getattr(table, "shape", (0, 1))[-1] == 0:
        unknown = np.full((len(names), len(attribute_names or ())), np.nan, np.float32)
        return Statements(unknown, tuple(attribute_names or ()), texts, rules)
    table = categories.expanded(table, attribute_names if fitted else None, np.nan)
    if attribute_names and (fitted or set(attribute_names) == set(headers(table) or ())):
        table = in_column_order(table, attribute_names, len(attribute_names), "attribute")
    with np.errstate(over="ignore"):
        values = np.array(as_matrix(table, "attributes"), np.float32, order="C")
    count, width = values.shape
    check_limit("attributes", width)
    check_finite(np.where(np.isnan(values), 0, values), "attributes")
    if attribute_names is None:
        attribute_names = headers(table) or [str(n) for n in range(width)]
    if fitted and len(attribute_names) != width:
        raise InputError(
            f"The new classes have {width} attributes, and the model's have {len(attribute_names)}."
        )
    if count != len(names):
        raise InputError(f"There are {len(names)} names for {count} rows of attributes.")
    if len(attribute_names) != width:
        raise InputError(f"There are {len(attribute_names)} names for {width} attributes.")
    return Statements(values, tuple(attribute_names), texts, rules)


def without_words(table: Any, wanted: Sequence[str], names: Sequence[str]) -> tuple[Any, Any]:
    """The table less the column of text with such a header, and that column's cells by class."""
    for header, column in table.items() if isinstance(table, pd.DataFrame) else ():
        if plain(str(header)) in wanted and (
            column.dtype.kind not in "biuf" or column.isna().all()
        ):
            cells = zip(names, column.fillna("").astype(str).str.strip(), strict=True)
            return table.drop(columns=header), {name: cell for name, cell in cells if cell}
    return table, {}


def with_facts(
    stated: Statements, names: Sequence[str], rules: Mapping[str, Rule], nodes: Sequence[str]
) -> tuple[Statements, list[Edge]]:
    """Writes what the rules say into the blanks. Also returns the parents that they affirm.

    Where the table has no attributes, they are whatever the rules mention besides the `nodes`.
    """
    groups = NameIndex(nodes, "parent")
    if not stated.attribute_names:
        mentioned = {plain(n): n for r in rules.values() for n in r.names if groups.find(n) is None}
        unknown = np.full((len(names), len(mentioned)), np.nan, np.float32)
        stated = stated._replace(values=unknown, attribute_names=tuple(mentioned.values()))
    columns, values, edges = (
        NameIndex(stated.attribute_names, "attribute"),
        stated.values.copy(),
        [],
    )
    (low, high), usual = blanks.levels(values), blanks.usual_values(values)
    for row, name in enumerate(names):
        tests: dict[int, list[tuple[Comparison, float]]] = defaultdict(list)
        for fact, share in rules[name].facts().items() if name in rules else ():
            test = rules[name].comparisons.get(fact)
            if test and (column := columns.find(test.subject)) is not None:
                tests[column].append((test, share))
            elif (column := columns.find(fact)) is not None:
                level = (high if share > 0 else low)[column]
                if np.isnan(values[row, column]):
                    values[row, column] = usual[column] + abs(share) * (level - usual[column])
            elif (node := groups.find(fact)) is not None and (fact, True) in rules[name].needs():
                edges.append((nodes[node], name))
        for column in tests:
            if np.isnan(values[row, column]):
                values[row, column] = _typical(stated.values[:, column], tests[column])
    return stated._replace(values=values), edges


def _typical(values: np.ndarray, tests: Sequence[tuple[Comparison, float]]) -> float:
    """The mean of the known values that pass the tests, or else of the tests' own numbers."""
    values = values[~np.isnan(values)]
    weights = np.prod([1 + share * (2 * test.holds(values) - 1) for test, share in tests], axis=0)
    if not weights.any():
        return float(np.mean([test.number for test, _ in tests]))
    return float(np.average(values, weights=weights))
