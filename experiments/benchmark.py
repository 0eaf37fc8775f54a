"""Times gzsl beside its baselines, alternately in one run, and prints a table of medians.

  gzsl benchmark --data=CUB
  gzsl benchmark --suite=scale

Run it on an idle machine. The scale suite writes 3 GB of generated data to a temporary folder.
"""

import importlib.util
import tempfile
from pathlib import Path

from absl import flags

from common import catalogue
from common.errors import InputError
from experiments.shared import cli, options, tables
from experiments.shared.allocator import reusing_memory

options.define_data()
flags.DEFINE_multi_enum(
    "suite",
    ["training", "serving"],
    ["training", "serving", "encoders", "server", "scale"],
    "What to time.",
)
flags.DEFINE_integer("repeats", 3, "Timed rounds. The scale suite always has one.", lower_bound=1)
FLAGS = flags.FLAGS


def main() -> None:
    catalogue.locate(FLAGS.data, FLAGS.features)
    if "encoders" in FLAGS.suite and not importlib.util.find_spec("transformers"):
        raise InputError(
            'The encoders suite needs: pip install ".[images]" transformers torchvision'
        )
    data = options.dataset("auto")
    from experiments.benchmarks import encoders, scale, server, serving, training
    from experiments.benchmarks.timing import alternately

    product = training.square_product()
    # The best of several, since a yardstick that was disturbed would flatter every share of it.
    rate = product.operations / min(alternately([product], 1)[0].seconds for _ in range(8))
    rows = [["Work", "Seconds", "Speed against the group's first", "Matrix rate", "Peak GB"]]
    for suite in FLAGS.suite:
        with tempfile.TemporaryDirectory() as scratch, reusing_memory():
            once = suite == "scale"
            groups = {
                "training": training.training(data, Path(scratch)),
                "serving": serving.serving(data, Path(scratch)),
                "encoders": encoders.encoders(Path(scratch)),
                "server": server.server(data, Path(scratch)),
                "scale": scale.scale(Path(scratch)),
            }[suite]
            for group in groups:
                cli.say(f"Timing: {'; '.join(work.label for work in group)}")
                timings = alternately(group, 1 if once else FLAGS.repeats, warm_up=not once)
                rows += [
                    [
                        work.label,
                        f"{seconds:.2f}",
                        f"{timings[0].seconds / seconds:.2f}x" if len(group) > 1 else "",
                        f"{work.operations / seconds / rate:.0%}" if work.operations else "",
                        f"{memory / 1e9:.2f}",
                    ]
                    for work, seconds, memory in timings
                ]
    print(tables.markdown(rows))
    print(f"\nData: {data.description}. Matrix rate: {rate / 1e9:.0f} GFLOP/s in float32.")


if __name__ == "__main__":
    cli.run(main)
