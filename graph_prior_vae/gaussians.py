"""Diagonal Gaussians, and the closed forms of the paper's equations on them."""

from typing import NamedTuple

import tensorflow as tf


class Gaussian(NamedTuple):
    """A batch of Gaussians: both tensors are `[rows, latent units]`."""

    mean: tf.Tensor
    log_variance: tf.Tensor

    def take(self, rows: tf.Tensor) -> Gaussian:
        return Gaussian(*(tf.gather(part, rows) for part in self))

    def split(self, count: int) -> list[Gaussian]:
        return list(map(Gaussian, *(tf.split(part, count) for part in self), strict=True))

    def sample(self, key: tf.Tensor, sampler: str) -> tf.Tensor:
        """One point from each row.

        The `textbook` sampler draws from the Gaussian. The `authors` one, on which CADA-VAE's
        published figures depend, draws one scalar for the row and scales it by the variance.
        """
        shape = tf.shape(self.mean)
        if sampler == "textbook":
            return self.mean + tf.random.stateless_normal(shape, key) * deviation(self)
        noise = tf.random.stateless_normal([shape[0], 1], key)
        return self.mean + noise * tf.exp(self.log_variance)


STANDARD = Gaussian(0.0, 0.0)


def join(*gaussians: Gaussian) -> Gaussian:
    return Gaussian(*(tf.concat(parts, axis=0) for parts in zip(*gaussians, strict=True)))


def where(condition: tf.Tensor, first: Gaussian, second: Gaussian) -> Gaussian:
    """For each row, `first` where `condition` holds and `second` elsewhere."""
    return Gaussian(
        *(tf.where(condition[:, None], a, b) for a, b in zip(first, second, strict=True))
    )


def deviation(gaussian: Gaussian) -> tf.Tensor:
    return tf.exp(gaussian.log_variance / 2)


def kl_divergence(p: Gaussian, q: Gaussian = STANDARD) -> tf.Tensor:
    """KL(p || q) for each row. Its negative is the energy of Eq. 7."""
    log_ratio = p.log_variance - q.log_variance
    distance = tf.square(p.mean - q.mean) * tf.exp(-q.log_variance)
    return tf.reduce_sum(tf.exp(log_ratio) + distance - 1 - log_ratio, axis=-1) / 2


def wasserstein(p: Gaussian, q: Gaussian) -> tf.Tensor:
    """Eq. 4: the 2-Wasserstein distance, not its square, for each row."""
    squared = tf.square(p.mean - q.mean) + tf.square(deviation(p) - deviation(q))
    return tf.sqrt(tf.reduce_sum(squared, axis=-1) + 1e-12)  # The root is steep at zero.


def margin_loss(to_positive: tf.Tensor, to_negative: tf.Tensor, margin: float) -> tf.Tensor:
    """Eq. 6, from the divergences to a related node and to an unrelated one."""
    return tf.nn.relu(margin + to_positive - to_negative)
