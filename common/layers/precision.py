"""Keeping gzsl's own layers in float32."""

import contextlib
from collections.abc import Iterator

import keras
import numpy as np
import tensorflow as tf


@contextlib.contextmanager
def float32_layers() -> Iterator[None]:
    """Layers made inside ignore a global mixed-precision policy, which is then put back."""
    policy = keras.config.dtype_policy()
    keras.config.set_dtype_policy("float32")
    try:
        yield
    finally:
        keras.config.set_dtype_policy(policy)


def fastest_dtype() -> str:
    """For a frozen network: bfloat16 where the processor multiplies it natively."""
    has_bfloat16 = np._core._multiarray_umath.__cpu_features__.get("AVX512BF16")  # type: ignore[attr-defined]
    return "bfloat16" if has_bfloat16 and not tf.config.get_visible_devices("GPU") else "float32"
