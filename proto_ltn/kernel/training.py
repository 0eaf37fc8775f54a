"""Trains the settings on episodes, which then also calibrate the model and give its estimate."""

from concurrent.futures import ThreadPoolExecutor
from typing import Any

import numpy as np
from scipy import optimize

from common.data.classes import Classes
from common.data.dataset import Rows
from common.data.sampling import Survey
from common.data.source import Source
from common.evaluation.calibration import Fits, HeldOut
from common.evaluation.metrics import Outcomes
from common.scoring.head import usual_count
from proto_ltn.attributes import Shrinkage, mixed
from proto_ltn.kernel import starting, step
from proto_ltn.kernel.choosing import weighted_views
from proto_ltn.kernel.episodes import Episode, EpisodeMaker, stacked
from proto_ltn.kernel.splits import Split, splits_of
from proto_ltn.kernel.values import filled, given_values, values_at
from proto_ltn.kernel.views import by_view
from proto_ltn.settings import ProtoLTNSettings

_PULLS = (0.15, 1.0)  # towards the starting values: over the number of classes, and of rows
_FURTHEST = 6  # from the start, in spreads
_LEAST_SHARE = 0.15  # A view with less is not worth its time.


class Training:
    """Episodes in which some of the seen classes play unseen.

    Attributes:
        best: The `settings`, with all that they left open.
        curve: For each step that gained, each axiom's truth and the whole `satisfaction`.
        splits: Of the survey's sample.
        starts: The coordinates from which each episode starts.
        is_whole: Whether every class took part. Of very many, only some do.
    """

    def __init__(
        self,
        rows: Rows,
        survey: Survey,
        classes: Classes,
        seen: np.ndarray,
        source: Source,
        settings: ProtoLTNSettings,
    ) -> None:
        unseen = np.array(sorted(np.flatnonzero(~seen), key=classes.names.__getitem__), int)
        views = weighted_views(survey, source, settings)
        maker = EpisodeMaker(survey.sample, views, source, settings)
        self.splits = splits_of(survey, unseen, settings.folds)
        self._views, self._kind = len(views) - 2, starting.kind_of(source)
        self._episodes: list[Episode] = []
        with ThreadPoolExecutor(1) as tracer:  # Compiling the step takes as long as a few episodes.
            for number, split in enumerate(self.splits):
                self._episodes.append(maker.episode(_as_vague(classes, split, number), split))
                if not number and settings.steps:
                    tracer.submit(
                        step.prepare, stacked(self._episodes), given_values(settings, self._views)
                    )
        if self._episodes:
            noise = np.mean([episode.noise for episode in self._episodes], axis=0)
            width = self._episodes[0].widths.max()
        else:
            whitened = maker.whitened(np.arange(len(survey.sample)))
            noise, width = (
                by_view(whitened, "noise", len(views)),
                max(view.width for view in whitened.values()),
            )
        sizes = len(survey.classes), len(unseen), usual_count(np.bincount(rows.labels))
        self._traits = starting.Traits.of(*sizes, width, noise.tolist(), source)
        taking_part = [sum(map(len, split[:3])) for split in self.splits]
        self.is_whole = all(count == len(survey.classes) + len(unseen) for count in taking_part)
        self._pull = _PULLS[0] / max(len(survey.classes), 1) + _PULLS[1] / max(len(rows), 1)
        self._train(settings)

    def _train(self, settings: ProtoLTNSettings) -> None:
        self._table, self.curve = starting.shipped(self._kind), list[dict[str, float]]()
        start = self._table.coordinates(self._traits)
        self._moves = np.zeros_like(start)
        if self._episodes:
            self._all = stacked(self._episodes)
            self.starts = np.stack([self._table.coordinates(e.traits) for e in self._episodes])
            self._climb(settings)
        self._given = self._without_faint_views(settings, start + self._moves)
        self.best = filled(self._given, self._values(self._given, start + self._moves))

    @property
    def is_possible(self) -> bool:
        """Whether the episodes hold out rows of both kinds, and so measure H."""
        return bool(self._episodes) and bool(self._all.queries.weights.numpy().any((0, 1)).all())

    @property
    def climbed(self) -> Episode:
        """The episodes as training has them, without the real unseen classes."""
        return stacked(self._episodes, len(self.splits[0].seen) + len(self.splits[0].playing))

    def _values(self, settings: ProtoLTNSettings, coordinates: np.ndarray) -> Any:
        return values_at(coordinates, given_values(settings, self._views))

    def _climb(self, settings: ProtoLTNSettings) -> None:
        given = given_values(settings, self._views)
        is_open = np.isnan(given)
        if not settings.steps or not is_open.any():
            return
        episodes = self.climbed
        units, pull, best = self._table.units(self._views)[is_open], self._pull, [np.inf]

        def loss(moves: np.ndarray) -> tuple[float, np.ndarray]:
            shift = np.zeros_like(given)
            shift[is_open] = units * moves
            logs, slopes = step.compiled_climb(episodes, self.starts + shift, given, self.starts)
            logs = {name: float(log) for name, log in logs.items()}
            total = pull * moves @ moves / 2 - sum(logs.values())
            if total < best[0]:
                best[0], self._moves = total, shift
                truths = {name: float(np.exp(log)) for name, log in logs.items()}
                self.curve.append(truths | {"satisfaction": float(np.exp(-total))})
            return total, pull * moves - units * slopes.numpy().sum(axis=0)[is_open]

        bounds = [(-_FURTHEST, _FURTHEST)] * len(units)
        options = {"maxfun": settings.steps, "maxiter": settings.steps, "ftol": 1e-5, "maxcor": 30}
        optimize.minimize(loss, 0 * units, jac=True, bounds=bounds, options=options)

    def _without_faint_views(self, given: ProtoLTNSettings, at: np.ndarray) -> ProtoLTNSettings:
        values, ends = self._values(given, at), {}
        for name in ("column_share", "stray_share"):
            share = float(getattr(values, name))
            if min(share, 1 - share) < _LEAST_SHARE:
                ends[name] = round(share)
        return given.filled(**ends)

    def held_out(self, settings: ProtoLTNSettings, unseen: int = 0) -> list[tuple[HeldOut, Fits]]:
        """Each episode's calibrated raw scores, and how its rows fit.

        Whatever `settings` share with `best` takes its trained value for each episode's own size,
        but for a number of `unseen` classes, if that is given.
        """
        changes = {k: v for k, v in settings.as_dict().items() if v != getattr(self.best, k)}
        given = given_values(self._given.replace(**changes), self._views)
        starts = np.stack(
            [self._table.coordinates(e.traits.with_unseen(unseen)) for e in self._episodes]
        )
        answers = step.answer(self._all, starts + self._moves, given)
        found = []
        for number, (split, episode) in enumerate(zip(self.splits, self._episodes, strict=True)):
            labels, classes = episode.queries.labels, np.concatenate(split[:3]).astype(int)
            seen = np.arange(len(classes)) < len(split.seen)
            table, *sizes = (part.numpy()[number, : len(labels)] for part in answers)
            fits = Fits(sizes[0], sizes[1], classes[labels], ~seen[labels])
            found.append((HeldOut(table, labels, seen, classes), fits))
        return found

    def shrinkage(self, unseen: int) -> Shrinkage:
        """Of the attribute readers, beside so many real `unseen` classes."""
        if not self._episodes:
            return Shrinkage()
        parts, kinds = [], np.array([len(self.splits[0].seen), unseen + 1e-6])
        for queries, candidates, *_ in self._episodes:
            read = mixed(queries.bayes, queries.probe, np.float32(self.best.bayes_share or 0))
            parts.append((read, candidates.wanted[queries.labels], queries.weights @ kinds))
        return Shrinkage.of(*map(np.concatenate, zip(*parts, strict=True)))

    def figures(self, settings: ProtoLTNSettings) -> dict[str, float]:
        """Where only the training classes compete."""
        parts = [
            scores.among(~np.isin(scores.classes, split.rivals)).outcomes()
            for split, (scores, _) in zip(self.splits, self.held_out(settings), strict=True)
        ]
        return Outcomes.join(parts).figures()


def _as_vague(classes: Classes, split: Split, number: int) -> Classes:
    """With those that play unseen described as vaguely as the real ones are."""
    if not len(split.rivals):
        return classes
    models = np.random.default_rng(number).choice(split.rivals, len(split.playing))
    return classes.as_vague_as(split.playing, models)
