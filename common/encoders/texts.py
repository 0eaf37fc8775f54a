"""Texts to features of length one, through a sentence model or SigLIP's text tower."""

import dataclasses
import functools
import hashlib
import json
import logging
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
import tensorflow as tf

from common.data.source import Source
from common.encoders import text_steps
from common.encoders.encoder import PretrainedEncoder
from common.encoders.language import foreign_language, usual_text_model
from common.encoders.text_steps import PROBES, scale_of
from common.encoders.windows import LONGEST, Windows
from common.errors import InputError, counted, decoding, listing

_log = logging.getLogger("gzsl")


class TextEncoder(PretrainedEncoder):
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
    def windows(self) -> Windows:
        with decoding(f"The backbone {self.name}", "a text model with a tokenizer.json"):
            return self.once("windows", lambda: Windows(self.tokenizer_config, self.steps))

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
        return self.windows.features(loaded, lambda tokens: self.run(tf.constant(tokens)))

    def features(self, items: Sequence[str]) -> Iterator[np.ndarray]:
        if cut := [f"{text[:30]}..." for text in items if len(text) > LONGEST]:
            what = counted(LONGEST, "character")
            _log.warning("Read only the first %s of %s.", what, listing(cut))
        return super().features(items)

    def all_features(self, texts: Sequence[str]) -> np.ndarray:
        return np.concatenate(list(self.features(texts)))
