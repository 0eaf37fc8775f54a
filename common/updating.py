"""What a fitted model can be given later. No weight changes, and no training row is needed."""

from __future__ import annotations

import copy
from collections.abc import Iterator, Sequence
from pathlib import Path

import numpy as np

from common.base import PrototypeModel
from common.catalogue import several
from common.data.classes import Classes
from common.data.dataset import Rows
from common.data.hashes import pile_hashes, remembered
from common.data.lookalikes import warn_of_lookalikes
from common.encoders import hub
from common.scoring import pile
from common.scoring.moments import class_sums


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
    found = class_sums(rows, model.embed_examples, len(model.classes))
    model.head.add(found)
    model.follow_head(found.counts > 0)
    model.shown = model.shown | (found.counts > 0)
    model.labelled_hashes = remembered(model.labelled_hashes, rows.features)


def add_pile(model: PrototypeModel, blocks: pile.Blocks) -> None:
    hashes = [model.pile_hashes]

    def hashed() -> Iterator[np.ndarray]:
        for block in blocks():
            hashes.append(pile_hashes(block))
            yield block

    model.head.add(pile.read_pile(model.scorer, hashed, model.seed))
    model.follow_head(~model.trained)
    model.pile_hashes = np.unique(np.concatenate(hashes))


def relocate(model: PrototypeModel, backbones: str | Path | Sequence[str | Path]) -> None:
    models = model.classes.text_models
    places = hub.places_of(several(backbones), [model.source, *models.values()])
    model.source, model.classes = model.source.moved(places), copy.copy(model.classes)
    model.classes.text_models = {name: each.moved(places) for name, each in models.items()}
