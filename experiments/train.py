"""Trains a model, scores the test rows once, and saves the run.

  gzsl train
  gzsl train --data=CUB --model=graph_prior_vae --recipe=paper --out=run

Repeat the command to resume a run that was interrupted.
"""

import time

from absl import flags

from experiments.runs import folder as runs
from experiments.shared import cli, hardware, options

options.define_training()
flags.DEFINE_string("out", None, "The run folder. By default, one under runs/.")
flags.DEFINE_integer(
    "shots", 0, "Test rows of each unseen class to give as examples.", lower_bound=0
)
flags.DEFINE_string("unlabelled", None, "A pile: anything that predict reads, test or test_unseen.")
hardware.define_strategy("mirrored")
FLAGS = flags.FLAGS


def main() -> None:
    recipe = options.recipe()
    runs.check_folder(FLAGS.out)
    if FLAGS.unlabelled not in (None, "test", "test_unseen"):
        cli.existing(FLAGS.unlabelled, "unlabelled")
    start = time.perf_counter()
    with hardware.working(FLAGS.strategy, FLAGS.out) as out:
        data = options.dataset(FLAGS.graph, FLAGS.attributes, FLAGS.prompt)
        from experiments.runs.summary import summary
        from experiments.runs.zero_shot import Extras, train_among_workers

        extras, seconds = Extras(FLAGS.shots, FLAGS.unlabelled), time.perf_counter() - start
        folder, results = train_among_workers(data, recipe, FLAGS.seed, out, seconds, extras)
        print(f"{summary(results)}\nRun folder: {folder}")


if __name__ == "__main__":
    cli.run(main)
