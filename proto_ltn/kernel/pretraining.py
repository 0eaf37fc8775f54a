"""Trains the starting values, on many small problems cut from data sets' training rows."""

import copy
from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np

from common.data.classes import Classes
from common.data.dataset import Dataset, Rows
from common.data.sampling import Survey
from common.errors import InputError
from proto_ltn.kernel import step
from proto_ltn.kernel.choosing import narrowed, weighted_views
from proto_ltn.kernel.episodes import Episode, EpisodeMaker, stacked
from proto_ltn.kernel.splits import Split, evenly
from proto_ltn.kernel.starting import FACTS, ROWS, StartingValues, Traits
from proto_ltn.kernel.values import COORDINATES, given_values
from proto_ltn.settings import ProtoLTNSettings

# Each coordinate's first guess, and the size of a step that matters. The others have 0 and 1.
GUESSES = {
    "ridge": (-1.5, 1),
    "kernel_width": (-0.7, 1),
    "graph_weight": (-1.2, 1),
    "text_weight": (-2, 1),
    "miss_shrinkage": (-1, 1),
    "description_strength": (0.5, 1),
    "tail": (2, 1),
    "attribute_weight": (-3, 1),
    "temperature": (-3.3, 0.5),
    "mean_share": (1, 1),
    "cosine": (0, 2),
    "column_share": (-1, 2),
    "stray_share": (-2, 2),
    "bayes_share": (0, 2),
    "word_share": (0.5, 0.3),
    "crowding": (0.2, 0.2),
    "spread": (0, 0.2),
    "miss_bonus": (0.05, 0.1),
    "restraint": (0, 0.1),
}
# A user's graph, words or view may be worthless or decisive, so these must be free to go far.
_EVIDENCE = ("graph_weight", "text_weight", "attribute_weight", "name_weight", "view_with_names")
_SEEN, _ROWS, _QUERIES = 120, 300, 400  # in a problem, at most; the second for each class
_BATCH = 16
# Towards the guesses, and towards no slope. Few data sets must not teach a steep one.
_PULLS = np.array([0.001, 0.001, *[0.01] * (len(FACTS) - 2)])


class SmallProblem(NamedTuple):
    episode: Episode  # stacked
    given: np.ndarray
    traits: Traits


def cut_problem(data: Dataset, random: np.random.Generator) -> SmallProblem:
    """Of a random size, and at times skewed, with fewer columns or without its graph."""

    def size(least: float, most: float) -> int:
        return round(np.exp(random.uniform(np.log(least), np.log(max(least, most)))))

    labels, has_names = np.asarray(data.train.labels), data.source.worded_view is not None
    drawn = random.permutation(np.flatnonzero(np.bincount(labels) >= 6))
    if len(drawn) < 5:
        raise InputError(
            f"Problems need five classes of six training rows. There are {len(drawn)}."
        )
    seen = size(1.9, min(_SEEN, 0.8 * len(drawn)))
    unseen = min(max(size(0.15 * seen, (1.5 if has_names else 0.7) * seen), 2), len(drawn) - seen)
    if has_names:  # Many such problems have rows of every class, or of none.
        mixes = [(seen, unseen), (seen + unseen, 0), (0, seen + unseen)]
        seen, unseen = mixes[random.choice(3, p=[0.5, 0.3, 0.2])]
    each = size(0.8, min(_ROWS, 0.7 * np.median(np.bincount(labels)[drawn]), 4000 / max(seen, 1)))
    skew, shown, parts = random.choice([0, 0, 1]), random.choice([0.5, 1, 1]), [[], [], []]  # type: ignore[var-annotated]
    shots = size(1, 6)
    for number, label in enumerate(drawn[: seen + unseen]):
        own = random.permutation(np.flatnonzero(labels == label))
        wanted = each * np.exp(skew * random.normal()) if number < seen else shots
        taught = int(np.clip(wanted, 1, 0.7 * len(own)))
        parts[number >= seen].extend(own[: taught * (number < seen or random.random() < shown)])
        parts[2].extend(own[taught:][:_QUERIES])
    support, examples, queries = (np.array(part, int) for part in parts)
    kinds = np.isin(labels[queries], drawn[:seen])
    queries = np.concatenate([evenly(queries[k], labels, _QUERIES // 2) for k in (kinds, ~kinds)])
    numbers = np.r_[support, examples, queries]
    features = np.asarray(data.train.features[numbers], np.float32)
    if not has_names and not data.source.views and random.random() < 0.25:
        width = features.shape[1]
        features = features[:, random.permutation(width)[: size(min(16, width), width)]]
    rows = Rows(features, labels[numbers])
    classes = data.classes if random.random() < 0.5 else _without_graph(data)
    settings = narrowed(ProtoLTNSettings(), classes, data.source)
    places = np.split(np.arange(len(rows)), np.cumsum([len(support), len(examples)]))
    views = weighted_views(Survey.of(rows.take(places[0])), data.source, settings)
    split = Split(np.sort(drawn[:seen]), drawn[seen : seen + unseen], drawn[:0], *places)
    episode = EpisodeMaker(rows, views, data.source, settings).episode(classes, split)
    return SmallProblem(stacked([episode]), given_values(settings, len(views) - 2), episode.traits)


def _without_graph(data: Dataset) -> Classes:
    classes = copy.copy(data.classes)
    classes.graph = None
    return classes


def gradient(table: StartingValues, problem: SmallProblem) -> np.ndarray:
    """`[ROWS]`: of the log-truth of the problem's knowledge base."""
    start = table.coordinates(problem.traits)[None]
    slopes = step.compiled_climb(problem.episode, start, problem.given, start)[1].numpy()[0]
    slopes = np.r_[slopes[: len(COORDINATES)], problem.traits.of_views @ slopes[len(COORDINATES) :]]
    return np.nan_to_num(slopes)


def pretrain(
    problems: Sequence[Sequence[SmallProblem]], steps: int, random: np.random.Generator
) -> StartingValues:
    """From each data set's problems. All data sets weigh the same."""
    guesses, units = np.array([GUESSES.get(name, (0, 1)) for name in ROWS]).T
    general = np.array([problem.traits.general for some in problems for problem in some])
    general = general[general[:, 1] == 0]
    ends = np.quantile(general, [0.02, 0.98], axis=0)
    centre, deviation = general.mean(axis=0), general.std(axis=0)
    centre[:2], deviation = (
        0,
        np.maximum(deviation, 0.5),
    )  # A fact that hardly varies teaches little.
    deviation[:2] = 1
    # To standardised traits, which are 0 too where no class trains.
    standard = np.diag(1 / deviation)
    standard[:, 0] -= centre / deviation
    standard[:, 1] += centre / deviation

    def table_at(weights: np.ndarray) -> StartingValues:
        slopes = units[:, None] * weights @ standard
        slopes[:, 0] += guesses
        return StartingValues(slopes, units, ends)

    def slope(weights: np.ndarray, among: Sequence[Sequence[SmallProblem]]) -> np.ndarray:
        table, total = table_at(weights), np.zeros_like(weights)
        for _ in range(_BATCH):
            some = among[int(random.integers(len(among)))]
            problem = some[int(random.integers(len(some)))]
            traits = standard @ table.within_range(problem.traits.general)
            total += np.outer(np.clip(units * gradient(table, problem), -2, 2), traits)
        return total / _BATCH

    shared = _ascend(lambda w: slope(w, problems) - _PULLS * w, (len(ROWS), len(FACTS)), steps)
    # How far each data set would move each setting, were it alone.
    first = np.eye(len(FACTS))[0]
    moves = [
        _ascend(
            lambda m, s=some: slope(shared + np.outer(m, first), [s])[:, 0] - 0.005 * m,  # type: ignore[misc]
            (len(ROWS),),
            steps // 20,
        )
        for some in problems
    ]
    spreads = units * np.sqrt(np.mean(np.square(moves), axis=0) + 0.3**2)
    least = np.where(np.isin(ROWS, _EVIDENCE), 1.5, 0)
    return table_at(shared)._replace(spreads=np.maximum(spreads, least))


def _ascend(slope: Callable[..., np.ndarray], shape: tuple[int, ...], steps: int) -> np.ndarray:
    """Adam from zero, at a rate that falls to nothing."""
    place, mean, square = np.zeros((3, *shape))
    for number in range(1, steps + 1):
        found = slope(place)
        mean, square = 0.8 * mean + 0.2 * found, 0.95 * square + 0.05 * found**2
        size = np.sqrt(square / (1 - 0.95**number)) + 1e-3
        rate = 2 / steps**0.5 * (1 - (number - 1) / steps) / (1 if len(shape) == 1 else 2)
        place = place + rate * mean / (1 - 0.8**number) / size
    return place
