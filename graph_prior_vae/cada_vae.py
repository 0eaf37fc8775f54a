"""CADA-VAE (Schönfeld et al., 2019), as Eq. 2 to 5 of the graph-prior paper state it."""

from typing import Any

import keras
import numpy as np
import tensorflow as tf

from common.data.arrays import chunks
from common.data.dataset import Rows
from common.layers.conditioning import condition_attributes, first_guess
from common.layers.precision import fastest_dtype
from common.migrations import format_1
from common.model import ZeroShotModel
from common.scoring.table import ClassTable, Embedded, Evidence, Variants
from common.scoring.whitening import Whitening
from graph_prior_vae import losses
from graph_prior_vae.classifier import LatentClassifier, drawn_rows, sample_labels
from graph_prior_vae.gaussians import Gaussian, join, kl_divergence
from graph_prior_vae.losses import ramp
from graph_prior_vae.networks import Encoder, MinMax, Perceptron
from graph_prior_vae.search import with_classifier_epochs
from graph_prior_vae.settings import CadaVAESettings

Terms = dict[str, tf.Tensor]
_ATTRIBUTE_LENGTH = 4  # Sets the attributes' share of the L1 errors, beside whitened features.


@keras.saving.register_keras_serializable("gzsl")
class CadaVAE(ZeroShotModel):
    """A VAE for features and one for attributes, aligned in one latent space.

    The paper's `logistic` classifier then works in the latent space. The `decoded` one takes the
    nearest class to a row, where a class's prior is its attributes decoded into features.
    """

    SETTINGS = CadaVAESettings
    ANNEALED: tuple[str, ...] = ("kl", "cross", "wasserstein")

    def choose_settings(self, rows: Rows) -> CadaVAESettings:
        settings = self.settings
        if settings.inputs == "whitened":
            attributes = self.classes.attributes[np.unique(rows.labels)]
            settings = first_guess(settings, rows.features, attributes)
        settings = settings.filled(directions=settings.scaling == "rows")
        if settings.classifier == "logistic" and settings.classifier_epochs is None:
            return with_classifier_epochs(self, rows, settings)
        return settings

    def build(self, input_shape: tuple[None, int]) -> None:
        chosen, random = self.chosen, np.random.default_rng(self.seed)
        self.scaler: Any
        if chosen.inputs == "whitened":
            self.scaler = Whitening(
                chosen.power, chosen.scaling, min(chosen.components, self.width)
            )
        else:
            self.scaler = MinMax()
            self.scaler.build(input_shape)
        features, latent = self.scaler.units, chosen.latent_units
        attributes = len(self.classes.attribute_names)
        self.feature_encoder = Encoder(features, chosen.feature_encoder_units, latent, random)
        self.feature_decoder = Perceptron(latent, chosen.feature_decoder_units, features, random)
        self.attribute_encoder = Encoder(attributes, chosen.attribute_encoder_units, latent, random)
        self.attribute_decoder = Perceptron(
            latent, chosen.attribute_decoder_units, attributes, random
        )
        self.classifier: Any = None
        if chosen.classifier == "logistic":
            self.classifier = LatentClassifier(len(self.classes), latent)

    def solve(self, rows: Rows) -> None:
        if self.chosen.inputs == "whitened":
            self.scaler.adapt(rows, self.chosen.shrinkage)
        else:
            self.scaler.adapt(rows)

    def describe(self, attributes: np.ndarray, labels: Any = None) -> np.ndarray:
        if self.chosen.inputs == "min_max":
            return attributes
        chosen, trained = self.chosen, self.classes.attributes[self.trained]
        conditioned = condition_attributes(
            attributes, trained, chosen.attribute_power, chosen.attribute_scaling
        )
        return _ATTRIBUTE_LENGTH * conditioned.astype(np.float32)

    def embed_examples(self, features: tf.Tensor) -> tf.Tensor:
        scaled = self.scaler(features)
        return self.feature_encoder(scaled).mean if self.classifier else scaled

    def embed_classes(self, descriptions: tf.Tensor) -> tf.Tensor:
        means = self.attribute_encoder(descriptions).mean
        return means if self.classifier else self.feature_decoder(means)

    def loss_terms(self, features: tf.Tensor, labels: tf.Tensor, key: tf.Tensor) -> Terms:
        sample_key, graph_key = tf.unstack(tf.random.split(key))
        features, attributes = self.scaler(features), tf.gather(self.descriptions, labels)
        of_features = self.feature_encoder(features)
        of_attributes, terms = self.encode_classes(labels, of_features, graph_key)
        both = join(of_features, of_attributes)
        latents = both.sample(sample_key, self.chosen.sampler)
        is_rounded = self.chosen.bfloat16 and fastest_dtype() == "bfloat16"
        decoder = self.feature_decoder.rounded if is_rounded else self.feature_decoder
        errors = (
            losses.decoding_errors(decoder, latents, features),
            losses.decoding_errors(self.attribute_decoder, latents, attributes),
        )
        terms |= {
            "reconstruction": losses.reconstruction(*errors),
            "kl": tf.reduce_sum(kl_divergence(both)),
            "cross": losses.cross_alignment(*errors),
            "wasserstein": losses.distribution_alignment(of_features, of_attributes),
        }
        epoch = tf.cast(self.epochs_done, tf.float32) * self.chosen.ramp_speed
        for term in self.ANNEALED:
            terms[f"{term}_weight"] = ramp(term, getattr(self.chosen, f"{term}_rate"), epoch)
        return terms | {"loss": self.total(terms)}

    def encode_classes(
        self, labels: tf.Tensor, of_features: Gaussian, key: tf.Tensor
    ) -> tuple[Gaussian, Terms]:
        """The Gaussians of the rows' classes, and any terms that this pass adds to the loss."""
        return self.encode_some(self.descriptions, labels, per_row=1), {}

    def encode_some(self, descriptions: tf.Tensor, numbers: tf.Tensor, per_row: int) -> Gaussian:
        """Of the descriptions `numbers`. Where a batch asks for more than there are, each once."""
        if descriptions.shape[0] < per_row * self.fitter.training.get("batch_size", 0):
            return self.attribute_encoder(descriptions).take(numbers)
        return self.attribute_encoder(tf.gather(descriptions, numbers))

    def total(self, terms: Terms) -> tf.Tensor:
        return losses.cada_loss(terms)

    # The logistic classifier takes the place of the prototypes.

    def class_table(
        self, offset: Any = None, trial: Evidence | None = None, variants: Variants | None = None
    ) -> ClassTable:
        """The classifier reads no attributes, so `variants` score as their classes do."""
        self.require_fitted()
        if self.classifier is None:
            return super().class_table(offset, trial, variants)
        table = self.classifier.table.value
        offset = self.calibrator.offset.value if offset is None else offset
        bias = table[:, -1] - offset * self.trained.astype(np.float32)
        whole = ClassTable(table[:, :-1], bias, tf.ones(len(self.trained)))
        return whole.take(np.r_[: len(self.trained), variants.labels]) if variants else whole

    def score_points(self, rows: Embedded, table: ClassTable) -> tf.Tensor:
        if self.classifier is None:
            return super().score_points(rows, table)
        return tf.matmul(rows.points, table.prototypes, transpose_b=True) + table.bias

    def fit_head(self, rows: Rows) -> None:
        super().fit_head(rows)
        if self.classifier:
            self.fit_classifier(np.ones(len(self.classes), bool), rows)

    def follow_head(self, changed: np.ndarray) -> None:
        if self.classifier:
            self.fit_classifier(changed)

    def refit_classifier(self, epochs: int, rows: Rows) -> None:
        """Makes this the model that `classifier_epochs=epochs` gives, but for its calibration."""
        self.settings = self.settings.replace(classifier_epochs=epochs)
        self.chosen = self.chosen.replace(classifier_epochs=epochs)
        self.fit_head(rows)

    def fit_classifier(self, changed: np.ndarray, rows: Rows | None = None) -> None:
        """Refits the classes in the mask `changed`, and leaves the others' scores alone."""
        points, labels = self.latent_samples(rows)
        self.classifier.fit(points, labels, changed, self.chosen.classifier_epochs, self.seed)

    def latent_samples(self, rows: Rows | None) -> tuple[np.ndarray, np.ndarray]:
        """Points of seen classes drawn from `rows`, if given, and all others from attributes."""
        labels = sources = sample_labels(self.trained, self.chosen.latent_units)
        gaussians = self.attribute_encoder(self.descriptions)
        gaussians = gaussians._replace(mean=self.head.posterior(gaussians.mean))
        if rows is not None:
            has_row, chosen = drawn_rows(labels, rows.labels, self.seed)
            distinct, inverse = np.unique(chosen, return_inverse=True)
            blocks = chunks(rows.take(distinct).features)
            gaussians = join(gaussians, *(self.feature_encoder(self.scaler(b)) for _, b in blocks))
            sources = labels.copy()
            sources[has_row] = len(self.classes) + inverse
        return gaussians.take(sources).sample([self.seed, -1], self.chosen.sampler).numpy(), labels

    def migrate(self, version: int, values: dict[str, np.ndarray], store: Any) -> None:
        """Format 1's `head` was the logistic classifier's table, or the seen classes' means."""
        super().migrate(version, values, store)
        if version > 1:
            return
        counts = format_1.counts(self)
        if self.classifier:
            self.classifier.store(table=values["head"])
            self.start_head(Evidence(counts, np.zeros((len(counts), self.chosen.latent_units))))
        else:
            sums = np.zeros((len(counts), self.scaler.units))
            sums[self.trained] = format_1.COUNT * values["head"]
            self.start_head(Evidence(counts, sums))
