"""Figures that show in a notebook and in a page, and maps whose names do not overlap."""

import base64
import contextlib
import io
import unicodedata
import warnings
from collections.abc import Iterator, Sequence
from typing import Any

import matplotlib
import numpy as np
from matplotlib.figure import Figure
from matplotlib.font_manager import FontProperties
from matplotlib.textpath import text_to_path
from sklearn.manifold import TSNE
from threadpoolctl import threadpool_limits

SEEN, UNSEEN, GREY = "#2563a8", "#d9622b", "#8a8f98"
_STYLE: Any = {
    "svg.fonttype": "none",
    "svg.hashsalt": "gzsl",
    "text.parse_math": False,  # Class names are text, dollar signs and all.
    "font.size": 9,
    "axes.spines.top": False,
    "axes.spines.right": False,
}
# In points.
_MAP, _LEGEND, _FONT, _MARKER = np.array([720, 480]), 26, 8, 6
_REACHES = (8, 16, 26, 38, 52, 68, 86)
_TURNS = np.radians([90, 270, 0, 180, 45, 135, 225, 315, 20, 160, 200, 340, 68, 112, 248, 292])


@contextlib.contextmanager
def style() -> Iterator[None]:
    with matplotlib.rc_context(_STYLE), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph")  # The browser draws the text, in its own fonts.
        yield


class Plot(Figure):
    """A Matplotlib figure that needs no `pyplot`."""

    @style()
    def _repr_svg_(self) -> str:
        svg = io.StringIO()
        self.savefig(
            svg, format="svg", metadata=dict.fromkeys(["Creator", "Date", "Format", "Type"])
        )
        return svg.getvalue()

    @property
    def address(self) -> str:
        """For a page that needs nothing beside it."""
        return f"data:image/svg+xml;base64,{base64.b64encode(self._repr_svg_().encode()).decode()}"


def flattened(points: np.ndarray) -> np.ndarray:
    """t-SNE to places on a map."""
    points = points + np.random.default_rng(0).normal(0, 1e-6, points.shape)  # so no two coincide
    perplexity = min(20, (len(points) - 1) / 3)
    tsne = TSNE(perplexity=perplexity, max_iter=400, init="random", angle=0.8, random_state=0)
    with threadpool_limits(1):  # On a busy machine, its threads wait for each other at every step.
        places = tsne.fit_transform(points)
    return _MAP * (0.1 + 0.83 * (places - places.min(axis=0)) / np.ptp(places, axis=0))


def named_map(places: np.ndarray, names: Sequence[str]) -> Any:
    """Axes with each name at the nearest free spot to its place. One with no room is left out."""
    axes = Plot(tuple(_MAP / 72)).add_axes((0, 0, 1, 1), xlim=(0, _MAP[0]), ylim=(0, _MAP[1]))
    axes.set_axis_off()
    taken, halves = places, np.full(places.shape, _MARKER)
    ways = np.c_[np.cos(_TURNS), np.sin(_TURNS)]
    for place, name in zip(places, names, strict=True):
        text = "".join(filter(str.isprintable, name if len(name) <= 28 else f"{name[:27]}…"))
        half = np.array([_width(text) / 2 + 2, _FONT / 2 + 1.5])
        spots = np.concatenate([place + ways * (reach + half) for reach in _REACHES])
        is_apart = (np.abs(spots[:, None] - taken) >= half + halves).any(axis=2).all(axis=1)
        is_inside = ((spots - half > [0, _LEGEND]) & (spots + half < _MAP)).all(axis=1)
        if len(free := np.flatnonzero(is_apart & is_inside)):
            spot = spots[free[0]]
            taken, halves = np.vstack([taken, spot]), np.vstack([halves, half])
            end = np.clip(place, spot - half, spot + half)
            axes.plot(*np.c_[place, end], color="#444", linewidth=0.5, zorder=0.5)
            box = {"facecolor": "white", "alpha": 0.75, "pad": 0.3, "linewidth": 0}
            axes.text(spot[0], spot[1], text, ha="center", va="center", fontsize=_FONT, bbox=box)
    return axes


def _width(text: str) -> float:
    """In Matplotlib's font, which is wider than most browsers', but has no East Asian text."""
    narrow = "".join(c for c in text if unicodedata.east_asian_width(c) not in "WF")
    width = text_to_path.get_text_width_height_descent(narrow, FontProperties(size=_FONT), False)[0]
    return width + _FONT * (len(text) - len(narrow))
