"""The `scale` suite: many rows, columns or classes."""

import shutil
from pathlib import Path

from experiments.benchmarks.generated import write_generated
from experiments.benchmarks.timing import Groups, Work, gzsl


def scale(scratch: Path) -> Groups:
    """Whole commands on generated data, which shows time and memory and never an accuracy."""

    def commands(folder: Path, label: str, model: str, rows: Path) -> Groups:
        out = folder / f"run-{model}"
        yield [
            Work(
                f"{label}: train {model}",
                gzsl("train", f"--data={folder}", f"--model={model}", f"--out={out}"),
            )
        ]
        yield [
            Work(
                f"{label}: predict", gzsl("predict", f"--run={out}", f"--input={rows}", "--top_k=1")
            )
        ]

    for rows in (37_000, 370_000):
        folder = write_generated(scratch / "rows", rows, 2048, seen=40, unseen=10, attributes=85)
        label = f"Generated, {rows:,} x 2,048 ({rows * 2048 * 4 / 1e9:.1f} GB)"
        yield from commands(folder, label, "proto_ltn", folder / "features.npy")
        shutil.rmtree(folder)
    for label, sizes in {
        "60 x 16,384": (60, 16_384, 12, 4, 10),
        "5,000 seen classes": (50_000, 384, 5_000, 500, 128),
    }.items():
        folder = write_generated(scratch / "shape", *sizes)
        yield from commands(folder, f"Generated, {label}", "proto_ltn", folder / "features.npy")
        shutil.rmtree(folder)
    folder = write_generated(scratch / "classes", 20_000, 512, 1_000, 20_000, 128, groups=9_000)
    for model in ("proto_ltn", "graph_prior_vae", "cada_vae"):
        yield from commands(
            folder, "Generated, 21,000 classes, 30,000 nodes", model, folder / "features.npy"
        )
