"""BERT's tokenizer in TensorFlow's own ops, so that an export of texts needs nothing else."""

import unicodedata
from collections.abc import Mapping
from typing import Any

import tensorflow as tf

_DROPPED = r"[\p{Cc}\p{Cf}\p{Co}\x{FFFD}]"
_SPACES = r"[\t\n\r\p{Z}]"
_PUNCTUATION = r"[\p{P}[:punct:]]"
_CHINESE = r"[\x{3400}-\x{4DBF}\x{4E00}-\x{9FFF}\x{F900}-\x{FAFF}\x{20000}-\x{2FA1F}]"
CODE_POINTS = 0x30000  # None above has a case or an accent.


class WordPiece(tf.Module):
    """From the contents of a `tokenizer.json` that it `suits`."""

    @staticmethod
    def suits(config: Mapping[str, Any]) -> bool:
        kinds = [
            (config[part] or {}).get("type") for part in ("normalizer", "pre_tokenizer", "model")
        ]
        wanted = ["BertNormalizer", "BertPreTokenizer", "WordPiece"]
        return kinds == wanted

    def __init__(self, config: Mapping[str, Any]) -> None:
        super().__init__()
        model, steps = config["model"], config["normalizer"]
        vocabulary, self._prefix = model["vocab"], model["continuing_subword_prefix"]
        self._unknown = vocabulary[model["unk_token"]]
        self._longest_word = model["max_input_chars_per_word"]
        self._longest_piece = max(map(len, vocabulary))
        self._alone = (
            f"{_PUNCTUATION}|{_CHINESE}" if steps["handle_chinese_chars"] else _PUNCTUATION
        )
        self.ids = lookup_table(vocabulary, -1)
        lower, strip = steps["lowercase"], steps["strip_accents"]
        self.spellings = lookup_table(_spellings(lower, lower if strip is None else strip), "kept")

    def __call__(self, texts: tf.Tensor) -> tf.RaggedTensor:
        """`[texts]` to `[texts, tokens]`, with no mark before or after."""
        words = self._words(texts)
        distinct, places = tf.unique(words.flat_values)
        return words.with_flat_values(tf.gather(self._pieces(distinct), places)).merge_dims(1, 2)

    def _words(self, texts: tf.Tensor) -> tf.RaggedTensor:
        texts = respelled(tf.strings.unicode_split(texts, "UTF-8"), self.spellings)
        for pattern, rewrite in [(_SPACES, " "), (_DROPPED, ""), (self._alone, r" \0 ")]:
            texts = tf.strings.regex_replace(texts, pattern, rewrite)
        return tf.strings.split(texts)

    def _pieces(self, words: tf.Tensor) -> tf.RaggedTensor:
        """Each word loses its longest known start, until nothing is left or no start is known."""
        lengths = tf.strings.length(words, unit="UTF8_CHAR")
        sizes = tf.range(1, self._longest_piece + 1)

        def cut(done: tf.Tensor, failed: tf.Tensor, pieces: tf.Tensor) -> list[tf.Tensor]:
            shape = [tf.size(words), self._longest_piece]
            spread = (
                tf.broadcast_to(part, shape) for part in (words[:, None], done[:, None], sizes)
            )
            starts = tf.strings.substr(*spread, unit="UTF8_CHAR")
            ids = self.ids.lookup(tf.where(done[:, None] > 0, self._prefix + starts, starts))
            is_open = (done < lengths) & ~failed
            fits = (ids >= 0) & (sizes <= (lengths - done)[:, None]) & is_open[:, None]
            size = tf.reduce_max(tf.where(fits, sizes, 0), axis=1)
            piece = tf.where(size > 0, tf.gather(ids, tf.maximum(size - 1, 0), batch_dims=1), -1)
            pieces = tf.concat([pieces, piece[:, None]], axis=1)
            return [done + size, failed | (is_open & (size == 0)), pieces]

        _, failed, pieces = tf.while_loop(
            lambda done, failed, _: tf.reduce_any((done < lengths) & ~failed),
            cut,
            [0 * lengths, lengths > self._longest_word, tf.fill([tf.size(words), 0], -1)],
            shape_invariants=[tf.TensorShape([None] * rank) for rank in (1, 1, 2)],
        )
        unknown = tf.where(failed, self._unknown, -1)[:, None]
        pieces = tf.concat([unknown, tf.where(failed[:, None], -1, pieces)], axis=1)
        return tf.ragged.boolean_mask(pieces, pieces >= 0)


def respelled(parts: tf.RaggedTensor, spellings: tf.lookup.StaticHashTable) -> tf.Tensor:
    """Each text from its `parts`, as the table spells them, unless it says `kept`."""
    spelled = spellings.lookup(parts.flat_values)
    spelled = tf.where(spelled == "kept", parts.flat_values, spelled)
    return tf.strings.reduce_join(parts.with_flat_values(spelled), axis=1)


def _spellings(lower: bool, strip_accents: bool) -> dict[str, str]:
    """Each character that changes, as TensorFlow has no Unicode normal forms."""
    found = {" ": " "}  # A table cannot be empty.
    for character in map(chr, range(CODE_POINTS)):
        parts = unicodedata.normalize("NFD", character) if strip_accents else character
        spelled = "".join(c for c in parts if not strip_accents or unicodedata.category(c) != "Mn")
        if (spelled := spelled.lower() if lower else spelled) != character:
            found[character] = spelled
    return found


def lookup_table(values: Mapping[str, Any], default: Any) -> tf.lookup.StaticHashTable:
    contents = tf.lookup.KeyValueTensorInitializer(list(values), list(values.values()))
    return tf.lookup.StaticHashTable(contents, default)
