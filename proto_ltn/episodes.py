"""N-way K-shot episodes."""

from collections.abc import Callable, Iterator, Sequence
from typing import Any

import numpy as np
import tensorflow as tf

from common.data.alignment import in_row_order
from common.errors import InputError
from common.readers.batches import prefetched


class EpisodeSampler:
    """Draws row numbers `[ways, shots + queries]`, a class to a line, without end.

    Args:
        labels: `[rows]`, numbers or names.
        queries: For each class. It is lowered to what the smallest class can spare.
        names: What errors call the numbered labels.
    """

    def __init__(
        self,
        labels: Any,
        ways: int,
        shots: int,
        queries: int = 15,
        seed: int = 0,
        names: Sequence[str] | None = None,
    ) -> None:
        labels = np.ravel(labels)
        classes, numbers, sizes = np.unique(labels, return_inverse=True, return_counts=True)
        if ways < 2 or shots < 1 or queries < 1:
            raise InputError(
                "An episode needs at least 2 ways, 1 shot and 1 query. "
                f"Received {ways}, {shots} and {queries}."
            )
        if ways > len(classes):
            raise InputError(f"{ways} ways need {ways} classes, and there are {len(classes)}.")
        if sizes.min() <= shots:
            smallest = classes.tolist()[sizes.argmin()]
            raise InputError(
                f"The class {names[smallest] if names else smallest!r} has {sizes.min()} "
                f"examples, and {shots} shots with a query need {shots + 1}."
            )
        self.ways, self.shots, self.seed = ways, shots, seed
        self.queries = min(queries, int(sizes.min()) - shots)
        self._members = np.split(np.argsort(numbers, kind="stable"), sizes.cumsum()[:-1])

    def __iter__(self) -> Iterator[np.ndarray]:
        random, size = np.random.default_rng(self.seed), self.shots + self.queries
        while True:
            classes = random.choice(len(self._members), self.ways, replace=False)
            yield np.stack([random.choice(self._members[c], size, replace=False) for c in classes])

    @property
    def answers(self) -> np.ndarray:
        """The class, within the episode, of each query."""
        return np.arange(self.ways, dtype=np.int32).repeat(self.queries)

    def dataset(self, examples: Any, augment: Callable[..., Any] | None = None) -> tf.data.Dataset:
        """Endless `((support [ways, shots, ...], queries [n, ...]), labels [n])`.

        Args:
            augment: From a batch of examples and a stateless random key, to a changed batch.
        """
        shape = (self.ways, self.shots + self.queries, *examples.shape[1:])

        @tf.autograph.experimental.do_not_convert
        def episode(number: tf.Tensor, drawn: tf.Tensor) -> Any:
            if augment:
                batch = augment(tf.reshape(drawn, (-1, *shape[2:])), tf.stack([self.seed, number]))
                drawn = tf.reshape(batch, shape)
            queries = tf.reshape(drawn[:, self.shots :], (-1, *shape[2:]))
            return (drawn[:, : self.shots], queries), self.answers

        drawn = tf.data.Dataset.from_generator(
            lambda: (examples[rows] for rows in self), output_signature=tf.TensorSpec(shape)
        )
        return prefetched(drawn.enumerate().map(episode))


def episodes(
    examples: Any, labels: Any, ways: int, shots: int, queries: int = 15, seed: int = 0
) -> tf.data.Dataset:
    """Endless episodes for `FewShotProtoLTN.fit`, drawn from labelled examples of any shape."""
    if len(examples) != len(labels):
        raise InputError(f"There are {len(examples)} examples and {len(labels)} labels.")
    labels = in_row_order(labels, examples, "labels")
    return EpisodeSampler(labels, ways, shots, queries, seed).dataset(as_examples(examples))


def as_examples(values: Any) -> np.ndarray:
    try:
        examples = np.asarray(values, np.float32)
    except (TypeError, ValueError) as error:
        raise InputError(
            f"Examples must be arrays of numbers, all of one shape ({error})."
        ) from None
    if not np.isfinite(examples).all():
        raise InputError("Examples must be finite.")
    return examples
