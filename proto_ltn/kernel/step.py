"""The episodes' knowledge base, and the compiled step that climbs it."""

import functools
from typing import Any, NamedTuple

import ltn
import tensorflow as tf
from ltn.core import Formula

from common.layers.geometry import lengths, over
from common.scoring import posterior
from common.scoring.table import ClassTable, Embedded, Evidence
from proto_ltn import attributes, conjuncts
from proto_ltn.conjuncts import Described, Readings
from proto_ltn.kernel import regression
from proto_ltn.kernel.episodes import EMPTY, Episode
from proto_ltn.kernel.values import Values, values_at
from proto_ltn.operators import ForallByLogProduct, ForallByMean
from proto_ltn.predicates import nearness

_LEAST_TRUTH = 1e-4  # A row that is hopeless, or mislabelled, pulls no harder than one at this.
DECISIVENESS = 2.5  # Truths at this power stand for right and wrong answers.


class EpisodeScores(NamedTuple):
    rows: Embedded
    table: ClassTable
    logs: tf.Tensor  # [without and with examples, episodes, queries, classes]
    nearness: Any


def scored(episodes: Episode, values: Values) -> EpisodeScores:
    """Fits the model on each episode's support, and scores its queries."""
    queries, classes, seen = episodes.queries, episodes.candidates, episodes.seen()
    count, labels = tf.shape(seen.counts)[1], tf.range(tf.shape(classes.counts)[1])
    kernel = values.kernel(tf.unstack(classes.tables, axis=-1))
    solution = regression.solve(seen, kernel[:, :count], values)
    priors = tf.cast(tf.matmul(kernel, solution.coefficients), tf.float32)
    priors += over(values.word_share, 2) * solution.embed(classes.words)
    untrained = tf.cast(labels >= count, tf.float32)
    counts = tf.stack([classes.counts * (1 - untrained), classes.counts])
    evidence = Evidence(counts, counts[..., None] * solution.embed(classes.means))
    head = regression.head_of(solution, seen, values, labels < count, classes.described)
    priors = posterior.centred(priors, evidence, head.centring)
    described = Described(
        labels, untrained, untrained, classes.wanted, classes.importance, classes.names
    )
    table = posterior.class_table(
        priors, evidence, head, labels, labels[:count], values.offset, episodes.neighbours[0]
    )._replace(others=described)
    has = attributes.mixed(queries.bayes, queries.probe, values.bayes_share)
    rows = Embedded(solution.embed(queries.points), Readings(has, queries.words))
    weights = values.weights_of_conjuncts(episodes.cosine_scale, episodes.attribute_variance)
    near = functools.partial(nearness, alpha=values.alpha, cosine=head.cosine, tail=head.tail)
    is_of_class = conjuncts.conjuncts_of(
        near,
        *(
            None if read.shape[-1] == 0 else w
            for w, read in zip(weights, (queries.words, has), strict=True)
        ),
    )
    return EpisodeScores(rows, table, conjuncts.conjoined(is_of_class, rows, table).tensor, near)


def satisfaction(episodes: Episode, values: Values, gauge: tf.Tensor) -> dict[str, tf.Tensor]:
    """Each axiom's log-truth. The knowledge base is their conjunction.

    Args:
        gauge: `[episodes]`, the temperature at which answers are judged right or wrong. It is not
            the trained one, which would otherwise fall for the sake of looking decided.
    """
    rows, _, logs, _ = scored(episodes, values)
    queries, classes = episodes.queries, episodes.candidates
    labels, absent = tf.stack([queries.labels] * 2), tf.where(classes.competes, 0.0, -1e4)

    def own(temperature: tf.Tensor) -> tf.Tensor:
        """The truth of the exclusive `isOfClass`, for each query and its own class."""
        logits = logs * over(1 / temperature, 2) + absent[:, None]
        return tf.exp(-tf.nn.sparse_softmax_cross_entropy_with_logits(labels, logits))

    axes = list(conjuncts.VARIABLES[:-1])
    examples, episode, query, kind = (ltn.Variable(name, [0]) for name in (*axes, "kind"))
    weights = Formula(queries.weights, [*axes[1:], "kind"])
    total = tf.reduce_sum(queries.weights)
    truths = Formula(tf.math.log(own(values.temperature) + _LEAST_TRUTH), axes)
    affirmative = ForallByLogProduct([examples, episode, query, kind], truths, weights, p=2 * total)
    answers = Formula(own(gauge / DECISIVENESS), axes)
    right = ForallByMean([episode, query], answers, weights, p=1).tensor  # 1 for an absent kind
    harmonic = 1 / tf.reduce_mean(1 / (right + 1e-3), -1)
    wanted, importance = (
        tf.gather(part, queries.labels, batch_dims=1)
        for part in (classes.wanted, classes.importance)
    )
    gaps = tf.reduce_sum(importance * tf.square(rows.readings.has - wanted), -1)
    shows = Formula(-gaps / over(episodes.attribute_variance), axes[1:])
    return {
        "affirmative": affirmative.tensor,
        "harmonic": tf.reduce_mean(tf.math.log(harmonic)),
        "attributes": ForallByLogProduct([episode, query, kind], shows, weights, p=total).tensor,
    }


def climb(episodes: Episode, coordinates: Any, given: Any, start: Any) -> tuple[Any, tf.Tensor]:
    """The axioms' log-truths, and their sum's gradient at the `coordinates` `[episodes, any]`."""
    gauge = values_at(start, given).temperature
    with tf.GradientTape() as tape:
        tape.watch(coordinates)
        logs = satisfaction(episodes, values_at(coordinates, given), gauge)
        total = tf.add_n(list(logs.values()))
    return logs, tape.gradient(total, coordinates)


def answer(episodes: Episode, coordinates: Any, given: Any) -> tuple[tf.Tensor, ...]:
    """Without examples: the raw scores, each query's `best_fit`, and the length of its point."""
    rows, table, logs, near = scored(episodes, values_at(coordinates, given))
    return logs[0], tf.reduce_max(near(rows.points, table.prototypes[0]), -1), lengths(rows.points)


@functools.cache
def _compiled(*specs: tf.TensorSpec) -> Any:
    def step(*flat: tf.Tensor) -> Any:
        *parts, coordinates, given, start = flat
        return climb(tf.nest.pack_sequence_as(EMPTY, parts), coordinates, given, start)

    return tf.function(step, autograph=False).get_concrete_function(*specs)


def compiled(episodes: Episode) -> Any:
    """`climb` on flat arguments, traced once in a process for problems of every size."""
    readings = episodes.queries.bayes, episodes.queries.probe, episodes.queries.words
    fixed = [episodes.candidates.tables, *(part for part in readings if not part.shape[-1])]

    def spec(part: tf.Tensor) -> tf.TensorSpec:
        """Only the number of tables is fixed, and which conjuncts have nothing to read."""
        last = part.shape[-1] if any(part is each for each in fixed) else None
        return tf.TensorSpec([None] * (part.shape.rank - 1) + [last], part.dtype)

    coordinates, given = tf.TensorSpec((None, None)), tf.TensorSpec((None,))
    return _compiled(*map(spec, tf.nest.flatten(episodes)), coordinates, given, coordinates)


def prepare(episodes: Episode, given: Any) -> None:
    """Traces the step if that is yet to be done, and then has TensorFlow optimise its graph."""
    traced = _compiled.cache_info().currsize
    compiled(episodes)
    if _compiled.cache_info().currsize > traced:
        coordinates = tf.zeros((len(episodes.usual_count), len(given)))
        compiled_climb(episodes, coordinates, given, coordinates)


def compiled_climb(episodes: Episode, *others: Any) -> Any:
    return compiled(episodes)(*tf.nest.flatten(episodes), *map(tf.constant, others))
