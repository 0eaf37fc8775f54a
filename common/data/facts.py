"""What each name in a rule stands for."""

from collections.abc import Iterable, Sequence
from typing import NamedTuple

import numpy as np

from common.data.classes import Classes
from common.data.rules import Comparison, Rule
from common.errors import InputError, about, suggestion
from common.names import NameIndex


class Facts(NamedTuple):
    """The facts of some rules, by name. Each is of one of three kinds."""

    readings: dict[str, tuple[int, Comparison]]  # a column of the rows, and its test
    attributes: dict[str, int]
    groups: dict[str, np.ndarray]  # [classes]: a class, a parent, or a test of an attribute

    @classmethod
    def of(cls, rules: Iterable[Rule], classes: Classes, columns: Sequence[str] | None) -> Facts:
        """A comparison is of a column if there is one. A bare name is a column's last of all."""
        facts, index = cls({}, {}, {}), NameIndex(columns or (), "column")
        attributes = classes.attribute_index if classes.has_attributes else NameIndex((), "")
        for rule in rules:
            for name in rule.names:
                test = rule.comparisons.get(name)
                if any(name in kind for kind in facts):
                    continue
                if test and (column := index.find(test.subject)) is not None:
                    facts.readings[name] = column, test
                elif test and (column := attributes.find(test.subject)) is not None:
                    facts.groups[name] = test.holds(classes.attributes[:, column])
                elif (not test or test.low == test.high) and (
                    column := attributes.find(name)
                ) is not None:
                    facts.attributes[name] = column
                elif classes.node_index.find(name) is not None:
                    facts.groups[name] = classes.beneath(name)
                elif (column := index.find(name)) is not None:
                    facts.readings[name] = column, Comparison(name, 0, 0, outside=True)
                else:
                    raise _unknown(test.subject if test else name, classes, columns)
        return facts

    @property
    def names(self) -> list[str]:
        return [name for kind in self for name in kind]


def check_rules(classes: Classes, columns: Sequence[str] | None) -> None:
    try:
        Facts.of(classes.rules.values(), classes, columns)
    except InputError:
        for name, rule in classes.rules.items():
            with about(f"The rule of {name!r}"):
                Facts.of([rule], classes, columns)


def _unknown(name: str, classes: Classes, columns: Sequence[str] | None) -> InputError:
    known = [*classes.attribute_names, *classes.nodes, *(columns or ())]
    hint = suggestion(name, known, cutoff=0.4, count=3)
    unnamed = "" if columns else " The rows' columns have no headers, so a rule cannot name them."
    return InputError(f"There is no attribute, parent or column {name!r}.{hint or unnamed}")
