"""Searches for settings by H on validation folds, and writes the best as OUT/recipe.toml.

  gzsl tune --data=CUB --model=graph_prior_vae --trials=40 --out=tuning
  gzsl train --data=CUB --recipe=tuning/recipe.toml

Repeat the command to resume, or run it several times at once on one --storage. Settings given
with --set stay fixed. The first trial is the recipe as it stands, and no test row is read.
"""

from pathlib import Path

from absl import flags

from common.errors import InputError
from common.files import write_text
from experiments.shared import cli, options

options.define_training()
flags.DEFINE_integer("trials", 30, "Trials in all, counting earlier ones.", lower_bound=1)
flags.DEFINE_enum("sampler", "tpe", ["tpe", "random"], "Optuna's default, or the papers' search.")
flags.DEFINE_string("storage", None, "A database URL or a shared file. By default, one in --out.")
flags.DEFINE_string("out", None, "The folder for recipe.toml. By default, one under runs/.")
FLAGS = flags.FLAGS


def main() -> None:
    recipe = options.recipe()
    data = options.dataset(FLAGS.graph, FLAGS.attributes, FLAGS.prompt)
    from experiments.runs import tuning

    name = tuning.study_name(data, recipe, FLAGS.seed)
    out = Path(FLAGS.out or f"runs/{name}").expanduser()
    path, heading = out / "recipe.toml", f"# Written by gzsl tune for the study {name}.\n"
    if path.exists() and not path.read_bytes().startswith(heading.encode()):
        raise InputError(f"{path} belongs to another search. Choose another --out.")
    out.mkdir(parents=True, exist_ok=True)
    study = tuning.open_study(name, FLAGS.storage or str(out / "study.journal"))
    best, harmonic = tuning.search(study, data, recipe, FLAGS.seed, FLAGS.trials, FLAGS.sampler)
    write_text(path, f"{heading}# Validation H {100 * harmonic:.2f}.\n{best.as_toml()}")
    print(f"Validation H {100 * harmonic:.2f}\nRecipe: {path}")


if __name__ == "__main__":
    cli.run(main)
