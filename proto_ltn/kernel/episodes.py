"""An episode's rows and classes, reduced to what no trained setting changes."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
import tensorflow as tf

from common.data.arrays import unit
from common.data.classes import Classes
from common.data.dataset import Rows
from common.data.source import Source
from common.evaluation.metrics import class_weights
from common.layers.attributes import LinearProbe
from common.scoring.head import usual_count
from common.scoring.moments import Moments
from proto_ltn.attributes import BayesReader, Wanted, telling_columns
from proto_ltn.kernel import likeness
from proto_ltn.kernel.regression import Seen
from proto_ltn.kernel.splits import Split
from proto_ltn.kernel.starting import DOUBTS, Traits, kind_of
from proto_ltn.kernel.views import View, Whitened, by_view
from proto_ltn.settings import ProtoLTNSettings


class Queries(NamedTuple):
    """Each is `[rows, ...]`."""

    points: Any
    bayes: Any  # each reader's `has`
    probe: Any
    words: Any  # of `Readings`
    labels: Any  # among the episode's classes
    weights: Any  # [rows, 2]: among the seen and the playing classes, which weigh alike


class Candidates(NamedTuple):
    """Each is `[classes, ...]`: the seen, the playing and then the rivals."""

    counts: Any  # of the support, and of the examples
    means: Any
    words: Any  # as in `Seen`
    tables: Any  # [classes, seen, tables], of `likeness`
    wanted: Any
    importance: Any
    names: Any
    described: Any
    competes: Any  # whether the episode has rows of its kind


class Episode(NamedTuple):
    queries: Queries
    candidates: Candidates
    usual_count: Any
    view_of_unit: Any
    noise: Any
    widths: Any
    attribute_variance: Any
    cosine_scale: Any
    neighbours: Any
    traits: Traits

    def seen(self) -> Seen:
        """Of episodes that are stacked."""
        classes, count = self.candidates, tf.shape(self.candidates.tables)[2]
        counts, means, words = (part[:, :count] for part in classes[:3])
        views = self.view_of_unit[0], self.noise, self.widths
        return Seen(counts, self.usual_count, means, words, *views)


def _blank(record: Any) -> Any:
    return record(*[None] * len(record._fields))


EMPTY = _blank(Episode)._replace(
    queries=_blank(Queries), candidates=_blank(Candidates), traits=_blank(Traits)
)


def stacked(episodes: Sequence[Episode], classes: int | None = None) -> Episode:
    """On the device, with their first `classes`. Queries of no weight fill up the shorter ones."""
    size, padded = max(len(episode.queries.labels) for episode in episodes), []
    for episode in episodes:
        count = len(episode.queries.labels)
        queries = Queries(*(part[np.arange(size) % count] for part in episode.queries))
        queries.weights[count:] = 0
        candidates = Candidates(*(part[:classes] for part in episode.candidates))
        padded.append(episode._replace(queries=queries, candidates=candidates))
    return tf.nest.map_structure(lambda *parts: tf.constant(np.stack(parts)), *padded)


class EpisodeMaker:
    """Holds some rows under each of the `views`, of which those that have no weight are None."""

    def __init__(
        self, rows: Rows, views: Sequence[View | None], source: Source, settings: ProtoLTNSettings
    ) -> None:
        self.rows, self.source, self.settings, self.view_count = rows, source, settings, len(views)
        features = tf.constant(rows.features)
        self._views = {n: (view, view(features)) for n, view in enumerate(views) if view}
        self._columns = telling_columns(rows) if settings.bayes_share != 0 else None

    def whitened(self, support: np.ndarray) -> dict[int, Whitened]:
        labels, doubt = self.rows.labels[support], DOUBTS[kind_of(self.source)]
        found = {}
        for number, (view, values) in self._views.items():
            if len(support):
                moments = Moments.of_tensor(tf.gather(values, support), labels)
                found[number] = Whitened.of(moments, view, self.settings.shrinkage, doubt)
            else:
                found[number] = Whitened.of_no_rows(view)
        return found

    def episode(self, classes: Classes, split: Split) -> Episode:
        order, count = np.concatenate(split[:3]).astype(int), len(split.seen)
        places = np.zeros(len(classes), int)  # of each class, in the episode's order
        places[order] = np.arange(len(order))
        taught = places[self.rows.labels[np.r_[split.support, split.examples]]]
        counts = np.bincount(taught, minlength=len(order)).astype(np.float32)
        labels = places[self.rows.labels[split.queries]]

        whitened, (words, names) = self.whitened(split.support), self._words(classes, split, order)
        own_words = names - names[: count or None].mean(axis=0) if self.source.text else None
        blocks = [self._block(n, view, split, own_words) for n, view in whitened.items()]
        points, means, starts = map(np.hstack, zip(*blocks, strict=True))
        means, starts = (np.pad(x, ((0, len(order) - len(x)), (0, 0))) for x in (means, starts))
        wanted, bayes, probe = self._attributes(classes, split, order, points, means[:count])

        is_seen, weights = labels < count, np.zeros((len(labels), 2), np.float32)
        for kind, rows in enumerate((is_seen, ~is_seen)):
            weights[rows, kind] = class_weights(labels[rows])
        competes = np.repeat([is_seen.any(), not is_seen.all(), False], list(map(len, split[:3])))
        usual, noise = usual_count(counts[:count]), by_view(whitened, "noise", self.view_count)
        widths, worded = by_view(whitened, "width", self.view_count), self.source.worded_view
        units = [block[0].shape[1] for block in blocks]
        return Episode(
            queries=Queries(points, bayes, probe, words, labels.astype(np.int32), weights),
            candidates=Candidates(
                counts=counts,
                means=means,
                words=starts,
                tables=self._tables(classes, split, order),
                wanted=wanted.wanted,
                importance=wanted.importance,
                names=names,
                described=classes.described[order].astype(np.float32),
                competes=competes,
            ),
            usual_count=np.float32(usual),
            view_of_unit=np.repeat(list(whitened), units).astype(np.int32),
            noise=noise,
            widths=widths,
            attribute_variance=wanted.variance,
            cosine_scale=np.float32((worded and worded[1].cosine_scale) or 1),
            neighbours=np.int32(self.settings.neighbours or 1),
            traits=Traits.of(
                count, len(split.playing), usual, widths.max(), noise.tolist(), self.source
            ),
        )

    def _block(
        self, number: int, view: Whitened, split: Split, words: Any
    ) -> tuple[np.ndarray, ...]:
        """A view's queries, means and words. All prototypes lie in the span of the last two.

        So those are its coordinates, and a last one holds the length of what lies outside it.
        """
        values = self._views[number][1]
        is_own = split.playing[:, None] == self.rows.labels[split.examples]
        shares = (is_own / np.maximum(is_own.sum(axis=1, keepdims=True), 1)).astype(np.float32)
        examples = shares @ (tf.gather(values, split.examples).numpy() - view.centre)
        others = view.linear(examples if words is None else np.vstack([examples, words])).numpy()
        vectors = np.vstack([view.means, others])
        points = view.linear(tf.gather(values, split.queries) - view.centre).numpy()
        if len(vectors) < vectors.shape[1]:
            span = np.linalg.qr(vectors.T).Q
            inside = points @ span
            outside = np.einsum("ij,ij->i", points, points) - np.square(inside).sum(axis=1)
            points = np.c_[inside, np.sqrt(np.maximum(outside, 0))]
            vectors = np.pad(vectors @ span, ((0, 0), (0, 1)))
        return points, *np.split(vectors, [len(view.means) + len(examples)])

    def _words(self, classes: Classes, split: Split, order: np.ndarray) -> tuple[Any, Any]:
        """The queries and the names, in the space that they share."""
        if self.source.worded_view is None:
            return np.zeros((len(split.queries), 0), "f4"), np.zeros((len(order), 0), "f4")
        columns, view = self.source.worded_view
        names = classes.embeddings[str(view.backbone)][order].astype(np.float32)
        return unit(self.rows.features[split.queries][:, columns]), names

    def _tables(self, classes: Classes, split: Split, order: np.ndarray) -> np.ndarray:
        wanted = [True] * len(likeness.Kernel().mix)
        made = likeness.tables(
            classes, order, split.seen, self.settings.attribute_power or 1, wanted
        )
        nothing = np.zeros((len(order), len(split.seen)))
        return np.stack([nothing if table is None else table for table in made], -1)

    def _attributes(
        self, classes: Classes, split: Split, order: np.ndarray, points: Any, means: np.ndarray
    ) -> tuple[Wanted, np.ndarray, np.ndarray]:
        """What the classes want, and each reader's `has` for the queries."""
        if not classes.has_attributes or not len(means):
            none, unread = (np.zeros((len(part), 0), np.float32) for part in (order, points))
            return Wanted(none, none, np.float32(1)), unread, unread
        attributes = classes.attributes[order]
        wanted = Wanted.of(attributes, classes.known[order], attributes[: len(means)])
        has = wanted.wanted[: len(means)]
        bayes = probe = LinearProbe.of(means, has).truths(points).numpy()
        if self._columns is not None:
            narrow = Rows(self.rows.features[:, self._columns], self.rows.labels)
            reader = BayesReader.of(narrow.take(split.support), np.arange(len(self._columns)), has)
            bayes = reader.truths(narrow.features[split.queries]).numpy()
        return wanted, bayes, probe
