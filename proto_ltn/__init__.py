"""PROTO-LTN (Martone et al., 2022), on the `ltn` library."""

from typing import Any

from proto_ltn.axioms import taxonomy, transductive
from proto_ltn.episodes import episodes
from proto_ltn.few_shot import FewShotProtoLTN
from proto_ltn.operators import And, Exists, Forall, Implies, Not, Or, equal
from proto_ltn.world import World, ZeroShotWorld
from proto_ltn.zero_shot import ProtoLTN

__all__ = [
    "And",
    "Exists",
    "FewShotProtoLTN",
    "Forall",
    "Implies",
    "Not",
    "Or",
    "ProtoLTN",
    "ProtoLTNClassifier",
    "World",
    "ZeroShotWorld",
    "episodes",
    "equal",
    "taxonomy",
    "transductive",
]


def __getattr__(name: str) -> Any:
    """No command should wait for scikit-learn's import."""
    if name != "ProtoLTNClassifier":
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    from proto_ltn.estimator import ProtoLTNClassifier

    return ProtoLTNClassifier
