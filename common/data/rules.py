"""Rules: attribute and parent names, joined by `and`, `or`, `not` and brackets."""

from __future__ import annotations

import ast
import math
import re
import statistics
from collections import Counter
from collections.abc import Callable, Sequence
from typing import TypeVar

from common.errors import InputError
from common.limits import check_limit

T = TypeVar("T")
_WORD = re.compile(r"`([^`]+)`|(\w+)(?:\s*==?\s*(\w+))?")
_FORM = "A rule is names with and, or, not and brackets. A name of several words goes in backticks."


class Rule:
    """Python's parser gives it a tree, which is never evaluated.

    Attributes:
        names: Each name that it mentions. `colour = red` is the name `colour=red`.
        size: How many facts a case of it has, on average.
    """

    def __init__(self, text: str) -> None:
        check_limit("characters in a rule", len(text))
        self.text, self.names = text, list[str]()
        try:
            source = " ".join(_WORD.sub(self._placeholder, text).split())
            self._tree = ast.parse(source, mode="eval").body
            self.size = self.fold(lambda *_: 1.0, math.fsum, statistics.fmean)
        except (SyntaxError, ValueError, RecursionError, MemoryError):
            raise InputError(f"Cannot read the rule {text!r}. {_FORM}") from None

    def _placeholder(self, found: re.Match[str]) -> str:
        if found[0].lower() in ("and", "or", "not"):
            return found[0].lower()
        self.names.append(found[1] or "=".join(filter(None, found.groups())))
        return f" _{len(self.names) - 1} "

    def fold(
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
