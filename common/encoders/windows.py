"""Texts as windows of tokens, and their features from any network. It needs no TensorFlow."""

import functools
import itertools
import json
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from common.data.arrays import unit
from common.errors import optional
from common.limits import LIMITS

Network = Callable[[np.ndarray], np.ndarray]  # from tokens [windows, length] to [windows, width]
LONGEST = LIMITS["characters read of a text"]
_TOKENS_AT_ONCE = 2048


def tokenizer_of(config: dict[str, Any]) -> Any:
    """From the contents of a `tokenizer.json`."""
    tokenizer = optional("tokenizers").Tokenizer.from_str(json.dumps(config))
    # Version 1 has this step. `transformers` holds its users to version 0.
    return tokenizer.compile() if hasattr(tokenizer, "compile") else tokenizer


class Windows:
    """A long text is cut into windows, and gets their mean, weighed by their lengths."""

    def __init__(self, config: dict[str, Any], steps: dict[str, Any]) -> None:
        self.tokenizer = tokenizer_of(config | {"padding": None, "truncation": None})
        self.steps = steps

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

    def of(self, texts: Sequence[str]) -> list[list[list[int]]]:
        """Each text's tokens, in as many windows as they need."""
        head, tail = self.frame
        size, result = self.steps["length"] - len(head) - len(tail), []
        for tokens in self._tokens(texts, marked=True):
            own = tokens[len(head) : len(tokens) - len(tail)]
            starts = range(0, max(1, len(own)) if self.steps["whole"] else 1, size)
            result.append([head + own[start : start + size] + tail for start in starts])
        return result

    def features(self, texts: Sequence[str], run: Network) -> np.ndarray:
        each = self.of(texts)
        windows = [window for text in each for window in text]
        weighed = self._embedded(windows, run) * np.array([[len(w)] for w in windows], np.float32)
        return unit(np.add.reduceat(weighed, np.cumsum([0, *map(len, each[:-1])])))

    def _embedded(self, windows: list[list[int]], run: Network) -> np.ndarray:
        """Those of one length go together, so that no work is spent on padding."""
        if (padding := self.steps["padding"]) is not None:
            windows = [ids + [padding] * (self.steps["length"] - len(ids)) for ids in windows]
        order, blocks = sorted(range(len(windows)), key=lambda n: len(windows[n])), []
        for length, group in itertools.groupby((windows[n] for n in order), len):
            same, size = np.array(list(group), np.int32), max(1, _TOKENS_AT_ONCE // length)
            blocks += [run(same[n : n + size]) for n in range(0, len(same), size)]
        return np.concatenate(blocks)[np.argsort(order)]
