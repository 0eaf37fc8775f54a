"""A few-shot run's answers, among the classes of a support folder."""

from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from common.data.source import Source
from common.errors import InputError, about
from common.evaluation.ranking import ranked
from common.readers.inputs import read_features
from common.readers.labelled import read_labelled
from common.readers.photo_folders import class_photos
from common.readers.queries import InputStream
from common.readers.small_images import as_small_images
from common.reading import Reading
from experiments.shared.inputs import open_input, photos_at
from proto_ltn import FewShotProtoLTN

_IMAGES_AT_ONCE = 512


class Support:
    """Reads the labelled examples at `path`, and then inputs, as the run read its own."""

    def __init__(
        self, model: FewShotProtoLTN, source: Source, path: Path, reading: Reading
    ) -> None:
        self.shape = tuple(model.embedding.input_shape[1:])
        self.source = source
        if len(self.shape) == 3:
            if not path.is_dir():
                raise InputError(
                    f"--support must be a folder of CLASS/* images, and {path} is not."
                )
            paths, labels, _ = class_photos(path, reading)
            examples: Any = as_small_images(paths, *self.shape[1:])
            reading.announce()
        else:
            samples = read_labelled(path, None, self.source, reading)
            rows, self.source = samples.part("train"), self.source.completed_by(samples.source)
            labels = [samples.classes.names[label] for label in rows.labels]
            with about(path):
                examples = self._features(samples.framed(rows))
        if len(set(labels)) < 2:
            raise InputError(f"{path} needs examples of two classes or more.")
        self.names, self._score = model.scorer(examples, labels)

    def _features(self, x: Any) -> np.ndarray:
        return np.asarray(read_features(x, self.source, self.shape[0]))

    def open(self, path: Path, reading: Reading) -> InputStream:
        if len(self.shape) == 1:
            queries = open_input(path, self.source, reading)
            return queries._replace(blocks=map(self._features, queries.blocks))
        paths, names = photos_at(path, reading)
        parts = (paths[n : n + _IMAGES_AT_ONCE] for n in range(0, len(paths), _IMAGES_AT_ONCE))
        return InputStream((as_small_images(part, *self.shape[1:]) for part in parts), names=names)

    def ranks(self, blocks: Iterator[np.ndarray], top_k: int) -> Iterator[pd.DataFrame]:
        """It cannot tell whether an input is of a known class."""
        return ranked(map(self._score, blocks), self.names, top_k)
