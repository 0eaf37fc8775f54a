"""Keeping gzsl's own layers in float32."""

import contextlib
from collections.abc import Iterator

import keras


@contextlib.contextmanager
def float32_layers() -> Iterator[None]:
    """Layers made inside ignore a global mixed-precision policy, which is then put back."""
    policy = keras.config.dtype_policy()
    keras.config.set_dtype_policy("float32")
    try:
        yield
    finally:
        keras.config.set_dtype_policy(policy)
