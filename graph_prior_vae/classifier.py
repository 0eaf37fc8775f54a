"""The paper's last step: logistic regression on points drawn from the latent space."""

import functools

import keras
import numpy as np
import tensorflow as tf

from common import devices
from common.layers.state import State
from common.limits import check_memory
from graph_prior_vae.networks import xavier

SEEN_SAMPLES, UNSEEN_SAMPLES = 200, 400  # for each class
_BATCH = 32


def sample_labels(seen: np.ndarray, units: int) -> np.ndarray:
    """The class of each point to draw."""
    counts = np.where(seen, SEEN_SAMPLES, UNSEEN_SAMPLES)
    check_memory("The logistic classifier", 40 * int(counts.sum()) * units)
    return np.arange(len(seen)).repeat(counts)


def drawn_rows(wanted: np.ndarray, labels: np.ndarray, seed: int) -> tuple[np.ndarray, np.ndarray]:
    """Which of the `wanted` labels have rows, and for each of those a random row's number."""
    sizes = np.bincount(labels, minlength=wanted.max() + 1)
    has_row = sizes[wanted] > 0
    within = np.random.default_rng(seed).integers(sizes[wanted[has_row]])
    starts = (sizes.cumsum() - sizes)[wanted[has_row]]
    return has_row, np.argsort(labels, kind="stable")[starts + within]


class LatentClassifier(State):
    """Softmax regression. Its `table` has a row for each class: the weights, then the bias."""

    def __init__(self, classes: int, units: int) -> None:
        super().__init__(table=np.zeros((classes, units + 1)))
        self._trainer = functools.lru_cache(1)(_Trainer)

    def fit(
        self, points: np.ndarray, labels: np.ndarray, changed: np.ndarray, epochs: int, seed: int
    ) -> None:
        """Trains the classes in the mask `changed` from the start, and keeps the others' rows."""
        random = np.random.default_rng(seed)
        table = np.array(xavier(random)((points.shape[1] + 1, len(changed))))
        kept = np.flatnonzero(~changed)
        table[-1], table[:, kept] = 0, self.table.numpy()[kept].T
        trained = devices.alone(
            lambda: self._trainer(table.shape).run(table, points, labels, changed, epochs, random)
        )
        self.store(table=trained.T)


class _Trainer:
    """Adam (rate 1e-3, beta1 0.5, batches of 32), an epoch to an XLA call. It can be reused."""

    def __init__(self, shape: tuple[int, int]) -> None:
        self._table = keras.Variable(np.zeros(shape, np.float32))
        self._optimizer = keras.optimizers.Adam(1e-3, beta_1=0.5, epsilon=1e-8)
        self._optimizer.build([self._table])
        self._start = [variable.numpy() for variable in self._optimizer.variables]
        self._epoch = tf.function(self._run_epoch, jit_compile=True, autograph=False)

    def run(
        self,
        table: np.ndarray,
        points: np.ndarray,
        labels: np.ndarray,
        free: np.ndarray,
        epochs: int,
        random: np.random.Generator,
    ) -> np.ndarray:
        self._table.assign(table)
        self._optimizer.set_weights(self._start)
        inputs = tf.constant(np.pad(points, ((0, 0), (0, 1)), constant_values=1))
        for _ in range(epochs):
            order = random.permutation(len(labels))[: len(labels) // _BATCH * _BATCH]
            batches = order.reshape(-1, _BATCH).astype(np.int32)
            self._epoch(inputs, labels[batches].astype(np.int32), batches, free.astype(np.float32))
        return self._table.numpy()

    def _run_epoch(
        self, inputs: tf.Tensor, labels: tf.Tensor, batches: tf.Tensor, free: tf.Tensor
    ) -> None:
        def step(number: tf.Tensor) -> list[tf.Tensor]:
            batch = tf.gather(inputs, batches[number])
            errors = tf.nn.softmax(batch @ self._table) - tf.one_hot(labels[number], free.shape[0])
            gradient = tf.matmul(batch, errors * free / _BATCH, transpose_a=True)
            self._optimizer.apply([gradient], [self._table])
            return [number + 1]

        tf.while_loop(lambda number: number < batches.shape[0], step, [0])
