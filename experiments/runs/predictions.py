"""A run's answer for each test row, which paired tests need."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from common.data.dataset import Rows
from common.errors import decoding
from common.evaluation.metrics import Outcomes
from common.files import write_text
from common.names import NameIndex
from experiments.shared.tables import as_csv

FILE = "predictions.csv"
_NAMED = ("class", "predicted", "predicted_unseen", "predicted_seen")


def write_predictions(
    folder: Path, outcomes: Outcomes, class_names: Sequence[str], rows: Rows, chances: Any = None
) -> None:
    """`chances` are the winners' probabilities."""
    names = np.array([*class_names, ""], object)  # the last, where there is no class of a kind
    numbers = outcomes.labels, outcomes.predictions(), outcomes.best_unseen, outcomes.best_seen
    *first, last = ((name, names[n]) for name, n in zip(_NAMED, numbers, strict=True))
    columns: dict[str, Any] = dict(
        [*first, ("seen", np.where(outcomes.of_seen_class, "yes", "no")), last]
    )
    columns["input"], columns["id"] = (
        (range(len(rows)), [""] * len(rows)) if rows.keys is None else rows.keys.T
    )
    if chances is not None:
        columns["probability"] = [f"{chance:.6g}" for chance in chances.tolist()]
    write_text(folder / FILE, as_csv([columns, *zip(*columns.values(), strict=True)]))


def read_predictions(folder: Path, class_names: Sequence[str]) -> pd.DataFrame:
    index = NameIndex(class_names, "class")
    with decoding(folder / FILE, "a run's predictions"):
        table = pd.read_csv(folder / FILE, dtype=str, keep_default_na=False)
        for column in table.columns.intersection(_NAMED):
            table[column] = table[column].map(
                {n: n and class_names[index[n]] for n in table[column].unique()}
            )
        return table.assign(seen=table.seen == "yes")
