"""What a fitted model can be given later. No weight changes, and no training row is needed."""

import copy
import dataclasses
import logging
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path

import numpy as np

from common.base import PrototypeModel
from common.catalogue import several
from common.data.classes import Classes
from common.data.dataset import Rows
from common.data.hashes import pile_hashes, remembered, row_hashes
from common.data.lookalikes import warn_of_lookalikes
from common.encoders import hub
from common.errors import InputError, counted
from common.evaluation.pile_worth import Worth
from common.scoring import pile
from common.scoring.moments import class_sums

_LEAST_KNOWN = 0.05  # The threshold lets about this share of junk through, so less is no evidence.
_log = logging.getLogger("gzsl")


def grow(model: PrototypeModel, classes: Classes) -> None:
    before, model.classes = len(model.classes), classes
    masks, count = (model.seen, model.trained, model.shown), len(classes) - before
    model.seen, model.trained, model.shown = (np.pad(mask, (0, count)) for mask in masks)
    warn_of_lookalikes(classes, model.seen, among=classes.names[before:])
    model.describe_classes()
    model.head.grow(count)
    model.head.weigh_descriptions(model.trained, classes.described)
    model.follow_head(np.arange(len(classes)) >= before)
    model.forget_compiled()


def add_examples(model: PrototypeModel, rows: Rows) -> None:
    """A row counts once. The head cannot tell which label an earlier one had."""
    hashes = row_hashes(rows.features)
    if again := np.isin(hashes, model.labelled_hashes).sum():
        _log.warning("Passed over %s that the model has a label for.", counted(again, "example"))
    firsts = np.unique(hashes + np.asarray(rows.labels).astype(np.uint64), return_index=True)[1]
    rows = rows.take(np.sort(firsts[~np.isin(hashes[firsts], model.labelled_hashes)]))
    found = class_sums(rows, model.embed_examples, len(model.classes))
    model.head.add(found)
    model.follow_head(found.counts > 0)
    model.shown = model.shown | (found.counts > 0)
    model.labelled_hashes = remembered(model.labelled_hashes, rows.features)


def add_pile(model: PrototypeModel, blocks: pile.Blocks, measure: Callable[[], Worth]) -> None:
    """Rows that the model was given before, with a label or without, do not count again."""
    scorer, hashes, total = model.scorer, [model.pile_hashes], 0

    def hashed() -> Iterator[np.ndarray]:
        nonlocal total
        for block in blocks():
            hashes.append(pile_hashes(block))
            total += len(block)
            yield block

    met = np.union1d(model.pile_hashes, model.labelled_hashes)
    sample = pile.sample_of(hashed(), model.width, len(model.classes), met)
    if not total:
        raise InputError("There are no unlabelled rows.")
    model.pile_hashes = np.unique(np.concatenate(hashes))
    if not len(sample):
        _log.info("The model was given all these unlabelled rows before.")
        return
    rows = pile.known_rows(scorer, sample)
    known = len(rows.points) / len(sample)
    is_measured = bool(model.calibration and any(model.calibration.familiarity.shares))
    share = f", of which {known:.0%} look known" if is_measured else ""
    _log.info("%s%s.", counted(total, "unlabelled row"), share)
    if known < _LEAST_KNOWN:
        return
    worth, gain = measure()
    if model.calibration and not is_measured:
        measured = pile.familiarity(scorer, rows, worth)
        model.calibration = dataclasses.replace(model.calibration, familiarity=measured)
        model.calibrator.store(of_scores=0, **measured._asdict())
    if worth:
        before = pile.logits(scorer, rows)
        model.head.add(pile.read_pile(scorer, rows, worth))
        model.follow_head(~model.trained)
        factor = pile.warming(before, pile.logits(scorer, rows))
        model.calibrator.store(temperature=factor * model.calibrator.temperature.value)
    if model.calibration:
        temperature = float(model.calibrator.temperature.numpy())
        found = {"temperature": temperature, "pile_worth": worth, "pile_gain": gain}
        model.calibration = dataclasses.replace(model.calibration, **found)  # type: ignore[arg-type]


def relocate(model: PrototypeModel, backbones: str | Path | Sequence[str | Path]) -> None:
    models = model.classes.text_models
    places = hub.places_of(several(backbones), [model.source, *models.values()])
    model.source, model.classes = model.source.moved(places), copy.copy(model.classes)
    model.classes.text_models = {name: each.moved(places) for name, each in models.items()}
