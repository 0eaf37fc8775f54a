"""What the encoders of photos and of texts share: a pretrained network, a cache and a bar."""

import contextlib
import dataclasses
import functools
import json
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import Executor, ThreadPoolExecutor
from pathlib import Path
from typing import Any, ClassVar

import numpy as np
import tensorflow as tf
from tqdm import tqdm

from common import devices, workers
from common.data.source import Source
from common.encoders import hub
from common.encoders.cache import FeatureCache
from common.encoders.sharing import Rows, shared
from common.errors import InputError, decoding, optional
from common.layers.precision import fastest_dtype, float32_layers


@functools.lru_cache(maxsize=3)  # as many as one model of photos uses at a time
def _loaded(*_key: object) -> dict[str, Any]:
    return {}


class PretrainedEncoder:
    """Turns items into features. A subclass says how one is keyed, loaded and embedded.

    Args:
        preset: What `hub.find` takes, or a run's `Source`, whose features it must then repeat.
        portable: Whether to keep to float32, which runs anywhere, even where bfloat16 is faster.
    """

    UNIT: ClassVar[str]
    BLOCK: ClassVar[int]  # how many items are read at once

    def __init__(self, preset: str | Path | Source, portable: bool = False) -> None:
        is_recorded = isinstance(preset, Source)
        preset = preset if isinstance(preset, Source) else Source(backbone=str(preset))
        place = preset.place or str(preset.backbone)
        self.files = hub.find(place, preset.revision, is_described=bool(preset.preprocessing))
        self.name = str(preset.backbone) if is_recorded else self.files.name
        self._portable = portable
        found: dict[str, Any] = {
            "backbone": self.name,
            "weights": self.files.digest,
            "revision": self.files.revision,
        }
        self.source = dataclasses.replace(preset, **found, **self.describe(preset))
        if is_recorded:
            preset.require_same(self.source)
        use = json.dumps(self.source.preprocessing, sort_keys=True)
        self._loaded = _loaded(self.UNIT, self.files.folder, self.source.weights, use, portable)

    def once(self, part: str, load: Callable[[], Any]) -> Any:
        """Loads a part that later encoders of the same model share, as each call makes its own."""
        if part not in self._loaded:
            self._loaded[part] = load()
        return self._loaded[part]

    @property
    def suits_xla(self) -> bool:
        return False

    @property
    def suits_bfloat16(self) -> bool:
        return self.files.is_siglip

    def describe(self, preset: Source) -> dict[str, Any]:
        """The further fields of the features' `Source`."""
        raise NotImplementedError

    def load_network(self, keras_hub: Any, dtype: str) -> Any:
        raise NotImplementedError

    def embed(self, batch: tf.Tensor) -> tf.Tensor:
        raise NotImplementedError

    def _key(self, item: Any) -> bytes:
        raise NotImplementedError

    def _load(self, item: Any) -> Any:
        return item

    def _compute(self, loaded: Sequence[Any]) -> np.ndarray:
        raise NotImplementedError

    @functools.cached_property
    def network(self) -> Any:
        """Built outside any strategy, as a worker whose features are cached never builds it."""
        keras_hub = optional("keras_hub")

        def load() -> Any:
            with decoding(f"The backbone {self.name}", "a keras-hub preset"), float32_layers():
                is_rounded = self.suits_bfloat16 and not self._portable
                return self.load_network(keras_hub, fastest_dtype() if is_rounded else "float32")

        return self.once("network", lambda: devices.alone(load))

    def run(self, batch: tf.Tensor) -> np.ndarray:
        _ = self.network  # It must be built outside the compiled function.
        options = {"autograph": False, "reduce_retracing": True, "jit_compile": self.suits_xla}
        embed = self.once("step", lambda: tf.function(self.embed, **options))
        features = devices.alone(lambda: embed(batch)).numpy()
        if not np.isfinite(features).all():
            raise InputError(f"The backbone {self.name} gives features that are not finite.")
        return features

    def _computed(
        self, items: dict[bytes, Any], pool: Executor, cache: FeatureCache, keys: list[bytes]
    ) -> tuple[Rows, list[str]]:
        """The rows of these keys, which go in the cache, and the causes of any that are missing."""
        jobs = {key: pool.submit(self._load, items[key]) for key in keys}
        loaded = {key: job.result() for key, job in jobs.items() if not job.exception()}
        fresh = (
            dict(zip(loaded, self._compute(list(loaded.values())), strict=True)) if loaded else {}
        )
        cache.put(fresh)
        return fresh, [str(job.exception()) for job in jobs.values() if job.exception()]

    def uncached(self, items: Sequence[Any]) -> np.ndarray:
        """Their features, computed afresh, as a benchmark needs them."""
        with ThreadPoolExecutor() as pool:
            return self._compute(list(pool.map(self._load, items)))

    def features(self, items: Sequence[Any]) -> Iterator[np.ndarray]:
        """Blocks of features in the order of `items`. Only those new to the cache are computed.

        In the scope of a multi-worker strategy, each worker computes a share of those.

        Raises:
            InputError: After the last block, naming every item that could not be read.
        """
        unreadable: list[str] = []
        title = f"{self.UNIT.title()}s"
        with (
            contextlib.closing(FeatureCache()) as cache,
            ThreadPoolExecutor() as pool,
            tqdm(total=len(items), desc=title, unit=self.UNIT, leave=False, delay=1) as progress,
        ):
            size = self.BLOCK * workers.place()[1]
            for start in range(0, len(items), size):
                batch = items[start : start + size]
                keys = list(map(self._key, batch))
                rows, by_key = cache.get(keys), dict(zip(keys, batch, strict=True))
                compute = functools.partial(self._computed, by_key, pool, cache)
                fresh, errors = shared(keys, rows, compute)
                rows |= fresh
                unreadable += errors
                progress.update(len(batch))
                if not unreadable:
                    yield np.stack([rows[key] for key in keys])
        if unreadable:
            raise InputError("\n".join([*unreadable, "Repair or remove these, and run again."]))
