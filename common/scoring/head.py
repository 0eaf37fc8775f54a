"""The head that every model shares: the evidence and the numbers of `posterior`, as variables."""

from typing import Any

import numpy as np
import tensorflow as tf

from common.layers.state import State
from common.scoring import posterior
from common.scoring.posterior import Head
from common.scoring.table import ClassTable, Evidence

USUAL_STRENGTH = 8.0  # of a description, where validation cannot measure it
_LEAST_DESCRIBED = 1e-4


class PrototypeHead(State):
    """Weighs where a description points against examples. It has the fields of `Head`, and:

    Attributes:
        counts, sums: The `Evidence` of the training rows.
        added_counts, added_sums, unsure: That of whatever came later, which `fit` leaves alone.
        trained_labels: Of the classes that the priors learnt from.
        description_strength: The strength of a whole description, for a class that did not train.
        usual_count: Where folds fit the offset, the count at which a class is no longer novel.
            Every class that trained is taken to have it. Otherwise 0, and novelty only fades.
    """

    def __init__(self) -> None:
        vector, matrix = np.zeros(0), np.zeros((0, 0))
        numbers: dict[str, Any] = dict.fromkeys(Head._fields, 0)
        numbers |= {"strengths": vector, "standing": vector, "fade": USUAL_STRENGTH}
        super().__init__(
            counts=vector,
            sums=matrix,
            added_counts=vector,
            added_sums=matrix,
            unsure=vector,
            trained_labels=vector,
            description_strength=USUAL_STRENGTH,
            usual_count=0,
            **numbers,
        )

    def start(self, evidence: Evidence, trained: np.ndarray, mean_share: float) -> None:
        """A `trained` class of the usual count moves `mean_share` of the way to its own mean."""
        counts, sums, _ = evidence
        usual = usual_count(counts[trained])
        if mean_share:
            strengths = np.full(len(counts), usual * (1 - mean_share) / mean_share)
        else:  # The priors have learnt from these rows, and stand for them.
            strengths = np.maximum(counts, 1)
            counts, sums = counts * ~trained, sums * ~trained[:, None]
        self.take(Evidence(counts, sums), trained)
        self.store(strengths=strengths, usual_count=usual)

    def take(self, evidence: Evidence, trained: np.ndarray) -> None:
        counts, sums, _ = evidence
        self.store(counts=counts, sums=sums, trained_labels=np.flatnonzero(trained))
        if self.added_sums.shape != sums.shape:
            none = np.zeros(len(counts))
            self.store(added_counts=none, added_sums=np.zeros(sums.shape), unsure=none)

    def weigh_descriptions(self, trained: np.ndarray, described: np.ndarray) -> None:
        """Sets the strengths of the classes that did not train, by how much is known of each."""
        described, strength = np.maximum(described, _LEAST_DESCRIBED), self.description_strength
        usual = float(self.usual_count.numpy())
        if usual:  # Novelty then follows the posterior's variance, 1 / (strength + count).
            fade = float(strength.numpy())
            self.store(fade=fade, least_novelty=fade / (fade + usual))
        self.store(
            strengths=np.where(trained, self.strengths.numpy(), strength.numpy() * described),
            standing=np.where(trained, 1 + usual / self.fade.numpy(), described),
        )

    def add(self, evidence: Evidence) -> None:
        counts, sums = self.added_counts + evidence.counts, self.added_sums + evidence.sums
        self.store(added_counts=counts, added_sums=sums, unsure=self.unsure + evidence.unsure)

    def grow(self, count: int) -> None:
        """Appends classes that have no examples."""
        for name in ("counts", "added_counts", "unsure", "strengths", "sums", "added_sums"):
            values = getattr(self, name).numpy()
            self.store(**{name: np.pad(values, [(0, count), (0, 0)][: values.ndim])})

    def evidence(self, trial: Evidence | None = None) -> Evidence:
        """All that the classes have, with any `trial` evidence too."""
        counts = self.counts.value + self.added_counts.value
        sums = self.sums.value + self.added_sums.value
        own = Evidence(counts, sums, self.unsure.value)
        return Evidence(*(a + b for a, b in zip(own, trial, strict=True))) if trial else own

    def posterior(self, priors: tf.Tensor, labels: Any = None) -> tf.Tensor:
        """The prototypes `[n, units]` of the classes `labels`, or of all, from their priors."""
        parts = [self.counts, self.added_counts, self.sums, self.added_sums, self.strengths]
        counts, more, sums, added, strengths = (
            part.value if labels is None else tf.gather(part.value, labels) for part in parts
        )
        if not self.trained_labels.shape[0]:
            priors = posterior.centred(priors, self.evidence(), self.centring.value)
        return posterior.posterior(priors, Evidence(counts + more, sums + added), strengths)

    def table(
        self,
        priors: tf.Tensor,
        labels: np.ndarray,
        offset: Any,
        neighbours: int,
        trial: Evidence | None = None,
    ) -> ClassTable:
        """As `posterior.class_table`. With `trial`, as if the head had that evidence too."""
        head, evidence = self.read(Head), self.evidence(trial)
        priors = posterior.centred(priors, evidence, head.centring)
        counts, sums, unsure, strengths, standing = (
            tf.gather(part, labels) for part in (*evidence, head.strengths, head.standing)
        )
        sums += counts[:, None] * (priors - tf.gather(priors, labels))  # A variant's rows move too.
        return posterior.class_table(
            priors,
            Evidence(counts, sums, unsure),
            head._replace(strengths=strengths, standing=standing),
            tf.constant(labels, tf.int32),
            tf.cast(self.trained_labels.value, tf.int32),
            offset,
            neighbours,
        )


def usual_count(counts: np.ndarray) -> float:
    """The median count among the classes that have rows."""
    return float(np.median(counts[counts > 0])) if counts.any() else 1.0
