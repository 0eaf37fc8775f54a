"""Kernel ridge regression from a class's description to its prototype, in closed form."""

from __future__ import annotations

import numpy as np
from scipy import linalg

from common.data.classes import Classes
from common.layers.conditioning import condition_attributes
from common.layers.head import usual_count
from proto_ltn.settings import ProtoLTNSettings

_JITTER = 1e-7  # Classes with one description make the kernel singular.
_TEXT_WIDTH = 0.5


def class_kernel(
    classes: Classes,
    labels: np.ndarray,
    seen: np.ndarray,
    settings: ProtoLTNSettings,
    attributes: np.ndarray | None = None,
) -> np.ndarray:
    """`[labels, seen]`: how alike classes are, by their attributes, ancestors and words.

    All scales come from the `seen` classes, so adding a class changes no other class's row.

    Args:
        attributes: What to use in place of the attributes of `labels`.
    """
    reference = classes.attributes[seen]
    rows = classes.attributes[labels] if attributes is None else attributes
    both = condition_attributes(np.vstack([rows, reference]), reference, settings)
    kernel = _gaussian(both[: len(rows)], both[len(rows) :], settings.kernel_width or 1.0)
    if settings.graph_weight and classes.graph:
        kernel += settings.graph_weight * classes.graph.kinship(labels, seen)
    if settings.text_weight and (others := further_embeddings(classes)):
        words = np.hstack(others).astype(float)
        words = (words - words[seen].mean(axis=0)) / (np.sqrt(words[seen].var(axis=0).sum()) or 1)
        kernel += settings.text_weight * _gaussian(words[labels], words[seen], _TEXT_WIDTH)
    return kernel


def further_embeddings(classes: Classes) -> list[np.ndarray]:
    """Those of names and sentences, less the one that stands in for attributes."""
    return list(classes.embeddings.values())[0 if classes.has_attributes else 1 :]


def _gaussian(rows: np.ndarray, columns: np.ndarray, width: float) -> np.ndarray:
    distances = (rows**2).sum(axis=1)[:, None] + (columns**2).sum(axis=1) - 2 * rows @ columns.T
    # Distances average 2. The divisor keeps the ridge's meaning the same at every width.
    return np.exp(-width * distances / 2) / -np.expm1(-width)


def kernel_root(kernel: np.ndarray) -> np.ndarray:
    """The lower triangle whose rows are the seen classes' features: their products are `kernel`."""
    return linalg.cholesky(kernel + _JITTER * np.eye(len(kernel)), lower=True, check_finite=False)


def class_ridges(counts: np.ndarray, settings: ProtoLTNSettings) -> np.ndarray:
    """How far each class's mean may lie from its prior: `ridge`, and more for few rows."""
    share = settings.mean_share or 0.0
    return (settings.ridge or 0.0) * (share + (1 - share) * usual_count(counts) / counts)


def regress(
    kernel: np.ndarray, means: np.ndarray, ridges: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """The coefficients, and by how much each class's mean is missed when that class is left out."""
    inverse = np.linalg.inv(kernel + np.diag(ridges))
    coefficients = inverse @ means
    return coefficients, coefficients / inverse.diagonal()[:, None]


def shrinking_axes(misses: np.ndarray, strength: float) -> np.ndarray:
    """`[axes, units]`, such that `x - x @ axes.T @ axes` shrinks where prototypes miss.

    Each principal direction of the misses is scaled by 1 / sqrt(1 + strength x their variance).
    """
    if len(misses) < misses.shape[1]:
        squares, mixes = np.linalg.eigh(misses @ misses.T)
        axes = mixes.T @ misses / np.sqrt(np.maximum(squares, 1e-12))[:, None]
    else:
        squares, columns = np.linalg.eigh(misses.T @ misses)
        axes = columns.T
    lost = 1 - 1 / np.sqrt(1 + strength * np.maximum(squares, 0) / len(misses))
    return axes * np.sqrt(lost)[:, None]
