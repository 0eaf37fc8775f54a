"""The cosine between a row and each class's name, as SigLIP or a sentence model is used alone."""

import numpy as np
import tensorflow as tf

from common.errors import InputError
from common.evaluation.scoring import ClassTable
from common.model import ZeroShotModel
from common.scoring.head import Evidence
from experiments.baselines.bilinear import inner_products
from experiments.baselines.settings import NamesSettings


class Names(ZeroShotModel):
    """It learns nothing from any row."""

    SETTINGS = NamesSettings
    compare = inner_products

    def starts_untrained(self, counts: np.ndarray) -> bool:
        if self.source.worded_view is None:
            raise InputError("The names baseline needs rows of text, or SigLIP's features.")
        return True

    def build(self, input_shape: tuple[None, int]) -> None:
        self.columns, view = self.source.worded_view or (slice(0), self.source)
        self.preset, self.untrained_temperature = str(view.backbone), 1 / (view.cosine_scale or 1)

    def describe(self, attributes: np.ndarray, labels: np.ndarray) -> np.ndarray:
        return self.classes.embeddings[self.preset][labels]

    def embed_examples(self, features: tf.Tensor) -> tf.Tensor:
        return tf.math.l2_normalize(features[:, self.columns], axis=1)

    def embed_classes(self, descriptions: tf.Tensor) -> tf.Tensor:
        return tf.convert_to_tensor(descriptions)

    def class_table(self, calibrated: bool = True, trial: Evidence | None = None) -> ClassTable:
        self.require_fitted()
        return ClassTable(
            self.descriptions, tf.zeros(len(self.classes)), tf.ones(len(self.classes))
        )
