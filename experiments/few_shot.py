"""Trains few-shot PROTO-LTN on some classes, and scores episodes of classes it never saw.

  gzsl few_shot --data=CUB --ways=5 --shots=1 --shots=5
  gzsl few_shot --data=omniglot_folder --ways=5 --ways=20

--data is any data set with test rows of unseen classes, or a folder of small images. One model
is trained, and scored for every pair of --ways and --shots.
"""

import itertools
import time

from absl import flags

from common import catalogue
from experiments.runs import folder as runs
from experiments.shared import cli, hardware, models, options
from experiments.shared.recipes import parse_assignments

options.define_data()
flags.DEFINE_multi_integer("ways", [5], "Classes in a test episode.", lower_bound=2)
flags.DEFINE_multi_integer("shots", [1], "Examples given for each class.", lower_bound=1)
flags.DEFINE_integer("episodes", 1000, "Test episodes.", lower_bound=2, upper_bound=1_000_000)
flags.DEFINE_integer(
    "epochs", None, "Of 100 training episodes. By default 2, or 50 for images.", lower_bound=1
)
flags.DEFINE_integer("image_size", 28, "The side of an image.", lower_bound=16, upper_bound=256)
options.define_set()
options.define_seed()
flags.DEFINE_string("out", None, "The run folder. By default, one under runs/.")
hardware.define_strategy("mirrored")
FLAGS = flags.FLAGS


def main() -> None:
    changes = parse_assignments(FLAGS.set)
    models.light_object("proto_ltn.settings:FewShotSettings")().replace(**changes)
    catalogue.locate(FLAGS.data, FLAGS.features)
    runs.check_folder(FLAGS.out)
    start = time.perf_counter()
    with hardware.working(FLAGS.strategy, FLAGS.out) as out:
        from experiments.runs import episodic

        problem = episodic.load_problem(
            FLAGS.data,
            FLAGS.image_size,
            FLAGS.seed,
            FLAGS.features,
            backbone=FLAGS.backbone,
            **options.of_tables(),
        )
        plan = episodic.Plan(
            list(itertools.product(FLAGS.ways, FLAGS.shots)),
            FLAGS.episodes,
            FLAGS.epochs,
            changes,
            FLAGS.seed,
        )
        folder, results = episodic.run(problem, plan, out, time.perf_counter() - start)
    for task in results["tasks"]:
        print(
            f"{task['ways']}-way {task['shots']}-shot: "
            f"{task['accuracy']:.2f} ± {task['interval']:.2f}"
            f"  (nearest mean of the raw input: {task['nearest_mean']:.2f})"
        )
    print(f"Run folder: {folder}")


if __name__ == "__main__":
    cli.run(main)
