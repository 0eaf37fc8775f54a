"""What a run gives TensorBoard: scalars, its settings (HParams) and its prototypes (Projector)."""

import contextlib
import re
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import tensorflow as tf
from tensorboard.plugins import projector
from tensorboard.plugins.hparams import api as hparams

from common.files import atomic, write_text

_PROJECTED_VALUES = 2_000_000


class Board:
    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self._writers: dict[str, Any] = {}

    @contextlib.contextmanager
    def _writing(self, name: str) -> Iterator[None]:
        try:
            if name not in self._writers:
                self._writers[name] = tf.summary.create_file_writer(str(self.folder / name))
            with self._writers[name].as_default():
                yield
        except tf.errors.OpError as error:
            raise OSError(f"Cannot write to {self.folder}: {error.message}") from None

    def scalars(self, name: str, values: Mapping[str, Any], step: int) -> None:
        with self._writing(name):
            for tag, value in values.items():
                if value is not None:
                    tf.summary.scalar(tag, value, step)

    def settings(self, settings: Mapping[str, Any], figures: Mapping[str, Any]) -> None:
        with self._writing("results"):
            hparams.hparams({k: "auto" if v is None else v for k, v in settings.items()})
        self.scalars("results", figures, step=0)

    def prototypes(self, points: np.ndarray, names: Sequence[str], seen: np.ndarray) -> None:
        """Rotates `points` into their own span first, which keeps all distances in less text."""
        if len(points) < points.shape[1]:
            points = np.linalg.qr(points.T).R.T
        count = _PROJECTED_VALUES // points.shape[1]
        with atomic(self.folder / "prototypes.tsv") as draft:
            np.savetxt(draft, points[:count], fmt="%.4g", delimiter="\t")
        lines = [
            re.sub(r"\s", " ", name) + ("\tseen" if known else "\tunseen")
            for name, known in zip(names[:count], seen[:count], strict=True)
        ]
        write_text(self.folder / "classes.tsv", "\n".join(["class\tkind", *lines, ""]))
        config = projector.ProjectorConfig()
        config.embeddings.add(
            tensor_name="prototypes", tensor_path="prototypes.tsv", metadata_path="classes.tsv"
        )
        write_text(self.folder / "projector_config.pbtxt", str(config))

    def close(self) -> None:
        for writer in self._writers.values():
            with contextlib.suppress(tf.errors.OpError):
                writer.close()
