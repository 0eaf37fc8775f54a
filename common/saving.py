"""How a model is saved, and how one of any format is opened."""

import dataclasses
from collections.abc import Sequence
from typing import Any, Self

import numpy as np
import tensorflow as tf

from common import devices, fitting
from common.base import PrototypeModel
from common.data.classes import Classes
from common.data.source import Source
from common.evaluation.calibration import Calibration
from common.layers.precision import float32_layers
from common.layers.state import states_of
from common.migrations import format_1, format_2
from common.versions import FORMAT_VERSION, check_format


class SavableModel(PrototypeModel):
    """Keras's own ways to save and load, for the state that it does not track."""

    def set_weights(self, weights: Sequence[Any]) -> None:
        """As Keras's. Variables whose shapes follow the data take those of `weights`."""
        if len(weights) == len(self.weights):
            given = dict(zip(map(id, self.weights), weights, strict=True))
            for layer in set(states_of(self)):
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
        store["format_version"] = np.array(FORMAT_VERSION)
        store["transductive"], store["shown"] = np.array(self.transductive), self.shown
        store["pile_hashes"], store["labelled_hashes"] = self.pile_hashes, self.labelled_hashes
        if self.calibration:
            self.calibration.save(store)

    def load_own_variables(self, store: Any) -> None:
        values = {name: np.asarray(store[name]) for name in list(store.keys())}
        self.transductive = bool(values["transductive"])
        self.shown = values.get("shown", np.zeros(len(self.classes), bool))
        self.pile_hashes, self.labelled_hashes = (
            values.get(name, np.zeros(0, np.uint64)) for name in ("pile_hashes", "labelled_hashes")
        )
        self.calibration = Calibration.load(values, self.seen)
        version = int(values.get("format_version", 1 if "epochs_done" in values else 2))
        if version > 1:
            super().load_own_variables({k: v for k, v in values.items() if k.isdigit()})
        if version < FORMAT_VERSION:
            self.migrate(version, values, store)
        self.forget_compiled()

    def migrate(self, version: int, values: dict[str, np.ndarray], store: Any) -> None:
        """Fills today's variables from the model's own `values`, and from its layers' `store`."""
        if version == 1:
            format_1.restore(self, values)
        else:
            format_2.restore(self, store)
