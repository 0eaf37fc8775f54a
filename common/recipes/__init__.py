"""Every model's settings, and the named recipes that fill them in.

They stand apart from the models so that a command can check them without importing TensorFlow.
"""

from common.recipes.proto_ltn import FewShotSettings, ProtoLTNSettings
from common.recipes.settings import RECIPES, Settings, ZeroShotSettings
from common.recipes.vae import CadaVAESettings, GraphPriorSettings

__all__ = [
    "RECIPES",
    "CadaVAESettings",
    "FewShotSettings",
    "GraphPriorSettings",
    "ProtoLTNSettings",
    "Settings",
    "ZeroShotSettings",
]
