"""How to use a text model: what its own files say, and the scale of its cosines."""

import re
from typing import Any

import numpy as np

from common.encoders.hub import CARD, Files
from common.errors import InputError, listing, optional

_KINDS = ("bert", "distilbert", "roberta", "xlm-roberta", "siglip")
_MODULES = ("Transformer", "Pooling", "Normalize")
_POOLINGS = {"mean_tokens": "mean", "cls_token": "cls", "max_tokens": "max"}
_MULTILINGUAL_VOCABULARY = 100_000  # Models of one language have a third of this, or half.


def own_steps(files: Files) -> dict[str, Any]:
    """How the model's authors turn a text into a vector. What gzsl cannot repeat is refused.

    `prefix` goes in front of a text, which is put in `lower` case if need be. The network takes
    `length` tokens, which any `padding` token fills up, and `pooling` makes one vector of them.
    `whole` texts are read in windows of that length.
    """
    config, tokens = files.json("config.json"), files.json("tokenizer_config.json")
    _require(files, "the kind of network", config.get("model_type"), _KINDS)
    if files.is_siglip:
        pad = tokens.get("pad_token")
        pad = pad.get("content") if isinstance(pad, dict) else pad
        ids = {t["content"]: t["id"] for t in files.json("tokenizer.json").get("added_tokens", ())}
        _require(files, "the padding token", pad, list(ids))
        length = config["text_config"].get("max_position_embeddings", 64)
        steps = {"length": length, "padding": ids[pad], "lower": tokens.get("do_lower_case", True)}
        return steps | {"prefix": "", "pooling": "own", "whole": True}
    _require(files, "the activation", config.get("hidden_act", "gelu"), ["gelu"])
    _require(files, "positions", config.get("position_embedding_type", "absolute"), ["absolute"])
    sentences, prefix = files.json("sentence_bert_config.json"), _prefix(files)
    # RoBERTa counts its positions from 2.
    positions = config["max_position_embeddings"] - 2 * ("roberta" in config["model_type"])
    length = sentences.get("max_seq_length") or tokens.get("model_max_length") or positions
    return {
        "length": int(min(length, positions)),
        "padding": None,
        "lower": sentences.get("do_lower_case", False),
        "prefix": prefix,
        "pooling": _pooling(files, bool(prefix)),
        "whole": True,
    }


def _require(files: Files, what: str, value: object, known: Any) -> None:
    if value not in known:
        raise InputError(
            f"gzsl cannot read texts with {files.name} as its authors do. For {what} it has "
            f"{value!r}, and gzsl knows {listing(known)}."
        )


def _pooling(files: Files, has_prefix: bool) -> str:
    """A network that states none gets the mean, as sentence-transformers gives it."""
    paths = {each["type"].rpartition(".")[2]: each["path"] for each in files.json("modules.json")}
    for module in paths:
        _require(files, "a module", module, _MODULES)
    if "Pooling" not in paths:
        return "mean"
    config = files.json(f"{paths['Pooling']}/config.json")
    flags = [key.removeprefix("pooling_mode_") for key, is_on in config.items() if is_on is True]
    modes = [_POOLINGS.get(flag, flag) for flag in flags if flag != "include_prompt"]
    pooling = config.get("pooling_mode") or "+".join(modes)
    _require(files, "its pooling", pooling, list(_POOLINGS.values()))
    _require(files, "include_prompt", config.get("include_prompt", True) or not has_prefix, [True])
    return str(pooling)


def _prefix(files: Files) -> str:
    """Its prompt for texts that are compared with each other. E5 states it only in its card."""
    config = files.json("config_sentence_transformers.json")
    prompts = config.get("prompts") or {}
    for name in (config.get("default_prompt_name"), "classification", "Classification", "query"):
        if prompts.get(name):
            return str(prompts[name])
    card = files.folder / CARD
    text = card.read_text("utf-8", "replace") if card.exists() else ""
    return next(iter(re.findall(r'text should start with "(\w+: )"', text)), "")


def reads_language(files: Files, code: str) -> bool:
    """By its card or, where that is silent, by whether its vocabulary is large enough for many."""
    card, config = files.folder / CARD, files.json("config.json")
    facts = optional("huggingface_hub").metadata_load(card) if card.exists() else None
    if stated := (facts or {}).get("language"):
        return bool({code, "multilingual"} & set([stated] if isinstance(stated, str) else stated))
    return config.get("text_config", config).get("vocab_size", 0) > _MULTILINGUAL_VOCABULARY


PROBES = (
    "when does the next train leave",
    "my order has not arrived",
    "how do I reset my password",
    "a recipe for lentil soup",
    "the team won the final in extra time",
    "shares fell after the report",
    "a small bird with a red breast",
    "the pump is leaking oil",
    "this film was dull and far too long",
    "the patient has a fever and a cough",
    "rain is expected at the weekend",
    "parliament passed the new law",
    "a proof that the series converges",
    "cheap hotels near the beach",
    "she plays the violin",
    "the kings of ancient Egypt",
)


_NATS = 19  # by which a name that matches a text is likelier than an unrelated one


def scale_of(probes: np.ndarray) -> float:
    """From the unrelated `PROBES`, whose cosines are 0.04 in MiniLM and 0.74 in E5."""
    unrelated = (probes @ probes.T)[np.triu_indices(len(probes), 1)].mean()
    return float(round(_NATS / max(1 - unrelated, 1e-3)))
