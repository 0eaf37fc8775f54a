"""From scores to the columns that `predict` and the server give. It needs only NumPy."""

from typing import Any, NamedTuple

import numpy as np

from common.errors import InputError
from common.settings import FALSE_ALARMS

NO_ANSWER = -1
THRESHOLDS = 1 / (1 + np.exp(-np.linspace(-3, 9, 121)))  # of an answer's probability


def is_strange(novelty: Any, false_alarms: float = FALSE_ALARMS) -> Any:
    """False where there is no evidence."""
    if not 0 < false_alarms < 1:
        raise InputError(f"false_alarms must lie between 0 and 1. Received {false_alarms}.")
    return novelty > 1 - false_alarms


def threshold_for(precision: float, measured: Any) -> float:
    """The lowest of `THRESHOLDS` whose `measured` precision is enough. Above 1 if there is none."""
    if not 0 < precision < 1:
        raise InputError(f"precision must lie between 0 and 1, such as 0.95. Received {precision}.")
    enough = np.flatnonzero(np.array(measured) >= precision)
    return float(THRESHOLDS[enough[0]]) if len(enough) else np.inf


def softmax(scores: np.ndarray) -> np.ndarray:
    powers = np.exp(scores - scores.max(axis=1, keepdims=True))
    return powers / powers.sum(axis=1, keepdims=True)


class Answers(NamedTuple):
    """What may be said where some classes compete: each of them, and then the groups of them.

    Attributes:
        groups: `[groups, classes]`, smallest first, as any matrix that has `@`.
    """

    names: np.ndarray
    groups: Any

    def at(self, chances: np.ndarray, thresholds: Any) -> np.ndarray:
        """`[rows, thresholds]`: the number of the finest answer that is that probable."""
        masses = np.c_[chances.max(axis=1), (self.groups @ chances.T).T]
        surest = np.maximum.accumulate(masses, axis=1)
        steps = np.array([np.searchsorted(row, thresholds) for row in surest])
        found = np.where(steps == 0, chances.argmax(axis=1)[:, None], chances.shape[1] + steps - 1)
        return np.where(steps < masses.shape[1], found, NO_ANSWER)

    def given(self, scores: np.ndarray, strange: np.ndarray, thresholds: Any) -> np.ndarray:
        """As `at`, but a strange row gets no answer."""
        found = self.at(softmax(scores.astype(float)), thresholds)
        return np.where(strange[:, None], NO_ANSWER, found)

    def are_right(self, answers: np.ndarray, labels: np.ndarray) -> np.ndarray:
        """For `[rows, any]` answers, and each row's own class among those that compete."""
        truths, count = np.broadcast_to(labels[:, None], answers.shape), self.groups.shape[1]
        right, is_group = answers == truths, answers >= count
        if is_group.any():
            right[is_group] = self.groups[answers[is_group] - count, truths[is_group]] > 0
        return right


def ranks(
    scores: np.ndarray,
    novelty: np.ndarray,
    strange: np.ndarray,
    answers: Answers,
    top_k: int,
    threshold: float | None = None,
) -> dict[str, np.ndarray]:
    """Columns with `top_k` lines for each row. A `threshold` adds `answer`."""
    if top_k < 1:
        raise InputError(f"top_k must be at least 1. Received {top_k}.")
    best, is_blank = _highest(scores, min(top_k, scores.shape[1])), np.isnan(novelty) & ~strange
    rows, places = np.indices(best.shape).reshape(2, -1)
    known = np.where(is_blank, np.array(None), ~strange) if is_blank.any() else ~strange
    columns = {
        "input": rows,
        "rank": places + 1,
        "class": answers.names[best.ravel()],
        "probability": softmax(scores)[rows, best.ravel()],
        "known": known[rows],
        "novelty": novelty[rows],
    }
    if threshold:
        found = answers.given(scores, strange, [threshold])[:, 0]
        columns["answer"] = np.append(answers.names, "")[found][rows]
    return columns


def _highest(scores: np.ndarray, count: int) -> np.ndarray:
    """`[rows, count]`. Of equal scores, the first comes first."""
    if count > 30:  # Until then, a pass for each costs less than sorting.
        return np.argsort(-scores, axis=1, kind="stable")[:, :count]
    left, best = scores.copy(), []
    for _ in range(count):
        best.append(left.argmax(axis=1))
        left[np.arange(len(left)), best[-1]] = -np.inf
    return np.stack(best, axis=1)
