"""Texts to features of length one, through a sentence model or SigLIP's text tower."""

from __future__ import annotations

import dataclasses
import functools
import hashlib
import itertools
import json
import logging
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
import tensorflow as tf

from common.data.arrays import unit
from common.data.source import Source
from common.encoders import text_steps
from common.encoders.cosine_scale import PROBES, scale_of
from common.encoders.encoder import Encoder
from common.encoders.hub import tokenizer_of
from common.encoders.language import foreign_language, usual_text_model
from common.errors import InputError, counted, decoding, listing
from common.limits import LIMITS

LONGEST = LIMITS["characters read of a text"]
_TOKENS_AT_ONCE = 2048
_log = logging.getLogger("gzsl")


class TextEncoder(Encoder):
    """A long text is cut into windows, and gets their mean, weighed by their lengths."""

    UNIT, BLOCK = "text", 2048

    @classmethod
    def for_rows(cls, preset: Any, *samples: Sequence[str]) -> TextEncoder:
        """`preset` is a fitted model's `Source`, a backbone, a list of one, or None.

        With None, it is the usual model for the language of the `samples`.
        """
        if isinstance(preset, Source) and not preset.text:
            raise InputError("This model cannot take texts: it was not trained on a 'text' column.")
        if isinstance(preset, list | tuple) and len(preset) > 1:
            raise InputError(f"Texts take one backbone. Received {len(preset)}.")
        preset = preset[0] if preset and isinstance(preset, list | tuple) else preset
        encoder = cls(preset or usual_text_model(*samples))
        if encoder.source.cosine_scale is None:
            scale = scale_of(encoder.all_features(PROBES))
            encoder.source = dataclasses.replace(encoder.source, cosine_scale=scale)
        return encoder

    def describe(self, preset: Source) -> dict[str, Any]:
        self.steps = preset.preprocessing or text_steps.own_steps(self.files)
        return {"text": True, "preprocessing": self.steps}

    def load_network(self, keras_hub: Any, dtype: str) -> Any:
        if self.files.is_siglip:
            from common.encoders.siglip import text_tower

            return text_tower(self.files.folder, dtype)
        return keras_hub.models.Backbone.from_preset(str(self.files.folder), dtype=dtype)

    def warn_of_language(self, texts: Sequence[str], subject: str = "The texts") -> None:
        language = foreign_language(texts)
        if language and not text_steps.reads_language(self.files, language.code):
            _log.warning(
                "%s look like %s, which %s does not seem to read, so answers may mean little. "
                "Train with a multilingual --backbone.",
                *(subject, language.name, self.name),
            )

    @functools.cached_property
    def tokenizer_config(self) -> dict[str, Any]:
        with decoding(f"The backbone {self.name}", "a text model with a tokenizer.json"):
            return json.loads((self.files.folder / "tokenizer.json").read_bytes())

    @property
    def tokenizer(self) -> Any:
        return self.once("tokenizer", self._load_tokenizer)

    def _load_tokenizer(self) -> Any:
        config = self.tokenizer_config | {"padding": None, "truncation": None}
        with decoding(f"The backbone {self.name}", "a text model with a tokenizer.json"):
            return tokenizer_of(config)

    @functools.cached_property
    def frame(self) -> tuple[list[int], list[int]]:
        """The tokens before and after those of each window: the model's marks, and its prefix."""
        prefix, word = self._tokens(["", "a"], marked=False)[0], self._tokens(["a"], marked=True)[0]
        bare = self._tokens(["a"], marked=False)[0]
        start = len(word) - word[::-1].index(bare[-1]) - len(bare)
        return word[:start] + prefix, word[start + len(bare) :]

    def _tokens(self, texts: Sequence[str], marked: bool) -> list[list[int]]:
        texts = [(self.steps["prefix"] + text[:LONGEST]).strip() for text in texts]
        texts = [text.encode(errors="replace").decode() for text in texts]
        texts = [text.lower() for text in texts] if self.steps["lower"] else texts
        found = self.tokenizer.encode_batch(texts, add_special_tokens=marked)
        return [list(encoding.ids) for encoding in found]

    def windows(self, texts: Sequence[str]) -> list[list[list[int]]]:
        """Each text's tokens, in as many windows as they need."""
        head, tail = self.frame
        size, result = self.steps["length"] - len(head) - len(tail), []
        for tokens in self._tokens(texts, marked=True):
            own = tokens[len(head) : len(tokens) - len(tail)]
            starts = range(0, max(1, len(own)) if self.steps["whole"] else 1, size)
            result.append([head + own[start : start + size] + tail for start in starts])
        return result

    def embed(self, batch: tf.Tensor, mask: tf.Tensor | None = None) -> tf.Tensor:
        """Tokens `[windows, length]` to `[windows, width]`. Any `mask` is 0 at the padding."""
        mask = tf.ones_like(batch) if mask is None else mask
        inputs = {"token_ids": batch, "segment_ids": 0 * batch, "padding_mask": mask}
        output = self.network({name: inputs[name] for name in self.network.input})
        output = output["sequence_output"] if isinstance(output, dict) else output
        output, is_token = tf.cast(output, tf.float32), mask[..., None] > 0
        if self.steps["pooling"] == "mean":
            output = tf.reduce_sum(tf.where(is_token, output, 0), axis=1)
        elif self.steps["pooling"] == "max":
            output = tf.reduce_max(tf.where(is_token, output, -np.inf), axis=1)
        elif self.steps["pooling"] == "cls":
            output = output[:, 0]
        return tf.math.l2_normalize(output, axis=1)

    @functools.cached_property
    def _recipe(self) -> bytes:
        return json.dumps([self.source.weights, self.steps], sort_keys=True).encode()

    def _key(self, item: str) -> bytes:
        return hashlib.sha256(self._recipe + item.encode(errors="replace")).digest()

    def _compute(self, loaded: Sequence[str]) -> np.ndarray:
        each = self.windows(loaded)
        windows = [window for text in each for window in text]
        weighed = self.embed_windows(windows) * np.array([[len(w)] for w in windows], np.float32)
        return unit(np.add.reduceat(weighed, np.cumsum([0, *map(len, each[:-1])])))

    def embed_windows(self, windows: list[list[int]]) -> np.ndarray:
        """Those of one length go together, so that no work is spent on padding."""
        if (padding := self.steps["padding"]) is not None:
            windows = [ids + [padding] * (self.steps["length"] - len(ids)) for ids in windows]
        order, blocks = sorted(range(len(windows)), key=lambda n: len(windows[n])), []
        for length, group in itertools.groupby((windows[n] for n in order), len):
            same, size = np.array(list(group), np.int32), max(1, _TOKENS_AT_ONCE // length)
            blocks += [self.run(tf.constant(same[n : n + size])) for n in range(0, len(same), size)]
        return np.concatenate(blocks)[np.argsort(order)]

    def features(self, items: Sequence[str]) -> Iterator[np.ndarray]:
        if cut := [f"{text[:30]}..." for text in items if len(text) > LONGEST]:
            what = counted(LONGEST, "character")
            _log.warning("Read only the first %s of %s.", what, listing(cut))
        return super().features(items)

    def all_features(self, texts: Sequence[str]) -> np.ndarray:
        return np.concatenate(list(self.features(texts)))
