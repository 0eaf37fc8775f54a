"""Classes' names and sentences, as a text model is to read them."""

import logging
import re
from collections.abc import Iterable, Mapping, Sequence

import numpy as np

from common.data.arrays import unit
from common.data.source import Source
from common.errors import InputError, listing
from common.names import spaced

_log = logging.getLogger("gzsl")


def spoken(name: str) -> str:
    """`001.Black_footed_Albatross` is `Black footed Albatross`."""
    words = re.sub(r"^(\d+\.|n\d{8}[-_])\s*(?=[^\W\d])", "", name)
    return spaced(re.sub(r"(?<=[a-z]{2})(?=[A-Z][a-z])", " ", words))


def phrasings(name: str, text: str | None, prompts: Sequence[str], for_photos: bool) -> list[str]:
    """Each of the description's phrases, or else the name, in each prompt."""
    phrases = [phrase.strip() for phrase in (text or "").split("|") if phrase.strip()]
    if for_photos:
        prompts = prompts or ["a photo of a {}" if phrases else "a photo of a {}."]
        phrases = [f"{spoken(name)}, {phrase}" for phrase in phrases]
    phrases = phrases or [spoken(name)]
    return [prompt.replace("{}", phrase) for prompt in prompts or ["{}"] for phrase in phrases]


def checked_prompts(prompts: str | Sequence[str]) -> tuple[str, ...]:
    prompts = (prompts,) if isinstance(prompts, str) else tuple(prompts)
    if lacking := [prompt for prompt in prompts if "{}" not in prompt]:
        raise InputError(
            f"A prompt needs {{}} where the name goes, and {listing(lacking)} lacks it."
        )
    return prompts


def embed_classes(
    names: Sequence[str], texts: Mapping[str, str], models: Iterable[Source], prompts: Sequence[str]
) -> tuple[dict[str, np.ndarray], dict[str, Source]]:
    """`[names, width]` under each model's name, and the models as they were found.

    The prompts are for the first, which is the one that meets the rows if any does.
    """
    embeddings, found = {}, {}
    for number, model in enumerate(models):
        name = str(model.backbone)
        embeddings[name], found[name] = _embed(names, texts, model, () if number else prompts)
    return embeddings, found


def _embed(
    names: Sequence[str], texts: Mapping[str, str], model: Source, prompts: Sequence[str]
) -> tuple[np.ndarray, Source]:
    """Each class gets the mean of its phrasings."""
    from common.encoders.texts import TextEncoder

    encoder = TextEncoder(model)
    each = [phrasings(name, texts.get(name), prompts, encoder.files.is_siglip) for name in names]
    encoder.warn_of_language([texts.get(name) or spoken(name) for name in names], "The classes")
    features = encoder.all_features([text for group in each for text in group])
    groups = np.split(features, np.cumsum([len(group) for group in each])[:-1])
    means = [group[0] if len(group) == 1 else unit(group.mean(axis=0)) for group in groups]
    return np.stack(means), encoder.source


def warn_of_equals(
    names: Sequence[str], embeddings: Mapping[str, np.ndarray], start: int = 0
) -> None:
    """Names the classes that a model cannot tell apart, if one of them is at `start` or later."""
    for model, values in embeddings.items():
        order = np.argsort(values @ np.random.default_rng(0).normal(size=values.shape[1]))
        differs = np.abs(np.diff(values[order], axis=0)).max(axis=1) > 1e-5
        groups = [np.sort(group) for group in np.split(order, np.flatnonzero(differs) + 1)]
        if equals := [group for group in groups if len(group) > 1 and group[-1] >= start]:
            _log.warning(
                "%s reads these classes as the same: %s. Describe each in other words.",
                model,
                "; ".join(listing(names[n] for n in group) for group in equals[:10]),
            )
