"""How alike two classes are, by all that describes them."""

from collections.abc import Iterable, Iterator
from typing import Any, NamedTuple

import numpy as np
import tensorflow as tf
from scipy import linalg

from common.data.classes import Classes
from common.layers.conditioning import condition_attributes
from common.layers.geometry import over
from common.settings import ATTRIBUTE_SCALINGS

_JITTER = 1e-7  # Classes with one description make the kernel singular.
_TEXT_WIDTH = 0.5


class Kernel(NamedTuple):
    """constant + a Gaussian on the attributes under each scaling + the words' + the graph's."""

    width: Any = 1.0
    mix: Any = np.zeros(len(ATTRIBUTE_SCALINGS) + 2)  # one for each of `tables`
    constant: Any = 1.0

    def __call__(self, tables: Iterable[Any]) -> tf.Tensor:
        """`[classes, seen]` in float64, as a wide kernel's values differ by little."""
        width, weights, constant = (tf.cast(part, tf.float64) for part in self)
        total = over(constant, 2)
        for number, table in enumerate(tables):
            if table is not None:
                is_gaussian = number < len(ATTRIBUTE_SCALINGS)
                values = _gaussian(table, over(width, 2)) if is_gaussian else table
                total += over(weights[..., number], 2) * values
        return total


def tables(
    classes: Classes,
    labels: np.ndarray,
    seen: np.ndarray,
    power: float,
    wanted: Any,
    attributes: np.ndarray | None = None,
) -> Iterator[np.ndarray | None]:
    """`[labels, seen]`: the squared distances under each scaling, the words' kernel, the graph's.

    All scales come from the `seen` classes, so adding a class changes no other class's row.

    Args:
        wanted: For each table, whether to make it. The others are None.
        attributes: What to use in place of the attributes of `labels`.
    """
    reference, count = classes.attributes[seen], len(labels)
    both = np.vstack([classes.attributes[labels] if attributes is None else attributes, reference])
    *scalings, words, graph = np.logical_and(wanted, len(seen))
    for scaling, is_wanted in zip(ATTRIBUTE_SCALINGS, scalings, strict=True):
        points = condition_attributes(both, reference, power, scaling) if is_wanted else None
        yield None if points is None else _squared_distances(points[:count], points[count:])
    if words and (others := further_embeddings(classes)):
        vectors = np.hstack(others)
        points = condition_attributes(vectors, vectors[seen], 1, "none")
        squares = _squared_distances(points[labels], points[seen])
        yield _gaussian(squares, np.float64(_TEXT_WIDTH)).numpy()
    else:
        yield None
    yield classes.graph.kinship(labels, seen) if graph and classes.graph else None


def further_embeddings(classes: Classes) -> list[np.ndarray]:
    """Those of names and sentences, less the one that stands in for attributes."""
    return list(classes.embeddings.values())[0 if classes.has_attributes else 1 :]


def _squared_distances(rows: np.ndarray, columns: np.ndarray) -> np.ndarray:
    squares = rows @ (-2 * columns.T)  # In place from here, as there may be millions.
    squares += (rows**2).sum(axis=1)[:, None]
    squares += (columns**2).sum(axis=1)
    return squares


def _gaussian(squares: Any, width: Any) -> tf.Tensor:
    """Distances average 2. The divisor keeps the ridge's meaning the same at every width."""
    return tf.exp(tf.multiply(squares, -width / 2) - tf.math.log(-tf.math.expm1(-width)))


def kernel_root(kernel: np.ndarray) -> np.ndarray:
    """The lower triangle whose rows are the seen classes' features: their products are `kernel`."""
    return linalg.cholesky(kernel + _JITTER * np.eye(len(kernel)), lower=True, check_finite=False)
