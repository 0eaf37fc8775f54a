"""The annealing ramps of section 4.1."""

import tensorflow as tf

# The weight of each term rises in the epochs (start, end].
RAMPS = {"kl": (0, 93), "cross": (6, 75), "wasserstein": (6, 22), "prior": (0, 49)}


def ramp(term: str, rate: float, epoch: tf.Tensor) -> tf.Tensor:
    """The weight of `term` at `epoch`, counted from 0, when it rises by `rate` each epoch."""
    start, end = RAMPS[term]
    return rate * tf.clip_by_value(epoch - start, 0, end - start)
