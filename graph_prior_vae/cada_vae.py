"""CADA-VAE (Schönfeld et al., 2019), as Eq. 2 to 5 of the graph-prior paper state it."""

from __future__ import annotations

import functools
import types
from typing import Any

import keras
import numpy as np
import tensorflow as tf

from common.arrays import chunks
from common.data.dataset import Rows
from common.geometry import isolation, squared_distances
from common.limits import check_memory
from common.model import ZeroShotModel
from common.recipes import CadaVAESettings
from common.whitening import Whitening, class_means, condition_attributes, first_guess
from graph_prior_vae.classifier import SEEN_SAMPLES, UNSEEN_SAMPLES, LogisticRegression
from graph_prior_vae.gaussians import Gaussian, join, kl_divergence, wasserstein
from graph_prior_vae.networks import Encoder, MinMax, Perceptron
from graph_prior_vae.schedules import ramp

Terms = dict[str, tf.Tensor]
_ATTRIBUTE_LENGTH = 4  # Sets the attributes' share of the L1 errors, beside whitened features.


def reconstruction_errors(decoder: Perceptron, latents: tf.Tensor, targets: tf.Tensor) -> tf.Tensor:
    """The two L1 errors of decoding `targets` from the features' points and the attributes'."""
    decoded = tf.reshape(decoder(latents), [2, -1, targets.shape[-1]])
    return tf.reduce_sum(tf.abs(decoded - targets), axis=[1, 2])


@keras.saving.register_keras_serializable("gzsl")
class CadaVAE(ZeroShotModel):
    """A VAE for features and one for attributes, aligned in one latent space.

    The loss is Eq. 5, summed over the batch:
    reconstruction + alpha KL + beta cross-alignment + gamma Wasserstein.

    The paper's `logistic` classifier then works in the latent space. The `decoded` one takes the
    nearest class to a row, where a class is its attributes decoded into features.
    """

    SETTINGS = CadaVAESettings
    ANNEALED: tuple[str, ...] = ("kl", "cross", "wasserstein")

    def choose_settings(self, rows: Rows) -> None:
        if self.settings.inputs == "whitened":
            attributes = self.classes.attributes[np.unique(rows.labels)]
            self.settings = first_guess(self.settings, rows.features, attributes)

    def create_layers(self, random: np.random.Generator) -> None:
        s = self.settings
        whitening = Whitening(s.power, s.scaling, min(s.components, self.width))
        self.scaler: Any = whitening if s.inputs == "whitened" else MinMax()
        self.scaler.build((None, self.width))
        features, attributes, latent = (
            self.scaler.units,
            len(self.classes.attribute_names),
            s.latent_units,
        )
        self.feature_encoder = Encoder(features, s.feature_encoder_units, latent, random)
        self.feature_decoder = Perceptron(latent, s.feature_decoder_units, features, random)
        self.attribute_encoder = Encoder(attributes, s.attribute_encoder_units, latent, random)
        self.attribute_decoder = Perceptron(latent, s.attribute_decoder_units, attributes, random)
        # The seen classes' mean features or, for the logistic classifier, weights and a bias.
        self.head = np.zeros((0, latent + 1), np.float32)
        self._pending = types.SimpleNamespace(rows=None)
        self._logistic = functools.lru_cache(1)(LogisticRegression)

    def adapt_layers(self, rows: Rows) -> None:
        if self.settings.inputs == "whitened":
            self.scaler.adapt(rows, self.settings.shrinkage)
        else:
            self.scaler.adapt(rows)
        if self._decodes:
            self.head = class_means(rows, self.scaler)
        self.note_training(rows)

    def describe_classes(self) -> None:
        self.descriptions = tf.constant(self.condition(self.classes.attributes))

    def condition(self, attributes: np.ndarray) -> np.ndarray:
        """Attributes as the attribute encoder takes them."""
        if self.settings.inputs == "min_max":
            return attributes
        reference = self.classes.attributes[self.seen]
        conditioned = condition_attributes(attributes, reference, self.settings)
        return _ATTRIBUTE_LENGTH * conditioned.astype(np.float32)

    def term_names(self) -> list[str]:
        weights = [f"{term}_weight" for term in self.ANNEALED]
        return ["loss", "reconstruction", *self.ANNEALED, *weights]

    def loss_terms(self, features: tf.Tensor, labels: tf.Tensor, key: tf.Tensor) -> Terms:
        sample_key, graph_key = tf.unstack(tf.random.split(key))
        features = self.scaler(tf.cast(features, tf.float32))
        attributes = tf.gather(self.descriptions, labels)
        of_features = self.feature_encoder(features)
        of_attributes, terms = self.encode_classes(labels, of_features, graph_key)
        both = join(of_features, of_attributes)
        latents = both.sample(sample_key, self.settings.sampler)
        feature_errors = reconstruction_errors(self.feature_decoder, latents, features)
        attribute_errors = reconstruction_errors(self.attribute_decoder, latents, attributes)
        terms |= {
            "reconstruction": feature_errors[0] + attribute_errors[1],  # Eq. 2
            "kl": tf.reduce_sum(kl_divergence(both)),  # Eq. 2
            "cross": feature_errors[1] + attribute_errors[0],  # Eq. 3
            "wasserstein": tf.reduce_sum(wasserstein(of_features, of_attributes)),  # Eq. 4
        }
        epoch = tf.cast(self.epochs_done, tf.float32) * self.settings.ramp_speed
        for term in self.ANNEALED:
            terms[f"{term}_weight"] = ramp(term, getattr(self.settings, f"{term}_rate"), epoch)
        return terms | {"loss": self.total(terms)}

    def encode_classes(
        self, labels: tf.Tensor, of_features: Gaussian, key: tf.Tensor
    ) -> tuple[Gaussian, Terms]:
        """The Gaussians of the rows' classes, and any terms that this pass adds to the loss."""
        return self.attribute_encoder(tf.gather(self.descriptions, labels)), {}

    def total(self, terms: Terms) -> tf.Tensor:
        """Eq. 5."""
        weighted = [terms[f"{term}_weight"] * terms[term] for term in self.ANNEALED]
        return terms["reconstruction"] + tf.add_n(weighted)

    @property
    def _decodes(self) -> bool:
        return self.settings.classifier == "decoded"

    def latent_means(self, attributes: np.ndarray) -> tf.Tensor:
        """`[n, latent units]`: where the attribute encoder puts these attributes."""
        return self.attribute_encoder(self.condition(attributes)).mean

    def embed(self, features: tf.Tensor) -> tf.Tensor:
        scaled = self.scaler(features)
        return scaled if self._decodes else self.feature_encoder(scaled).mean

    def place(self, attributes: np.ndarray, labels: np.ndarray) -> tf.Tensor:
        means = self.latent_means(attributes)
        return self.feature_decoder(means) if self._decodes else means

    def affinity(self, points: tf.Tensor, places: tf.Tensor) -> tf.Tensor:
        return -squared_distances(points, places, self.settings.scaling == "rows")

    def compare(self, points: tf.Tensor, vectors: tf.Tensor) -> tf.Tensor:
        return self.affinity(points, vectors) if self._decodes else super().compare(points, vectors)

    def class_table(self) -> tuple[tf.Tensor, tf.Tensor]:
        if not self._decodes:
            return tf.constant(self.head[:, :-1]), tf.constant(self.head[:, -1])
        decoded = self.feature_decoder(self.attribute_encoder(self.descriptions).mean)
        seen = np.flatnonzero(self.seen)
        halfway = (tf.gather(decoded, seen) + self.head) / 2
        prototypes = tf.tensor_scatter_nd_update(decoded, seen[:, None], halfway)
        bias = isolation(prototypes, self.seen, self.settings.scaling == "rows")
        return prototypes, self.settings.crowding * bias

    def note_training(self, rows: Rows) -> None:
        self._pending.rows = rows

    def settle(self) -> None:
        """Fits the logistic classifier: anew after training, and for added classes alone."""
        rows, self._pending.rows = self._pending.rows, None
        fixed = self.head if rows is None else self.head[:0]
        if not self._decodes and len(fixed) < len(self.classes):
            points, labels = self._latent_samples(rows)
            classifier = self._logistic(len(self.classes), self.settings.latent_units)
            self.head = classifier.fit(
                points, labels, self.settings.classifier_epochs, self.seed, fixed
            )

    def _latent_samples(self, rows: Rows | None) -> tuple[np.ndarray, np.ndarray]:
        """Points of seen classes drawn from `rows`, if given, and all others from attributes."""
        counts = np.where(self.seen, SEEN_SAMPLES, UNSEEN_SAMPLES)
        check_memory("The logistic classifier", 40 * int(counts.sum()) * self.settings.latent_units)
        labels = sources = np.arange(len(self.classes)).repeat(counts)
        gaussians = self.attribute_encoder(self.descriptions)
        if rows is not None:
            sizes = np.bincount(rows.labels, minlength=len(counts))
            drawn = sizes[labels] > 0
            within = np.random.default_rng(self.seed).integers(sizes[labels[drawn]])
            by_class = np.argsort(rows.labels, kind="stable")
            chosen = by_class[(sizes.cumsum() - sizes)[labels[drawn]] + within]
            distinct, inverse = np.unique(chosen, return_inverse=True)
            blocks = chunks(rows.take(distinct).features)
            gaussians = join(gaussians, *(self.feature_encoder(self.scaler(b)) for _, b in blocks))
            sources = labels.copy()
            sources[drawn] = len(counts) + inverse
        points = gaussians.take(sources).sample([self.seed, -1], self.settings.sampler)
        return points.numpy(), labels

    def save_own_variables(self, store: Any) -> None:
        super().save_own_variables(store)
        store["head"] = self.head

    def load_own_variables(self, store: Any) -> None:
        super().load_own_variables(store)
        self.head, self._pending.rows = np.array(store["head"]), None
