"""Texts to features of length one, through a sentence model or SigLIP's text tower."""

import functools
import hashlib
import itertools
import json
from collections.abc import Sequence
from typing import Any

import numpy as np
import tensorflow as tf

from common.catalogue import TEXT_MODEL, is_siglip
from common.data.source import Source
from common.encoders import presets
from common.encoders.encoder import Encoder
from common.errors import InputError, decoding

LONGEST = 256  # tokens, as the sentence models were trained. The rest of a text is cut.
_SIGLIP_LENGTH, _SIGLIP_PADDING = 64, 1
_TOKENS_AT_ONCE = 2048


class TextEncoder(Encoder):
    UNIT, BLOCK = "text", 2048

    @classmethod
    def for_rows(cls, preset: Any) -> "TextEncoder":
        """`preset` is a fitted model's `Source`, a preset, a list of one, or None for the usual."""
        if isinstance(preset, Source) and not preset.text:
            raise InputError("This model cannot take texts: it was not trained on a 'text' column.")
        if isinstance(preset, list | tuple) and len(preset) > 1:
            raise InputError(f"Texts take one backbone. Received {len(preset)}.")
        return cls((preset[0] if isinstance(preset, list | tuple) else preset) or TEXT_MODEL)

    def describe(self, preset: Source) -> dict[str, Any]:
        return {"text": True}

    def load_network(self, keras_hub: Any, dtype: str) -> Any:
        if is_siglip(self.name):
            from common.encoders.siglip import text_tower

            return text_tower(self.folder, dtype)
        return keras_hub.models.Backbone.from_preset(str(self.folder), dtype=dtype)

    @functools.cached_property
    def tokenizer_config(self) -> dict[str, Any]:
        with decoding(f"The backbone {self.name}", "a text model with a tokenizer.json"):
            return json.loads((self.folder / "tokenizer.json").read_bytes())

    @functools.cached_property
    def tokenizer(self) -> Any:
        try:
            from tokenizers import Tokenizer
        except ImportError as error:
            raise presets.missing_extra(error) from None
        longest = _SIGLIP_LENGTH if is_siglip(self.name) else LONGEST
        cut = {"max_length": longest, "strategy": "LongestFirst", "stride": 0, "direction": "Right"}
        with decoding(f"The backbone {self.name}", "a text model with a tokenizer.json"):
            config = self.tokenizer_config | {"padding": None, "truncation": cut}
            tokenizer = Tokenizer.from_str(json.dumps(config))
        # Version 1 has this step. `transformers` holds its users to version 0.
        return tokenizer.compile() if hasattr(tokenizer, "compile") else tokenizer

    def embed(self, batch: tf.Tensor, mask: tf.Tensor | None = None) -> tf.Tensor:
        """Tokens `[texts, length]` to `[texts, width]`. Any `mask` is 0 at the padding."""
        mask = tf.ones_like(batch) if mask is None else mask
        inputs = {"token_ids": batch, "segment_ids": 0 * batch, "padding_mask": mask}
        output = self.network({name: inputs[name] for name in self.network.input})
        output = tf.cast(
            output["sequence_output"] if isinstance(output, dict) else output, "float32"
        )
        if output.shape.rank == 3:
            output = tf.reduce_sum(output * tf.cast(mask, tf.float32)[..., None], axis=1)
        return tf.math.l2_normalize(output, axis=1)

    def _key(self, item: str) -> bytes:
        return hashlib.sha256(f"{self.source.weights} {item}".encode(errors="replace")).digest()

    def _compute(self, loaded: Sequence[str]) -> np.ndarray:
        """Texts of one length go together, so that no work is spent on padding."""
        tokens = [list(encoding.ids) for encoding in self.tokenizer.encode_batch(list(loaded))]
        if is_siglip(self.name):
            tokens = [ids + [_SIGLIP_PADDING] * (_SIGLIP_LENGTH - len(ids)) for ids in tokens]
        order, blocks = sorted(range(len(tokens)), key=lambda n: len(tokens[n])), []
        for length, group in itertools.groupby((tokens[n] for n in order), len):
            same, size = np.array(list(group), np.int32), max(1, _TOKENS_AT_ONCE // length)
            blocks += [self.run(tf.constant(same[n : n + size])) for n in range(0, len(same), size)]
        return np.concatenate(blocks)[np.argsort(order)]

    def all_features(self, texts: Sequence[str]) -> np.ndarray:
        return np.concatenate(list(self.features(texts)))
