"""`isOfClass`, as a weighted conjunction of `ltn` predicates.

`predict`, `truth`, `explain`, the export, users' axioms and the episodes all use `conjoined`.
Truths are kept as logarithms, in which product logic's `and` is a sum, and a weight, which is a
power of the truth, is a factor. A new conjunct is a subclass here, and a line in `conjuncts_of`.
"""

import itertools
from collections.abc import Callable, Sequence
from typing import Any, ClassVar, NamedTuple

import ltn
import tensorflow as tf
from ltn.core import Formula

from common.base import NEAR, PRIOR
from common.layers.geometry import for_rows, over
from common.scoring.table import ClassTable, Embedded

LogAnd = ltn.Wrapper_Connective(lambda *logs: tf.add_n(logs))
VARIABLES = ("examples", "episode", "query", "class")  # A table's axes are the last of these.


class Readings(NamedTuple):
    """What the conjuncts read from rows, beside their points. What none reads has no columns."""

    has: Any  # [rows, attributes]
    words: Any  # [rows, width]: the row at length one, in the space of the names
    compared: Any = ()  # [rows, comparisons], 1 or 0


class Described(NamedTuple):
    """What they read from classes, beside the rest of their table."""

    labels: Any  # [classes]
    untrained: Any  # [classes], 1 or 0
    rivals: Any  # [classes], 1 for the untrained classes that there were at the fit
    wanted: Any  # [classes, attributes], of `Wanted`
    importance: Any  # [classes, attributes]
    names: Any  # [classes, width], at length one
    usual_truth: Any = ()  # [classes], of its rule


class Conjunct(ltn.Predicate):
    """A predicate of a row and a class, which gives the whole table of weighted log-truths.

    Attributes:
        among_novel: Whether it says only which untrained class a row is of, and not whether it is
            of one. Attribute classifiers fit their own classes too well to be fair to the others.
    """

    name: ClassVar[str]
    among_novel: ClassVar[bool] = False

    def __init__(self, weight: Any = None) -> None:
        super().__init__(self.logs)
        self.weight = weight

    def logs(self, rows: Embedded, table: ClassTable, so_far: Any) -> tf.Tensor:
        """`[rows, classes]`. `so_far` is the conjunction of those before it."""
        raise NotImplementedError

    def __call__(self, rows: Embedded, table: ClassTable, so_far: Any = None) -> Formula:
        logs = self.logs(rows, table, so_far)
        if self.weight is not None:
            logs *= over(self.weight, 2)
        if self.among_novel:
            logs *= for_rows(table.sharpness * table.novelty * table.others.untrained)
        return _formula(logs if so_far is None else tf.broadcast_to(logs, tf.shape(so_far)))


class IsNearPrototype(Conjunct):
    """Eq. 16 or 17, by the `similarity` of points and prototypes."""

    name = NEAR

    def __init__(self, similarity: Callable[[tf.Tensor, tf.Tensor], tf.Tensor]) -> None:
        super().__init__()
        self.similarity = similarity

    def logs(self, rows: Embedded, table: ClassTable, so_far: Any) -> tf.Tensor:
        return for_rows(table.sharpness) * self.similarity(rows.points, table.prototypes)


class IsLikely(Conjunct):
    """The class's prior, whatever the row."""

    name = PRIOR

    def logs(self, rows: Embedded, table: ClassTable, so_far: Any) -> tf.Tensor:
        return for_rows(table.bias)


class MatchesName(Conjunct):
    """The cosine between the row and the embedded name, less 1."""

    name = "matches the name"

    def logs(self, rows: Embedded, table: ClassTable, so_far: Any) -> tf.Tensor:
        return tf.matmul(rows.readings.words, table.others.names, transpose_b=True) - 1


class ShowsAttributes(Conjunct):
    """Minus the mean squared gap between each `has` and the degree that the class wants."""

    name, among_novel = "shows the attributes", True

    def logs(self, rows: Embedded, table: ClassTable, so_far: Any) -> tf.Tensor:
        has, wanted, importance = rows.readings.has, table.others.wanted, table.others.importance
        products = tf.matmul(has, 2 * importance * wanted, transpose_b=True)
        squares = tf.matmul(tf.square(has), importance, transpose_b=True)
        return products - squares - for_rows(tf.reduce_sum(importance * tf.square(wanted), -1))


def conjuncts_of(
    similarity: Callable[[tf.Tensor, tf.Tensor], tf.Tensor],
    name_weight: Any = None,
    attribute_weight: Any = None,
) -> list[Conjunct]:
    """Those that have a weight."""
    weighted = [(MatchesName, name_weight), (ShowsAttributes, attribute_weight)]
    return [
        IsNearPrototype(similarity),
        IsLikely(),
        *(kind(w) for kind, w in weighted if w is not None),
    ]


def parts(conjuncts: Sequence[Conjunct], rows: Embedded, table: ClassTable) -> dict[str, Formula]:
    """Each conjunct's log-truths, by name. The first sets their shape."""
    first, *others = conjuncts
    found = {first.name: first(rows, table)}
    so_far = found[first.name].tensor
    for among_novel, group in itertools.groupby(others, lambda conjunct: conjunct.among_novel):
        before = so_far
        for conjunct in group:
            found[conjunct.name] = conjunct(rows, table, before if among_novel else so_far)
            so_far += found[conjunct.name].tensor
        if among_novel:
            found["levelling"] = _levelling(before, so_far, table)
            so_far += found["levelling"].tensor
    return found


def conjoined(conjuncts: Sequence[Conjunct], rows: Embedded, table: ClassTable) -> Formula:
    """The log-truths of `isOfClass`, but for a constant that would keep each at 0 or below."""
    return LogAnd(*parts(conjuncts, rows, table).values())


def _levelling(before: tf.Tensor, after: tf.Tensor, table: ClassTable) -> Formula:
    """Gives the best of the rivals back the score that the best had `before`."""
    outside = for_rows(tf.where(table.others.rivals > 0, 0.0, -1e30))
    # Under XLA, the gradient of reduce_max can be NaN.
    ours, theirs = (tf.math.top_k(logs + outside, 1).values for logs in (before, after))
    return _formula(for_rows(table.novelty * table.others.untrained) * (ours - theirs))


def _formula(logs: tf.Tensor) -> Formula:
    return Formula(logs, list(VARIABLES[-logs.shape.rank :]))
