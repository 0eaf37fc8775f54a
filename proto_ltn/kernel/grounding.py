"""The kernel grounding's variables, and the fit that fills them."""

from collections.abc import Sequence
from typing import Any

import keras
import numpy as np
import tensorflow as tf
from scipy import linalg

from common.data.classes import Classes
from common.data.dataset import Rows
from common.data.source import Source
from common.layers.state import State
from common.scoring.head import PrototypeHead, usual_count
from common.scoring.moments import Moments
from common.scoring.straying import Straying
from common.scoring.table import Evidence
from common.scoring.whiteners import Whitener, shrunk
from proto_ltn.kernel import likeness, regression
from proto_ltn.kernel.choosing import values_of
from proto_ltn.kernel.likeness import Kernel
from proto_ltn.kernel.starting import DOUBTS, kind_of
from proto_ltn.kernel.values import Values
from proto_ltn.kernel.views import View, Whitened, by_view, columns_of
from proto_ltn.settings import ProtoLTNSettings


class Block(State):
    """A `View` and its whitening. With no weight, it has no units."""

    def __init__(self, columns: slice) -> None:
        width = columns.stop - columns.start
        whitener = Whitener(np.zeros((width, 0)), np.zeros(0), np.zeros((0, 0)))
        view: dict[str, Any] = {
            "varies": np.ones(width),
            "power": 1,
            "unit_rows": 0,
            "centre": np.zeros(width),
        }
        super().__init__(**view, **whitener._asdict(), median=np.zeros(0), spread=np.zeros(0))
        self.columns = columns

    @property
    def has_units(self) -> bool:
        return bool(self.matrix.shape[1] or self.scale.shape[0])

    def take(self, view: View, whitened: Whitened, factor: float) -> None:
        median, spread = view.straying or Straying()
        self.store(varies=view.varies, power=view.power, unit_rows=view.unit_rows)
        self.store(median=median, spread=spread, centre=whitened.centre)
        self.store(**whitened.whitener.times(factor * whitened.factor)._asdict())

    def call(self, features: tf.Tensor) -> tf.Tensor:
        straying = Straying(self.median.value, self.spread.value) if self.median.shape[0] else None
        numbers = (variable.value for variable in (self.varies, self.power, self.unit_rows))
        values = View(self.columns, *numbers, straying=straying)(features)  # type: ignore[misc]
        return self.read(Whitener)(values - self.centre.value)


class KernelGrounding(keras.layers.Layer):
    """A whitening embedding, and priors that are linear in a class's kernel features.

    With this penalty, the affirmative axiom is kernel ridge regression onto the class means, so
    `fit` can put the weights at its maximum.

    Attributes:
        blocks: The first part of `getEmbedding`, one for each view.
        misses: The second part: see `regression.shrinking`.
        kernel: The fields of `Kernel`, and the attributes' `power`.
        wording: For rows of text, its `slopes` `[width, units]` take a class's embedded words, less
            their `origin`, to where the regression starts from.
        regression: Its `slopes` `[seen, units]` take kernel features to a prior. `decay` is their
            penalty, and `rows` the number of rows over which that is spread.
    """

    def __init__(
        self, settings: ProtoLTNSettings, seen: np.ndarray, source: Source, width: int
    ) -> None:
        super().__init__(name="grounding")
        self.settings, self.seen, self.source = settings, seen, source
        self.blocks = [Block(columns) for columns in columns_of(source, width)]
        weights = values_of(settings.filled(column_share=0, stray_share=0), source).weights_of_views
        used = [block for block, weight in zip(self.blocks, weights, strict=True) if weight]
        self.units = sum(block.columns.stop - block.columns.start for block in used)
        nothing = np.zeros((0, self.units))
        self.misses = State(axes=nothing, duals=nothing)
        self.kernel = State(**Kernel()._asdict(), power=1)
        self.wording = State(slopes=nothing, origin=np.zeros(0))
        self.regression = State(
            ("slopes",), slopes=np.zeros((len(seen), self.units)), decay=0, rows=1
        )
        self.built = True

    def embed(self, features: tf.Tensor) -> tf.Tensor:
        used = [block.call(features) for block in self.blocks if block.has_units]
        return shrunk(tf.concat(used, axis=1), self.misses.axes.value, self.misses.duals.value)

    def kernel_of(self, classes: Classes, labels: np.ndarray, attributes: np.ndarray) -> np.ndarray:
        """`[labels, seen]`, were these the `attributes` of `labels`."""
        kernel, power = self.kernel.read(Kernel), float(self.kernel.power.numpy())
        tables = likeness.tables(classes, labels, self.seen, power, kernel.mix, attributes)
        return np.broadcast_to(kernel(tables), (len(labels), len(self.seen)))

    def seen_kernel(self, classes: Classes) -> np.ndarray:
        return self.kernel_of(classes, self.seen, classes.attributes[self.seen])

    def describe(self, classes: Classes, labels: np.ndarray, attributes: np.ndarray) -> np.ndarray:
        """`[labels, seen]` features whose products are the kernel, and then any embedded words."""
        features = np.zeros((len(labels), len(self.seen)))
        if len(self.seen) and self.kernel.mix.numpy().any():
            root = likeness.kernel_root(self.seen_kernel(classes))
            values = self.kernel_of(classes, labels, attributes).T
            features = linalg.solve_triangular(root, values, lower=True, check_finite=False).T
        if self.wording.origin.shape[0]:
            words = classes.embeddings[str(self.source.backbone)][labels]
            features = np.hstack([features, words - self.wording.origin.numpy()])
        return features.astype(np.float32)

    def place(self, descriptions: tf.Tensor) -> tf.Tensor:
        # A GPU rounds float32 products to 10 bits, and a wide kernel's values differ by less.
        slopes = tf.concat([self.regression.slopes.value, self.wording.slopes.value], axis=0)
        descriptions = tf.cast(descriptions[:, : slopes.shape[0]], tf.float64)
        return tf.cast(tf.matmul(descriptions, tf.cast(slopes, tf.float64)), tf.float32)

    def fit(
        self,
        rows: Rows,
        classes: Classes,
        views: Sequence[View | None],
        settings: ProtoLTNSettings,
        values: Values,
        head: PrototypeHead,
    ) -> None:
        """Puts the weights at the closed form, and gives the `head` its evidence and numbers."""
        doubt, whitened = DOUBTS[kind_of(self.source)], dict[int, Whitened]()
        for number, view in enumerate(views):
            if view and len(rows):
                moments = Moments.of(rows, view.__call__)
                whitened[number] = Whitened.of(moments, view, settings.shrinkage, doubt)
            elif view:
                whitened[number] = Whitened.of_no_rows(view)
        counts = np.bincount(rows.labels, minlength=len(classes)).astype(np.float32)
        means = np.hstack([view.means for view in whitened.values()])
        origin, words, basis = np.zeros(0), np.zeros_like(means), means[:0]
        if self.source.text:
            names = classes.embeddings[str(self.source.backbone)]
            origin = names[self.seen].mean(axis=0) if len(self.seen) else names.mean(axis=0)
            basis = whitened[0].linear(tf.eye(len(origin))).numpy()
            words = (names[self.seen] - origin).astype(np.float32) @ basis
        view_of_unit = np.repeat(list(whitened), [len(view.centre) for view in whitened.values()])
        seen = regression.Seen(
            *(counts[self.seen], np.float32(usual_count(counts)), means, words, view_of_unit),
            *(by_view(whitened, field, len(views)) for field in ("noise", "width")),
        )
        self.kernel.store(**values.kernel._asdict(), power=settings.attribute_power)
        kernel = self.seen_kernel(classes)
        solution = regression.solve(seen, kernel, values)

        for number, (block, view) in enumerate(zip(self.blocks, views, strict=True)):
            if view:
                block.take(
                    view, whitened[number], solution.scales.numpy()[view_of_unit == number][0]
                )
            else:
                block.store(matrix=block.matrix.numpy()[:, :0], scale=np.zeros(0))
        self.misses.store(axes=solution.axes, duals=solution.duals)
        self.wording.store(slopes=values.word_share * solution.embed(basis), origin=origin)
        self.regression.store(
            slopes=likeness.kernel_root(kernel).T @ solution.coefficients.numpy(),
            decay=values.ridge * seen.usual_count * (1 - values.mean_share),
            rows=max(len(rows), 1),
        )
        sums, trained = np.zeros((len(classes), means.shape[1]), np.float32), counts > 0
        sums[self.seen] = seen.counts[:, None] * solution.embed(means).numpy()
        head.take(Evidence(counts, sums), trained)
        described = classes.described.astype(np.float32)
        head.store(**regression.head_of(solution, seen, values, trained, described)._asdict())
        head.store(description_strength=values.description_strength, usual_count=0)

    def penalty(
        self, head: PrototypeHead, descriptions: tf.Tensor, batch_size: tf.Tensor
    ) -> tf.Tensor:
        """This batch's share of the slopes' decay, and of the head's pull towards the priors."""
        priors = self.place(tf.gather(descriptions, self.seen))
        moves = tf.reduce_sum(tf.square(head.posterior(priors, self.seen) - priors), axis=1)
        pull = tf.reduce_sum(tf.gather(head.strengths.value, self.seen) * moves)
        decay = self.regression.decay.value * tf.reduce_sum(tf.square(self.regression.slopes.value))
        share = batch_size / self.regression.rows.value
        return share * self.settings.alpha / self.settings.p_forall * (pull + decay)
