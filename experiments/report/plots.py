"""The report's figures, each as an SVG in a data address, so the page needs nothing beside it."""

from __future__ import annotations

import base64
import contextlib
import io
import warnings
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

import matplotlib
import numpy as np
from matplotlib.collections import LineCollection
from matplotlib.figure import Figure
from sklearn.manifold import TSNE

from common.evaluation.metrics import Verdicts

SEEN, UNSEEN, GREY = "#2563a8", "#d9622b", "#8a8f98"
_STYLE: Any = {
    "svg.fonttype": "none",
    "svg.hashsalt": "gzsl",
    "text.parse_math": False,  # Class names are text, dollar signs and all.
    "font.size": 9,
    "axes.spines.top": False,
    "axes.spines.right": False,
}


@contextlib.contextmanager
def style() -> Iterator[None]:
    with matplotlib.rc_context(_STYLE), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph")  # The browser draws the text, in its own fonts.
        yield


def _address(figure: Figure) -> str:
    svg = io.BytesIO()
    figure.savefig(svg, format="svg", metadata=dict.fromkeys(["Creator", "Date", "Format", "Type"]))
    return f"data:image/svg+xml;base64,{base64.b64encode(svg.getvalue()).decode()}"


def seen_unseen_curve(verdicts: Verdicts, offset: float) -> str:
    curve, chosen = verdicts.curve(), verdicts.figures(offset)
    kept = np.unique(np.linspace(0, len(curve.seen) - 1, 600).astype(int))
    figure = Figure((6, 4))
    axes = figure.add_axes((0.1, 0.12, 0.87, 0.85), xlim=(0, 101), ylim=(0, 101))
    axes.fill_between(100 * curve.unseen[kept], 100 * curve.seen[kept], color=SEEN, alpha=0.1)
    axes.plot(100 * curve.unseen[kept], 100 * curve.seen[kept], color=SEEN)
    label = f"the chosen offset: H {100 * chosen['harmonic']:.1f}"
    axes.plot(100 * chosen["unseen"], 100 * chosen["seen"], "o", color=UNSEEN, label=label)
    axes.set(xlabel="U: accuracy on unseen classes (%)", ylabel="S: accuracy on seen classes (%)")
    axes.legend(frameon=False, loc="lower left")
    return _address(figure)


def loss_curves(curves: Sequence[Mapping[str, float]]) -> str:
    names = sorted((n for n in curves[-1] if not n.endswith("_weight")), key=lambda n: n != "loss")
    columns = min(len(names), 4)
    rows = -(-len(names) // columns)
    figure = Figure((2.6 * columns, 2.2 * rows))
    figure.subplots_adjust(0.25 / columns, 0.2 / rows, 0.98, 1 - 0.12 / rows, 0.4, 0.55)
    for number, name in enumerate(names, 1):
        axes = figure.add_subplot(rows, columns, number, title=name, xlabel="epoch")
        points = [(epoch, logs[name]) for epoch, logs in enumerate(curves, 1) if name in logs]
        axes.plot(*zip(*points, strict=True), ".-" if len(points) < 20 else "-", color=SEEN)
        axes.locator_params(nbins=4)
        axes.locator_params("x", integer=True)
    return _address(figure)


def _unit_square(points: np.ndarray) -> np.ndarray:
    """t-SNE to two dimensions, each from 0 to 1."""
    points = points + np.random.default_rng(0).normal(0, 1e-6, points.shape)  # no exact twins
    perplexity = min(20, (len(points) - 1) / 3)
    tsne = TSNE(perplexity=perplexity, max_iter=400, init="random", angle=0.8, random_state=0)
    places = tsne.fit_transform(points)
    return (places - places.min(axis=0)) / np.ptp(places, axis=0)


def _map(places: np.ndarray, names: Sequence[str]) -> Any:
    """Axes with `names` written above the first `places`, leaving out any that would overlap."""
    axes = Figure((10, 6.4)).add_axes((0, 0, 1, 1), xlim=(-0.1, 1.1), ylim=(-0.1, 1.07))
    axes.set_axis_off()
    written: list[tuple[float, float, float]] = []
    for (x, y), name in zip(places, names, strict=False):
        text = "".join(filter(str.isprintable, name if len(name) <= 28 else f"{name[:27]}…"))
        half = 0.004 * len(text)
        for level in (y + 0.03, y - 0.03):
            if all(abs(x - a) > half + w or abs(level - b) > 0.028 for a, b, w in written):
                written.append((x, level, half))
                box = {"facecolor": "white", "alpha": 0.7, "pad": 0.5, "linewidth": 0}
                axes.text(x, level, text, ha="center", va="center", fontsize=8, bbox=box)
                break
    return axes


def prototypes_among_examples(
    prototypes: np.ndarray,
    examples: np.ndarray,
    owners: np.ndarray,
    names: Sequence[str],
    seen: np.ndarray,
) -> str:
    """PROTO-LTN's Fig. 2. `owners` gives each example's position among the prototypes."""
    places, dots = np.split(_unit_square(np.vstack([prototypes, examples])), [len(prototypes)])
    colours = matplotlib.colormaps["tab20"](np.r_[0:20:2, 1:20:2])[: len(prototypes)]
    axes = _map(places, names)
    axes.scatter(*dots.T, s=14, c=colours[owners], alpha=0.7, linewidths=0)
    for kind, marker, label in [(seen, "o", "seen"), (~seen, "*", "unseen")]:
        size = 90 if marker == "o" else 220
        axes.scatter(*places[kind].T, size, colours[kind], marker=marker, edgecolors="black")
        axes.scatter(
            [], [], size, "white", marker=marker, edgecolors="black", label=f"{label} class"
        )
    axes.scatter([], [], 14, GREY, label="example")
    axes.legend(frameon=False, loc="lower center", ncols=3)
    return _address(axes.figure)


def graph_of_means(
    means: np.ndarray, edges: Sequence[tuple[int, int]], names: Sequence[str], kinds: np.ndarray
) -> str:
    """The graph-prior paper's Fig. 2. `kinds` calls each node seen, unseen or ancestor."""
    places = _unit_square(means)
    axes = _map(places, names)
    lines = [places[list(edge)] for edge in edges]
    axes.add_collection(LineCollection(lines, colors=GREY, linewidths=0.6, alpha=0.6, zorder=0))
    for kind, marker, colour in [
        ("seen", "o", SEEN),
        ("unseen", "*", UNSEEN),
        ("ancestor", "s", GREY),
    ]:
        size = 90 if marker == "*" else 30
        axes.scatter(*places[kinds == kind].T, size, colour, marker=marker, label=kind)
    axes.legend(frameon=False, loc="lower center", ncols=3)
    return _address(axes.figure)
