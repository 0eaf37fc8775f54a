"""The pretrained networks beside `transformers`, in each precision that the processor has."""

import functools
import importlib
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

import numpy as np
from PIL import Image

from common import catalogue
from common.data.arrays import unit
from common.encoders.backbone import Backbone
from common.encoders.language import usual_backbones
from common.encoders.texts import TextEncoder
from common.layers.precision import fastest_dtype
from experiments.benchmarks.timing import Groups, Work

_WORDS = "please book me a table for two at the new place and tell my bank about it".split()  # noqa: SIM905
_PHOTOS, _TEXTS = 16, 1024


def _group(label: str, theirs: Callable[[], Any], ours: Callable[[], np.ndarray]) -> list[Work]:
    """Checks first that both give the same features."""
    torch = importlib.import_module("torch")

    def peer(dtype: str) -> np.ndarray:
        with torch.inference_mode(), torch.autocast("cpu", enabled=dtype == "bfloat16"):
            return theirs().float().numpy()

    cosine = (unit(peer("float32")) * unit(ours())).sum(axis=1).min()
    np.testing.assert_array_less(0.99, cosine, err_msg=f"{label}: the features differ.")
    peers = [
        Work(f"{label}, transformers in {dtype}", functools.partial(peer, dtype))
        for dtype in dict.fromkeys([fastest_dtype(), "float32"])
    ]
    return [*peers, Work(f"{label} (cosine {cosine:.4f})", ours)]


def _peer(name: object) -> Any:
    """Without the kernels that it would fetch from the hub, as code."""
    return importlib.import_module("transformers").AutoModel.from_pretrained(
        name, use_kernels=False
    )


def _written(folder: Path, random: np.random.Generator) -> list[Path]:
    """Generated photos, of a usual size."""
    paths = [folder / f"{number}.jpg" for number in range(_PHOTOS)]
    for path in paths:
        Image.fromarray(random.integers(256, size=(12, 16, 3), dtype="u1")).resize((512, 384)).save(
            path
        )
    return paths


def _of_photos(label: str, preset: str, paths: Sequence[Path]) -> list[Work]:
    transformers, name = importlib.import_module("transformers"), preset.removeprefix("hf://")
    model, ours = _peer(name), Backbone(preset)
    processor = transformers.AutoImageProcessor.from_pretrained(name)

    def theirs() -> Any:
        pixels = processor(list(map(Image.open, paths)), return_tensors="pt")
        return getattr(model, "vision_model", model)(**pixels).pooler_output

    return _group(f"{len(paths)} photos, {label}", theirs, lambda: ours.uncached(paths))


def _of_texts(texts: Sequence[str]) -> list[Work]:
    """The peer gets them sorted by length, as sentence-transformers would give them."""
    torch, transformers = map(importlib.import_module, ("torch", "transformers"))
    ours = TextEncoder(catalogue.TEXT_MODEL)
    model = _peer(ours.files.folder)
    tokenizer = transformers.AutoTokenizer.from_pretrained(ours.files.folder)

    def batch(start: int) -> Any:
        tokens = tokenizer(texts[start : start + 32], padding=True, return_tensors="pt")
        return (model(**tokens).last_hidden_state * tokens["attention_mask"][..., None]).sum(1)

    def theirs() -> Any:
        return torch.cat([batch(start) for start in range(0, len(texts), 32)])

    return _group(f"{len(texts):,} texts, MiniLM", theirs, lambda: ours.uncached(texts))


def encoders(scratch: Path) -> Groups:
    random = np.random.default_rng(0)
    paths, presets = _written(scratch, random), usual_backbones(has_attributes=False)
    for label, preset in zip(("DINOv2", "SigLIP"), presets, strict=True):
        yield _of_photos(label, preset, paths)
    lengths = np.sort(random.integers(4, 20, _TEXTS))
    yield _of_texts([" ".join(random.choice(_WORDS, length)) for length in lengths])
