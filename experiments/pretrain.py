"""Trains the default model's starting values again, on small problems cut from training rows.

  gzsl pretrain --data=CUB@features=res50 --data=my_folder --out=starting_values.json

The file takes the place of proto_ltn/kernel/starting_values.json. There is one table for texts,
one for photos that have SigLIP's features, and one for all else, and a table that none of the data
is for stays as it is. After a data set, @features= and @attributes= are as train's flags.
"""

import dataclasses
from pathlib import Path

from absl import flags

from common.errors import InputError, about
from common.files import write_text
from experiments.shared import cli, options
from experiments.shared.places import Place

flags.DEFINE_multi_string("data", [], "A data set's name, or a folder. Give several.")
options.define_features()
options.define_backbone()
options.define_tables()
options.define_graph()
options.define_seed()
flags.DEFINE_integer("problems", 1500, "How many to cut for each table.", lower_bound=1)
flags.DEFINE_integer("steps", 500, "Of Adam, each on 16 problems.", lower_bound=1)
flags.DEFINE_string("out", "starting_values.json", "The file to write.")
FLAGS = flags.FLAGS


def main() -> None:
    places = [Place.parse(text, ("features", "attributes")) for text in FLAGS.data]
    if not places:
        raise InputError("Give at least one --data.")
    cli.check_replaceable(out := Path(FLAGS.out).expanduser(), '{\n "attributes"')
    cli.start_tensorflow()
    import numpy as np

    from proto_ltn.kernel import pretraining, starting

    sets = [place.load() for place in places]
    sets = [dataclasses.replace(data, classes=data.classes.embedded(data.source)) for data in sets]
    tables = {kind: starting.shipped(kind) for kind in starting.DOUBTS}
    for kind in tables:
        own = [data for data in sets if starting.kind_of(data.source) == kind]
        random, problems = np.random.default_rng(FLAGS.seed), []
        for data in own:
            cli.say(f"Cutting problems from {data.description}.")
            with about(data.description):
                count = -(-FLAGS.problems // len(own))
                problems.append([pretraining.cut_problem(data, random) for _ in range(count)])
        if own:
            cli.say(f"Training the table for {kind}.")
            tables[kind] = pretraining.pretrain(problems, FLAGS.steps, random)
    write_text(out, starting.as_text(tables))
    print(f"Starting values: {out}")


if __name__ == "__main__":
    cli.run(main)
