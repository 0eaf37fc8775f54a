"""Whether inputs, taken together, are stranger than the held-out rows were."""

import logging

import numpy as np
from scipy import special

_TAIL = 0.1  # the strangest share of the held-out rows
_TOLERATED, _CHANCE = 2.5, 0.01  # so many times that share, beyond this much doubt
_log = logging.getLogger("gzsl")


class Drift:
    """Counts the inputs that lie in the held-out rows' tail."""

    def __init__(self) -> None:
        self.strange = self.rows = 0

    def add(self, novelty: np.ndarray) -> None:
        self.strange += int((novelty > 1 - _TAIL).sum())
        self.rows += len(novelty)

    @property
    def is_shown(self) -> bool:
        return bool(special.bdtrc(self.strange - 1, self.rows, _TOLERATED * _TAIL) < _CHANCE)

    def warn(self) -> None:
        if self.is_shown:
            _log.warning(
                "These inputs have drifted from the training rows: %.0f%% are stranger than nine "
                "in ten held-out rows. The estimate, and any precision, may not hold for them.",
                100 * self.strange / self.rows,
            )
