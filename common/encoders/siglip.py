"""SigLIP's two towers: keras-hub's layers, with the weights that `transformers` publishes."""

import json
from pathlib import Path
from typing import Any

import numpy as np
from keras_hub.models import SigLIPTextEncoder, SigLIPVisionEncoder
from safetensors import safe_open

_SIZES = {  # keras-hub's name for each, with the config's name and the value that it leaves unsaid
    "hidden_dim": ("hidden_size", 768),
    "num_layers": ("num_hidden_layers", 12),
    "num_heads": ("num_attention_heads", 12),
    "intermediate_dim": ("intermediate_size", 3072),
}


def photo_tower(folder: Path, shape: tuple[int, ...], dtype: str) -> Any:
    config, sizes = _config(folder, "vision_config")
    tower = SigLIPVisionEncoder(
        config.get("patch_size", 16), **sizes, image_shape=shape, dtype=dtype
    )
    weights, head = _Weights(folder, "vision_model"), tower.head
    patches = tower.embedding.patch_embedding
    patches.kernel.assign(weights["embeddings.patch_embedding.weight"].transpose(2, 3, 1, 0))
    patches.bias.assign(weights["embeddings.patch_embedding.bias"])
    weights.to_encoder(tower, "post_layernorm")
    head.probe.assign(weights["head.probe"])
    kernels, biases = (
        np.split(weights[f"head.attention.in_proj_{n}"], 3) for n in ("weight", "bias")
    )
    projections = [*zip(kernels, biases, strict=True), weights.pair("head.attention.out_proj")]
    _set_attention(head.attention, projections)
    head.layer_norm.set_weights(weights.pair("head.layernorm"))
    weights.to_perceptron(head.mlp, "head.mlp")
    return tower


def text_tower(folder: Path, dtype: str) -> Any:
    config, sizes = _config(folder, "text_config")
    words = config.get("vocab_size", 32_000)
    tower = SigLIPTextEncoder(words, sizes["hidden_dim"], **sizes, dtype=dtype)
    weights = _Weights(folder, "text_model")
    tower.embedding.token_embedding.embeddings.assign(weights["embeddings.token_embedding.weight"])
    weights.to_encoder(tower, "final_layer_norm")
    _set_dense(tower.head, *weights.pair("head"))
    return tower


def _config(folder: Path, part: str) -> tuple[dict[str, Any], dict[str, int]]:
    config = json.loads((folder / "config.json").read_bytes())[part]
    return config, {ours: config.get(theirs, usual) for ours, (theirs, usual) in _SIZES.items()}


class _Weights:
    def __init__(self, folder: Path, tower: str) -> None:
        self._file, self._tower = safe_open(folder / "model.safetensors", "np"), tower

    def __getitem__(self, name: str) -> np.ndarray:
        return self._file.get_tensor(f"{self._tower}.{name}")

    def pair(self, name: str) -> tuple[np.ndarray, np.ndarray]:
        return self[f"{name}.weight"], self[f"{name}.bias"]

    def to_perceptron(self, layer: Any, name: str) -> None:
        _set_dense(layer.fc1, *self.pair(f"{name}.fc1"))
        _set_dense(layer.fc2, *self.pair(f"{name}.fc2"))

    def to_encoder(self, tower: Any, last_norm: str) -> None:
        positions = self["embeddings.position_embedding.weight"]
        tower.embedding.position_embedding.embeddings.assign(positions)
        for number, layer in enumerate(tower.encoder_layers):
            name = f"encoder.layers.{number}"
            parts = [self.pair(f"{name}.self_attn.{part}_proj") for part in ("q", "k", "v", "out")]
            _set_attention(layer.self_attn, parts)
            layer.layer_norm1.set_weights(self.pair(f"{name}.layer_norm1"))
            layer.layer_norm2.set_weights(self.pair(f"{name}.layer_norm2"))
            self.to_perceptron(layer.mlp, f"{name}.mlp")
        tower.post_layer_norm.set_weights(self.pair(last_norm))


def _set_dense(layer: Any, kernel: np.ndarray, bias: np.ndarray) -> None:
    layer.set_weights([kernel.T.reshape(layer.kernel.shape), bias.reshape(layer.bias.shape)])


def _set_attention(layer: Any, projections: list[tuple[np.ndarray, np.ndarray]]) -> None:
    parts = (layer.query_dense, layer.key_dense, layer.value_dense, layer.output_dense)
    for part, (kernel, bias) in zip(parts, projections, strict=True):
        _set_dense(part, kernel, bias)
