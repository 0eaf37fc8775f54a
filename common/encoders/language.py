"""Whether texts are English, and so which pretrained models read them by default."""

import logging
import re
from collections.abc import Sequence
from typing import NamedTuple

from common import catalogue
from common.errors import optional

_SAMPLE, _CHARACTERS = 200, 300  # how many texts are looked at, and how much of each
_PERCENT = 10  # Less of another language than this is names and quotations.
_log = logging.getLogger("gzsl")


class Language(NamedTuple):
    name: str
    code: str


def foreign_language(*groups: Sequence[str]) -> Language | None:
    """The commonest language but English, in the first group of texts that shows one."""
    for texts in groups:
        sample = ", ".join(text[:_CHARACTERS] for text in texts[:: len(texts) // _SAMPLE + 1])
        printable = "".join(filter(str.isprintable, re.sub(r"\s", " ", sample))).lower()
        for name, code, percent, _ in optional("pycld2").detect(printable, isPlainText=True)[2]:
            if code not in ("en", "un") and percent >= _PERCENT:
                return Language(name.title(), code.partition("-")[0])
    return None


def usual_text_model(*groups: Sequence[str]) -> str:
    return _chosen(groups, catalogue.TEXT_MODEL, catalogue.MULTILINGUAL_TEXT_MODEL)


def usual_backbones(has_attributes: bool, wording: Sequence[str] = ()) -> list[str]:
    """For photos. Without attributes, one more network matches them with the classes' `wording`."""
    if has_attributes:
        return [catalogue.DEFAULT_BACKBONE]
    choices = catalogue.NAMES_BACKBONE, catalogue.MULTILINGUAL_NAMES_BACKBONE
    return [catalogue.DEFAULT_BACKBONE, _chosen([wording], *choices)]


def _chosen(groups: Sequence[Sequence[str]], english: str, multilingual: str) -> str:
    if language := foreign_language(*groups):
        _log.info("This looks like %s, so %s reads it.", language.name, multilingual)
    return multilingual if language else english
