"""The map that whitens rows, and the two factorisations that give it."""

import itertools
from typing import Any, NamedTuple

import numpy as np
import tensorflow as tf
from scipy import linalg

_STRIPS, _WIDE = 4, 1024  # From that width, a triangular matrix is multiplied in so many strips.


class Whitener(NamedTuple):
    """A linear map of `[rows, width]`: by `matrix`, or else by `scale` and then along `axes`."""

    matrix: Any  # [width, units], or empty
    scale: Any  # [width], or empty
    axes: Any  # [axes, width]

    def __call__(self, values: Any, is_triangular: bool = False) -> tf.Tensor:
        """If the matrix is upper triangular, most of its zeros can be left out of the product."""
        if self.scale.shape[0]:
            return shrunk(values * self.scale, self.axes)
        width = self.matrix.shape[1]
        if not is_triangular or width < _WIDE:
            return tf.matmul(values, self.matrix)
        strips = itertools.pairwise(width * n // _STRIPS for n in range(_STRIPS + 1))
        parts = [tf.matmul(values[:, :end], self.matrix[:end, start:end]) for start, end in strips]
        return tf.concat(parts, axis=1)

    def times(self, factor: float) -> Whitener:
        return Whitener(
            self.matrix * np.float32(factor), self.scale * np.float32(factor), self.axes
        )


def shrunk(points: Any, axes: Any, duals: Any = None) -> tf.Tensor:
    """x - (x . axes) duals. With no `duals`, each orthogonal axis loses its squared length."""
    duals = axes if duals is None else duals
    return points - tf.matmul(tf.matmul(points, axes, transpose_b=True), duals)


def by_cholesky(within: np.ndarray, scale: np.ndarray, shrinkage: float) -> tuple[Whitener, float]:
    """The map, which is upper triangular, and the training rows' mean squared distance under it."""
    shrunken = np.triu(within)  # LAPACK reads no more, and SciPy is slow to clear the rest.
    shrunken *= scale
    shrunken *= scale[:, None]
    shrunken[np.diag_indices_from(shrunken)] += shrinkage
    # LAPACK works in place on a transpose, and TensorFlow then needs no copy of the result.
    root, _ = linalg.cho_factor(shrunken.T, lower=True, overwrite_a=True, check_finite=False)
    matrix = linalg.lapack.strtri(root, lower=True, overwrite_c=True)[0].T
    squares = float(np.einsum("ij,ij->i", matrix, matrix).sum(dtype=float))
    matrix *= scale[:, None]
    return Whitener(matrix, scale[:0], matrix[:0]), max(len(scale) - shrinkage * squares, 0)


def in_span(rows: np.ndarray, scale: np.ndarray, shrinkage: float) -> tuple[Whitener, float]:
    """The same distances from a factorisation of `[rows, rows]`, for few and wide rows."""
    scaled = (rows * scale).astype(float)
    squares, mixes = np.linalg.eigh(scaled @ scaled.T)
    squares = np.maximum(squares, 1e-12)
    lost = 1 - np.sqrt(shrinkage / (squares + shrinkage))
    axes = ((mixes * np.sqrt(lost / squares)).T @ scaled).astype(np.float32)
    whitener = Whitener(np.zeros((len(scale), 0), "f4"), scale / np.float32(shrinkage**0.5), axes)
    return whitener, float((squares / (squares + shrinkage)).sum())
