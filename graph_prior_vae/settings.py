"""The two VAEs' settings."""

import dataclasses
from collections.abc import Mapping
from typing import Any, ClassVar

from common.settings import CONDITIONING_SPACE, Figures, ZeroShotSettings, setting

STATED_CLASSIFIER_EPOCHS = 20


@dataclasses.dataclass(frozen=True)
class CadaVAESettings(ZeroShotSettings):
    PAPER: ClassVar[Mapping[str, Any]] = {
        # Stated in section 4.1 of the graph-prior paper.
        "epochs": 100,
        "batch_size": 50,
        "learning_rate": 1.5e-4,
        "latent_units": 64,
        "feature_encoder_units": 1560,
        "feature_decoder_units": 1660,
        "attribute_encoder_units": 1450,
        "attribute_decoder_units": 660,
        "kl_rate": 0.003,
        "cross_rate": 0.045,
        "wasserstein_rate": 0.55,
        "ramp_speed": 1,
        "classifier": "logistic",
        "classifier_epochs": STATED_CLASSIFIER_EPOCHS,
        "offset": 0,
        "few_rows": 0,
        # Not stated: from CADA-VAE's code.
        "inputs": "min_max",
        "sampler": "authors",
        "amsgrad": True,
        # Not in the paper: one fold, for the temperature. It changes no ranking.
        "folds": 1,
    }
    PUBLISHED: ClassVar[Mapping[str, Figures]] = {
        "CUB": (None, 51.6, 53.5, 52.4),
        "SUN": (None, 47.2, 35.7, 40.6),
    }
    PLOT: ClassVar[str] = "graph"

    epochs: int = setting(20, least=1)
    learning_rate: float = setting(4e-4, above=0)
    inputs: str = setting("whitened", choices=("whitened", "min_max"))
    components: int = setting(512, least=1)
    latent_units: int = setting(128, least=1, most=4_096)
    feature_encoder_units: int = setting(256, least=1, most=65_536)
    feature_decoder_units: int = setting(2048, least=1, most=65_536)
    attribute_encoder_units: int = setting(2048, least=1, most=65_536)
    attribute_decoder_units: int = setting(256, least=1, most=65_536)
    sampler: str = setting("authors", choices=("authors", "textbook"))
    bfloat16: bool = setting(True)
    kl_rate: float = setting(0.003, least=0)
    cross_rate: float = setting(0.045, least=0)
    wasserstein_rate: float = setting(0.1, least=0)
    ramp_speed: float = setting(5.0, above=0)
    classifier: str = setting("decoded", choices=("decoded", "logistic"))
    crowding: float = setting(0.1, least=0)
    mean_share: float = setting(0.5, least=0, most=0.99)
    classifier_epochs: int | None = setting(STATED_CLASSIFIER_EPOCHS, least=1)

    def search_space(self) -> dict[str, Any]:
        space: dict[str, Any] = dict(CONDITIONING_SPACE) if self.inputs == "whitened" else {}
        for name in ("learning_rate", "kl_rate", "cross_rate", "wasserstein_rate"):
            value = getattr(self, name) or 1e-3
            space[name] = (value / 4, value * 4)
        return space

    @classmethod
    def migrated(cls, saved: dict[str, Any], version: int) -> dict[str, Any]:
        if version == 1:
            mean_share = 0.5 if saved["classifier"] == "decoded" else 0
            saved = saved | {"directions": saved["scaling"] == "rows", "mean_share": mean_share}
        return super().migrated(saved, version)


@dataclasses.dataclass(frozen=True)
class GraphPriorSettings(CadaVAESettings):
    PAPER: ClassVar[Mapping[str, Any]] = {
        **CadaVAESettings.PAPER,
        # Stated.
        "margin": 1,
        "prior_rate": 0.0717,
    }
    PAPER_BY_BENCHMARK: ClassVar[Mapping[str, Mapping[str, Any]]] = {"SUN": {"prior_rate": 0.02271}}
    PUBLISHED: ClassVar[Mapping[str, Figures]] = {
        "CUB": (None, 51.4, 58.3, 54.6),
        "SUN": (None, 45.0, 38.0, 41.2),
    }
    RETIRED: ClassVar[Mapping[str, Any]] = {
        "root": "standard",
        "divergence": "from_anchor",
        "rows_move_priors": True,
    }
    PUBLISHED_FLAT: ClassVar[Mapping[str, Figures]] = {
        "CUB": (None, 47.8, 59.0, 52.8),
        "SUN": (None, 44.0, 38.3, 40.9),
    }

    margin: float = setting(1.0, least=0)
    prior_rate: float = setting(0.0001, least=0)

    def search_space(self) -> dict[str, Any]:
        return super().search_space() | {"prior_rate": (1e-5, 0.1)}

    @classmethod
    def published(cls, benchmark: str | None, has_graph: bool) -> Figures | None:
        return (cls.PUBLISHED if has_graph else cls.PUBLISHED_FLAT).get(benchmark or "")
