"""The offset, the temperature and what is familiar, fitted on held-out scores."""

import dataclasses
import json
from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np
from scipy import ndimage, optimize, special

from common.data.classes import Classes
from common.evaluation import estimate
from common.evaluation.metrics import Curve, Outcomes
from common.scoring.decisions import Reliability, answers_among
from common.scoring.familiarity import Familiarity
from common.scoring.ranks import NO_ANSWER, THRESHOLDS

# Where the held-out rows are all of one kind, the offset leaves this share of them on their side.
_SEEN_KEPT, _UNSEEN_KEPT = 0.75, 0.7


class HeldOut(NamedTuple):
    """Raw scores `[rows, n]` for `n` classes, which `classes` gives as positions among all.

    `labels` `[rows]` and the mask `seen` `[n]` refer to those columns.
    """

    scores: np.ndarray
    labels: np.ndarray
    seen: np.ndarray
    classes: np.ndarray

    def among(self, competing: np.ndarray, rows: Any = True) -> HeldOut:
        """Where only the columns in a mask compete, for those of their rows that are in another."""
        rows = competing[self.labels] & rows
        labels = (competing.cumsum() - 1)[self.labels[rows]]
        scores = self.scores[np.ix_(rows, competing)]
        return HeldOut(scores, labels, self.seen[competing], self.classes[competing])

    def with_rivals(
        self, real: np.ndarray, size: int, random: np.random.Generator
    ) -> Iterator[HeldOut]:
        """Parts of these rows, in each of which `size` unseen classes compete.

        The classes that play unseen are dealt into groups of that size, and the `real` unseen
        ones, whose prototypes need no rows, fill up the last in their order.
        """
        playing = random.permutation(np.flatnonzero(~self.seen & ~np.isin(self.classes, real)))
        if not size or not len(playing):
            yield self
            return
        order = np.argsort(self.classes)
        rivals = np.r_[playing, order[np.searchsorted(self.classes[order], real)]]
        group_of_class = np.zeros(len(self.classes), int)
        group_of_class[playing] = np.arange(len(playing)) // size
        any_group = random.integers(-(-len(playing) // size), size=len(self.labels))
        group_of_row = np.where(self.seen[self.labels], any_group, group_of_class[self.labels])
        for group in np.unique(group_of_row):
            competing = self.seen.copy()
            competing[rivals[group * size : (group + 1) * size]] = True
            yield self.among(competing, group_of_row == group)

    def outcomes(self) -> Outcomes:
        return Outcomes.of(self.scores, self.labels, self.seen).renumbered(self.classes)


class Fits(NamedTuple):
    """Of a fold's held-out rows."""

    best: np.ndarray  # of `best_fit`
    lengths: np.ndarray  # of their points
    labels: np.ndarray
    is_unseen: np.ndarray


@dataclasses.dataclass(frozen=True)
class Calibration:
    """What validation found. A model's `Calibrator` and head hold the parts that scores need.

    Attributes:
        description_strength: How many examples a description is worth, if that was measured.
        unseen: The number of unseen classes in the task that the folds imitated.
        pile_worth, pile_gain: How far the latest pile was believed, and what folds expect of it.
        familiarity: Of the held-out rows, or else of a pile.
        reliability: The fields of `Reliability`, if it was measured.
        held_out: The folds' outcomes. None without folds.
        made_for: The training rows and the number of epochs that it suits.
    """

    offset: float = 0.0
    temperature: float = 1.0
    longest: float = np.inf
    description_strength: float | None = None
    unseen: int = 1
    pile_worth: float | None = None
    pile_gain: float | None = None
    familiarity: Familiarity = dataclasses.field(default=Familiarity(), repr=False, compare=False)
    reliability: Any = dataclasses.field(default=None, repr=False, compare=False)
    held_out: Outcomes | None = dataclasses.field(default=None, repr=False, compare=False)
    made_for: str = dataclasses.field(default="", repr=False, compare=False)

    @property
    def estimate(self) -> dict[str, float] | None:
        """The figures that new rows should give, less any that the folds cannot show."""
        return self.held_out and estimate.figures(self.held_out, self.offset, self.unseen)

    @property
    def estimate_range(self) -> dict[str, tuple[float, float]] | None:
        """For each of those figures, the range that should hold the truth four times in five."""
        return self.held_out and estimate.ranges(self.held_out, self.offset, self.unseen)

    @classmethod
    def fit(
        cls, folds: Sequence[HeldOut], offset: float | None = None, temperature: float | None = None
    ) -> Calibration:
        """The offset with the best H and then the temperature, unless given, and all else."""
        outcomes = Outcomes.join(fold.outcomes() for fold in folds)
        offset = fair_offset(outcomes) if offset is None else offset
        shifted = [fold.scores - np.float32(offset) * fold.seen for fold in folds]
        temperature = temperature or best_temperature(shifted, [fold.labels for fold in folds])
        return cls(offset, temperature, held_out=outcomes)

    def with_reliability(
        self, folds: Sequence[HeldOut], classes: Classes, seen: np.ndarray
    ) -> Calibration:
        """Of answers, where the seen and the unseen classes are as many as they really are."""
        parts = []
        for fold in folds:
            logits = (fold.scores - self.offset * fold.seen) / self.temperature
            answers = answers_among(classes, fold.classes)
            found = answers.at(special.softmax(logits.astype(float), axis=1), THRESHOLDS)
            own = fold.classes[fold.labels], ~fold.seen[fold.labels]
            parts.append((*own, found != NO_ANSWER, answers.are_right(found, fold.labels)))
        return dataclasses.replace(
            self, reliability=Reliability.of(parts, (seen.sum(), (~seen).sum()))
        )

    def with_familiarity(self, folds: Sequence[Fits], seen: np.ndarray) -> Calibration:
        """A known row's point may be twice as long as nearly all held-out ones."""
        fits, lengths, labels, is_unseen = map(np.concatenate, zip(*folds, strict=True))
        return dataclasses.replace(
            self,
            familiarity=Familiarity.of_held_out(fits, labels, is_unseen, seen),
            longest=2 * float(np.quantile(lengths, 0.99)),
        )

    def save(self, store: Any) -> None:
        numbers = {name: value for name, value in vars(self).items() if name != "held_out"}
        store["validation"] = np.frombuffer(json.dumps(numbers).encode(), np.uint8)
        for name, column in self.held_out._asdict().items() if self.held_out else ():
            store[name] = np.asarray(column)

    @classmethod
    def load(cls, values: dict[str, np.ndarray], seen: np.ndarray) -> Calibration | None:
        held_out = (
            Outcomes(*(values[name] for name in Outcomes._fields)) if "margin" in values else None
        )
        if "validation" in values:
            numbers = json.loads(values["validation"].tobytes())
            line = numbers.pop("least_score", -np.inf)  # Format 2 kept only where `known` turns.
            saved = numbers.get("familiarity", Familiarity.of_line(line) if line > -np.inf else ())
            numbers["familiarity"] = Familiarity(*saved)
            return cls(**numbers, held_out=held_out)
        if "calibration" in values:  # Format 1 had two numbers, and counted only seen classes.
            held_out = held_out and held_out.renumbered(np.flatnonzero(seen))
            offset, temperature = values["calibration"].tolist()
            return cls(offset, temperature, held_out=held_out)
        return None


def fair_offset(outcomes: Outcomes) -> float:
    """The offset with the best H, or a rule of thumb where the rows are all of one kind."""
    margins = outcomes.margin[np.isfinite(outcomes.margin)]
    if not len(margins):
        return 0.0
    if outcomes.of_seen_class.all():
        return float(np.quantile(margins, 1 - _SEEN_KEPT))
    if not outcomes.of_seen_class.any():
        return float(np.quantile(margins, _UNSEEN_KEPT))
    return best_offset(outcomes.curve())


def best_offset(curve: Curve) -> float:
    """The peak of H, smoothed so that a few lucky rows cannot place it. On a plateau, midway."""
    lowest, highest = np.quantile(curve.offsets, [0.005, 0.995])
    grid = np.linspace(lowest, highest, 400)
    sigma = max(6.0, 200 / len(curve.offsets) ** 0.5)
    harmonic = ndimage.gaussian_filter1d(curve.harmonic_at(grid), sigma=sigma, mode="nearest")
    peak = grid[harmonic >= harmonic.max() - 1e-9]
    return float(peak[len(peak) // 2])


def best_temperature(tables: Sequence[np.ndarray], labels: Sequence[np.ndarray]) -> float:
    """The one that makes the labels likeliest, under the softmax of each table of scores."""
    spread = float(np.mean([scores.std(axis=1).mean() for scores in tables])) or 1.0
    rows = sum(map(len, labels))

    def log_loss(log_temperature: float) -> float:
        total = 0.0
        for scores, right in zip(tables, labels, strict=True):
            logs = special.log_softmax(scores / (spread * float(np.exp(log_temperature))), axis=1)
            # One imaginary row of a random class keeps a faultless fold from claiming certainty.
            total -= logs[np.arange(len(logs)), right].sum() + logs.mean(axis=1).sum() / rows
        return float(total)

    best = optimize.minimize_scalar(log_loss, bounds=(-7, 4), options={"xatol": 0.01})
    return spread * float(np.exp(best.x))
