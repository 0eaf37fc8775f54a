"""A photo as a network takes it, by the steps of `photo_steps`. It needs no TensorFlow."""

from typing import Any

import numpy as np
from PIL import Image

_FILTERS = {"lanczos3": "LANCZOS", "lanczos5": "LANCZOS"}  # where Pillow has another name


def framed(image: Image.Image, steps: dict[str, Any]) -> np.ndarray:
    """`[size, size, 3]`."""
    whole = np.array(image.size)
    sides = np.where(steps["stretch"], whole, whole.min()).astype(np.float32)
    sides = np.maximum(np.rint(sides * np.float32(steps["crop"])), 1).astype(int)
    corner, method = (whole - sides) // 2, steps["interpolation"]
    centre = image.crop((*corner.tolist(), *(corner + sides).tolist()))
    size, resampling = (steps["size"],) * 2, Image.Resampling[_FILTERS.get(method, method.upper())]
    channels = [channel.convert("F").resize(size, resampling) for channel in centre.split()]
    return normalised(np.dstack(list(map(np.asarray, channels))).clip(0, 255), steps)


def normalised(values: Any, steps: dict[str, Any]) -> Any:
    """An array or a tensor of colours from 0 to 255."""
    return (values / 255 - np.float32(steps["mean"])) / np.float32(steps["deviation"])
