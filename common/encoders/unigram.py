"""SentencePiece's tokenizer in TensorFlow's own ops, for an export of a multilingual model."""

import unicodedata
from collections.abc import Mapping
from typing import Any

import tensorflow as tf

from common.encoders.windows import tokenizer_of
from common.encoders.wordpiece import CODE_POINTS, lookup_table, respelled

_WORD_START = "\N{LOWER ONE EIGHTH BLOCK}"
_UNKNOWN_PENALTY = 10.0  # by which a character with no piece is less likely than the rarest piece


class Unigram(tf.Module):
    """From the contents of a `tokenizer.json` that it `suits`."""

    @staticmethod
    def suits(config: Mapping[str, Any]) -> bool:
        steps = (config["pre_tokenizer"] or {}).get("pretokenizers", ())
        kinds = [
            (part or {}).get("type") for part in (config["normalizer"], *steps, config["model"])
        ]
        wanted = ["Precompiled", "WhitespaceSplit", "Metaspace", "Unigram"]
        return kinds == wanted and not config["model"].get("byte_fallback")

    def __init__(self, config: Mapping[str, Any]) -> None:
        super().__init__()
        pieces, scores = zip(*config["model"]["vocab"], strict=True)
        self._unknown, self._longest = config["model"]["unk_id"], max(map(len, pieces))
        self.ids = lookup_table({piece: number for number, piece in enumerate(pieces)}, -1)
        self._scores = tf.constant(scores, tf.float64)
        self._unknown_score = min(scores) - _UNKNOWN_PENALTY
        self.spellings = lookup_table(_spellings(config["normalizer"]), "kept")

    def __call__(self, texts: tf.Tensor) -> tf.RaggedTensor:
        """`[texts]` to `[texts, tokens]`, with no mark before or after."""
        # First each letter with its accents, and then each character.
        letters = tf.strings.regex_replace(texts, r"\P{M}\p{M}+", "\x1f\\0\x1f")
        texts = respelled(tf.strings.split(letters, "\x1f"), self.spellings)
        texts = respelled(tf.strings.unicode_split(texts, "UTF-8"), self.spellings)
        words = tf.strings.split(tf.strings.regex_replace(texts, r"\p{Z}|\x{85}", " "))
        distinct, places = tf.unique(words.flat_values)
        pieces = self._pieces(tf.strings.unicode_split(_WORD_START + distinct, "UTF-8"))
        return words.with_flat_values(tf.gather(pieces, places)).merge_dims(1, 2)

    def _candidates(self, characters: tf.Tensor) -> tuple[tf.Tensor, tf.Tensor]:
        """`[characters, sizes]`: the piece of each size that ends at each, and its score.

        The longest come first. None reaches back over a word's start, as no piece holds one.
        """
        ends, padded = [characters], tf.pad(characters, [[self._longest, 0]], constant_values=" ")
        for back in range(1, self._longest):
            ends.insert(0, padded[self._longest - back : -back] + ends[0])
        ids = self.ids.lookup(tf.stack(ends, axis=1))
        lacking = tf.constant([-1e30] * (self._longest - 1) + [self._unknown_score], tf.float64)
        scores = tf.where(ids < 0, lacking, tf.gather(self._scores, tf.maximum(ids, 0)))
        return tf.where(ids < 0, self._unknown, ids), scores

    def _pieces(self, words: tf.RaggedTensor) -> tf.RaggedTensor:
        """Viterbi's likeliest cut of each word, from `[words, characters]`."""
        ids, scores = self._candidates(words.flat_values)
        starts, lengths = words.row_starts(), words.row_lengths()
        steps, count = tf.range(tf.reduce_max(tf.concat([lengths, [1]], 0))), tf.size(starts)

        def forward(state: tuple[tf.Tensor, ...], step: tf.Tensor) -> tuple[tf.Tensor, ...]:
            places = starts + tf.minimum(step, lengths - 1)
            totals = state[0] + tf.gather(scores, places)
            choice = tf.argmax(totals, axis=1)
            best = tf.concat([state[0][:, 1:], tf.reduce_max(totals, 1, keepdims=True)], axis=1)
            return best, choice, tf.gather(tf.gather(ids, places), choice, batch_dims=1)

        def backward(state: tuple[tf.Tensor, ...], found: Any) -> tuple[tf.Tensor, ...]:
            (step, choice, piece), end = found, state[0]
            is_cut = step == end
            return tf.where(is_cut, end - self._longest + choice, end), tf.where(is_cut, piece, -1)

        nothing = tf.zeros([count], tf.int32)
        start = tf.zeros([count, self._longest], tf.float64), tf.cast(nothing, tf.int64), nothing
        _, choices, last = tf.scan(forward, steps, start)
        _, cut = tf.scan(backward, (steps, choices, last), (lengths - 1, nothing), reverse=True)
        pieces = tf.ragged.boolean_mask(tf.transpose(cut), tf.transpose(cut) >= 0)
        # Unknown characters side by side are one piece.
        is_unknown = pieces.flat_values == self._unknown
        repeats = is_unknown & tf.concat([[False], is_unknown], 0)[:-1]
        return tf.ragged.boolean_mask(pieces, pieces.with_flat_values(~repeats))


def _spellings(normalizer: Mapping[str, Any]) -> dict[str, str]:
    """Each character, or letter with accents, that the normaliser changes.

    The library runs one only within a tokenizer, so it gets one whose tokens are bytes.
    """
    characters = [chr(n) for n in range(CODE_POINTS) if not 0xD800 <= n < 0xE000]
    texts = sorted({*characters, *(unicodedata.normalize("NFD", c) for c in characters)})
    vocabulary = {f"<0x{n:02X}>": n for n in range(256)}
    model = {"type": "BPE", "vocab": vocabulary, "merges": [], "byte_fallback": True}
    config = {"version": "1.0", "added_tokens": [], "normalizer": normalizer, "model": model}
    spelled = (bytes(list(each.ids)).decode() for each in tokenizer_of(config).encode_batch(texts))
    return {text: new for text, new in zip(texts, spelled, strict=True) if new != text}
