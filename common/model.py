"""The base of the three zero-shot models: adapting to data, calibration and `fit`."""

from __future__ import annotations

import dataclasses
from collections.abc import Sequence
from typing import Any, ClassVar, Self

import keras
import numpy as np
import tensorflow as tf

from common.alignment import headers, in_column_order
from common.batches import shuffled_batches
from common.calibration import Calibration, HeldOut
from common.classes import Classes
from common.data.dataset import Rows
from common.data.folds import balanced_sample, last_of_each_class, validation_folds
from common.data.source import Source
from common.data.tables.roles import without_ids
from common.errors import InputError, listing
from common.limits import check_limit
from common.metrics import Verdicts
from common.precision import float32_layers
from common.recipes import ZeroShotSettings
from common.scoring import Scorer
from common.training import StopWhenNotFinite, Terms

_HELD_OUT_ROWS = 5_000  # scored in each fold, at most


class ZeroShotModel(Scorer):
    """A model that `fit` takes through three steps: `adapt`, `calibrate`, then its epochs.

    A subclass names its `SETTINGS`, and implements `create_layers`, `term_names`, `loss_terms`
    and the scoring methods of `Scorer`.

    Args:
        classes: Names, attributes and graph of all classes, seen and unseen.
        recipe: `tuned` or `paper`.
        seed: Fixes the initial weights, the folds, the shuffling and every draw.
        source: Where the features come from, such as `data.source`.
        **settings: Changes to the recipe.
    """

    SETTINGS: ClassVar[type[ZeroShotSettings]]

    def __init__(
        self,
        classes: Classes,
        recipe: str = "tuned",
        *,
        seed: int = 0,
        source: Source | None = None,
        **settings: Any,
    ) -> None:
        inherited = {
            key: settings.pop(key) for key in ("name", "format_version") if key in settings
        }
        super().__init__(classes, source, seed, **inherited)
        self.settings = self.SETTINGS.from_recipe(recipe).replace(**settings)
        self.is_twin = False
        self.epochs_done = keras.Variable(0, dtype="int64", trainable=False, name="epochs_done")

    def choose_settings(self, rows: Rows) -> None:
        """Replaces whatever `settings` leaves to the data."""

    def create_layers(self, random: np.random.Generator) -> None:
        """Creates and builds all layers. `width`, `seen` and `settings` are final by now."""
        raise NotImplementedError

    def adapt_layers(self, rows: Rows) -> None:
        """Sets the weights that come straight from the data."""

    def term_names(self) -> list[str]:
        """The names that `loss_terms` returns."""
        raise NotImplementedError

    def note_training(self, rows: Rows) -> None:
        """Called before each epoch on `rows`, which outdates whatever `settle` fitted."""

    def adapt(self, x: Any, y: Any = None) -> None:
        """Takes from training rows all that needs no gradient. The first `fit` does this itself."""
        if self.built:
            raise InputError("The model is already adapted. For other data, make a new model.")
        rows = self.as_rows(self._name_features(x), y)
        seen = np.unique(rows.labels)
        check_limit("seen classes", len(seen))
        if len(seen) < 2:
            raise InputError(f"Training needs rows of two classes or more. Received {len(seen)}.")
        if not self.is_twin:
            self.classes.warn_of_lookalikes(seen)
        self.choose_settings(rows)
        self._build(rows.features.shape[1], seen)
        self.adapt_layers(rows)

    def _name_features(self, x: Any) -> Any:
        """Takes the features' names from a data frame, or else puts it in their order."""
        if names := self.source.feature_names:
            return in_column_order(x, names, len(names), "feature")
        x = without_ids(x)
        self.source = dataclasses.replace(self.source, feature_names=headers(x))
        return x

    def _build(self, width: int, seen: Sequence[int] | np.ndarray) -> None:
        self.width = width
        self.seen[seen] = True
        self.build((None, width))

    def build(self, input_shape: Any) -> None:
        self.require_fitted()
        with float32_layers():
            self.create_layers(np.random.default_rng(self.seed))
        self.describe_classes()
        self.terms = Terms(self.term_names())

    def calibrate(
        self, x: Any, y: Any = None, callbacks: Sequence[Any] = (), **training: Any
    ) -> Calibration:
        """Fits the offset and temperature. The first `fit` does this itself.

        A twin of this model is trained on each validation fold of the rows, with `callbacks` and
        with `training` as further arguments to its `fit`. Where `folds` is 0, or the rows allow
        no fold, only the temperature is fitted, on the training rows, when `fit` ends.
        """
        if not self.built:
            self.adapt(x, y)
            if self.calibration:  # Adapting went through the folds already.
                return self.calibration
        rows = self.as_rows(x, y)
        count = self.settings.folds
        if count is None:  # enough to hold out about 60 classes
            count = int(np.clip(300 // self.seen.sum(), 1, 5))
        held_out = [
            self._try_fold(rows.take(fold.train), rows.take(fold.held_out), callbacks, training)
            for fold in validation_folds(rows.labels, count, self.seed)
        ]
        if held_out:
            self.calibration = Calibration.fit(held_out, self.settings.offset)
        return self.calibration or Calibration(self.settings.offset or 0.0)

    def _try_fold(
        self, train: Rows, held_out: Rows, callbacks: Sequence[Any], training: dict[str, Any]
    ) -> HeldOut:
        twin, offset = self.twin(held_out), self.settings.offset
        twin.calibration, twin.is_twin = Calibration(), True
        if self.compiled:
            twin.compile(type(self.optimizer).from_config(self.optimizer.get_config()))
        interval = max(1, (training.get("epochs") or self.settings.epochs) // 5)

        def log_figures(epoch: int, logs: dict[str, float]) -> None:
            if (epoch + 1) % interval == 0:
                scores = twin.score_held_out(held_out, self.seen)
                estimate = Calibration.fit([scores], offset).estimate
                logs |= {f"val_{name}": value for name, value in (estimate or {}).items()}

        if callbacks:
            callbacks = [keras.callbacks.LambdaCallback(on_epoch_end=log_figures), *callbacks]
        twin.fit(train.features, train.labels, callbacks=callbacks, verbose=0, **training)
        return twin.score_held_out(held_out, self.seen)

    def twin(self, held_out: Rows, **arguments: Any) -> Self:
        """An untrained model like this one. Only a transductive one may look at `held_out`."""
        settings = self.settings.as_dict() | {"folds": 0}
        return type(self)(self.classes, seed=self.seed, **settings, **arguments)

    def score_held_out(self, rows: Rows, among: np.ndarray) -> HeldOut:
        """Scores of a sample of `rows` for the classes in the mask `among`, numbered anew."""
        rows = rows.take(balanced_sample(rows.labels, _HELD_OUT_ROWS, self.seed))
        scores = [block[:, among] for _, block in self.score_batches(rows.features)]
        return HeldOut(np.concatenate(scores), (among.cumsum() - 1)[rows.labels], self.seen[among])

    def fit(
        self,
        x: Any = None,
        y: Any = None,
        batch_size: int | None = None,
        epochs: int | None = None,
        verbose: Any = "auto",
        callbacks: Sequence[Any] | None = None,
        validation_split: float = 0.0,
        shuffle: bool = True,
        **kwargs: Any,
    ) -> keras.callbacks.History:
        """As Keras's `fit`. `epochs`, `batch_size` and the optimiser default to the settings."""
        if any(kwargs.pop(name, None) is not None for name in ("sample_weight", "class_weight")):
            raise InputError("These models take no sample_weight or class_weight.")
        if not self.built:
            x = self._name_features(x)
        rows = self.as_rows(x, y, kwargs.get("steps_per_epoch"))
        streamed = isinstance(x, tf.data.Dataset)
        if validation_split:
            if streamed or not 0 < validation_split < 1:
                raise InputError("validation_split must lie between 0 and 1, and needs arrays.")
            kept, last = last_of_each_class(rows.labels, validation_split)
            kwargs.setdefault("validation_data", (rows.features[last], rows.labels[last]))
            rows = rows.take(kept)
        epochs = self.settings.epochs if epochs is None else epochs
        if streamed:
            batch_size = len(next(iter(x))[1])
        batch_size = batch_size or self.settings.batch_size or int(np.clip(len(rows) // 32, 4, 256))

        if not self.built:
            self.adapt(rows.features, rows.labels)
        if len(strangers := np.unique(rows.labels[~self.seen[rows.labels]])):
            names = listing(self.classes.names[label] for label in strangers)
            raise InputError(f"{names} had no rows when the model was adapted. Make a new model.")
        if not self.compiled:
            self.compile()
        if self.calibration is None and not int(self.epochs_done):
            self.calibrate(rows.features, rows.labels, epochs=epochs, batch_size=batch_size)
        if not self.optimizer.built:
            self.optimizer.build(self.trainable_weights)

        def order() -> np.ndarray:
            random = np.random.default_rng([self.seed, int(self.epochs_done)])
            return random.permutation(len(rows)) if shuffle else np.arange(len(rows))

        batches = x if streamed else shuffled_batches(rows, batch_size, order)
        if kwargs.get("steps_per_epoch") and not streamed:
            batches = batches.repeat()
        bookkeeping = keras.callbacks.LambdaCallback(
            on_epoch_begin=lambda *_: self.note_training(rows),
            on_epoch_end=lambda *_: self.epochs_done.assign_add(1),
        )
        self.note_training(rows)
        history = super().fit(
            batches,
            epochs=epochs,
            verbose=verbose,
            callbacks=[StopWhenNotFinite(), bookkeeping, *(callbacks or [])],
            shuffle=False,
            **kwargs,
        )
        if epochs:
            self.note_training(rows)  # A callback may have restored earlier weights.
        self.settle()
        if self.calibration is None:
            in_sample = self.score_held_out(rows, self.seen)
            self.calibration = Calibration.fit([in_sample], self.settings.offset)
        return history

    def get_config(self) -> dict[str, Any]:
        known = {"classes": self.classes.get_config(), "source": dataclasses.asdict(self.source)}
        return super().get_config() | known | self.settings.as_dict()

    @classmethod
    def from_config(cls, config: dict[str, Any]) -> Self:
        others = dict(config)
        classes, source = (
            Classes.from_config(others.pop("classes")),
            Source.from_config(others.pop("source")),
        )
        return cls(classes, source=source, **others)

    def get_build_config(self) -> dict[str, Any] | None:
        if not self.built:
            return None
        return {"width": self.width, "seen": np.flatnonzero(self.seen).tolist()}

    def build_from_config(self, config: dict[str, Any]) -> None:
        self._build(config["width"], config["seen"])

    def save_own_variables(self, store: Any) -> None:
        self.settle()
        store["epochs_done"] = self.epochs_done.numpy()
        store["transductive"] = np.array(self.transductive)
        if self.calibration:
            store["calibration"] = np.array([self.calibration.offset, self.calibration.temperature])
            for name, column in zip(
                Verdicts._fields, self.calibration.held_out or (), strict=False
            ):
                store[name] = column

    def load_own_variables(self, store: Any) -> None:
        values = {name: np.asarray(store[name]) for name in list(store.keys())}
        self.epochs_done.assign(values["epochs_done"])
        self.transductive = bool(values["transductive"])
        if "calibration" in values:
            held_out = (
                Verdicts(*map(values.__getitem__, Verdicts._fields)) if "margin" in values else None
            )
            offset, temperature = values["calibration"].tolist()
            self.calibration = Calibration(offset, temperature, held_out)
