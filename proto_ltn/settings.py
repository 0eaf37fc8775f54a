"""PROTO-LTN's settings."""

import dataclasses
from collections.abc import Mapping
from typing import Any, ClassVar

from common.errors import InputError
from common.settings import CONDITIONING_SPACE, Figures, Settings, ZeroShotSettings, setting

_WEIGHTS = (r"(?=.*[1-9])\d*\.?\d+(,\d*\.?\d+)+", "a number for each view, such as 1,0.3")
_SCALINGS = (r"(?=.*[1-9])\d*\.?\d+(,\d*\.?\d+){3}", "four numbers, such as 1,0,0,0.5")


@dataclasses.dataclass(frozen=True)
class LogicSettings(Settings):
    """`isOfClass` and the knowledge base, which the zero-shot and few-shot models share."""

    predicate: str = setting("euclidean", choices=("euclidean", "cosine", "relation"))
    alpha: float = setting(1.0, above=0)
    exclusive: bool = setting(False)
    negative_weight: float = setting(0.0, least=0)
    p_forall: float = setting(2.0, least=1)
    p_agg: float = setting(1.0, above=0)

    def require_contrast(self, reason: str) -> None:
        if not self.exclusive and not self.negative_weight:
            raise InputError(f"{reason} Set negative_weight above 0, or exclusive=true.")

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.predicate == "relation":
            self.require_contrast("A learned predicate could simply call everything true.")


@dataclasses.dataclass(frozen=True)
class ProtoLTNSettings(LogicSettings, ZeroShotSettings):
    PAPER: ClassVar[Mapping[str, Any]] = {
        # Stated in the paper.
        "grounding": "network",
        "epochs": 30,
        "batch_size": 64,
        "p_forall": 2,
        "p_agg": 1,
        "negative_weight": 0,
        "offset": 0,
        "few_rows": 0,
        # Not stated: from the authors' code.
        "hidden_units": 1600,
        # Not stated: a point of the authors' search grid that gives their figures on CUB.
        # For AWA2, APY and SUN it is a guess.
        "learning_rate": 1e-4,
        "alpha": 1e-4,
        "l2": 1e-5,
        # Not in the paper: one fold, for the temperature. It changes no ranking.
        "folds": 1,
    }
    PUBLISHED: ClassVar[Mapping[str, Figures]] = {
        "AWA2": (67.6, 32.0, 83.7, 46.2),
        "CUB": (48.8, 20.8, 54.3, 30.0),
        "APY": (35.0, 17.1, 66.2, 27.21),
        "SUN": (60.4, 20.4, 36.8, 26.2),
    }

    grounding: str = setting("kernel", choices=("kernel", "network", "names"))
    taxonomy_weight: float = setting(0.0, least=0)
    # The network grounding.
    hidden_units: int = setting(1600, least=1, most=65_536)
    l2: float = setting(1e-5, least=0)
    # The kernel grounding.
    steps: int = setting(15, least=0, most=10_000)
    ridge: float | None = setting(None, least=1e-5)
    kernel_width: float | None = setting(None, least=0.01)
    scaling_weights: str | None = setting(None, pattern=_SCALINGS)
    graph_weight: float | None = setting(None, least=0)
    text_weight: float | None = setting(None, least=0)
    word_share: float | None = setting(None)
    miss_shrinkage: float | None = setting(None, least=0)
    view_weights: str | None = setting(None, pattern=_WEIGHTS)
    column_share: float | None = setting(None, least=0, most=1)
    stray_share: float | None = setting(None, least=0, most=1)
    # A class's prior.
    fade: float | None = setting(None, above=0)
    spread: float | None = setting(None, above=-1)
    miss_bonus: float | None = setting(None)
    restraint: float | None = setting(None)
    # The conjuncts of isOfClass.
    cosine: float | None = setting(None, least=0, most=1)
    tail: float | None = setting(None, least=0)
    attribute_model: str | None = setting(None, choices=("bayes", "linear"))
    bayes_share: float | None = setting(None, least=0, most=1)
    attribute_weight: float | None = setting(None, least=0)
    name_weight: float | None = setting(None, least=0)

    def search_space(self) -> dict[str, Any]:
        if self.grounding == "network":  # the authors' grid
            return {
                "learning_rate": [1e-4, 1e-5],
                "alpha": [1e-3, 1e-4, 1e-5],
                "l2": [1e-3, 1e-4, 1e-5],
            }
        return dict(CONDITIONING_SPACE)  # Episodes train the others.

    @classmethod
    def migrated(cls, saved: dict[str, Any], version: int) -> dict[str, Any]:
        if version == 1:
            saved = saved | {
                "mean_share": 0,
                "spread": 0,
                "stray_share": 0,
                "attribute_weight": 0,
                "attribute_model": "linear",
            }
            if saved["grounding"] == "network" or saved["predicate"] == "relation":
                saved |= {"crowding": 0, "directions": saved["predicate"] == "cosine"}
        return super().migrated(saved, version)


@dataclasses.dataclass(frozen=True)
class FewShotSettings(LogicSettings):
    exclusive: bool = setting(True)
    learning_rate: float = setting(1e-3, above=0)
    amsgrad: bool = setting(False)

    def __post_init__(self) -> None:
        super().__post_init__()
        self.require_contrast("The affirmative axiom alone maps every example to one point.")
