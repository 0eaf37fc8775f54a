"""PROTO-LTN for few-shot learning (section III-C)."""

import functools
import itertools
from collections.abc import Callable, Sequence
from typing import Any

import keras
import ltn
import numpy as np
import pandas as pd
import tensorflow as tf

from common import devices, objective, replicated
from common.data.alignment import headers, in_column_order, in_row_order
from common.errors import InputError
from common.versions import FORMAT_VERSION, check_format
from proto_ltn import knowledge
from proto_ltn.episodes import EpisodeSampler, as_examples
from proto_ltn.settings import FewShotSettings
from proto_ltn.world import World

Episode = tuple[tf.Tensor, tf.Tensor]  # support [ways, shots, ...] and queries [n, ...]


def get_prototypes(
    support: ltn.Variable, labels: ltn.Variable, ways: int
) -> tuple[ltn.Variable, ltn.Variable]:
    """Eq. 11 to 15: the generalized function from a labelled support set to its class means."""
    numbers = tf.cast(labels.tensor[:, 0], tf.int32)
    means = tf.math.unsorted_segment_mean(support.tensor, numbers, ways)
    return ltn.Variable("class", means), ltn.Variable("class", np.arange(ways))


@keras.saving.register_keras_serializable("gzsl")
class FewShotProtoLTN(replicated.ReplicatedModel):
    """Learns an embedding in which a few examples of a new class make a good prototype.

    Args:
        embedding: Any Keras model from examples to vectors: the grounding of `getEmbedding`.
        axioms: The user's own, as `{axiom: weight}`.
        **settings: Fields of `FewShotSettings`.
    """

    def __init__(
        self,
        embedding: keras.Layer,
        axioms: knowledge.Axioms = (),
        seed: int = 0,
        name: str | None = None,
        **settings: Any,
    ) -> None:
        super().__init__(name)
        self.seed = objective.checked_seed(seed)
        self.settings = FewShotSettings().replace(**settings)
        self.embedding = embedding
        self.get_embedding = ltn.Function(embedding)
        self.knowledge = knowledge.KnowledgeBase(self.settings, axioms, seed)
        self.terms = devices.alone(lambda: objective.Terms(["loss", *self.knowledge.names]))
        self.accuracy = devices.alone(lambda: keras.metrics.SparseCategoricalAccuracy("accuracy"))

    def __repr__(self) -> str:
        steps = int(self.optimizer.iterations.numpy()) if self.compiled else 0
        return f"<FewShotProtoLTN, embedding by {self.embedding.name}: {steps:,} episodes trained>"

    def build(self, input_shape: Sequence[Sequence[int]]) -> None:
        self.knowledge.build(self.embedding(tf.zeros((1, *input_shape[1][1:]))).shape)

    def world(self, episode: Episode, labels: Any, training: bool = False) -> World:
        """Support and queries are embedded together, so batch statistics cover both."""
        support, queries = episode
        ways, shots, *shape = support.shape
        examples = ltn.Variable(
            "example", tf.concat([tf.reshape(support, (-1, *shape)), queries], 0)
        )
        points = self.get_embedding(examples, training=training).tensor
        support_labels = np.arange(ways).repeat(shots)
        return self._world(
            points[: ways * shots], support_labels, ways, points[ways * shots :], labels
        )

    def _world(self, support: Any, numbers: Any, ways: int, queries: Any, labels: Any) -> World:
        world = World(self.knowledge, ltn.Variable("query", queries), labels)
        world.prototypes, world.classes = get_prototypes(
            ltn.Variable("support", support), ltn.Variable("support", numbers), ways
        )
        return world

    @staticmethod
    def _scores(world: World) -> tf.Tensor:
        return world.is_of_class([world.queries, world.prototypes], log=True).tensor

    def call(self, episode: Episode, training: bool = False) -> tf.Tensor:
        """`[queries, ways]`: the log-truth of `isOfClass`."""
        return self._scores(self.world(episode, None, training))

    def loss_terms(self, episode: Episode, labels: tf.Tensor, key: tf.Tensor) -> dict[str, Any]:
        terms = self.knowledge.terms(self.world(episode, labels, training=True))
        return terms | {"loss": terms["loss"] + sum(self.embedding.losses)}

    def shared_step(self) -> Any:
        count = self.strategy.num_replicas_in_sync if self.strategy else 1
        return replicated.shared_train_function(self, replicated.own_episode, count)

    def train_step(self, data: tuple[Episode, tf.Tensor]) -> dict[str, tf.Tensor]:
        return objective.train_step(self, *data)

    def test_step(self, data: tuple[Episode, tf.Tensor]) -> dict[str, tf.Tensor]:
        episode, labels = data
        world = self.world(episode, labels)
        self.terms.update_state(self.knowledge.terms(world))
        self.accuracy.update_state(labels, self._scores(world))
        return self.terms.result() | {"accuracy": self.accuracy.result()}

    def fit(self, x: tf.data.Dataset, callbacks: Sequence[Any] | None = None, **kwargs: Any) -> Any:
        """As Keras's, on `proto_ltn.episodes(...)`. By default, 100 of them are an epoch."""
        if not isinstance(x, tf.data.Dataset):
            raise InputError("fit takes episodes: pass proto_ltn.episodes(examples, labels, ...).")
        if self.train_function is None:
            episode, labels = next(iter(x))
            with devices.scope(self.strategy):
                self(episode)
            for axiom in self.knowledge.axioms:
                knowledge.check_axiom(axiom, lambda: self.world(episode, labels), self.weights)
        if not self.compiled:
            self.compile()
        if not self.optimizer.built:
            with devices.scope(self.strategy):
                self.optimizer.build(self.trainable_weights)
        for data, steps in [
            (x, "steps_per_epoch"),
            (kwargs.get("validation_data"), "validation_steps"),
        ]:
            if isinstance(data, tf.data.Dataset) and data.cardinality() < 0:
                kwargs.setdefault(steps, 100)
        callbacks = [objective.StopWhenNotFinite(), *(callbacks or [])]
        return super().fit(x, callbacks=callbacks, **{"shuffle": False} | kwargs)

    def embed(self, examples: Any) -> np.ndarray:
        if not self.built:
            self.build([(), examples.shape])
        blocks = (
            np.asarray(examples[n : n + 512], np.float32) for n in range(0, len(examples), 512)
        )
        return np.concatenate(
            [tf.cast(self.embedding(block, training=False), tf.float32) for block in blocks]
        )

    def classify(self, support: Any, support_labels: Any, queries: Any) -> np.ndarray:
        """The label of each query, from a support set with any number of examples for each."""
        table = self.probabilities(support, support_labels, queries)
        return np.unique(support_labels)[table.to_numpy().argmax(axis=1)]

    def probabilities(self, support: Any, support_labels: Any, queries: Any) -> pd.DataFrame:
        """A row for each query, and a column for each label. Each row sums to one."""
        names, score = self.scorer(support, support_labels)
        return pd.DataFrame(tf.nn.softmax(score(queries)).numpy(), columns=names)

    def scorer(self, support: Any, labels: Any) -> tuple[np.ndarray, Callable[[Any], np.ndarray]]:
        """The distinct labels, and a function from queries to their log-truths for each."""
        if len(support) != len(labels):
            raise InputError(f"There are {len(support)} examples and {len(labels)} labels.")
        labels, columns = (
            np.ravel(in_row_order(labels, support, "support_labels")),
            headers(support),
        )
        names, numbers = np.unique(labels, return_inverse=True)
        support = as_examples(support)
        embed_support = functools.cache(lambda: self.embed(support))

        def score(queries: Any) -> np.ndarray:
            if columns:
                queries = in_column_order(queries, columns, len(columns), "feature")
            queries = as_examples(queries)
            queries = queries[None] if queries.shape == support.shape[1:] else queries
            if support.ndim < 2 or queries.shape[1:] != support.shape[1:] or not queries.size:
                raise InputError(
                    "support and queries must be examples of one shape. "
                    f"Received {support.shape} and {queries.shape}."
                )
            world = self._world(embed_support(), numbers, len(names), self.embed(queries), None)
            return self._scores(world).numpy()

        return names, score

    def episode_accuracies(self, embedded: Any, sampler: EpisodeSampler, count: int) -> np.ndarray:
        """The accuracy on each of the sampler's first `count` episodes, from `embed`'s points."""
        points, shots = tf.constant(embedded), sampler.shots
        numbers = np.arange(sampler.ways).repeat(shots)

        @tf.function(jit_compile=True, autograph=False)
        def predictions(rows: tf.Tensor) -> tf.Tensor:
            support, queries = (
                tf.reshape(part, [-1]) for part in (rows[:, :shots], rows[:, shots:])
            )
            world = self._world(
                tf.gather(points, support), numbers, sampler.ways, tf.gather(points, queries), None
            )
            return tf.argmax(self._scores(world), axis=1)

        drawn = itertools.islice(sampler, count)
        return np.array([np.mean(predictions(rows).numpy() == sampler.answers) for rows in drawn])

    def get_config(self) -> dict[str, Any]:
        return self.settings.as_dict() | {
            "name": self.name,
            "seed": self.seed,
            "format_version": FORMAT_VERSION,
            "embedding": keras.saving.serialize_keras_object(self.embedding),
            "axioms": self.knowledge.saved_axioms(),
        }

    @classmethod
    def from_config(cls, config: dict[str, Any]) -> FewShotProtoLTN:
        others = dict(config)
        check_format(others.pop("format_version"), "This model")
        embedding = keras.saving.deserialize_keras_object(others.pop("embedding"))
        return cls(embedding, knowledge.deserialize_axioms(others.pop("axioms")), **others)
