"""What a fitted model can be given later: classes, examples and unlabelled rows."""

from __future__ import annotations

import copy
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

import keras
import numpy as np

from common.catalogue import several
from common.data.classes import Classes
from common.data.hashes import pile_hashes, remembered, shares_rows
from common.data.lookalikes import warn_of_lookalikes
from common.data.source import Source
from common.encoders import hub
from common.errors import InputError
from common.readers import batches, inputs
from common.scoring import pile
from common.scoring.moments import class_sums


class Updating(keras.Model):
    """A part of `ZeroShotModel`."""

    classes: Classes
    source: Source
    seen: np.ndarray
    trained: np.ndarray
    shown: np.ndarray
    pile_hashes: np.ndarray
    labelled_hashes: np.ndarray

    def add_classes(
        self,
        names: Sequence[str],
        attributes: Any = None,
        parents: Mapping[str, str | Sequence[str]] | None = None,
    ) -> None:
        """Appends unseen classes. No weight changes, and neither do the other classes' scores.

        Args:
            names: The new classes.
            attributes: `[new classes, attributes]`, on the scale of the training attributes, in
                any form that `Classes` takes.
            parents: For some or all of the new classes, their parents in the model's graph.
        """
        self.require_fitted()
        classes = self.classes.extended(names, attributes, parents)
        classes.require_evidence(np.arange(len(classes)) < len(self.classes))
        self.adopt_classes(classes)

    def adopt_classes(self, classes: Classes) -> None:
        """Takes `classes`, which are the present ones and then any more."""
        before, count = len(self.classes), len(classes) - len(self.classes)
        if count:
            self.classes, self.fitter.validation = classes, None
            masks = (self.seen, self.trained, self.shown)
            self.seen, self.trained, self.shown = (np.pad(mask, (0, count)) for mask in masks)
            warn_of_lookalikes(classes, self.seen, among=classes.names[before:])
            self.describe_classes()
            self.head.grow(count)
            self.head.weigh_descriptions(self.trained, classes.described)
            self.follow_head(np.arange(len(classes)) >= before)
            self.forget_compiled()

    def add_examples(self, x: Any, y: Any = None) -> None:
        """Moves prototypes towards labelled rows. No weight changes, and no training row is needed.

        A name that the model lacks becomes a class, with no description. In the figures, a class
        that was unseen stays so.
        """
        self.require_fitted()
        if isinstance(x, batches.BATCHED):
            gathered = batches.first_batches(x, None)
            x, y = batches.features_of(gathered), batches.labels_of(gathered)
        classes = self.classes.with_classes_of(y)
        rows = inputs.read_rows(x, y, classes, self.source, self.width)
        if not len(rows):
            raise InputError("There are no examples to add.")
        self.adopt_classes(classes)
        found = class_sums(rows, self.embed_examples, len(classes))
        self.head.add(found)
        self.follow_head(found.counts > 0)
        self.shown = self.shown | (found.counts > 0)
        self.labelled_hashes = remembered(self.labelled_hashes, rows.features)

    def add_unlabelled(self, x: Any) -> None:
        """Moves prototypes towards the rows that seem theirs, in a pile that may hold anything.

        `x` is features, batches of them, or a function that gives blocks of them afresh.
        """
        self.require_fitted()
        blocks, hashes = inputs.repeatable_blocks(x, self.source, self.width), [self.pile_hashes]

        def hashed() -> Iterator[np.ndarray]:
            for block in blocks():
                hashes.append(pile_hashes(block))
                yield block

        found = pile.read_pile(self, hashed)
        self.head.add(found)
        self.follow_head(~self.trained)
        self.pile_hashes = np.unique(np.concatenate(hashes))

    def relocate(self, backbones: str | Path | Sequence[str | Path]) -> None:
        """Says where its pretrained models now are: in folders, or at `hf://NAME@REVISION`."""
        models = self.classes.text_models
        places = hub.places_of(several(backbones), [self.source, *models.values()])
        self.source, self.classes = self.source.moved(places), copy.copy(self.classes)
        self.classes.text_models = {name: model.moved(places) for name, model in models.items()}

    @property
    def is_few_shot(self) -> bool:
        """Whether it was given examples of a class that is unseen in the figures."""
        return bool((self.shown & ~self.seen).any())

    def has_met(self, features: Any) -> bool:
        """Whether figures on these rows are transductive, as the model was given some of them."""
        if self.transductive or not len(self.pile_hashes):
            return self.transductive
        return shares_rows(self.pile_hashes, features)
