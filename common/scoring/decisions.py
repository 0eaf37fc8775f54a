"""Which classes and nodes of the graph may be answers, and how reliable answers are."""

from collections.abc import Iterable
from typing import NamedTuple

import numpy as np
from scipy import sparse

from common.data.classes import Classes
from common.scoring.ranks import Answers


def answers_among(classes: Classes, competing: np.ndarray) -> Answers:
    """A group that holds every class that competes says nothing, and is left out."""
    names, graph = np.array(classes.names, object)[competing], classes.graph
    if graph is None:
        return Answers(names, sparse.csr_array((0, len(names)), dtype=np.float32))
    beneath = sparse.csr_array(graph.lineages[competing][:, len(classes) :].T, dtype=np.float32)
    sizes = beneath.sum(axis=1)
    depths = graph.ancestors[len(classes) :].sum(axis=1)  # Of two equal groups, the lower.
    order = np.lexsort((-depths, sizes))
    order = order[(sizes[order] > 1) & (sizes[order] < len(names))]
    return Answers(
        np.r_[names, np.array(graph.nodes, object)[len(classes) + order]], beneath[order]
    )


class Reliability(NamedTuple):
    """On held-out rows, at each of `THRESHOLDS`."""

    answered: list[float]
    precision: list[float]  # less a margin for how few the rows and their classes are

    @classmethod
    def of(
        cls, parts: Iterable[tuple[np.ndarray, ...]], shares: tuple[float, float]
    ) -> Reliability:
        """Each class of a kind weighs the same, and the seen and the unseen by their `shares`.

        Args:
            parts: Each has its rows' classes and whether those played unseen, and then whether
                each row is answered and whether rightly, `[rows, thresholds]`.
        """
        labels, is_unseen, answered, right = map(np.concatenate, zip(*parts, strict=True))
        keys, groups, counts = np.unique(
            2 * labels + is_unseen, return_inverse=True, return_counts=True
        )
        kinds = keys % 2
        weights = np.array(shares)[kinds] / np.bincount(kinds)[kinds] / counts
        summing = sparse.csr_array((weights[groups], (groups, np.arange(len(groups)))))
        given, hits = summing @ answered, summing @ right
        total = np.maximum(given.sum(axis=0), 1e-12)
        precision = hits.sum(axis=0) / total
        # The standard error over classes, and one imaginary row that is wrong. The real unseen
        # classes are a draw of their own, whose error is larger if they are fewer.
        draws = 1 + kinds * kinds.sum() / max(shares[1], 1)
        error = np.sqrt(draws @ np.square(hits - precision * given)) / total
        rows = answered[weights[groups] > 0].sum(axis=0)
        lowest = precision * rows / (rows + 1) - error
        return cls(
            *(part.round(4).tolist() for part in (total / max(weights @ counts, 1e-12), lowest))
        )
