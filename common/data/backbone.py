"""Photos to features, through a pretrained keras-hub backbone and a cache."""

import contextlib
import dataclasses
import functools
import hashlib
import json
from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any

import numpy as np
import tensorflow as tf
from tqdm import tqdm

from common.data import presets
from common.data.catalogue import DEFAULT_BACKBONE, several
from common.data.feature_cache import FeatureCache
from common.data.photos import decode
from common.data.source import Source
from common.errors import InputError, decoding
from common.layers.precision import float32_layers

_BATCH = 16


class Backbone:
    """A frozen network, with its own preprocessing and pooling.

    Args:
        preset: A keras-hub preset, or a run's `Source`, whose features it must then repeat.
    """

    def __init__(self, preset: str | Path | Source) -> None:
        if not isinstance(preset, Source):
            local = Path(preset).expanduser()
            preset = Source(backbone=str(local.resolve() if local.is_dir() else preset))
        if preset.backbone is None:
            raise InputError(
                "This model cannot take photos: it was trained on features that gzsl did not "
                "extract, and another network's features would give meaningless answers. "
                "Give features made in the same way, or train on a folder of photos."
            )
        self.name = preset.backbone
        self._folder = presets.preset_folder(self.name)
        self.steps = preset.preprocessing or presets.own_preprocessing(self._folder, self.name)
        weights = presets.weights_digest(self._folder)
        self.source = dataclasses.replace(preset, preprocessing=self.steps, weights=weights)
        preset.require_same(self.source)
        self._embed = tf.function(self.embed, autograph=False, reduce_retracing=True)

    @functools.cached_property
    def network(self) -> Any:
        try:
            import keras_hub
        except ImportError as error:
            raise presets.missing_extra(error) from None
        shape = (self.steps["size"], self.steps["size"], 3)
        with decoding(f"The backbone {self.name}", "a keras-hub preset"), float32_layers():
            return keras_hub.models.Backbone.from_preset(
                str(self._folder), image_shape=shape, dtype="float32"
            )

    def prepare(self, pixels: tf.Tensor) -> tf.Tensor:
        """RGB bytes `[height, width, 3]` to the network's input `[size, size, 3]`."""
        shape, steps = tf.shape(pixels)[:2], self.steps
        sides = shape if steps["stretch"] else tf.fill([2], tf.reduce_min(shape))
        sides = tf.cast(tf.round(tf.cast(sides, tf.float32) * steps["crop"]), tf.int32)
        (top, left), (height, width) = tf.unstack((shape - sides) // 2), tf.unstack(sides)
        centre = pixels[top : top + height, left : left + width]
        resized = tf.image.resize(
            centre, [steps["size"]] * 2, steps["interpolation"], antialias=True
        )
        values = tf.clip_by_value(tf.cast(resized, tf.float32) / 255, 0, 1)
        return (values - steps["mean"]) / steps["deviation"]

    def embed(self, images: tf.Tensor) -> tf.Tensor:
        """Prepared images `[photos, size, size, 3]` to features `[photos, width]`."""
        inputs = self.network.input
        output = self.network(dict.fromkeys(inputs, images) if isinstance(inputs, dict) else images)
        rank = output.shape.rank if tf.is_tensor(output) else None
        if rank == 4:
            return tf.reduce_mean(output, axis=[1, 2])
        if rank == 3 and self.steps["pooling"] == "class_token":
            return output[:, 0]
        if rank == 3 and self.steps["pooling"] == "mean":
            return tf.reduce_mean(output, axis=1)
        raise InputError(f"gzsl does not know how {self.name} pools its output to one vector.")

    def features(self, paths: Sequence[Path]) -> Iterator[np.ndarray]:
        """Blocks of features in the order of `paths`. Only photos new to the cache are computed.

        Raises:
            InputError: After the last block, naming every photo that could not be read.
        """
        unreadable: list[str] = []
        with (
            contextlib.closing(FeatureCache()) as cache,
            ThreadPoolExecutor() as pool,
            tqdm(total=len(paths), desc="Photos", unit="photo", leave=False) as progress,
        ):
            for start in range(0, len(paths), _BATCH):
                batch = paths[start : start + _BATCH]
                keys = list(pool.map(self._key, batch))
                rows = cache.get(keys)
                jobs = {
                    key: pool.submit(self._load, path)
                    for key, path in zip(keys, batch, strict=True)
                    if key not in rows
                }
                unreadable += [str(job.exception()) for job in jobs.values() if job.exception()]
                images = {key: job.result() for key, job in jobs.items() if not job.exception()}
                if images:
                    fresh = dict(zip(images, self._compute(list(images.values())), strict=True))
                    cache.put(fresh)
                    rows |= fresh
                progress.update(len(batch))
                if not unreadable:
                    yield np.stack([rows[key] for key in keys])
        if unreadable:
            raise InputError("\n".join([*unreadable, "Repair or remove these, and run again."]))

    def _compute(self, images: list[tf.Tensor]) -> np.ndarray:
        _ = self.network  # It must be built outside the compiled function.
        features = self._embed(tf.stack(images)).numpy()
        if not np.isfinite(features).all():
            raise InputError(f"The backbone {self.name} gives features that are not finite.")
        return features

    def _key(self, path: Path) -> bytes:
        recipe = json.dumps([self.source.weights, self.steps], sort_keys=True).encode()
        with path.open("rb") as file:
            return hashlib.file_digest(file, lambda: hashlib.sha256(recipe)).digest()

    def _load(self, path: Path) -> tf.Tensor:
        return self.prepare(tf.constant(np.asarray(decode(path.read_bytes(), path))))


class Backbones:
    """One backbone or several, whose features stand side by side as views of each photo."""

    def __init__(self, presets: Any) -> None:
        if isinstance(presets, Source):
            presets = [view for _, view in presets.views] or [presets]
        self.each = [Backbone(preset) for preset in several(presets or DEFAULT_BACKBONE)]
        self._widths = [0] * len(self.each)

    def features(self, paths: Sequence[Path]) -> Iterator[np.ndarray]:
        for views in zip(*(backbone.features(paths) for backbone in self.each), strict=True):
            self._widths = [view.shape[1] for view in views]
            yield np.hstack(views)

    @property
    def source(self) -> Source:
        """Once there are features."""
        return Source.joined([(w, b.source) for w, b in zip(self._widths, self.each, strict=True)])

    def of_pixels(self, pixels: tf.Tensor) -> tf.Tensor:
        """RGB bytes `[height, width, 3]` to features `[1, width]`."""
        return tf.concat([each.embed(each.prepare(pixels)[None]) for each in self.each], axis=1)
