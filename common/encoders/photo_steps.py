"""What a photo model's own files say: how to prepare a photo, and pool the output."""

from typing import Any

import numpy as np

from common.encoders.hub import Files
from common.errors import decoding, optional

_RESAMPLING = {0: "nearest", 1: "lanczos3", 2: "bilinear", 3: "bicubic"}  # by Pillow's numbers
# Kinds of network whose output is tokens. Any other gives a map of features, which is averaged.
_POOLING = {"vit": "class_token", "deit": "class_token", "dino": "class_token", "swin": "mean"}


def own_steps(files: Files) -> dict[str, Any]:
    """How the preset's authors prepare a photo, and pool the network's output.

    The central `crop` share of the photo, made square first unless `stretch`, is resized to `size`
    by `interpolation`. Values from 0 to 1 then lose `mean`, and are divided by `deviation`.
    """
    read = files.json
    with decoding(f"The backbone {files.name}", "a preset that states its preprocessing"):
        config = read("config.json")
        if processor := read("preprocessor_config.json"):
            steps = _of_transformers(processor)
        elif "pretrained_cfg" in config:
            steps = _of_timm(config["pretrained_cfg"])
        elif converter := read("image_converter.json"):
            steps = _of_keras(converter["config"])
        else:
            raise ValueError("it has no preprocessor_config.json or image_converter.json")
        kind = (config.get("model_type") or config.get("class_name") or "").lower()
    pooling = next((how for name, how in _POOLING.items() if kind.startswith(name)), "map")
    return steps | {"pooling": pooling}


def cosine_scale(files: Files) -> float | None:
    """What a model that also reads texts multiplied cosines by in training."""
    if not files.is_siglip:
        return None
    with decoding(f"The backbone {files.name}", "SigLIP, with both of its towers"):
        weights = optional("safetensors").safe_open(files.folder / "model.safetensors", "np")
        return round(float(np.exp(weights.get_tensor("logit_scale").item())), 1)


def _of_transformers(config: dict[str, Any]) -> dict[str, Any]:
    def side(size: Any) -> int:
        return size if isinstance(size, int) else size.get("shortest_edge") or size["height"]

    resized = config["size"]
    size = side(config["crop_size"] if config.get("do_center_crop") else resized)
    normalised = config.get("do_normalize", True)
    scale = 255 * (config.get("rescale_factor", 1 / 255) if config.get("do_rescale", True) else 1)
    return {
        "crop": size / side(resized),
        "stretch": isinstance(resized, int) or "shortest_edge" not in resized,
        "size": size,
        "interpolation": _RESAMPLING[config.get("resample", 2)],
        "mean": _by_channel(np.divide(config["image_mean"] if normalised else 0, scale)),
        "deviation": _by_channel(np.divide(config["image_std"] if normalised else 1, scale)),
    }


def _of_timm(config: dict[str, Any]) -> dict[str, Any]:
    return {
        "crop": config["crop_pct"],
        "stretch": config.get("crop_mode") == "squash",
        "size": config["input_size"][-1],
        "interpolation": config["interpolation"],
        "mean": _by_channel(config["mean"]),
        "deviation": _by_channel(config["std"]),
    }


def _of_keras(config: dict[str, Any]) -> dict[str, Any]:
    def value(name: str, default: float) -> np.ndarray:
        return np.array(default if config.get(name) is None else config[name])

    size = config["image_size"]
    deviation = 1 / (255 * value("scale", 1))
    return {
        "crop": 1.0,
        "stretch": not config.get("crop_to_aspect_ratio", True),
        "size": (size["config"]["value"] if isinstance(size, dict) else size)[0],
        "interpolation": config.get("interpolation", "bilinear"),
        "mean": _by_channel(-value("offset", 0) * deviation),
        "deviation": _by_channel(deviation),
    }


def _by_channel(values: Any) -> list[float]:
    return np.broadcast_to(values, 3).astype(float).round(6).tolist()
