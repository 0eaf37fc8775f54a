"""Flags that several commands share."""

import dataclasses
from typing import TYPE_CHECKING, Any

from absl import flags

from common import catalogue
from common.data.columns import Columns
from common.reading import Reading
from common.settings import FALSE_ALARMS
from experiments.runs import folder as runs
from experiments.shared import cli, models
from experiments.shared.recipes import Recipe

if TYPE_CHECKING:
    from common.data.dataset import Dataset

FLAGS = flags.FLAGS


def define_features() -> None:
    flags.DEFINE_multi_string(
        "features", ["res101"], "The stem of a feature file in an xlsa17 folder."
    )


def define_backbone() -> None:
    flags.DEFINE_multi_string(
        "backbone",
        None,
        "A model on the hub (NAME or NAME@REVISION) or in a folder. By default DINOv2 (with "
        "SigLIP for names alone) or MiniLM, in the language of the data.",
    )


def define_graph() -> None:
    flags.DEFINE_string(
        "graph", "auto", "auto (the data set's own, if any), none, flat, or a file."
    )


def define_tables() -> None:
    flags.DEFINE_string("label_column", None, "The header above the rows' classes.")
    flags.DEFINE_multi_string("text_column", None, "The header above texts. Several are joined.")
    flags.DEFINE_string("photo_column", None, "The header above photos' paths.")
    flags.DEFINE_list("ignore_columns", None, "Headers to leave out of every table: A,B.")
    flags.DEFINE_string(
        "encoding", None, "That of text files, such as cp1250. By default, detected."
    )


def of_tables() -> dict[str, Any]:
    """Those flags, as `load_dataset` takes them."""
    names = ("label_column", "text_column", "photo_column", "ignore_columns", "encoding")
    return {name: FLAGS[name].value for name in names}


def reading(remembered: Columns, usual_encoding: str | None = None) -> Reading:
    """Those flags, for the files that are given to a run with the `remembered` columns."""
    *told, encoding = of_tables().values()
    return Reading(Columns.of(*told), encoding or usual_encoding, remembered)


def define_data() -> None:
    names = ", ".join([catalogue.EMBEDDED, *catalogue.BENCHMARKS])
    flags.DEFINE_string("data", catalogue.EMBEDDED, f"{names}, or a folder.")
    define_features()
    define_backbone()
    define_tables()


def define_set() -> None:
    flags.DEFINE_multi_string("set", [], "NAME=VALUE changes one setting, such as epochs=10.")


def define_seed() -> None:
    flags.DEFINE_integer(
        "seed", 0, "Fixes every random draw.", lower_bound=0, upper_bound=2**31 - 1
    )


def define_training() -> None:
    define_data()
    flags.DEFINE_string("model", "proto_ltn", f"{', '.join(models.MODELS)}, or module:Class.")
    flags.DEFINE_multi_string("axiom", [], "module:function=WEIGHT adds an axiom to proto_ltn.")
    flags.DEFINE_string("recipe", "tuned", "tuned, paper, or a recipe file.")
    flags.DEFINE_string(
        "attributes", None, "A class table, a splits file or names, in place of the data's own."
    )
    flags.DEFINE_multi_string(
        "prompt", None, 'Such as "a satellite photo of {}". Several are averaged.'
    )
    define_graph()
    define_set()
    define_seed()


def recipe() -> Recipe:
    """The recipe that the flags name. Checks the data's paths too, before any slow import."""
    catalogue.locate(FLAGS.data, FLAGS.features, FLAGS.graph)
    if FLAGS.attributes not in (None, "names"):
        cli.existing(FLAGS.attributes, "attributes")
    named = Recipe.named(FLAGS.recipe, FLAGS.model if FLAGS["model"].present else None, FLAGS.set)
    for axiom in FLAGS.axiom:
        models.parse_axiom(axiom)
    return dataclasses.replace(named, axioms=tuple(FLAGS.axiom))


def define_run() -> None:
    flags.DEFINE_string("run", None, "The run folder.")
    flags.DEFINE_multi_string("import", [], "A module with the run's own model or axioms.")
    flags.DEFINE_multi_string("backbone", None, "Where one of the run's pretrained models now is.")


def define_false_alarms() -> None:
    flags.DEFINE_float(
        "false_alarms", FALSE_ALARMS, "The share of ordinary inputs that may be called unknown."
    )
    flags.register_validator("false_alarms", lambda v: 0 < v < 1, "must lie between 0 and 1")


def define_precision() -> None:
    flags.DEFINE_float(
        "precision", None, "Such as 0.95: answer only as finely as is that reliable."
    )
    flags.register_validator(
        "precision", lambda value: value is None or 0 < value < 1, "must lie between 0 and 1"
    )


def run_results() -> dict[str, Any]:
    """Checks that `--run` is a finished zero-shot run, before any slow import."""
    return runs.check_zero_shot_run(cli.existing(FLAGS.run, "run"))


def run_model() -> Any:
    """Loads `--run`'s model. Of the user's code, only what `--import` names is run."""
    cli.start_tensorflow()
    for name in FLAGS["import"].value or ():
        models.users_module(name)
    from common import devices

    model = devices.alone(lambda: runs.load_model(cli.existing(FLAGS.run, "run") / runs.MODEL))
    if FLAGS.backbone and hasattr(model, "relocate"):  # A few-shot run's source is in its results.
        model.relocate(FLAGS.backbone)
    return model


def dataset(graph: str, attributes: str | None = None, prompt: list[str] | None = None) -> Dataset:
    from common.readers.load import load_dataset

    cli.start_tensorflow()
    return load_dataset(
        FLAGS.data, FLAGS.features, graph, FLAGS.backbone, attributes, prompt=prompt, **of_tables()
    )
