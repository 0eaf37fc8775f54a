"""Any number of rules as one formula of product logic, in a few large operations."""

import itertools
from collections.abc import Container, Iterable, Sequence
from typing import Any, NamedTuple

import numpy as np
import tensorflow as tf
from ltn.core import Formula

from common.data.rules import Rule
from proto_ltn.operators import And


class _Node(NamedTuple):
    """A fact's number, or two nodes that must both hold. `a or b` is `not (not a and not b)`."""

    content: Any
    denied: bool


class Circuit:
    """Each rule is a balanced tree of `And`. Nodes at one depth are evaluated together.

    Args:
        facts: The names of the rules' facts, in the order in which their truths will come.
        granted: Facts that count as met in any rule that always needs them.
    """

    def __init__(
        self, rules: Iterable[Rule], facts: Sequence[str], granted: Container[str] = ()
    ) -> None:
        numbers = {name: number for number, name in enumerate(facts, 1)}  # 0 is always true.

        def tree(rule: Rule) -> _Node:
            needs = rule.needs()

            def literal(name: str, affirmed: bool) -> _Node:
                is_met = name in granted and (name, affirmed) in needs
                return _Node(0, False) if is_met else _Node(numbers[name], not affirmed)

            return rule.fold(literal, _all_of, _any_of)

        nodes = list(map(tree, rules))
        self._levels: list[tuple[np.ndarray, np.ndarray]] = []
        while nodes:  # A node reads a fact or, after the facts, a pair of the level below.
            pairs = [node.content for node in nodes if isinstance(node.content, tuple)]
            below = itertools.count(len(facts) + 1)
            sources = [next(below) if isinstance(n.content, tuple) else n.content for n in nodes]
            denied = np.array([[node.denied] for node in nodes], np.float32)
            self._levels.insert(0, (np.array(sources, np.int32), denied))
            nodes = [pair[side] for side in range(2) for pair in pairs]

    def __call__(self, truths: tf.Tensor) -> tf.Tensor:
        """From `[rows, facts]` to `[rows, rules]`."""
        facts = known = tf.pad(tf.transpose(truths), [[1, 0], [0, 0]], constant_values=1)
        for sources, denied in self._levels[:-1]:
            sides = tf.split(denied + (1 - 2 * denied) * tf.gather(known, sources), 2)
            both = And(*(Formula(side, ["pair", "row"]) for side in sides))
            known = tf.concat([facts, both.tensor], 0)
        sources, denied = self._levels[-1]
        return tf.transpose(denied + (1 - 2 * denied) * tf.gather(known, sources))


def _all_of(nodes: Sequence[_Node]) -> _Node:
    half = len(nodes) // 2
    return _Node((_all_of(nodes[:half]), _all_of(nodes[half:])), False) if half else nodes[0]


def _any_of(nodes: Sequence[_Node]) -> _Node:
    return _denial(_all_of(list(map(_denial, nodes))))


def _denial(node: _Node) -> _Node:
    return node._replace(denied=not node.denied)
