"""Answers over HTTP, with a page to try it on.

  gzsl serve --run=run --port=8000
  gzsl serve --model=onnx_folder

A run is first converted, as by `gzsl export --format=onnx`. See docs/serving.md.
"""

import subprocess
import sys
import tempfile
from pathlib import Path

from absl import flags

from common.errors import InputError
from experiments.shared import cli, options

options.define_run()
flags.DEFINE_string("model", None, "A folder from export --format=onnx, in place of --run.")
flags.DEFINE_string("host", "127.0.0.1", "Where to listen. 0.0.0.0 lets other machines in.")
flags.DEFINE_integer("port", 8000, "0 takes any that is free.", lower_bound=0, upper_bound=65535)
FLAGS = flags.FLAGS


def main() -> None:
    if bool(FLAGS.run) == bool(FLAGS.model):
        raise InputError("Give either --run or --model.")
    from common.serving.app import serve
    from common.serving.predictor import Predictor

    with tempfile.TemporaryDirectory() as scratch:
        folder = _exported(Path(scratch)) if FLAGS.run else cli.existing(FLAGS.model, "model")
        predictor = Predictor(folder)
        predictor.wait()
    serve(predictor, FLAGS.host, FLAGS.port)


def _exported(folder: Path) -> Path:
    """In another process, so that the server does not hold TensorFlow's memory."""
    options.run_results()
    cli.say("Converting the run to ONNX.")
    given = [f"--{name}={v}" for name in ("import", "backbone") for v in FLAGS[name].value or ()]
    command = ["-m", "experiments.export", f"--run={FLAGS.run}", f"--out={folder}", "--format=onnx"]
    if code := subprocess.call([sys.executable, "-P", *command, *given], stdout=subprocess.DEVNULL):
        sys.exit(code)
    return folder


if __name__ == "__main__":
    cli.run(main)
