"""The baselines' settings. All train on every class, and have no use for the prototype head."""

import dataclasses
from collections.abc import Mapping, Sequence
from typing import Any, ClassVar

from common.settings import ZeroShotSettings, setting


@dataclasses.dataclass(frozen=True)
class BaselineSettings(ZeroShotSettings):
    UNUSED: ClassVar[tuple[str, ...]] = (
        *("power", "scaling", "shrinkage", "attribute_power", "attribute_scaling"),
    )

    few_rows: int | None = setting(0, least=0)


@dataclasses.dataclass(frozen=True)
class ClosedFormSettings(BaselineSettings):
    UNUSED = (*BaselineSettings.UNUSED, "epochs", "batch_size", "learning_rate", "amsgrad")


@dataclasses.dataclass(frozen=True)
class NamesSettings(ClosedFormSettings):
    UNUSED = (
        *ClosedFormSettings.UNUSED,
        *("offset", "directions", "mean_share", "crowding", "description_strength", "neighbours"),
    )


@dataclasses.dataclass(frozen=True)
class ESZSLSettings(ClosedFormSettings):
    GRID: ClassVar[Mapping[str, Sequence[Any]]] = {
        "feature_ridge": (0.001, 0.01, 0.1, 1.0, 10.0, 100.0, 1000.0),
        "attribute_ridge": (0.001, 0.01, 0.1, 1.0, 10.0, 100.0, 1000.0),
    }

    feature_ridge: float | None = setting(None, above=0)
    attribute_ridge: float | None = setting(None, above=0)


@dataclasses.dataclass(frozen=True)
class ALESettings(BaselineSettings):
    epochs: int = setting(10, least=1)
    learning_rate: float = setting(3e-3, above=0)


@dataclasses.dataclass(frozen=True)
class ClassNormSettings(BaselineSettings):
    epochs: int = setting(25, least=1)
    learning_rate: float = setting(5e-4, above=0)
    hidden_units: int = setting(1024, least=1, most=65_536)
