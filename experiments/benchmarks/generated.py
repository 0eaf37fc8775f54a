"""Generated data folders of any size. They prove that code runs, never an accuracy."""

from pathlib import Path

import numpy as np
import pandas as pd

_BLOCK = 10_000


def write_generated(
    folder: Path, rows: int, width: int, seen: int, unseen: int, attributes: int, groups: int = 0
) -> Path:
    """Features are a linear map of the attributes, plus noise. Every fifth row is for testing."""
    random = np.random.default_rng(0)
    folder.mkdir(parents=True)
    names = np.array([f"class {number}" for number in range(seen + unseen)])
    table = random.random((len(names), attributes), np.float32).round(3)
    pd.DataFrame(table, pd.Index(names, name="class")).to_csv(folder / "attributes.csv")

    test = np.arange(rows) % 5 == 4
    labels = np.where(test, random.integers(len(names), size=rows), (~test).cumsum() % seen)
    samples = pd.DataFrame({"class": names[labels], "split": np.where(test, "test", "train")})
    samples.to_csv(folder / "samples.csv", index=False)
    means = table @ random.standard_normal((attributes, width), np.float32) / attributes**0.5
    features = np.lib.format.open_memmap(folder / "features.npy", "w+", np.float32, (rows, width))
    for start in range(0, rows, _BLOCK):
        block = means[labels[start : start + _BLOCK]]
        features[start : start + _BLOCK] = block + 4 * random.random(block.shape, np.float32)
    features.flush()

    if groups:  # a tree in which each group has up to four groups beneath it
        edges = [(f"group {(n - 1) // 4}", f"group {n}") for n in range(1, groups)]
        edges += [(f"group {n % groups}", name) for n, name in enumerate(names)]
        pd.DataFrame(edges, columns=["parent", "child"]).to_csv(folder / "graph.csv", index=False)
    return folder
