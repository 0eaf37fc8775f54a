"""Classes' names and sentences, as a text model is to read them."""

import re
from collections.abc import Mapping, Sequence

import numpy as np

from common.catalogue import TEXT_MODEL, is_siglip
from common.data.source import Source
from common.names import spaced


def spoken(name: str) -> str:
    """`001.Black_footed_Albatross` is `Black footed Albatross`."""
    words = re.sub(r"^(\d+\.|n\d{8}[-_])\s*(?=[^\W\d])", "", name)
    return spaced(re.sub(r"(?<=[a-z]{2})(?=[A-Z][a-z])", " ", words))


def wording(name: str, text: str | None, preset: str) -> str:
    if is_siglip(preset):
        return f"a photo of a {spoken(name)}{f', {text}' if text else '.'}".lower()
    return text or spoken(name)


def presets_for(source: Source, has_texts: bool, has_attributes: bool) -> list[str]:
    """The text model that shares a space with the rows, if any, and the usual one if need be."""
    view = source.worded_view
    presets = [str(view[1].backbone)] if view else []
    needs_sentences = has_texts or not (has_attributes or presets)
    return [*presets, TEXT_MODEL] if needs_sentences and not source.text else presets


def embed_classes(
    names: Sequence[str], texts: Mapping[str, str], presets: Sequence[str]
) -> dict[str, np.ndarray]:
    """`[names, width]` under each preset."""
    if not presets:
        return {}
    from common.encoders.texts import TextEncoder

    return {
        preset: TextEncoder(preset).all_features([wording(n, texts.get(n), preset) for n in names])
        for preset in presets
    }
