"""A model's config, weights and export, and the opening of earlier formats."""

from __future__ import annotations

import dataclasses
from collections.abc import Sequence
from typing import Any, Self

import keras
import numpy as np
import tensorflow as tf

from common import devices, fitting
from common.data.classes import Classes
from common.data.source import Source
from common.evaluation.calibration import Calibration
from common.layers.precision import float32_layers
from common.layers.state import State
from common.versions import FORMAT_VERSION, check_format


class Saving(keras.Model):
    """A part of `ZeroShotModel`."""

    def states(self) -> list[State]:
        return [layer for layer in self._flatten_layers() if isinstance(layer, State)]

    def set_weights(self, weights: Sequence[Any]) -> None:
        """As Keras's. Variables whose shapes follow the data take those of `weights`."""
        if len(weights) == len(self.weights):
            given = dict(zip(map(id, self.weights), weights, strict=True))
            for layer in self.states():
                layer.store(**{variable.name: given[id(variable)] for variable in layer.weights})
            self.forget_compiled()
        super().set_weights(weights)

    def export(self, filepath: Any, format: str = "tf_saved_model", **options: Any) -> Any:
        """As Keras's. The endpoint `serve` takes features, and gives calibrated scores."""
        self.require_fitted()
        options.setdefault("input_signature", [tf.TensorSpec((None, self.width), tf.float32)])
        return super().export(filepath, format, **options)

    def get_config(self) -> dict[str, Any]:
        return self.settings.as_dict() | {
            "name": self.name,
            "seed": self.seed,
            "format_version": FORMAT_VERSION,
            "classes": self.classes.get_config(),
            "source": dataclasses.asdict(self.source),
        }

    @classmethod
    def from_config(cls, config: dict[str, Any]) -> Self:
        others = dict(config)
        version = check_format(others.pop("format_version"), "This model")
        classes = Classes.from_config(others.pop("classes"))
        source = Source.from_config(others.pop("source"))
        if version < 3 and (view := source.worded_view) and view[1].backbone in classes.text_models:
            model = classes.text_models[str(view[1].backbone)]  # It has the rows' own weights.
            classes.text_models[str(model.backbone)] = dataclasses.replace(
                model, weights=view[1].weights
            )
        return cls(classes, source=source, **cls.SETTINGS.migrated(others, version))

    def get_build_config(self) -> dict[str, Any] | None:
        masks = {name: np.flatnonzero(getattr(self, name)).tolist() for name in ("seen", "trained")}
        return (
            {"width": self.width, "chosen": self.chosen.as_dict(), **masks} if self.width else None
        )

    def build_from_config(self, config: dict[str, Any]) -> None:
        self.width, everyone = config["width"], np.arange(len(self.classes))
        if "seen" in config:
            self.seen = np.isin(everyone, config["seen"])
            self.trained = np.isin(everyone, config.get("trained", config["seen"]))
        self.chosen = self.settings.replace(
            **self.SETTINGS.without_retired(config.get("chosen", {}))
        )
        with devices.scope(self.strategy), float32_layers(), fitting.seeded_initializers(self.seed):
            self.build((None, self.width))
            # A layer that is not built yet takes its shapes from a call.
            if not all(layer.built for layer in self.layers):
                self.embed_examples(tf.zeros((1, self.width)))
                self.embed_classes(self.describe(self.classes.attributes[:1], np.zeros(1, int)))

    def save_own_variables(self, store: Any) -> None:
        super().save_own_variables(store)
        store["transductive"], store["shown"] = np.array(self.transductive), self.shown
        store["pile_hashes"], store["labelled_hashes"] = self.pile_hashes, self.labelled_hashes
        if self.calibration:
            self.calibration.save(store)

    def load_own_variables(self, store: Any) -> None:
        values = {name: np.asarray(store[name]) for name in list(store.keys())}
        self.transductive = bool(values["transductive"])
        self.shown = values.get("shown", np.zeros(len(self.classes), bool))
        self.labelled_hashes = values.get("labelled_hashes", np.zeros(0, np.uint64))
        self.calibration = Calibration.load(values, self.seen)
        if "epochs_done" in values:
            self.migrate_format_1(values, store)
        else:
            self.pile_hashes = values["pile_hashes"]
            super().load_own_variables({k: v for k, v in values.items() if k.isdigit()})
        self.forget_compiled()

    def migrate_format_1(self, values: dict[str, np.ndarray], store: Any) -> None:
        """Format 1 kept outside its variables what the head and the calibrator now hold."""
        self.epochs_done.assign(values["epochs_done"])
        if self.calibration:
            offset, temperature = self.calibration.offset, self.calibration.temperature
            self.calibrator.store(offset=offset, temperature=temperature)
        if self.width:
            self.describe_classes()
        for layer in self.states():
            layer.is_migrated = True
