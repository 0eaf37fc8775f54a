"""How well a row fits its best class, as a rank among held-out rows."""

from collections.abc import Iterable
from typing import Any, NamedTuple

import numpy as np
import tensorflow as tf

_LEVELS = np.linspace(0, 1, 101) ** 2  # densest among the strangest rows
_SIZE = 2 * (len(_LEVELS) - 1)  # It is fixed, so that a compiled scorer stays valid.


class Familiarity(NamedTuple):
    """The held-out rows' `best_fit`, as a mixture of logistics. With no shares, there were none."""

    centres: Any = (0.0,) * _SIZE
    widths: Any = (1.0,) * _SIZE
    shares: Any = (0.0,) * _SIZE

    @classmethod
    def of_line(cls, line: float) -> Familiarity:
        """All that is known is where novelty turns from 0 to 1."""
        return cls((line,) * _SIZE, (1e-20,) * _SIZE, (1 / _SIZE,) * _SIZE)

    @classmethod
    def of(cls, kinds: Iterable[tuple[np.ndarray, int, float]]) -> Familiarity:
        """Of one or two kinds of row: the fits, how many are independent, and their weight.

        The fewer they are, the wider each is spread, and the further out a row must lie.
        """
        usable = [kind for kind in kinds if len(kind[0]) > 1 and np.ptp(kind[0]) > 0]
        weights = np.array([weight for *_, weight in usable]) + 1e-9
        middles, parts = (_LEVELS[1:] + _LEVELS[:-1]) / 2, []
        for (scores, count, _), weight in zip(usable, weights / weights.sum(), strict=True):
            widths = np.full(len(middles), scores.std() / count**0.5)
            parts.append([np.quantile(scores, middles), widths, weight * np.diff(_LEVELS)])
        return cls(*np.hstack([*parts, cls()])[:, :_SIZE].tolist())

    @classmethod
    def of_held_out(
        cls, fits: np.ndarray, labels: np.ndarray, is_unseen: np.ndarray, seen: np.ndarray
    ) -> Familiarity:
        """Rows of the two kinds weigh alike, if `seen` says that there are classes of both.

        A seen class's rows vary one by one, and an unseen one's together, by its description.
        """
        of_seen = fits[~is_unseen], (~is_unseen).sum(), float(seen.any())
        of_unseen = fits[is_unseen], len(np.unique(labels[is_unseen])), not seen.all()
        return cls.of([of_seen, of_unseen])

    def novelty(self, best: tf.Tensor) -> tf.Tensor:
        """`[rows]`: the share of held-out rows that scored higher, or NaN if there were none."""
        higher = tf.sigmoid(tf.subtract(self.centres, best[:, None]) / self.widths)
        return tf.reduce_sum(self.shares * higher, axis=1) / tf.reduce_sum(self.shares)
