"""Kernel ridge regression from a class's description to its prototype, in closed form."""

from __future__ import annotations

from collections.abc import Callable

import numpy as np
from scipy import sparse

from common.classes import Classes
from common.graph import LabelGraph
from common.recipes import ProtoLTNSettings
from common.whitening import condition_attributes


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
    rows, columns = (condition_attributes(a, reference, settings) for a in (rows, reference))
    distances = (rows**2).sum(axis=1)[:, None] + (columns**2).sum(axis=1) - 2 * rows @ columns.T
    width = settings.kernel_width or 1.0
    # Distances average 2. The divisor keeps the ridge's meaning the same at every width.
    kernel = np.exp(-width * distances / 2) / -np.expm1(-width)
    if settings.graph_weight and classes.graph:
        kernel += settings.graph_weight * lineage_kernel(classes.graph, labels, seen)
    return kernel


def lineage_kernel(graph: LabelGraph, labels: np.ndarray, seen: np.ndarray) -> np.ndarray:
    """The cosine between sets of ancestors, each with the class itself and without any root."""
    telling = graph.lineages[seen].sum(axis=0) < len(seen)
    lineages = sparse.csr_array(graph.lineages.multiply(telling), dtype=float)
    lengths = np.sqrt(np.maximum(lineages.sum(axis=1), 1))
    return (lineages[labels] @ lineages[seen].T).toarray() / lengths[labels, None] / lengths[seen]


def regress(kernel: np.ndarray, means: np.ndarray, ridge: float) -> tuple[np.ndarray, np.ndarray]:
    """The coefficients, and by how much each class's mean is missed when that class is left out."""
    inverse = np.linalg.inv(kernel + ridge * np.eye(len(kernel)))
    coefficients = inverse @ means
    return coefficients, coefficients / inverse.diagonal()[:, None]


def shrinker(misses: np.ndarray, strength: float) -> Callable[[np.ndarray], np.ndarray]:
    """The map that scales each direction by 1 / sqrt(1 + strength x the misses' variance in it)."""
    if not strength:
        return lambda points: points
    squares, mixes = np.linalg.eigh(misses @ misses.T)
    squares = np.maximum(squares, 1e-9)
    lost = 1 - 1 / np.sqrt(1 + strength * squares / len(misses))
    directions = (mixes.T @ misses * np.sqrt(lost / squares)[:, None]).astype(np.float32)
    return lambda points: points - (points @ directions.T) @ directions
