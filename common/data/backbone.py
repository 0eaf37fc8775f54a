"""Photos to features, through a pretrained keras-hub backbone and a cache."""

import contextlib
import functools
import hashlib
import json
import sqlite3
from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any

import numpy as np
import tensorflow as tf
from tqdm import tqdm

from common.data.dataset import Source
from common.data.photos import decode
from common.errors import InputError, decoding
from common.files import cache_folder

# The central square, as a share of the shorter side; its new size; ImageNet's statistics.
PREPROCESSING = {
    "crop": 0.875,
    "size": 224,
    "mean": [0.485, 0.456, 0.406],
    "deviation": [0.229, 0.224, 0.225],
}
_BATCH = 16


class Backbone:
    """A frozen network. A photo's features are its class token, or its pooled feature map."""

    def __init__(self, preset: str, preprocessing: dict[str, Any] | None = None) -> None:
        self.preset = str(Path(preset).resolve()) if Path(preset).is_dir() else preset
        self.preprocessing: dict[str, Any] = preprocessing or PREPROCESSING
        self.source = Source(backbone=self.preset, preprocessing=self.preprocessing)
        self._embed = tf.function(self.embed, autograph=False, reduce_retracing=True)

    @functools.cached_property
    def network(self) -> Any:
        try:
            import keras_hub
        except ImportError as error:
            raise InputError(
                f"Photos need the images extra ({error}). "
                'In the gzsl folder, run: pip install ".[images]"'
            ) from None
        size = self.preprocessing["size"]
        with decoding(f"The backbone {self.preset}", "a keras-hub preset"):
            return keras_hub.models.Backbone.from_preset(self.preset, image_shape=(size, size, 3))

    def prepare(self, pixels: tf.Tensor) -> tf.Tensor:
        """RGB bytes `[height, width, 3]` to the network's input `[size, size, 3]`."""
        shape, how = tf.shape(pixels)[:2], self.preprocessing
        side = tf.cast(tf.round(tf.cast(tf.reduce_min(shape), tf.float32) * how["crop"]), tf.int32)
        top, left = tf.unstack((shape - side) // 2)
        square = pixels[top : top + side, left : left + side]
        resized = tf.image.resize(square, [how["size"]] * 2, antialias=True)
        return (resized / 255 - how["mean"]) / how["deviation"]

    def embed(self, images: tf.Tensor) -> tf.Tensor:
        """Prepared images `[photos, size, size, 3]` to features `[photos, width]`."""
        inputs = self.network.input
        output = self.network(dict.fromkeys(inputs, images) if isinstance(inputs, dict) else images)
        return output[:, 0] if output.shape.rank == 3 else tf.reduce_mean(output, axis=[1, 2])

    def features(self, paths: Sequence[Path]) -> Iterator[np.ndarray]:
        """Blocks of features in the order of `paths`. Only photos new to the cache are computed.

        Raises:
            InputError: After the last block, naming every photo that could not be read.
        """
        cache_folder().mkdir(parents=True, exist_ok=True)
        unreadable: list[str] = []
        with (
            contextlib.closing(
                sqlite3.connect(cache_folder() / "features.db", timeout=60)
            ) as cache,
            ThreadPoolExecutor() as pool,
            tqdm(total=len(paths), desc="Photos", unit="photo", leave=False) as progress,
        ):
            cache.execute("CREATE TABLE IF NOT EXISTS features (key BLOB PRIMARY KEY, row BLOB)")
            for start in range(0, len(paths), _BATCH):
                batch = paths[start : start + _BATCH]
                keys = list(pool.map(self._key, batch))
                marks = ",".join("?" * len(keys))
                rows = dict(cache.execute(f"SELECT * FROM features WHERE key IN ({marks})", keys))
                new = {
                    key: pool.submit(self._load, path)
                    for key, path in zip(keys, batch, strict=True)
                    if key not in rows
                }
                unreadable += [str(new.pop(k).exception()) for k in [*new] if new[k].exception()]
                if new:
                    _ = self.network  # It must be built outside the compiled function.
                    computed = self._embed(tf.stack([job.result() for job in new.values()]))
                    fresh = dict(zip(new, map(bytes, computed.numpy()), strict=True))
                    with cache:
                        cache.executemany("REPLACE INTO features VALUES (?, ?)", fresh.items())
                    rows |= fresh
                progress.update(len(batch))
                if not unreadable:
                    yield np.stack([np.frombuffer(rows[key], np.float32) for key in keys])
        if unreadable:
            raise InputError("\n".join([*unreadable, "Repair or remove these, and run again."]))

    def _key(self, path: Path) -> bytes:
        recipe = json.dumps([self.preset, self.preprocessing], sort_keys=True).encode()
        with path.open("rb") as file:
            return hashlib.file_digest(file, lambda: hashlib.sha256(recipe)).digest()

    def _load(self, path: Path) -> tf.Tensor:
        return self.prepare(tf.constant(np.asarray(decode(path.read_bytes(), path))))
