"""The ways of looking at a row: by its direction, by its columns, and by how far they stray.

Each is whitened, and the embedding is all of them side by side, each with its weight.
"""

import itertools
from typing import Any, NamedTuple

import numpy as np
import tensorflow as tf

from common.data.sampling import Survey
from common.data.source import Source
from common.layers.conditioning import compress
from common.scoring.moments import Moments
from common.scoring.straying import Straying
from common.scoring.whiteners import Whitener
from proto_ltn.settings import ProtoLTNSettings

_LEAST_SHRINKAGE = 0.025


class View(NamedTuple):
    """All that comes before the whitening."""

    columns: slice
    varies: Any  # [columns], 0 for one that is constant in the training rows, and otherwise 1
    power: Any = 1.0
    unit_rows: Any = 0.0
    by_column: bool = False
    straying: Straying | None = None

    def __call__(self, features: tf.Tensor) -> tf.Tensor:
        values = tf.convert_to_tensor(features[:, self.columns])
        values = (self.straying(values) if self.straying else values) * self.varies
        return tf.ensure_shape(compress(values, self.power, self.unit_rows), values.shape)


def columns_of(source: Source, width: int) -> list[slice]:
    """Of each view: the direction of each of the source's own, how far all stray, and all."""
    ends = np.cumsum([0, *source.view_widths(width)]).tolist()
    return [*itertools.starmap(slice, itertools.pairwise(ends)), slice(0, width), slice(0, width)]


def views_of(survey: Survey, source: Source, settings: ProtoLTNSettings) -> list[View]:
    """Columns that are never negative are counts or activations, and gain from a root."""
    *directions, everything, _ = columns_of(source, len(survey.varies))
    varies, views = survey.varies.astype(np.float32), []
    for columns in directions:
        is_signed = (survey.lowest[columns] < 0)[survey.varies[columns]].any()
        power = settings.power or (1.0 if is_signed else 0.5)
        power = 1.0 if is_signed and len(directions) > 1 else power
        views.append(View(columns, varies[columns], power, float(settings.scaling != "none")))
    straying = (
        Straying.of(np.asarray(survey.sample.features)) if settings.stray_share != 0 else Straying()
    )
    return [
        *views,
        View(everything, varies, by_column=True, straying=straying),
        View(everything, varies, settings.power or 1.0, by_column=True),
    ]


class Whitened(NamedTuple):
    """A view's map, under which a row's squared distance from the centre is about 1."""

    centre: np.ndarray
    whitener: Whitener
    factor: float  # which the whitener still lacks
    means: np.ndarray  # [classes, units], mapped
    noise: float  # the share of that squared distance that lies within the class
    width: float  # the number of columns that vary

    @classmethod
    def of(cls, moments: Moments, view: View, shrinkage: float | None, doubt: float) -> Whitened:
        """By default, the identity counts as `doubt` rows for each column, beside the real ones."""
        width, freedom = float(np.sum(view.varies)), moments.freedom
        shrinkage = shrinkage or doubt * width / max(freedom, 1) + _LEAST_SHRINKAGE
        whitener, noise = moments.whitening(shrinkage, view.by_column)
        means = whitener(moments.means - moments.centre, is_triangular=True).numpy()
        between = float(np.square(means).sum()) / max(len(means) - 1, 1) + 1e-20
        noise = (freedom * noise + between / 2) / (freedom + 1)  # One imaginary row, for few rows.
        factor = (noise + between) ** -0.5
        share = noise * factor**2
        return cls(moments.centre, whitener, factor, means * np.float32(factor), share, width)

    @classmethod
    def of_no_rows(cls, view: View) -> Whitened:
        """Rows at length one are taken as they are."""
        width, none = len(view.varies), np.zeros((0, len(view.varies)), np.float32)
        identity = Whitener(none.T, np.ones(width, np.float32), none)
        return cls(np.zeros(width, np.float32), identity, 1.0, none, 0.5, width)

    def linear(self, values: Any) -> tf.Tensor:
        return self.whitener(values, is_triangular=True) * self.factor


def by_view(whitened: dict[int, Whitened], field: str, count: int) -> np.ndarray:
    """`[count]`, with 0 for each view that was not whitened."""
    values = np.zeros(count, np.float32)
    values[list(whitened)] = [getattr(view, field) for view in whitened.values()]
    return values
