"""The report's plots. Each is a Matplotlib figure, which a notebook shows and `savefig` writes."""

from collections.abc import Mapping, Sequence
from typing import Any

import matplotlib
import numpy as np
from matplotlib.collections import LineCollection

from common.data.arrays import unit
from common.errors import InputError
from common.evaluation.folds import balanced_sample
from common.evaluation.metrics import Outcomes
from common.evaluation.scoring import evaluate_rows
from common.model import ZeroShotModel
from experiments.report.drawing import GREY, SEEN, UNSEEN, Plot, flattened, named_map, style
from graph_prior_vae import CadaVAE

_MAP_CLASSES, _MAP_EXAMPLES, _GRAPH_CLASSES = 20, 240, 50


def seen_unseen_curve(model: ZeroShotModel, x: Any = None, y: Any = None) -> Plot:
    """U and S at every offset: on labelled rows, or else on the model's validation folds."""
    model.require_fitted()
    if x is not None:
        return curve_of(evaluate_rows(model, model.read_rows(x, y)).outcomes, 0.0)
    if not (model.calibration and model.calibration.held_out):
        raise InputError("This model has no validation folds. Give rows and their labels.")
    return curve_of(model.calibration.held_out, model.calibration.offset)


@style()
def curve_of(outcomes: Outcomes, offset: float) -> Plot:
    if len(set(outcomes.of_seen_class)) < 2:
        raise InputError("The curve needs rows of both seen and unseen classes.")
    curve, chosen = outcomes.curve(), outcomes.figures(offset)
    kept = np.unique(np.linspace(0, len(curve.seen) - 1, 600).astype(int))
    plot = Plot((6, 4))
    axes = plot.add_axes((0.1, 0.12, 0.87, 0.85), xlim=(0, 101), ylim=(0, 101))
    axes.fill_between(100 * curve.unseen[kept], 100 * curve.seen[kept], color=SEEN, alpha=0.1)
    axes.plot(100 * curve.unseen[kept], 100 * curve.seen[kept], color=SEEN)
    label = f"the chosen offset: H {100 * chosen['harmonic']:.1f}"
    axes.plot(100 * chosen["unseen"], 100 * chosen["seen"], "o", color=UNSEEN, label=label)
    axes.set(xlabel="U: accuracy on unseen classes (%)", ylabel="S: accuracy on seen classes (%)")
    axes.legend(frameon=False, loc="lower left")
    return plot


@style()
def loss_curves(history: Any) -> Plot:
    """The loss and its terms, from the `History` that `fit` returns or each epoch's logs."""
    logs: Sequence[Mapping[str, float]] = history
    if hasattr(history, "history"):
        logs = epoch_logs(history)
    if not logs or not logs[-1]:
        raise InputError("There are no epochs to plot.")
    names = sorted((n for n in logs[-1] if not n.endswith("_weight")), key=lambda n: n != "loss")
    columns = min(len(names), 4)
    rows = -(-len(names) // columns)
    plot = Plot((2.6 * columns, 2.2 * rows))
    plot.subplots_adjust(0.25 / columns, 0.2 / rows, 0.98, 1 - 0.12 / rows, 0.4, 0.55)
    for number, name in enumerate(names, 1):
        axes = plot.add_subplot(rows, columns, number, title=name, xlabel="epoch")
        points = [(epoch, terms[name]) for epoch, terms in enumerate(logs, 1) if name in terms]
        axes.plot(*zip(*points, strict=True), ".-" if len(points) < 20 else "-", color=SEEN)
        axes.locator_params(nbins=4)
        axes.locator_params("x", integer=True)
    return plot


def epoch_logs(history: Any) -> list[dict[str, float]]:
    """From a Keras `History`, the terms that it has for every epoch."""
    terms = getattr(history, "history", {})
    count = max(map(len, terms.values()), default=0)
    return [{k: float(v[n]) for k, v in terms.items() if len(v) == count} for n in range(count)]


@style()
def prototype_map(model: ZeroShotModel, x: Any, y: Any = None) -> Plot:
    """PROTO-LTN's Fig. 2: t-SNE of up to 20 prototypes, among these rows of their classes."""
    model.require_fitted()
    rows, random = model.read_rows(x, y), np.random.default_rng(0)
    has_rows = np.bincount(rows.labels, minlength=len(model.classes)) > 0
    order = random.permutation(len(model.classes))
    order = order[np.argsort(~has_rows[order], kind="stable")]
    unseen = order[~model.seen[order]][: _MAP_CLASSES // 2]
    shown = np.sort(np.r_[unseen, order[model.seen[order]][: _MAP_CLASSES - len(unseen)]])
    candidates = np.flatnonzero(np.isin(rows.labels, shown))
    rows = rows.take(candidates[balanced_sample(rows.labels[candidates], _MAP_EXAMPLES)])
    points = np.asarray(model.embed_examples(np.asarray(rows.features, np.float32)))
    prototypes = model.prototypes(shown).numpy()
    if model.head.cosine.numpy() > 0.5:
        # As the model scores: by direction, and only along what the prototypes span.
        span = np.linalg.qr(prototypes.T)[0]
        points, prototypes = unit(points @ span), unit(prototypes @ span)

    places, dots = np.split(flattened(np.vstack([prototypes, points])), [len(shown)])
    colours = matplotlib.colormaps["tab20"](np.r_[0:20:2, 1:20:2])[: len(shown)]
    axes = named_map(places, [model.classes.names[label] for label in shown])
    owners, seen = np.searchsorted(shown, rows.labels), model.seen[shown]
    axes.scatter(*dots.T, s=14, c=colours[owners], alpha=0.7, linewidths=0)
    for kind, marker, size, label in [(seen, "o", 90, "seen"), (~seen, "*", 220, "unseen")]:
        axes.scatter(*places[kind].T, size, colours[kind], marker=marker, edgecolors="black")
        axes.scatter(
            [], [], size, "white", marker=marker, edgecolors="black", label=f"{label} class"
        )
    axes.scatter([], [], 14, GREY, label="example")
    axes.legend(frameon=False, loc="lower center", ncols=3)
    return axes.figure


@style()
def graph_map(model: CadaVAE) -> Plot:
    """The graph-prior paper's Fig. 2: a VAE's latent means for one branch of the label graph."""
    model.require_fitted()
    graph = model.classes.graph
    if graph is None or model.SETTINGS.PLOT != "graph":
        raise InputError("graph_map needs a VAE whose classes have a label graph.")
    # The largest branch that is small enough to read, or else the first classes.
    beneath, count = graph.averaging, graph.class_count
    sizes = np.diff(beneath.indptr)
    sizes = np.where(sizes <= _GRAPH_CLASSES, sizes, 0)
    leaves = np.arange(min(count, _GRAPH_CLASSES))
    if count > _GRAPH_CLASSES and sizes.max(initial=0) > _GRAPH_CLASSES // 3:
        leaves = np.sort(beneath[[sizes.argmax()]].indices)
    inner = np.setdiff1d(graph.ancestors[leaves].indices, range(count))[: 2 * _GRAPH_CLASSES]
    attributes = graph.node_attributes(model.classes.attributes)[np.r_[leaves, inner]]
    places = flattened(model.attribute_encoder(model.describe(attributes)).mean.numpy())

    place = {graph.nodes[node]: at for node, at in zip((*leaves, *inner), places, strict=True)}
    axes = named_map(places, list(place))
    lines = [(place[a], place[b]) for a, b in graph.edges if a in place and b in place]
    axes.add_collection(LineCollection(lines, colors=GREY, linewidths=0.6, alpha=0.6, zorder=0))
    kinds = np.r_[np.where(model.seen[leaves], "seen", "unseen"), ["ancestor"] * len(inner)]
    marks = {"seen": ("o", 30, SEEN), "unseen": ("*", 90, UNSEEN), "ancestor": ("s", 30, GREY)}
    for kind, (marker, size, colour) in marks.items():
        axes.scatter(*places[kinds == kind].T, size, colour, marker=marker, label=kind)
    axes.legend(frameon=False, loc="lower center", ncols=3)
    return axes.figure
