"""The kernel grounding's embedding: one whitened block for each way of looking at a row.

Eq. 16 on blocks side by side is the product of Eq. 16 on each, so weighing the blocks makes
`isOfClass` a weighted conjunction: near the prototype in this view, and in that one.
"""

from __future__ import annotations

from collections.abc import Sequence
from typing import NamedTuple

import keras
import numpy as np
import tensorflow as tf

from common.data.arrays import Features, chunks
from common.data.dataset import Rows
from common.errors import InputError
from common.scoring.moments import Moments
from common.scoring.straying import Straying
from common.scoring.whitening import Whitening
from proto_ltn.settings import ProtoLTNSettings

MEASUREMENTS = 128  # Fewer columns are taken to mean something each. More are a network's mixtures.


class Look(NamedTuple):
    """All on which one block depends, but for its weight and its shrinkage."""

    start: int
    stop: int
    power: float
    scaling: str
    strays: bool = False


class Whitened(NamedTuple):
    """The classes that have rows: their counts and means, and a new row's squared error.

    For rows of text, `basis` `[width, units]` is the whitening itself, which names go through too.
    """

    counts: np.ndarray
    means: np.ndarray
    noise: float
    basis: np.ndarray | None = None

    @classmethod
    def join(cls, blocks: Sequence[Whitened], weights: Sequence[float]) -> Whitened:
        if len(blocks) == 1:
            return blocks[0]
        pairs = list(zip(blocks, weights, strict=True))
        means = np.hstack([np.float32(weight**0.5) * block.means for block, weight in pairs])
        return cls(blocks[0].counts, means, sum(weight * block.noise for block, weight in pairs))


def looks(
    settings: ProtoLTNSettings, widths: Sequence[int], signed: Sequence[bool]
) -> dict[Look, float]:
    """Each block and its weight. The weights sum to one.

    Args:
        widths: Of each view.
        signed: Whether each has negative values. Of several views, `power` is for the others.
    """
    weights = settings.weights_of_views(len(widths))
    if len(weights) != len(widths):
        raise InputError(f"view_weights has {len(weights)} numbers, for {len(widths)} views.")
    ends, strays = np.cumsum([0, *widths]).tolist(), settings.stray_share or 0.0
    found = {}
    for number, weight in enumerate(weights):
        power = 1.0 if signed[number] and len(widths) > 1 else settings.power or 1.0
        look = Look(ends[number], ends[number + 1], power, settings.scaling or "none")
        found[look] = (1 - strays) * weight / sum(weights)
    if ends[-1] < MEASUREMENTS or strays:
        found[Look(0, ends[-1], 1.0, "columns", strays=True)] = strays
    return found


def signed_views(features: Features, widths: Sequence[int]) -> list[bool]:
    _, block = next(chunks(features))
    return [bool(view.min() < 0) for view in np.split(block, np.cumsum(widths)[:-1], axis=1)]


class Block(keras.layers.Layer):
    """Some columns, or how far they stray, whitened. With no weight, it has no units."""

    def __init__(self, look: Look, of_text: bool = False) -> None:
        super().__init__(dtype="float32")
        self.columns, self.of_text = slice(look.start, look.stop), of_text
        self.straying = Straying() if look.strays else None
        self.whitening = Whitening(look.power, look.scaling, units=0)
        self.whitening.build((None, look.stop - look.start))
        self.built = True

    def compress(self, features: tf.Tensor) -> tf.Tensor:
        """All that comes before the whitening."""
        columns = features[:, self.columns]
        return self.whitening.compress(self.straying.call(columns) if self.straying else columns)

    def call(self, features: tf.Tensor) -> tf.Tensor:
        return self.whitening.project(self.compress(features))

    def observe(self, rows: Rows) -> None:
        if self.straying:
            self.straying.adapt(rows.features)

    def whiten(self, moments: Moments, shrinkage: float, weight: float = 1.0) -> Whitened:
        """Returns the class means and the noise, as they are before the `weight`."""
        means, noise = self.whitening.whiten(moments, shrinkage, weight**0.5)
        basis = (
            self.whitening.whitener(tf.eye(len(moments.centre))).numpy() if self.of_text else None
        )
        return Whitened(moments.counts, means, noise, basis)
