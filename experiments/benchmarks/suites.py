"""The suites of `gzsl benchmark`. Each yields groups of work; a group's first is its yardstick."""

from __future__ import annotations

import importlib.util
import itertools
import shutil
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import tensorflow as tf

from common.data.catalogue import several
from common.data.dataset import Dataset, Rows
from common.data.load import load_dataset
from experiments.benchmarks.generated import write_generated
from experiments.benchmarks.literal_ltn import LiteralProtoLTN
from experiments.benchmarks.timing import Work, gzsl, python
from experiments.runs import folder as runs
from experiments.shared import cli
from graph_prior_vae import CadaVAE, GraphPriorVAE
from proto_ltn import ProtoLTN

Groups = Iterator[list[Work]]
_SIDE = 4096


def square_product() -> Work:
    """What this machine can do: the yardstick for every share of the matrix rate."""
    matrix = tf.random.normal((_SIDE, _SIDE))
    product = tf.function(tf.matmul, jit_compile=True)
    return Work(
        f"Product of {_SIDE}-square matrices",
        lambda: product(matrix, matrix)[0].numpy(),
        2 * _SIDE**3,
    )


def check_same_loss(model: Any, baseline: Any, rows: Rows) -> None:
    """Compares both sides on one batch, with the same weights and the same random draws."""
    features, labels, key = np.asarray(rows.features[:50]), rows.labels[:50], tf.constant([0, 0])
    ours = model.loss_terms(features, labels, key)["loss"]
    if isinstance(baseline, LiteralProtoLTN):
        theirs = float(baseline.loss(features, labels))
    else:
        noise = tf.random.stateless_normal([2 * len(labels), 1], tf.random.split(key)[0])
        noise = noise.numpy().reshape(2, -1, 1)
        theirs = baseline.loss(model.scaler(features).numpy(), labels, noise).item()
    np.testing.assert_allclose(ours, theirs, rtol=1e-3, err_msg="The baseline's loss differs.")


def _products(*networks: tuple[Any, float]) -> float:
    """Operations per row, forward and backward, of networks that each see a multiple of the rows.

    An encoder's first layer passes no gradient back, so it costs two products and not three.
    """
    total = 0.0
    for network, times in networks:
        first, last = (int(np.prod(w.shape)) for w in network.weights if len(w.shape) == 2)
        total += (
            times * 2 * ((3 if type(network).__name__ == "Perceptron" else 2) * first + 3 * last)
        )
    return total


def _epoch_by_hand(
    baseline: Any, features: np.ndarray, labels: np.ndarray, size: int
) -> Callable[[], None]:
    def run() -> None:
        order = np.random.default_rng(0).permutation(len(labels))
        for start in range(0, len(order), size):
            baseline.step(
                features[order[start : start + size]], labels[order[start : start + size]]
            )

    return run


def training(data: Dataset, scratch: Path) -> Groups:
    """An epoch of each paper recipe through `fit`, beside the baselines."""
    rows, count = data.train, len(data.train)
    features = np.asarray(rows.features)

    def epoch(model: Any) -> Callable[[], object]:
        model.is_twin = True  # As the baselines do, it only trains: it is never calibrated.
        return lambda: model.fit(features, rows.labels, epochs=1, verbose=0)

    proto = ProtoLTN(data.classes, "paper", folds=0)
    proto.adapt(features, rows.labels)
    literal = LiteralProtoLTN(proto)
    check_same_loss(proto, literal, rows)
    operations = count * _products((proto.grounding.prototypes, 1))
    yield [
        Work("PROTO-LTN epoch, literal ltn", _epoch_by_hand(literal, features, rows.labels, 64)),
        Work("PROTO-LTN epoch", epoch(proto), operations),
    ]

    # The decoded classifier needs no fitting, so `fit` times the epoch alone.
    cada, graph = (
        m(data.classes, "paper", folds=0, classifier="decoded") for m in (CadaVAE, GraphPriorVAE)
    )
    for model in (cada, graph):
        model.adapt(features, rows.labels)
        model.epochs_done.assign(100)  # where every term has its full weight
    shared = [(cada.feature_encoder, 1), (cada.feature_decoder, 2), (cada.attribute_decoder, 2)]
    operations = count * _products(*shared, (cada.attribute_encoder, 1))
    works = [
        Work("CADA-VAE epoch", epoch(cada), operations),
        Work(
            "Graph-prior VAE epoch",
            epoch(graph),
            count * _products(*shared, (cada.attribute_encoder, 4)),
        ),
    ]
    if importlib.util.find_spec("torch"):
        by_hand = _epoch_by_hand(
            torch_twin(cada, rows), cada.scaler(features).numpy(), rows.labels, 50
        )
        works.insert(0, Work("CADA-VAE epoch, PyTorch", by_hand, operations))
    else:
        cli.say('No PyTorch baseline. To add it, run: pip install ".[benchmark]"')
    yield works

    logistic = CadaVAE(data.classes, "paper", folds=0)
    logistic.adapt(features, rows.labels)
    yield [
        Work(
            "Latent classifier, 20 epochs",
            lambda: logistic.fit_head(rows),
        )
    ]


def torch_twin(model: CadaVAE, rows: Rows) -> Any:
    from experiments.benchmarks.torch_cada_vae import TorchCadaVAE

    terms = model.loss_terms(np.asarray(rows.features[:2]), rows.labels[:2], tf.constant([0, 0]))
    baseline = TorchCadaVAE(
        model, {term: float(terms[f"{term}_weight"]) for term in model.ANNEALED}
    )
    check_same_loss(model, baseline, rows)
    return baseline


def serving(data: Dataset, scratch: Path) -> Groups:
    """Scoring, adding classes, reading a table, and how fast the commands answer."""
    model, count = ProtoLTN(data.classes, folds=0), len(data.classes)
    model.fit(data.train.features, data.train.labels, verbose=0)
    many = np.resize(data.train.features, (100_000, model.width))
    operations = 2.0 * many.size * (model.width + count)
    yield [Work("Scoring 100,000 rows", lambda: model.predict(many), operations)]

    run = runs.Run(scratch / "run", {"model": "proto_ltn"})
    with run.claimed():
        runs.save_model(model, run.folder / runs.MODEL)
        run.finish({"model": "proto_ltn", "seed": 0, "fingerprint": "", "settings": {}})
    np.save(scratch / "row.npy", many[0])
    example = pd.DataFrame(many[:1], pd.Index(data.classes.names[:1], name="class"))
    example.to_csv(scratch / "example.csv")
    outs = (f"--out={scratch}/out-{number}" for number in itertools.count())

    def writing(*arguments: str) -> Callable[[], None]:
        return lambda: gzsl(*arguments, next(outs))()

    update = writing("update", f"--run={run.folder}", f"--examples={scratch}/example.csv")
    place = data.origin or {}
    origin = [f"--data={place['data']}", *(f"--features={f}" for f in several(place["features"]))]
    yield [
        Work("Importing TensorFlow", python("-c", "import tensorflow")),
        Work(
            "`predict` on one row",
            gzsl("predict", f"--run={run.folder}", f"--input={scratch}/row.npy"),
        ),
        Work("`update` with one example", update),
        Work(
            "`evaluate` on the test rows, with its report",
            writing("evaluate", f"--run={run.folder}", *origin),
        ),
        Work("The default `train`", writing("train", *origin)),
    ]
    yield [Work("`train --help`", gzsl("train", "--help"))]
    yield [Work("A mistyped path", gzsl("train", "--data=no/such/folder", status=1))]

    names = (f"new {number}" for number in itertools.count())
    attributes = np.resize(data.classes.attributes, (100, data.classes.attributes.shape[1]))
    yield [
        Work(
            "Adding 100 classes",
            lambda: model.add_classes(list(itertools.islice(names, 100)), attributes),
        )
    ]

    some = data.train.take(np.arange(100))
    yield [Work("Adding 100 examples", lambda: model.add_examples(some.features, some.labels))]
    yield [Work("Adding 5,000 unlabelled rows", lambda: model.add_unlabelled(many[:5000]))]

    classes, random = data.classes, np.random.default_rng(0)
    halved = np.where(random.random(classes.attributes.shape) < 0.5, np.nan, classes.attributes)
    yield [Work("Filling a half-blank class table", lambda: classes.replace(attributes=halved))]
    rule = " and ".join(f"`{name}`" for name in classes.attribute_names[:10])
    rules = dict.fromkeys(classes.names[:50], rule)
    yield [Work("Reading 50 rules", lambda: classes.replace(attributes=halved, rules=rules))]
    yield [Work("A rule's truth for 5,000 rows", lambda: model.truth(rule, many[:5000]))]
    yield [Work("Explaining one row", lambda: model.explain(many[0]))]

    folder = scratch / "tables"
    folder.mkdir()
    pd.DataFrame(data.classes.attributes, data.classes.names).to_csv(folder / "attributes.csv")
    labels = pd.Index(
        np.array(data.classes.names)[np.resize(data.train.labels, 2000)], name="class"
    )
    pd.DataFrame(many[:2000], labels).to_csv(folder / "samples.csv")
    yield [
        Work("Reading 2,000 rows of CSV, bare pandas", lambda: pd.read_csv(folder / "samples.csv")),
        Work("Reading 2,000 rows of CSV", lambda: load_dataset(folder)),
    ]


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
