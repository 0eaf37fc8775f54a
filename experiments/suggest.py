"""Names the rows that are most worth a label, best first, as CSV.

  gzsl suggest --run=run --input=all_photos --count=20

Label them, give them to `gzsl update --examples`, and ask again. Rows that the run has a label for
are left out.
"""

import sys

from absl import flags

from common.errors import InputError
from common.limits import LIMITS
from experiments.shared import cli, options, tables

options.define_run()
options.define_tables()
flags.DEFINE_string("input", None, "Anything that predict reads.")
flags.DEFINE_integer(
    "count", 20, "How many rows to name.", lower_bound=1, upper_bound=LIMITS["suggestions"]
)
FLAGS = flags.FLAGS


def main() -> None:
    path = cli.existing(FLAGS.input, "input")
    options.run_results()
    model = options.run_model()
    from experiments.shared.inputs import open_input

    reading = options.reading(model.source.columns)
    queries = open_input(path, model.source, reading)
    lines = queries.named(model.suggest(lambda: queries.blocks, FLAGS.count))
    reading.announce()
    if lines.empty:
        raise InputError(f"{path} has no rows that lack a label.")
    lines["probability"] = [f"{chance:.6g}" for chance in lines["probability"].tolist()]
    tables.write_csv(
        [lines.columns, *zip(*(lines[c].tolist() for c in lines), strict=True)], sys.stdout
    )


if __name__ == "__main__":
    cli.run(main)
