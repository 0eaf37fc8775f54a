"""Flags that several commands share."""

from __future__ import annotations

from typing import TYPE_CHECKING

from absl import flags

from common.data import catalogue
from experiments import cli
from experiments.recipes import MODELS, Recipe

if TYPE_CHECKING:
    from common.data.dataset import Dataset

FLAGS = flags.FLAGS


def define_features() -> None:
    flags.DEFINE_string("features", "res101", "The stem of the feature file in an xlsa17 folder.")


def define_backbone() -> None:
    flags.DEFINE_string(
        "backbone",
        catalogue.DEFAULT_BACKBONE,
        "The keras-hub preset that turns photos to features.",
    )


def define_data() -> None:
    names = ", ".join([catalogue.EMBEDDED, *catalogue.BENCHMARKS])
    flags.DEFINE_string("data", catalogue.EMBEDDED, f"{names}, or a folder.")
    define_features()
    define_backbone()


def define_set() -> None:
    flags.DEFINE_multi_string("set", [], "NAME=VALUE changes one setting, such as epochs=10.")


def define_seed() -> None:
    flags.DEFINE_integer(
        "seed", 0, "Fixes every random draw.", lower_bound=0, upper_bound=2**31 - 1
    )


def define_training() -> None:
    define_data()
    flags.DEFINE_enum("model", "proto_ltn", list(MODELS), "The model.")
    flags.DEFINE_string("recipe", "tuned", "tuned, paper, or a recipe file.")
    flags.DEFINE_string(
        "graph", "auto", "auto (the data set's own, if any), none, flat, or a file."
    )
    define_set()
    define_seed()


def recipe() -> Recipe:
    """The recipe that the flags name. Checks the data's paths too, before any slow import."""
    catalogue.locate(FLAGS.data, FLAGS.features, FLAGS.graph)
    return Recipe.named(FLAGS.recipe, FLAGS.model if FLAGS["model"].present else None, FLAGS.set)


def dataset(graph: str) -> Dataset:
    from common.data.load import load_dataset

    cli.start_tensorflow()
    return load_dataset(FLAGS.data, FLAGS.features, graph, FLAGS.backbone)
