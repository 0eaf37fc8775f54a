"""The ONNX server, freshly installed and over HTTP, beside the SavedModel called directly."""

import pickle
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any

import numpy as np
import psutil
import tensorflow as tf

from common.data.dataset import Dataset
from common.errors import InputError
from common.export import export_saved_model
from common.serving.export import export_onnx
from experiments.benchmarks.client import Server, fresh_python, running
from experiments.benchmarks.timing import Groups, Work, python
from proto_ltn import ProtoLTN

_SIZES = {"photos": (16, 48, 1000), "texts": (256, 1024, 5000), "rows": (1000, 5000, 5000)}
_CLIENTS, _SECONDS = 16, 60
_FIRST_ANSWER = """
import pickle, sys, tensorflow as tf
serve = tf.saved_model.load(sys.argv[1]).signatures[sys.argv[2]]
serve(tf.constant(pickle.load(open(sys.argv[3], "rb"))))
"""


def server(data: Dataset, scratch: Path) -> Groups:
    """On the data's test rows. What is not a time is in the labels."""
    if not len(data.test):
        raise InputError("The server suite needs data with test rows.")
    model = ProtoLTN(data.classes, source=data.source)
    model.fit(data.train.features, data.train.labels)
    takes, saved = export_onnx(model, scratch / "onnx"), scratch / "saved"
    export_saved_model(model, saved)
    (size, timed, compared), signature = _SIZES[takes], takes.replace("rows", "serving_default")
    rows = data.test.take(np.random.default_rng(0).permutation(len(data.test))[:compared])
    inputs: list[Any] = np.asarray(rows.features).tolist() if takes == "rows" else list(rows.items)  # type: ignore[arg-type]
    given = [path.read_bytes() for path in inputs[:timed]] if takes == "photos" else inputs[:timed]
    command = fresh_python(scratch / "onnx", scratch / "venv"), scratch / "onnx" / "serve.py"
    disk = sum(path.lstat().st_size for path in (scratch / "venv").rglob("*") if path.is_file())

    def first_answer() -> None:
        with running(*command) as started:
            started.predict(takes, inputs[:1])

    (scratch / "first").write_bytes(pickle.dumps(given[:1]))
    yield [
        Work(
            "First answer, SavedModel",
            python("-c", _FIRST_ANSWER, saved, signature, scratch / "first"),
        ),
        Work(f"First answer, ONNX server ({disk / 1e6:.0f} MB installed)", first_answer),
    ]
    loaded = tf.saved_model.load(str(saved))
    with running(*command) as live:

        def theirs() -> None:
            for start in range(0, len(given), size):
                loaded.signatures[signature](tf.constant(given[start : start + size]))

        def ours(count: int = len(given)) -> list[str]:
            batches = (inputs[start : min(start + size, count)] for start in range(0, count, size))
            return [p["class"] for b in batches for p in live.predict(takes, b)[1]["predictions"]]

        same = (model.classify(rows.features)["class"] == ours(len(inputs))).mean()
        note = f"{same:.1%} of {len(inputs):,} as `predict`; {_memory(live)}"
        yield [
            Work(f"{len(given):,} {takes}, SavedModel", theirs),
            Work(f"{len(given):,} {takes}, ONNX server ({note})", ours),
        ]
        before, statuses = _memory(live), _crowd(live, takes, inputs)
        note = f"statuses {dict(sorted(statuses.items()))}; {before}, then {_memory(live)}"
        title = f"One request, after {_CLIENTS} clients for {_SECONDS} s ({note})"
        yield [Work(title, lambda: live.predict(takes, inputs[:1]))]


def _memory(live: Server) -> str:
    return f"{psutil.Process(live.pid).memory_info().rss / 1e6:.0f} MB"


def _crowd(live: Server, takes: str, inputs: list[Any]) -> Counter[int]:
    """One request in ten is bad."""
    bad, end = ("bad.jpg", b"\xff\xd8\xff") if takes == "photos" else None, time.time() + _SECONDS

    def client(number: int) -> Counter[int]:
        statuses = Counter[int]()
        while time.time() < end:
            number += 1
            item = inputs[number % len(inputs)] if number % 10 else bad
            statuses[live.predict(takes, [item])[0]] += 1
        return statuses

    with ThreadPoolExecutor(_CLIENTS) as pool:
        return sum(pool.map(client, range(_CLIENTS)), Counter[int]())
