"""Writes a run as a folder that answers without gzsl.

  gzsl export --run=run --out=server --format=onnx
  gzsl export --run=run --out=saved_model

The first holds its own small server, and needs no TensorFlow. The second needs only TensorFlow.
See docs/serving.md.
"""

from absl import flags

from common.files import atomic
from experiments.shared import cli, options

options.define_run()
flags.DEFINE_string("out", None, "The folder to create.")
flags.DEFINE_enum("format", "saved_model", ["saved_model", "onnx"], "What to write.")
FLAGS = flags.FLAGS


def main() -> None:
    options.run_results()
    out, model = cli.vacant(FLAGS.out), options.run_model()
    with atomic(out) as draft:
        if FLAGS.format == "onnx":
            from common.serving.export import export_onnx

            takes = export_onnx(model, draft)
            summary = f"ONNX folder: {FLAGS.out}\nIts serve.py takes {takes}."
        else:
            from common.export import export_saved_model

            signatures = ", ".join(export_saved_model(model, draft))
            summary = f"SavedModel: {FLAGS.out}\nSignatures: {signatures}"
    print(summary)


if __name__ == "__main__":
    cli.run(main)
