"""The search's rows. They go to the device once, and each fold is whitened there."""

from __future__ import annotations

import functools
from collections.abc import Sequence

import numpy as np
import tensorflow as tf

from common.data.dataset import Rows
from common.data.source import Source
from common.evaluation.folds import Fold
from common.limits import check_memory
from common.scoring.moments import Moments
from proto_ltn import views
from proto_ltn.settings import ProtoLTNSettings
from proto_ltn.views import Block, Look, Whitened


class FoldRows:
    """Each stage is kept for the settings that do not change it.

    Attributes:
        widths: Of each view.
        signed: Whether each view has negative values.
    """

    def __init__(self, rows: Rows, folds: Sequence[Fold], source: Source) -> None:
        self.rows, self.folds, self.of_text = rows, folds, bool(source.text)
        self.widths = source.view_widths(rows.features.shape[1])
        self.signed = views.signed_views(rows.features, self.widths)
        squares = sum(width * min(width, 2 * len(rows)) for width in self.widths)
        tables = len(rows) * sum(self.widths)
        check_memory("Whitening", 4 * (squares * (len(folds) + 7) + 5 * tables))
        count = len(self.widths)
        self._compressed = functools.lru_cache(count)(lambda look: Block(look).compress(self._all))
        self._moments = functools.lru_cache(count * (len(folds) + 2))(self._measure)
        self._block = functools.lru_cache(4 * (count + 1) * len(folds))(self._whiten)

    @functools.cached_property
    def _all(self) -> tf.Tensor:
        return tf.constant(np.asarray(self.rows.features, np.float32))

    def held_out(self, number: int) -> tf.Tensor:
        return tf.gather(self._all, self.folds[number].held_out)

    def looks(self, settings: ProtoLTNSettings) -> dict[Look, float]:
        """Those that have any weight."""
        looks = views.looks(settings, self.widths, self.signed)
        return {look: weight for look, weight in looks.items() if weight}

    def whitened(self, number: int, settings: ProtoLTNSettings) -> tuple[Whitened, tf.Tensor]:
        """A fold's training classes, and its held-out points."""
        looks = self.looks(settings)
        blocks = [self._block(number, look, settings.shrinkage) for look in looks]
        if len(blocks) == 1:
            return blocks[0]
        classes, points = zip(*blocks, strict=True)
        weighted = [w**0.5 * part for w, part in zip(looks.values(), points, strict=True)]
        return Whitened.join(classes, list(looks.values())), tf.concat(weighted, axis=1)

    def _values(self, block: Block, look: Look, rows: np.ndarray) -> tf.Tensor:
        """Only how far a reading strays depends on the fold."""
        if look.strays:
            return block.compress(tf.gather(self._all, rows))
        return tf.gather(self._compressed(look), rows)

    def _measure(self, number: int, look: Look) -> tuple[Block, Moments]:
        block, train = Block(look, self.of_text), self.folds[number].train
        if look.strays:
            block.observe(self.rows.take(train))
        return block, Moments.of_tensor(self._values(block, look, train), self.rows.labels[train])

    def _whiten(self, number: int, look: Look, shrinkage: float) -> tuple[Whitened, tf.Tensor]:
        block, moments = self._moments(number, look)
        whitened = block.whiten(moments, shrinkage)
        values = self._values(block, look, self.folds[number].held_out)
        return in_span(whitened, block.whitening.project(values, is_triangular=True))


def in_span(block: Whitened, points: tf.Tensor) -> tuple[Whitened, tf.Tensor]:
    """The same distances in fewer coordinates, as all prototypes lie in the span of the means.

    The last coordinate of a point is the length of what lies outside that span.
    """
    if len(block.means) >= block.means.shape[1] or block.basis is not None:
        return block, points
    squares, mixes = np.linalg.eigh(block.means.astype(float) @ block.means.T)
    lengths = np.sqrt(np.where(squares > 1e-12 * squares.max(), squares, np.inf))
    span = (block.means.T @ (mixes / lengths)).astype(np.float32)
    inside = tf.matmul(points, span)
    outside = tf.reduce_sum(tf.square(points), 1) - tf.reduce_sum(tf.square(inside), 1)
    points = tf.concat([inside, tf.sqrt(tf.maximum(outside, 0))[:, None]], axis=1)
    return block._replace(means=np.pad(block.means @ span, ((0, 0), (0, 1)))), points
