"""A run's answer for each test row, which paired tests need."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np
import pandas as pd

from common.errors import decoding
from common.evaluation.metrics import Verdicts
from common.files import write_text
from common.names import NameIndex
from experiments.shared.tables import as_csv

FILE = "predictions.csv"
_NAMED = ("class", "predicted", "predicted_unseen")


def write_predictions(folder: Path, verdicts: Verdicts, class_names: Sequence[str]) -> None:
    names = np.array([*class_names, ""], object)  # the last, where there is no unseen class
    columns = [names[n] for n in (verdicts.labels, verdicts.predictions(), verdicts.best_unseen)]
    rows = zip(*columns, np.where(verdicts.of_seen_class, "yes", "no"), strict=True)
    write_text(folder / FILE, as_csv([(*_NAMED, "seen"), *rows]))


def read_predictions(folder: Path, class_names: Sequence[str]) -> pd.DataFrame:
    index = NameIndex(class_names, "class")
    with decoding(folder / FILE, "a run's predictions"):
        table = pd.read_csv(folder / FILE, dtype=str, keep_default_na=False)
        for column in _NAMED:
            table[column] = table[column].map(
                {n: class_names[index[n]] for n in table[column].unique()}
            )
        return table.assign(seen=table.seen == "yes")
