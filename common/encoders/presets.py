"""What a keras-hub preset's own files say: how to prepare a photo, and which weights it has."""

import hashlib
import json
from pathlib import Path
from typing import Any

import numpy as np

from common.errors import InputError, decoding

_WEIGHTS = ("*.safetensors", "*.h5")
_RESAMPLING = {0: "nearest", 1: "lanczos3", 2: "bilinear", 3: "bicubic"}  # by Pillow's numbers
# Kinds of network whose output is tokens. Any other gives a map of features, which is averaged.
_POOLING = {"vit": "class_token", "deit": "class_token", "dino": "class_token", "swin": "mean"}


def missing_extra(error: ImportError) -> InputError:
    return InputError(
        f"Photos, texts and names need pretrained models ({error}). "
        'In the gzsl folder, run: pip install ".[images]"'
    )


def preset_folder(preset: str) -> Path:
    """The preset's files, downloaded if need be."""
    if Path(preset).is_dir():
        return Path(preset)
    with decoding(f"The backbone {preset}", "a keras-hub preset"):
        try:
            if preset.startswith("hf://"):
                from huggingface_hub import snapshot_download
                from huggingface_hub.utils.tqdm import disable_progress_bars

                with disable_progress_bars():
                    wanted = ["*.json", "*.safetensors", "*.weights.h5"]
                    return Path(snapshot_download(preset[len("hf://") :], allow_patterns=wanted))
            from keras_hub.src.utils.preset_utils import get_file
        except ImportError as error:
            raise missing_extra(error) from None
        files = ("config.json", "metadata.json", "image_converter.json", "model.weights.h5")
        return Path([get_file(preset, name) for name in files][-1]).parent


def weights_digest(folder: Path) -> str:
    digest = hashlib.sha256()
    for path in sorted(path for pattern in _WEIGHTS for path in folder.glob(pattern)):
        with path.open("rb") as file:
            digest.update(hashlib.file_digest(file, "sha256").digest())
    return digest.hexdigest()[:16]


def own_preprocessing(folder: Path, preset: str) -> dict[str, Any]:
    """How the preset's authors prepare a photo, and pool the network's output.

    The central `crop` share of the photo, made square first unless `stretch`, is resized to `size`
    by `interpolation`. Values from 0 to 1 then lose `mean`, and are divided by `deviation`.
    """

    def read(name: str) -> dict[str, Any]:
        return json.loads((folder / name).read_bytes()) if (folder / name).exists() else {}

    with decoding(f"The backbone {preset}", "a preset that states its preprocessing"):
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
