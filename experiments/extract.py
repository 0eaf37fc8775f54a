"""Turns a folder of photos into features.

  gzsl extract --images=birds/images --out=bird_features

It writes features.npy, samples.csv (each photo's class folder and path) and features.json (the
backbone). With an attribute table added, that is a folder for `gzsl train --data`.
"""

from pathlib import Path

from absl import flags

from common.errors import InputError
from common.files import atomic
from experiments.shared import cli, hardware, options, tables

flags.DEFINE_string("images", None, "A folder of photos, or of a folder for each class.")
options.define_backbone()
flags.DEFINE_string("out", None, "The folder to create.")
hardware.define_strategy()
FLAGS = flags.FLAGS


def main() -> None:
    images, out = cli.existing(FLAGS.images, "images"), cli.vacant(FLAGS.out)
    if not images.is_dir():
        raise InputError(f"--images: {images} is not a folder.")
    with hardware.sharing(FLAGS.strategy, str(out)) as folder:
        _extract(images, Path(folder))


def _extract(images: Path, out: Path) -> None:
    cli.start_tensorflow()
    import numpy as np

    from common.encoders.backbone import Backbones
    from common.readers.npy import write_source
    from common.readers.photo_folders import printable, sorted_photos
    from common.reading import Reading

    reading = Reading()
    paths, names, parts = sorted_photos(images, reading)
    reading.announce()
    backbone = Backbones(FLAGS.backbone)
    features = np.concatenate(list(backbone.features(paths)))
    ids = [printable(path.relative_to(images).as_posix()) for path in paths]
    columns = {"class": names, "id": ids}
    if any(parts):
        columns["split"] = [part or "unlabelled" for part in parts]
    with atomic(out) as draft:
        draft.mkdir()
        np.save(draft / "features.npy", features)
        write_source(draft / "features.npy", backbone.source)
        with (draft / "samples.csv").open("w", encoding="utf-8", newline="") as file:
            tables.write_csv([columns, *zip(*columns.values(), strict=True)], file)
    print(f"{len(paths):,} photos, {features.shape[1]} features each: {FLAGS.out}")


if __name__ == "__main__":
    cli.run(main)
