"""Photos to features, through a pretrained keras-hub backbone and a cache."""

import hashlib
import json
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import tensorflow as tf

from common.catalogue import DEFAULT_BACKBONE, several
from common.data.source import Source
from common.encoders import photo_steps
from common.encoders.encoder import PretrainedEncoder
from common.encoders.framing import framed
from common.errors import InputError
from common.readers.pixels import decode

_BATCH = 8
_DECODER_VERSIONS = {
    b"\x89PNG": b"2"
}  # A change to a format's pixels outdates its cached features.


class Backbone(PretrainedEncoder):
    """A frozen network, with its own preprocessing and pooling."""

    UNIT, BLOCK = "photo", 16

    def __init__(self, preset: str | Path | Source, portable: bool = False) -> None:
        if isinstance(preset, Source) and (preset.backbone is None or preset.text):
            raise InputError(
                "This model cannot take photos: it was trained on features that gzsl did not "
                "extract from photos, and another network's would give meaningless answers. "
                "Give features made in the same way, or train on a folder of photos."
            )
        super().__init__(preset, portable)

    def describe(self, preset: Source) -> dict[str, Any]:
        self.steps = preset.preprocessing or photo_steps.own_steps(self.files)
        self._is_siglip = self.files.is_siglip
        scale = preset.cosine_scale if preset.weights else photo_steps.cosine_scale(self.files)
        return {"preprocessing": self.steps, "cosine_scale": scale}

    @property
    def suits_xla(self) -> bool:
        """Vision transformers do. XLA's convolutions are slow on a CPU."""
        return self.steps["pooling"] == "class_token" or self._is_siglip

    suits_bfloat16 = suits_xla

    def load_network(self, keras_hub: Any, dtype: str) -> Any:
        shape = (self.steps["size"], self.steps["size"], 3)
        if self._is_siglip:
            from common.encoders.siglip import photo_tower

            return photo_tower(self.files.folder, shape, dtype)
        return keras_hub.models.Backbone.from_preset(
            str(self.files.folder), image_shape=shape, dtype=dtype
        )

    def embed(self, images: tf.Tensor) -> tf.Tensor:
        """Prepared images `[photos, size, size, 3]` to features `[photos, width]`."""
        inputs = self.network.input
        output = self.network(dict.fromkeys(inputs, images) if isinstance(inputs, dict) else images)
        rank = output.shape.rank if tf.is_tensor(output) else None
        output = tf.cast(output, tf.float32) if rank else output
        if rank == 2:
            return output
        if rank == 4:
            return tf.reduce_mean(output, axis=[1, 2])
        if rank == 3 and self.steps["pooling"] == "class_token":
            return output[:, 0]
        if rank == 3 and self.steps["pooling"] == "mean":
            return tf.reduce_mean(output, axis=1)
        raise InputError(f"gzsl does not know how {self.name} pools its output to one vector.")

    def _compute(self, images: Sequence[np.ndarray]) -> np.ndarray:
        """XLA compiles once for each size of batch, so the last is padded."""
        spare = -len(images) % _BATCH if self.suits_xla else 0
        padded = [*images, *[images[0]] * spare]
        batches = (
            tf.constant(np.stack(padded[n : n + _BATCH])) for n in range(0, len(padded), _BATCH)
        )
        return np.concatenate([self.run(batch) for batch in batches])[: len(images)]

    def _key(self, path: Path) -> bytes:
        recipe = json.dumps([self.source.weights, self.steps], sort_keys=True).encode()
        with path.open("rb") as file:
            recipe += _DECODER_VERSIONS.get(file.peek(4)[:4], b"")
            return hashlib.file_digest(file, lambda: hashlib.sha256(recipe)).digest()

    def _load(self, path: Path) -> np.ndarray:
        return framed(decode(path.read_bytes(), path), self.steps)


class Backbones:
    """One backbone or several, whose features stand side by side as views of each photo."""

    def __init__(self, presets: Any, portable: bool = False) -> None:
        if isinstance(presets, Source):
            presets = [view for _, view in presets.views] or [presets]
        self.each = [Backbone(preset, portable) for preset in several(presets or DEFAULT_BACKBONE)]
        self._widths = [0] * len(self.each)

    def features(self, paths: Sequence[Path]) -> Iterator[np.ndarray]:
        for views in zip(*(backbone.features(paths) for backbone in self.each), strict=True):
            self._widths = [view.shape[1] for view in views]
            yield np.hstack(views)

    @property
    def source(self) -> Source:
        """Once there are features."""
        return Source.joined([(w, b.source) for w, b in zip(self._widths, self.each, strict=True)])
