"""Kernel ridge regression from a class's description to its prototype, in closed form."""

from __future__ import annotations

import numpy as np
from scipy import linalg, sparse

from common.data.classes import Classes
from common.data.graph import LabelGraph
from common.layers.conditioning import condition_attributes
from common.layers.head import usual_count
from proto_ltn.settings import ProtoLTNSettings

_JITTER = 1e-7  # Classes with one description make the kernel singular.


def class_kernel(
    classes: Classes,
    labels: np.ndarray,
    seen: np.ndarray,
    settings: ProtoLTNSettings,
    attributes: np.ndarray | None = None,
) -> np.ndarray:
    """`[labels, seen]`: how alike classes are, by their attributes and by their ancestors.

    All scales come from the `seen` classes, so adding a class changes no other class's row.

    Args:
        attributes: What to use in place of the attributes of `labels`.
    """
    reference = classes.attributes[seen]
    rows = classes.attributes[labels] if attributes is None else attributes
    both = condition_attributes(np.vstack([rows, reference]), reference, settings)
    rows, columns = np.split(both, [len(rows)])
    distances = (rows**2).sum(axis=1)[:, None] + (columns**2).sum(axis=1) - 2 * rows @ columns.T
    width = settings.kernel_width or 1.0
    # Distances average 2. The divisor keeps the ridge's meaning the same at every width.
    kernel = np.exp(-width * distances / 2) / -np.expm1(-width)
    if settings.graph_weight and classes.graph:
        kernel += settings.graph_weight * lineage_kernel(classes.graph, labels, seen)
    return kernel


def lineage_kernel(graph: LabelGraph, labels: np.ndarray, seen: np.ndarray) -> np.ndarray:
    """The cosine between sets of ancestors, each with the class itself and without any root."""
    is_below_root = graph.lineages[seen].sum(axis=0) < len(seen)
    lineages = sparse.csr_array(graph.lineages.multiply(is_below_root), dtype=float)
    lengths = np.sqrt(np.maximum(lineages.sum(axis=1), 1))
    return (lineages[labels] @ lineages[seen].T).toarray() / lengths[labels, None] / lengths[seen]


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
