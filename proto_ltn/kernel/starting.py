"""Where the trained settings start: each is linear in a few traits of the problem.

`gzsl pretrain` writes the slopes, from many problems at once.
"""

import functools
import json
from collections.abc import Sequence
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from common.data.source import Source
from proto_ltn.kernel.values import COORDINATES

SHIPPED = Path(__file__).with_name("starting_values.json")
# For each kind of problem, the rows for each column that the covariance's prior is worth.
DOUBTS = {"attributes": 2.4, "texts": 3.0, "named photos": 0.2}
FACTS = (
    "one",
    "no class trains",
    "log classes",
    "log rows a class",
    "log seen to unseen",
    "log columns",
    "log separation",
    "strays' separation, less that",
    "columns' separation, less that",
)
# Among the source's own views, one's coordinate is the sum of these two, each times its fact.
ROWS = (*COORDINATES, "view_by_separation", "view_with_names")


def kind_of(source: Source) -> str:
    return "texts" if source.text else "named photos" if source.worded_view else "attributes"


class Traits(NamedTuple):
    """Either may have a leading axis of episodes."""

    general: Any  # [FACTS]
    of_views: Any  # [2, the source's views]: the log separation less their mean; 1 if it has names

    @classmethod
    def of(
        cls,
        seen: int,
        unseen: int,
        usual_count: float,
        width: float,
        noise: Sequence[float],
        source: Source,
    ) -> Traits:
        """A view's separation is its variance between classes over its `noise`, 0 if unmeasured."""
        shares = np.clip(noise, 1e-6, 1 - 1e-6)
        separations, is_measured = np.log((1 - shares) / shares), np.greater(noise, 0)
        best = separations[is_measured].max()
        *own, strays, columns = np.where(is_measured, separations - best, 0)
        sizes = np.log([1 + seen, usual_count, (1 + seen) / (1 + unseen), max(width, 1)])
        general = [1, 0, *sizes, best, strays - max(own), columns - max(own)]
        worded = [bool(view.cosine_scale) for _, view in source.views] or [False]
        return cls(
            np.array(general if seen else [1, 1, *[0] * (len(FACTS) - 2)], np.float32),
            np.array([own - np.mean(own), worded], np.float32),
        )

    def with_unseen(self, count: int) -> Traits:
        general = self.general.copy()
        if count:
            ratio = general[FACTS.index("log classes")] - np.log1p(count)
            general[FACTS.index("log seen to unseen")] = ratio
        return self._replace(general=general)


class StartingValues(NamedTuple):
    """Of one kind of problem."""

    slopes: np.ndarray  # [ROWS, FACTS]
    spreads: np.ndarray  # [ROWS]: how far data sets differ, beyond what the traits tell
    ends: np.ndarray  # [2, FACTS]: the range that was met. A fact beyond it counts as its end.

    def within_range(self, general: np.ndarray) -> np.ndarray:
        return np.where(general[..., 1:2], general, np.clip(general, *self.ends))

    def coordinates(self, traits: Traits) -> np.ndarray:
        """`[..., COORDINATES and views]`."""
        rows = self.within_range(traits.general) @ self.slopes.T
        views = np.einsum("...f,...fv->...v", rows[..., len(COORDINATES) :], traits.of_views)
        return np.concatenate([rows[..., : len(COORDINATES)], views], -1).astype(np.float32)

    def units(self, views: int) -> np.ndarray:
        """The spread of each of `coordinates`."""
        return np.r_[self.spreads[: len(COORDINATES)], [self.spreads[-1]] * views]


@functools.cache
def shipped(kind: str) -> StartingValues:
    saved = json.loads(SHIPPED.read_bytes())[kind]
    table = np.array([saved[name] for name in ROWS])
    return StartingValues(table[:, :-1], table[:, -1], np.array([saved["least"], saved["most"]]))


def as_text(tables: dict[str, StartingValues]) -> str:
    """JSON with a line for each setting: its slope on each of `FACTS`, and then its spread."""
    kinds = []
    for kind, (slopes, spreads, ends) in tables.items():
        lines = zip([*ROWS, "least", "most"], [*np.c_[slopes, spreads], *ends], strict=True)
        cells = (f'  "{name}": {(row.astype(float).round(4) + 0).tolist()}' for name, row in lines)
        kinds.append(f' "{kind}": {{\n' + ",\n".join(cells) + "\n }")
    return "{\n" + ",\n".join(kinds) + "\n}\n"
