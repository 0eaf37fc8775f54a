"""How alike two classes are, by all that describes them."""

from __future__ import annotations

import numpy as np
from scipy import linalg

from common.data.classes import Classes
from common.layers.conditioning import condition_attributes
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
    """exp(-width x squared distance / 2)."""
    values = (width * rows) @ columns.T  # In place from here, as there may be millions.
    values -= width / 2 * (rows**2).sum(axis=1)[:, None]
    # Distances average 2. The divisor keeps the ridge's meaning the same at every width.
    values -= width / 2 * (columns**2).sum(axis=1) + np.log(-np.expm1(-width))
    return np.exp(values, out=values)


def kernel_root(kernel: np.ndarray) -> np.ndarray:
    """The lower triangle whose rows are the seen classes' features: their products are `kernel`."""
    return linalg.cholesky(kernel + _JITTER * np.eye(len(kernel)), lower=True, check_finite=False)
