"""The paper's last step: logistic regression on points drawn from the latent space."""

from collections.abc import Callable

import keras
import numpy as np
import tensorflow as tf

from graph_prior_vae.networks import xavier

SEEN_SAMPLES, UNSEEN_SAMPLES = 200, 400  # for each class
_BATCH = 32


class LogisticRegression:
    """Softmax regression by Adam (rate 1e-3, beta1 0.5, batches of 32), an epoch to an XLA call.

    Its table has a row for each class: the weights, then the bias. One instance can be fitted
    again and again without compiling anew.
    """

    def __init__(self, classes: int, units: int) -> None:
        self._table = keras.Variable(np.zeros((units + 1, classes), np.float32))
        self._optimizer = keras.optimizers.Adam(1e-3, beta_1=0.5, epsilon=1e-8)
        self._optimizer.build([self._table])
        self._start = [variable.numpy() for variable in self._optimizer.variables]
        self._epoch: Callable[..., None] = tf.function(
            self._run_epoch, jit_compile=True, autograph=False
        )

    def fit(
        self, points: np.ndarray, labels: np.ndarray, epochs: int, seed: int, fixed: np.ndarray
    ) -> np.ndarray:
        """The table `[classes, units + 1]`, whose first rows are `fixed` and are not trained."""
        random = np.random.default_rng(seed)
        table = np.array(xavier(random)(self._table.shape))
        table[-1], table[:, : len(fixed)] = 0, fixed.T
        self._table.assign(table)
        self._optimizer.set_weights(self._start)
        free = tf.constant(np.arange(table.shape[1]) >= len(fixed), tf.float32)
        inputs = tf.constant(np.pad(points, ((0, 0), (0, 1)), constant_values=1))
        for _ in range(epochs):
            order = random.permutation(len(labels))[: len(labels) // _BATCH * _BATCH]
            batches = order.reshape(-1, _BATCH).astype(np.int32)
            self._epoch(inputs, labels[batches].astype(np.int32), batches, free)
        return self._table.numpy().T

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
