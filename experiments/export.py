"""Writes a run as a SavedModel that needs only TensorFlow.

  gzsl export --run=run --out=saved_model

Its default signature takes `features` [rows, width]. A model trained on photos also has `photos`,
which takes a batch of JPEG or PNG files' bytes, and one trained on texts has `texts`.
"""

from absl import flags

from common.files import atomic
from experiments.shared import cli, options

options.define_run()
flags.DEFINE_string("out", None, "The folder to create.")
FLAGS = flags.FLAGS


def main() -> None:
    options.run_results()
    out, model = cli.vacant(FLAGS.out), options.run_model()
    from common.export import export_saved_model

    with atomic(out) as draft:
        signatures = export_saved_model(model, draft)
    print(f"SavedModel: {FLAGS.out}\nSignatures: {', '.join(signatures)}")


if __name__ == "__main__":
    cli.run(main)
