"""Measures what each ingredient or reading is worth, on validation folds. No test row is read.

gzsl study --name=kernel --data=CUB
"""

from typing import Any

from absl import flags

from common import catalogue
from experiments.papers.studies import STUDIES, Variant
from experiments.shared import cli, options, tables

flags.DEFINE_enum("name", "kernel", list(STUDIES), "The study.")
options.define_data()
options.define_seed()
FLAGS = flags.FLAGS


def main() -> None:
    catalogue.locate(FLAGS.data, FLAGS.features)
    data = options.dataset("auto")
    from common.evaluation.metrics import FIGURES

    shown = FIGURES | {"curve_area": "Area"}
    rows = [["Variant", *shown.values()]]
    for variant in STUDIES[FLAGS.name]:
        figures = _measure(data.with_graph(variant.graph), variant)
        rows.append([variant.label, *(f"{100 * figures[name]:.1f}" for name in shown)])
        cli.say(" ".join(rows[-1]))
    print(tables.markdown(rows), f"\nValidation folds of {data.description}.", sep="\n")


def _measure(data: Any, variant: Variant) -> dict[str, float]:
    from experiments.runs.tuning import validate
    from proto_ltn import ProtoLTN, transductive

    if not variant.transductive_weight:
        return validate(variant.recipe.create(data, FLAGS.seed), data.train)
    settings = variant.recipe.settings().as_dict()
    axioms = {transductive: variant.transductive_weight}
    model = ProtoLTN(data.classes, axioms=axioms, seed=FLAGS.seed, **settings)
    model.transductive = True  # so each fold's model reads its held-out rows, without their labels
    return validate(model, data.train)


if __name__ == "__main__":
    cli.run(main)
