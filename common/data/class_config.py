"""The arguments of `Classes`, as a saved model holds them."""

import base64
import dataclasses
from collections.abc import Mapping
from typing import Any

import numpy as np

from common.data.source import Source


def config_of(arguments: Mapping[str, Any], known: np.ndarray) -> dict[str, Any]:
    """The `attributes` have their blanks filled in, and `known` tells which those are."""
    headers, graph = arguments["attribute_names"], arguments["graph"]
    optional = {
        "known": not known.all() and _as_text(np.packbits(known)),
        "texts": arguments["texts"],
        "rules": arguments["rules"],
        "prompts": list(arguments["prompts"]),
        "text_models": {k: dataclasses.asdict(v) for k, v in arguments["text_models"].items()},
        "embeddings": [[k, _as_text(v.astype("<f4"))] for k, v in arguments["embeddings"].items()],
    }
    return {name: value for name, value in optional.items() if value} | {
        "names": list(arguments["names"]),
        "attributes": headers and _as_text(arguments["attributes"].astype("<f4")),
        "attribute_names": headers and list(headers),
        "graph": graph and [list(edge) for edge in graph.edges],
    }


def arguments_of(config: Mapping[str, Any]) -> dict[str, Any]:
    def matrix(text: str) -> np.ndarray:
        values = np.frombuffer(base64.b64decode(text), "<f4")
        return values.reshape(len(config["names"]), -1).copy()

    embeddings = {name: matrix(text) for name, text in config.get("embeddings", ())}
    models = {k: Source.from_config(v) for k, v in config.get("text_models", {}).items()}
    return {
        "names": config["names"],
        "attributes": config["attributes"] and matrix(config["attributes"]),
        "attribute_names": config["attribute_names"],
        "graph": config["graph"] and [(parent, child) for parent, child in config["graph"]],
        "texts": config.get("texts"),
        "rules": config.get("rules"),
        "prompts": config.get("prompts", ()),
        "embeddings": embeddings,
        "text_models": {k: models.get(k) or Source.of_format_2_texts(k) for k in embeddings},
    }


def known_of(config: Mapping[str, Any], everything: np.ndarray) -> np.ndarray:
    if "known" not in config:
        return everything
    bits = np.unpackbits(np.frombuffer(base64.b64decode(config["known"]), np.uint8))
    return bits[: everything.size].reshape(everything.shape) > 0


def _as_text(values: np.ndarray) -> str:
    return base64.b64encode(values.tobytes()).decode()
