"""Rules: names and comparisons, joined by `and`, `or`, `not` and brackets."""

import array
import ast
import math
import re
from collections import Counter
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

from common.errors import InputError
from common.limits import check_limit

_NAME, _NUMBER = r"`[^`]+`|\w+", r"[-+]?(?:\d+\.?\d*|\.\d+)(?:[eE][-+]?\d+)?(?![\w.])"
_FACT = re.compile(
    rf"(?:(?P<bound>{_NUMBER})\s*(?P<order>[<>]=?)\s*)?(?P<name>{_NAME})"
    rf"(?:\s*(?P<sign>[<>=]=?|!=)\s*(?:(?P<number>{_NUMBER})|(?P<value>{_NAME})))?"
)
_SIGNS = {"≤": "<=", "≥": ">=", "≠": "!=", "\N{MINUS SIGN}": "-", "<>": "!="}
_FORM = (
    "A rule is names, and comparisons with a number such as pressure > 4.5, with and, or, not "
    "and brackets. A name of several words goes in backticks."
)


class Comparison(NamedTuple):
    """It holds from `low` to `high`, or else `outside` them. Values are float32, as rows are."""

    subject: str
    low: float
    high: float
    outside: bool = False

    @classmethod
    def of(cls, subject: str, sign: str, number: float) -> Comparison:
        number = array.array("f", [number])[0]
        low = -math.inf if sign in ("<=", ">") else number
        return cls(subject, low, math.inf if sign in (">=", "<") else number, sign in "<>")

    @property
    def number(self) -> float:
        return self.low if self.low > -math.inf else self.high

    def holds(self, values: Any) -> Any:
        return ((self.low <= values) & (values <= self.high)) != self.outside


class Rule:
    """Python's parser gives it a tree, which is never evaluated.

    Attributes:
        names: Of its facts, such as `striped`, `colour=red` and `pressure > 4`.
        comparisons: Those facts that compare with a number, by name.
    """

    def __init__(self, text: str) -> None:
        check_limit("characters in a rule", len(text))
        self.text, self.names, self.comparisons = text, list[str](), dict[str, Comparison]()
        try:
            source = re.sub("|".join(["`[^`]*`", *_SIGNS]), lambda s: _SIGNS.get(s[0], s[0]), text)
            source = " ".join(_FACT.sub(self._placeholder, source).split())
            self._tree = ast.parse(source, mode="eval").body
            self.facts()
        except SyntaxError, ValueError, RecursionError, MemoryError:
            raise InputError(f"Cannot read the rule {text!r}. {_FORM}") from None

    def _placeholder(self, found: re.Match[str]) -> str:
        if found[0].lower() in ("and", "or", "not"):
            return found[0].lower()
        name, sign, parts = found["name"].strip("`"), found["sign"], []
        if found["bound"]:
            turned = found["order"].translate(str.maketrans("<>", "><"))
            parts.append(self._compared(name, turned, found["bound"]))
        if sign:
            denial, sign = "not " * (sign == "!="), "=" if sign in ("==", "!=") else sign
            if found["number"]:
                parts.append(denial + self._compared(name, sign, found["number"]))
            elif sign == "=":
                parts.append(denial + self._named(f"{name}={found['value'].strip('`')}"))
            else:
                raise SyntaxError
        return f" ({' and '.join(parts)}) " if parts else f" {self._named(name)} "

    def _named(self, name: str) -> str:
        self.names.append(name)
        return f"_{len(self.names) - 1}"

    def _compared(self, subject: str, sign: str, number: str) -> str:
        name = f"{subject}={number}" if sign == "=" else f"{subject} {sign} {number}"
        self.comparisons[name] = Comparison.of(subject, sign, float(number))
        return self._named(name)

    def fold[T](
        self,
        literal: Callable[[str, bool], T],
        all_of: Callable[[Sequence[T]], T],
        any_of: Callable[[Sequence[T]], T],
    ) -> T:
        """The rule's value in any logic. `literal` takes a name, and whether it is affirmed."""

        def value(node: ast.expr, affirmed: bool) -> T:
            if isinstance(node, ast.Name):
                return literal(self.names[int(node.id[1:])], affirmed)
            if isinstance(node, ast.UnaryOp) and isinstance(node.op, ast.Not):
                return value(node.operand, not affirmed)
            if isinstance(node, ast.BoolOp):
                join = all_of if isinstance(node.op, ast.And) == affirmed else any_of
                return join([value(part, affirmed) for part in node.values])
            raise SyntaxError

        return value(self._tree, True)

    def facts(self) -> dict[str, float]:
        """1 for a name that is always affirmed, -1 if always denied, and between for some cases."""

        def added(parts: Sequence[dict[str, float]], divisor: int = 1) -> dict[str, float]:
            total = Counter[str]()
            for part in parts:
                total.update(part)
            return {name: max(-1, min(1, value / divisor)) for name, value in total.items()}

        return self.fold(
            lambda name, affirmed: {name: 1.0 if affirmed else -1.0},
            added,
            lambda parts: added(parts, len(parts)),
        )

    def needs(self) -> set[tuple[str, bool]]:
        """The names that are affirmed, or denied, in every case of it."""
        return self.fold(
            lambda name, affirmed: {(name, affirmed)},
            lambda parts: set.union(*parts),
            lambda parts: set.intersection(*parts),
        )
