"""Keeping gzsl's own layers in float32, and the few products that are faster in bfloat16."""

import contextlib
from collections.abc import Callable, Iterator
from typing import Any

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
    """bfloat16 where the processor multiplies it natively."""
    has_bfloat16 = np._core._multiarray_umath.__cpu_features__.get("AVX512BF16")  # type: ignore[attr-defined]
    return "bfloat16" if has_bfloat16 and not tf.config.get_visible_devices("GPU") else "float32"


@tf.custom_gradient
def rounded_product(inputs: tf.Tensor, kernel: tf.Tensor) -> tuple[tf.Tensor, Callable[..., Any]]:
    """`inputs @ kernel` in bfloat16. The kernel's own gradient keeps to float32."""
    rounded = tf.cast(kernel, tf.bfloat16)

    def gradients(upstream: tf.Tensor) -> tuple[tf.Tensor, tf.Tensor]:
        of_inputs = tf.matmul(tf.cast(upstream, tf.bfloat16), rounded, transpose_b=True)
        return tf.cast(of_inputs, tf.float32), tf.matmul(inputs, upstream, transpose_a=True)

    return tf.cast(tf.matmul(tf.cast(inputs, tf.bfloat16), rounded), tf.float32), gradients
