"""The cosine between a row and each class's name, as SigLIP or a sentence model is used alone."""

from typing import Any

import numpy as np
import tensorflow as tf

from common.errors import InputError
from common.model import ZeroShotModel
from common.scoring.table import ClassTable, Evidence, Variants
from experiments.baselines.bilinear import inner_products
from experiments.baselines.settings import NamesSettings


class Names(ZeroShotModel):
    """It learns nothing from any row."""

    SETTINGS = NamesSettings
    compare = inner_products

    def classes_that_train(self, counts: np.ndarray) -> np.ndarray:
        if self.source.worded_view is None:
            raise InputError("The names baseline needs rows of text, or SigLIP's features.")
        return np.zeros(len(counts), bool)

    def build(self, input_shape: tuple[None, int]) -> None:
        self.columns, view = self.source.worded_view or (slice(0), self.source)
        self.preset, self.untrained_temperature = str(view.backbone), 1 / (view.cosine_scale or 1)

    def describe(self, attributes: np.ndarray, labels: np.ndarray) -> np.ndarray:
        return self.classes.embeddings[self.preset][labels]

    def embed_examples(self, features: tf.Tensor) -> tf.Tensor:
        return tf.math.l2_normalize(features[:, self.columns], axis=1)

    def embed_classes(self, descriptions: tf.Tensor) -> tf.Tensor:
        return tf.convert_to_tensor(descriptions)

    def class_table(
        self, offset: Any = None, trial: Evidence | None = None, variants: Variants | None = None
    ) -> ClassTable:
        self.require_fitted()
        return ClassTable(
            self.descriptions, tf.zeros(len(self.classes)), tf.ones(len(self.classes))
        )
