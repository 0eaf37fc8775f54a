"""The pretrained networks beside `transformers` in float32, on the same generated input."""

import importlib
from typing import Any

import numpy as np
import tensorflow as tf

from common import catalogue
from common.data.arrays import unit
from common.encoders.backbone import Backbone
from common.encoders.language import usual_backbones
from common.encoders.texts import TextEncoder
from experiments.benchmarks.timing import Groups, Work

_WORDS = "please book me a table for two at the new place and tell my bank about it".split()  # noqa: SIM905


def _pair(label: str, theirs: Any, ours: Any) -> list[Work]:
    """Checks first that both give the same features."""
    cosine = (unit(theirs().numpy()) * unit(ours())).sum(axis=1).min()
    np.testing.assert_array_less(0.99, cosine, err_msg=f"{label}: the features differ.")
    return [Work(f"{label}, transformers", theirs), Work(f"{label} (cosine {cosine:.4f})", ours)]


def encoders() -> Groups:
    torch, transformers = map(importlib.import_module, ("torch", "transformers"))
    random, presets = np.random.default_rng(0), usual_backbones(has_attributes=False)
    dino, siglip, minilm = (
        transformers.AutoModel.from_pretrained(preset.removeprefix("hf://")).requires_grad_(False)
        for preset in (*presets, catalogue.TEXT_MODEL)
    )
    photos = tf.image.resize(random.normal(size=(16, 14, 14, 3)), (224, 224))
    pixels = torch.tensor(photos.numpy()).permute(0, 3, 1, 2).contiguous()
    first, second = map(Backbone, presets)
    yield _pair(
        "16 photos, DINOv2",
        lambda: dino(pixels).pooler_output,
        lambda: first._compute(tf.unstack(photos)),
    )
    yield _pair(
        "16 photos, SigLIP",
        lambda: siglip.vision_model(pixels).pooler_output,
        lambda: second._compute(tf.unstack(photos)),
    )

    lengths = np.sort(random.integers(4, 20, 1024))
    texts = [" ".join(random.choice(_WORDS, length)) for length in lengths]
    names, sentences = map(TextEncoder, (catalogue.NAMES_BACKBONE, catalogue.TEXT_MODEL))
    of_names, of_sentences = (
        transformers.AutoTokenizer.from_pretrained(encoder.files.folder)
        for encoder in (names, sentences)
    )

    def their_names() -> Any:
        tokens = of_names(texts[::64], padding="max_length", max_length=64, return_tensors="pt")
        return siglip.text_model(tokens["input_ids"]).pooler_output

    def their_sentences(start: int) -> Any:
        tokens = of_sentences(texts[start : start + 32], padding=True, return_tensors="pt")
        return (minilm(**tokens).last_hidden_state * tokens["attention_mask"][..., None]).sum(1)

    yield _pair("16 names, SigLIP", their_names, lambda: names._compute(texts[::64]))
    yield _pair(
        "1,024 texts, MiniLM",
        lambda: torch.cat([their_sentences(start) for start in range(0, len(texts), 32)]),
        lambda: sentences._compute(texts),
    )
