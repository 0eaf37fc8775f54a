"""A data set on the command line, with options of its own: `CUB@features=res50@splits=10`."""

from collections.abc import Sequence
from typing import TYPE_CHECKING, NamedTuple

from absl import flags

from common import catalogue
from common.errors import InputError
from experiments.shared import options

if TYPE_CHECKING:
    from common.data.dataset import Dataset

FLAGS = flags.FLAGS


class Place(NamedTuple):
    data: str
    features: list[str]
    attributes: str | None
    splits: int

    @classmethod
    def parse(cls, text: str, names: Sequence[str]) -> Place:
        """It may have the options `names`."""
        given: dict[str, str] = {}
        while (last := text.rpartition("@"))[2].startswith(tuple(f"{name}=" for name in names)):
            text, given = last[0], dict([last[2].split("=", 1)]) | given
        if not given.get("splits", "0").isdecimal():
            raise InputError(f"@splits takes a whole number. Received {given['splits']!r}.")
        features = given["features"].split("+") if "features" in given else FLAGS.features
        catalogue.locate(text, features, FLAGS.graph)
        return cls(text, features, given.get("attributes"), int(given.get("splits", 0)))

    def load(self) -> Dataset:
        from common.readers.load import load_dataset

        arguments = self.data, self.features, FLAGS.graph, FLAGS.backbone
        return load_dataset(*arguments, attributes=self.attributes, **options.of_tables())
