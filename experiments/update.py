"""Edits what a finished run knows, fits it again, and writes a new run.

  gzsl update --run=run --examples=new_birds --out=run2
  gzsl update --run=run --add_classes=more_classes.csv --unlabelled=all_photos --out=run2
  gzsl update --run=run --rename="cat=house cat" --remove_classes=dog,fox --forget=bad --out=run2

A run keeps its rows' features, so this needs no training data, and ends where train would.
--examples holds CLASS/* photos, or a samples.csv. Changes apply in the order of the flags below.
"""

from absl import flags

from common.errors import InputError
from experiments.shared import cli, options

options.define_run()
options.define_tables()
flags.DEFINE_string("out", None, "The run folder to create.")
flags.DEFINE_list("remove_classes", None, "Classes to remove, with their rows: A,B.")
flags.DEFINE_multi_string("rename", None, "OLD=NEW. If NEW exists, the two are merged.")
flags.DEFINE_string(
    "add_classes", None, "A class table. It replaces the description of a known class."
)
flags.DEFINE_string("forget", None, "Rows to withdraw: anything that predict reads.")
flags.DEFINE_string("examples", None, "Labelled photos or rows. A label replaces an earlier one.")
flags.DEFINE_string("unlabelled", None, "Anything that predict reads.")
FLAGS = flags.FLAGS
_PATHS = ("add_classes", "forget", "examples", "unlabelled")


def main() -> None:
    results, out = options.run_results(), cli.vacant(FLAGS.out)
    paths = {name: cli.existing(FLAGS[name].value, name) for name in _PATHS if FLAGS[name].value}
    if not (paths or FLAGS.remove_classes or FLAGS.rename):
        raise InputError(
            "Give at least one of --add_classes, --examples, --unlabelled, --rename, "
            "--remove_classes and --forget."
        )
    model = options.run_model()
    from experiments.runs.updated import Changes, update

    changes = Changes(FLAGS.remove_classes or (), FLAGS.rename or (), **paths)
    reading = options.reading(model.source.columns)
    lines = update(model, cli.existing(FLAGS.run, "run"), results, changes, reading, out)
    print(*lines, f"Run folder: {FLAGS.out}", sep="\n")


if __name__ == "__main__":
    cli.run(main)
