"""The `training` suite: epochs of the paper recipes, beside the baselines."""

import importlib.util
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
import tensorflow as tf

from common.data.dataset import Dataset, Rows
from common.model import ZeroShotModel
from experiments.benchmarks.literal_ltn import LiteralProtoLTN
from experiments.benchmarks.timing import Groups, Work
from experiments.shared import cli
from graph_prior_vae import CadaVAE, GraphPriorVAE
from proto_ltn import ProtoLTN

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


def check_same_loss(model: ZeroShotModel, baseline: Any, rows: Rows) -> None:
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

    def epoch(model: ZeroShotModel) -> Callable[[], object]:
        model.is_clone = True  # As the baselines do, it only trains: it is never calibrated.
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
            torch_baseline(cada, rows), cada.scaler(features).numpy(), rows.labels, 50
        )
        works.insert(0, Work("CADA-VAE epoch, PyTorch", by_hand, operations))
    else:
        cli.say("No PyTorch baseline. To add it, install PyTorch: see docs/performance.md.")
    yield works

    logistic = CadaVAE(data.classes, "paper", folds=0)
    logistic.adapt(features, rows.labels)
    yield [
        Work(
            "Latent classifier, 20 epochs",
            lambda: logistic.fit_head(rows),
        )
    ]


def torch_baseline(model: CadaVAE, rows: Rows) -> Any:
    from experiments.benchmarks.torch_cada_vae import TorchCadaVAE

    terms = model.loss_terms(np.asarray(rows.features[:2]), rows.labels[:2], tf.constant([0, 0]))
    baseline = TorchCadaVAE(
        model, {term: float(terms[f"{term}_weight"]) for term in model.ANNEALED}
    )
    check_same_loss(model, baseline, rows)
    return baseline
