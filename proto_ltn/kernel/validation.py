"""The episodes that trained the settings, as the model's validation folds."""

import dataclasses
from collections.abc import Sequence
from typing import Any

import numpy as np

from common.base import PrototypeModel
from common.data.sampling import Survey
from common.evaluation.calibration import Calibration, HeldOut
from common.evaluation.cross_validation import CrossValidation
from common.evaluation.folds import Fold
from proto_ltn.kernel.training import Training


class EpisodeValidation(CrossValidation):
    """Their scores are at hand, so only a pile and the report's gallery need clones on them."""

    needs_model = False

    def __init__(self, model: PrototypeModel, survey: Survey, episodes: Training) -> None:
        sample, folds = survey.sample, []
        for split in episodes.splits:
            is_new = ~np.isin(survey.hashes, survey.hashes[split.support])
            folds.append(Fold(split.support, np.flatnonzero(is_new), split.playing))
        super().__init__(model, sample, epochs=0, folds=folds)
        self._episodes = episodes

    def calibration(self, settings: Any, epochs: int, callbacks: Sequence[Any] = ()) -> Calibration:
        offset, temperature = settings.offset, settings.temperature
        if not self.folds:
            return Calibration(offset, temperature)
        random, real = np.random.default_rng(0), self._episodes.splits[0].rivals
        tables, fits = zip(*self._episodes.held_out(settings, len(real)), strict=True)
        tasks: list[HeldOut] = []
        for table in tables:
            raw = table._replace(scores=table.scores + np.float32(offset) * table.seen)
            tasks += raw.with_rivals(random.permutation(real), len(real), random)
        found = Calibration.fit(tasks, offset, temperature)
        found = found.with_reliability(tasks, self.model.classes, self.model.seen)
        return dataclasses.replace(found.with_familiarity(fits, self.model.seen), unseen=len(real))
