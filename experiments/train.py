"""Trains a model, scores the test rows once, and saves the run.

  gzsl train
  gzsl train --data=CUB --model=graph_prior_vae --recipe=paper --out=run

Repeat the command to resume a run that was interrupted.
"""

import time

from absl import flags

from experiments.runs import folder as runs
from experiments.shared import cli, options

options.define_training()
flags.DEFINE_string("out", None, "The run folder. By default, one under runs/.")
FLAGS = flags.FLAGS


def main() -> None:
    recipe = options.recipe()
    runs.check_folder(FLAGS.out)
    start = time.perf_counter()
    data = options.dataset(FLAGS.graph)
    from experiments.runs.zero_shot import summary, train

    folder, results = train(data, recipe, FLAGS.seed, FLAGS.out, time.perf_counter() - start)
    print(f"{summary(results)}\nRun folder: {folder}")


if __name__ == "__main__":
    cli.run(main)
