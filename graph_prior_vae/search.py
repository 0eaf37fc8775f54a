"""Chooses the logistic classifier's epochs, which set the balance between seen and unseen."""

from collections.abc import Sequence
from typing import Any

import keras
from tqdm import tqdm

from common.data.dataset import Rows
from common.evaluation.cross_validation import CrossValidation, FoldModel
from common.evaluation.search import Search
from common.model import ZeroShotModel
from graph_prior_vae.settings import STATED_CLASSIFIER_EPOCHS, CadaVAESettings

_COUNTS = (1, 2, 3, 5, 8, 12, STATED_CLASSIFIER_EPOCHS, 30)


class ClassifierValidation(CrossValidation):
    """Each fold's VAEs train once, however many classifiers are tried on them."""

    def fold_model(
        self, number: int, settings: Any, epochs: int = 0, callbacks: Sequence[Any] = ()
    ) -> FoldModel:
        clone = self._clones.get(number)
        if clone and clone.settings.classifier_epochs != settings.classifier_epochs:
            clone.refit_classifier(settings.classifier_epochs, clone.fitter.rows)
        with tqdm(desc="Validation fold", total=epochs, unit="epoch", leave=False, delay=3) as bar:
            progress = keras.callbacks.LambdaCallback(on_epoch_end=lambda *_: bar.update())
            return super().fold_model(number, settings, epochs, [*callbacks, progress])


def with_classifier_epochs(
    model: ZeroShotModel, rows: Rows, given: CadaVAESettings
) -> CadaVAESettings:
    fitter, start = model.fitter, given.filled(classifier_epochs=STATED_CLASSIFIER_EPOCHS)
    fitter.validation = ClassifierValidation(model, rows, model.planned_epochs, **fitter.training)
    fitter.choice = search = Search(fitter.validation, given, start)
    return search.sweep({"classifier_epochs": _COUNTS})
