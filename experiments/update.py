"""Adds classes, examples or unlabelled rows to a finished run, and writes a new run.

  gzsl update --run=run --examples=new_birds --out=run2
  gzsl update --run=run --add_classes=more_classes.csv --unlabelled=all_photos --out=run2

It needs no training data. --examples holds CLASS/* photos, or a samples.csv.
"""

import dataclasses

from absl import flags

from common.errors import InputError, about
from experiments.shared import cli, options

options.define_run()
options.define_tables()
flags.DEFINE_string("out", None, "The run folder to create.")
flags.DEFINE_string("add_classes", None, "A class table of further classes to recognise.")
flags.DEFINE_string("examples", None, "A folder of labelled photos or rows.")
flags.DEFINE_string("unlabelled", None, "Anything that predict reads.")
FLAGS = flags.FLAGS


def main() -> None:
    results, out = options.run_results(), cli.vacant(FLAGS.out)
    names = [name for name in ("add_classes", "examples", "unlabelled") if FLAGS[name].value]
    paths = {name: cli.existing(FLAGS[name].value, name) for name in names}
    if not paths:
        raise InputError("Give at least one of --add_classes, --examples and --unlabelled.")
    model = options.run_model()
    from common.readers.labelled import read_labelled
    from experiments.runs.updated import save_updated
    from experiments.shared import inputs

    before, examples, reading = len(model.classes), 0, options.reading(model.source.columns)
    if "add_classes" in paths:
        table = inputs.class_table_for(model, paths["add_classes"], reading.afresh())
        with about(paths["add_classes"]):
            model.adopt_classes(
                model.classes.extended(table.attributes.index, table.attributes, table.parents)
            )
        if model.source.class_ids and table.ids:  # An id that the run has keeps its class.
            ids = {**table.id_names[0], **model.source.class_ids}
            model.source = dataclasses.replace(model.source, class_ids=ids)
    if "examples" in paths:
        samples = read_labelled(paths["examples"], model.classes, model.source, reading.afresh())
        rows = samples.part("train")
        with about(paths["examples"]):
            model.adopt_classes(samples.classes)
            model.add_examples(samples.framed(rows), rows.labels)
        examples = len(rows)
    model.classes.require_evidence(model.seen | model.shown)
    if "unlabelled" in paths:
        model.add_unlabelled(inputs.repeatable_input(paths["unlabelled"], model.source, reading))
    change = {name: str(path) for name, path in paths.items()}
    save_updated(model, results, change, out)
    print(f"Classes added: {len(model.classes) - before}. Examples added: {examples}.")
    print(f"Run folder: {FLAGS.out}")


if __name__ == "__main__":
    cli.run(main)
