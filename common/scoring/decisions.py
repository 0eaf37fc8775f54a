"""The finest answer that is as reliable as asked: a class, else a node of the graph, else none."""

from __future__ import annotations

from collections.abc import Iterable
from typing import Any, NamedTuple

import numpy as np
from scipy import sparse, special

from common.data.classes import Classes
from common.errors import InputError

THRESHOLDS = special.expit(np.linspace(-3, 9, 121))  # of an answer's probability
NO_ANSWER = -1


class Answers(NamedTuple):
    """What may be said where some classes compete: each of them, and then the groups of them.

    Attributes:
        groups: `[groups, classes]`, smallest first. One that holds every class says nothing.
    """

    names: np.ndarray
    groups: Any

    @classmethod
    def of(cls, classes: Classes, competing: np.ndarray) -> Answers:
        names, graph = np.array(classes.names, object)[competing], classes.graph
        if graph is None:
            return cls(names, sparse.csr_array((0, len(names)), dtype=np.float32))
        beneath = sparse.csr_array(graph.lineages[competing][:, len(classes) :].T, dtype=np.float32)
        sizes = beneath.sum(axis=1)
        depths = graph.ancestors[len(classes) :].sum(axis=1)  # Of two equal groups, the lower.
        order = np.lexsort((-depths, sizes))
        order = order[(sizes[order] > 1) & (sizes[order] < len(names))]
        return cls(
            np.r_[names, np.array(graph.nodes, object)[len(classes) + order]], beneath[order]
        )

    def at(self, chances: np.ndarray, thresholds: Any) -> np.ndarray:
        """`[rows, thresholds]`: the number of the finest answer that is that probable."""
        masses = np.c_[chances.max(axis=1), (self.groups @ chances.T).T]
        surest = np.maximum.accumulate(masses, axis=1)
        steps = np.array([np.searchsorted(row, thresholds) for row in surest])
        found = np.where(steps == 0, chances.argmax(axis=1)[:, None], chances.shape[1] + steps - 1)
        return np.where(steps < masses.shape[1], found, NO_ANSWER)

    def are_right(self, answers: np.ndarray, labels: np.ndarray) -> np.ndarray:
        """For `[rows, any]` answers, and each row's own class among those that compete."""
        truths, count = np.broadcast_to(labels[:, None], answers.shape), self.groups.shape[1]
        right, is_group = answers == truths, answers >= count
        if is_group.any():
            right[is_group] = self.groups[answers[is_group] - count, truths[is_group]] > 0
        return right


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

    def threshold(self, precision: float) -> float:
        """The lowest at which answers are that reliable. Above 1 if there is none."""
        enough = np.flatnonzero(np.array(self.precision) >= precision)
        return float(THRESHOLDS[enough[0]]) if len(enough) else np.inf


def check_precision(precision: float) -> None:
    if not 0 < precision < 1:
        raise InputError(f"precision must lie between 0 and 1, such as 0.95. Received {precision}.")
