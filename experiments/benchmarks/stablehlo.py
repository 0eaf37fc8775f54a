"""Writes the compiled steps as StableHLO, with their inputs and TensorFlow's results on the CPU.

python -m experiments.benchmarks.stablehlo CUB_DIR res50 FOLDER

`replay` then runs them where there is JAX but no TensorFlow.
"""

import json
import re
import sys
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
import tensorflow as tf

from common.model import ZeroShotModel
from common.readers.load import load_dataset
from graph_prior_vae import CadaVAE, GraphPriorVAE
from proto_ltn import ProtoLTN
from proto_ltn.kernel import step
from proto_ltn.kernel.choosing import narrowed
from proto_ltn.kernel.values import given_values

STEPS = 20


def write(path: Path, work: Callable[..., Any], inputs: list[Any], **extras: Any) -> None:
    """`work` gives one tensor. What it gives after `STEPS` calls is the result to compare."""
    function = tf.function(work, jit_compile=True, autograph=False)
    arguments = list(map(tf.constant, inputs))
    concrete = function.get_concrete_function(*arguments)
    variables = {id(variable.handle): variable for variable in concrete.variables}
    state = [variables.get(id(tensor), tensor).numpy() for tensor in concrete.captured_inputs]
    lowered = function.experimental_get_compiler_ir(*arguments)
    path.with_suffix(".mlir").write_text(lowered(stage="stablehlo"))
    header = lowered(stage="hlo").partition("\n")[0]
    updates = [list(map(int, pair)) for pair in re.findall(r"\{(\d+)\}: \((\d+),", header)]
    results = [function(*arguments).numpy() for _ in range(STEPS)]
    facts = json.dumps({"updates": updates, "steps": STEPS})
    np.savez_compressed(path, *inputs, *state, expected=results[-1], facts=facts, **extras)


def write_training(
    path: Path, model: ZeroShotModel, features: np.ndarray, labels: np.ndarray
) -> None:
    model.adapt(features, labels)
    model.prepare_to_train()
    model.epochs_done.assign(100)  # where every term has its full weight
    for weight in model.trainable_weights:  # Two values pack small.
        weight.assign(tf.sign(weight) * tf.math.reduce_std(weight))
    rows = np.linspace(0, len(labels) - 1, model.settings.batch_size).astype(int)
    batch = [features[rows], np.asarray(labels[rows], np.int32)]
    attributes = model.classes.attributes
    write(path, lambda x, y: model.train_step((x, y))["loss"], batch, attributes=attributes)


def write_episodes(path: Path, model: ProtoLTN) -> None:
    """One step of the settings' training, whose result is its gradient."""
    training: Any = model.fitter.choice
    episodes, start = training.climbed, training.starts
    given = given_values(narrowed(model.settings, model.classes, model.source), 1)

    def gradient(coordinates: tf.Tensor, *parts: tf.Tensor) -> tf.Tensor:
        whole = tf.nest.pack_sequence_as(episodes, parts)
        return tf.reduce_sum(
            step.climb(whole._replace(neighbours=episodes.neighbours), coordinates, given, start)[
                1
            ],
            0,
        )

    write(path, gradient, [start, *(part.numpy() for part in tf.nest.flatten(episodes))])


def main(place: str, stem: str, out: str) -> None:
    data, folder = load_dataset(place, stem), Path(out)
    features, labels = np.asarray(data.train.features), data.train.labels
    folder.mkdir()
    for kind in (ProtoLTN, CadaVAE, GraphPriorVAE):
        model = kind(data.classes, "paper", folds=0)
        write_training(folder / kind.__name__, model, features, labels)
    (folder / "settings.json").write_text(json.dumps(model.settings.as_dict()))
    default = ProtoLTN(data.classes)
    default.fit(features, labels)
    write_episodes(folder / "episodes", default)
    rows = np.asarray(data.train.features[:: len(labels) // 2048][:2048])
    write(folder / "scores", lambda x: default.scorer.score(x, default.class_table())[0], [rows])


if __name__ == "__main__":
    main(*sys.argv[1:])
