"""Answers from an ONNX export. Each input succeeds or fails on its own."""

import json
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import onnxruntime

from common.errors import InputError, decoding
from common.scoring.ranks import Answers, is_strange, ranks, threshold_for
from common.serving.rows import RowReader
from common.settings import FALSE_ALARMS
from common.versions import check_format

FACTS, SCORER, NETWORK, TOKENIZER = "model.json", "scorer.onnx", "network_{}.onnx", "tokenizer.json"
_PHOTOS_AT_ONCE, _VALUES_AT_ONCE = 4, 2**20


class Question(NamedTuple):
    top_k: int = 1
    precision: float | None = None
    false_alarms: float = FALSE_ALARMS


class Network:
    """It loads in the background."""

    def __init__(self, path: Path) -> None:
        def load() -> Any:
            options = onnxruntime.SessionOptions()
            options.log_severity_level = 4
            # A thread that spins after its own network's turn starves the next network's.
            options.add_session_config_entry("session.force_spinning_stop", "1")
            with decoding(path, "an ONNX model"):
                return onnxruntime.InferenceSession(path, options, ["CPUExecutionProvider"])

        self.session = ThreadPoolExecutor(1).submit(load)

    def outputs(self, batch: np.ndarray) -> list[np.ndarray]:
        session = self.session.result()
        return session.run(None, {session.get_inputs()[0].name: batch})

    def __call__(self, batch: np.ndarray) -> np.ndarray:
        return self.outputs(batch)[0]


class _Groups(NamedTuple):
    """A matrix of zeros and ones, as each row's columns."""

    members: np.ndarray
    starts: np.ndarray

    @classmethod
    def of(cls, rows: list[list[int]]) -> _Groups:
        members = np.array([member for row in rows for member in row], int)
        return cls(members, np.cumsum([0, *map(len, rows)])[:-1])

    def __matmul__(self, values: np.ndarray) -> np.ndarray:
        return np.add.reduceat(values[self.members], self.starts)


class Predictor:
    """
    Attributes:
        takes: `photos`, `texts` or `rows`. Every model also takes rows that are lists of features.
    """

    def __init__(self, folder: Path) -> None:
        with decoding(folder, "an export in ONNX format"):
            self._facts = facts = json.loads((folder / FACTS).read_bytes())
            check_format(facts["format_version"], str(folder))
        self.takes, self._steps = facts["takes"], facts["networks"]
        self._networks = [Network(folder / NETWORK.format(n)) for n in range(len(self._steps))]
        self._scorer = Network(folder / SCORER)
        self._answers = Answers(np.array(facts["answers"], object), _Groups.of(facts["groups"]))
        self.classes = facts["answers"][: len(facts["answers"]) - len(facts["groups"])]
        self.rows = RowReader(facts["columns"], facts["width"], facts["text_columns"])
        if self.takes == "texts":
            from common.encoders.windows import Windows

            self._windows = Windows(json.loads((folder / TOKENIZER).read_bytes()), self._steps[0])

    def wait(self) -> None:
        """Until its networks have loaded."""
        for network in (*self._networks, self._scorer):
            network.session.result()

    def of_photos(
        self, files: Sequence[tuple[str, bytes]], asked: Question
    ) -> list[dict[str, Any]]:
        """Each file is its name and its contents."""
        self._require("photos")
        from common.encoders.framing import framed
        from common.readers.pixels import decode

        def read(file: tuple[str, bytes]) -> list[np.ndarray]:
            image = decode(file[1], repr(file[0]))
            return [framed(image, steps) for steps in self._steps]

        def features(photos: list[Any]) -> np.ndarray:
            views = zip(self._networks, zip(*photos, strict=True), strict=True)
            return np.hstack([network(np.stack(view)) for network, view in views])

        found = self._each(files, read, features, _PHOTOS_AT_ONCE, asked)
        return [{"input": name} | answer for (name, _), answer in zip(files, found, strict=True)]

    def of_texts(self, texts: Sequence[Any], asked: Question) -> list[dict[str, Any]]:
        """Each is a text, or a row with the columns that held the texts in training."""
        self._require("texts")

        def features(read: list[str]) -> np.ndarray:
            return self._windows.features(read, self._networks[0])

        return _named(texts, self._each(texts, self.rows.text, features, len(texts), asked))

    def of_rows(self, rows: Sequence[Any], asked: Question) -> list[dict[str, Any]]:
        if self.takes == "texts" and any(isinstance(row, dict) for row in rows):
            return self.of_texts(rows, asked)
        return _named(rows, self._each(rows, self.rows.features, np.stack, len(rows), asked))

    def _require(self, kind: str) -> None:
        if self.takes != kind:
            raise InputError(f"This model takes {self.takes}, not {kind}.")

    def _each(
        self,
        inputs: Sequence[Any],
        read: Callable[[Any], Any],
        features: Callable[[list[Any]], np.ndarray],
        size: int,
        asked: Question,
    ) -> Iterator[dict[str, Any]]:
        """An answer or an `error` for each input, which are read so many at a time."""
        if not inputs:
            raise InputError("There are no inputs.")
        size = min(size, max(1, _VALUES_AT_ONCE // max(len(self._answers.names), self.rows.width)))
        for start in range(0, len(inputs), size):
            good, errors = [], list[str | None]()
            for item in inputs[start : start + size]:
                try:
                    good.append(read(item))
                    errors.append(None)
                except InputError as error:
                    errors.append(str(error))
            answers = self._answered(features(good), asked) if good else iter(())
            yield from ({"error": error} if error else next(answers) for error in errors)

    def _answered(self, features: np.ndarray, asked: Question) -> Iterator[dict[str, Any]]:
        scores, novelty = self._scorer.outputs(features)
        threshold = asked.precision and threshold_for(asked.precision, self._facts["precisions"])
        strange = is_strange(novelty, asked.false_alarms)
        columns = ranks(scores, novelty, strange, self._answers, asked.top_k, threshold)
        del columns["input"]
        values = zip(*(column.tolist() for column in columns.values()), strict=True)
        lines = [dict(zip(columns, line, strict=True)) for line in values]
        count = len(lines) // len(scores)
        for row, start in enumerate(range(0, len(lines), count)):
            if not np.isfinite(scores[row].max()):
                yield {"error": "Its values are too large for the model to score."}
                continue
            own = lines[start : start + count]
            yield own[0] | {
                "novelty": None if np.isnan(novelty[row]) else own[0]["novelty"],
                "ranks": [{k: line[k] for k in ("rank", "class", "probability")} for line in own],
            }


def _named(inputs: Sequence[Any], answers: Iterator[dict[str, Any]]) -> list[dict[str, Any]]:
    """With each input's number, and any `id`."""
    found = [{"input": number} | answer for number, answer in enumerate(answers)]
    for item, answer in zip(inputs, found, strict=True):
        for key in item if isinstance(item, dict) else ():
            if key.strip().lower() == "id":
                answer["id"] = item[key] if isinstance(item[key], int) else str(item[key])
    return found
