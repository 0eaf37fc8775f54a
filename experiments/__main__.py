"""`gzsl NAME` runs the binary `experiments/NAME.py`."""

import runpy
import sys

from common.errors import suggestion

COMMANDS = {
    "train": "Train a model, evaluate it and save the run",
    "update": "Add to a saved run or correct it, and fit it again",
    "suggest": "Name the rows that are most worth a label",
    "evaluate": "Score a saved run on labelled rows, and report its mistakes",
    "predict": "Classify rows, photos or texts",
    "compare": "Run models on data sets, and test their differences",
    "reproduce": "Rebuild the papers' tables",
    "tune": "Search for settings on validation folds",
    "study": "Measure what each ingredient is worth, on validation folds",
    "pretrain": "Train the default model's starting values again",
    "few_shot": "Learn new classes from a few examples",
    "extract": "Turn photos into features",
    "export": "Write a run as a SavedModel, or as an ONNX folder with a server",
    "serve": "Answer over HTTP",
    "benchmark": "Time gzsl beside its baselines",
}
USAGE = "\n".join(
    [
        "gzsl: generalized zero-shot learning.\n",
        "Usage: gzsl COMMAND [--help | FLAGS], or gzsl --version\n",
        *(f"  {name:<11}{summary}" for name, summary in COMMANDS.items()),
    ]
)


def main() -> None:
    name = sys.argv[1].replace("few-shot", "few_shot") if len(sys.argv) > 1 else "--help"
    if name in ("--help", "-h", "help"):
        print(USAGE)
    elif name in ("--version", "version"):
        from importlib.metadata import version

        print(f"gzsl {version('gzsl')}")
    elif name in COMMANDS:
        del sys.argv[1]
        runpy.run_module(f"experiments.{name}", run_name="__main__", alter_sys=True)
    else:
        sys.exit(f"gzsl: there is no command {name!r}.{suggestion(name, COMMANDS)}\n\n{USAGE}")


if __name__ == "__main__":
    main()
