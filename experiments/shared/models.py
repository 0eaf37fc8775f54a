"""From a model's name to its class and its settings, and users' own modules."""

import importlib
import importlib.machinery
import importlib.util
import inspect
import sys
from pathlib import Path
from types import ModuleType
from typing import Any

from common.errors import InputError, listing, suggestion
from common.settings import ZeroShotSettings
from experiments.shared import cli

_BASELINES = "experiments.baselines"
# Each model's class, and its settings, which load without TensorFlow.
MODELS = {
    "proto_ltn": ("proto_ltn:ProtoLTN", "proto_ltn.settings:ProtoLTNSettings"),
    "graph_prior_vae": (
        "graph_prior_vae:GraphPriorVAE",
        "graph_prior_vae.settings:GraphPriorSettings",
    ),
    "cada_vae": ("graph_prior_vae:CadaVAE", "graph_prior_vae.settings:CadaVAESettings"),
    "eszsl": (f"{_BASELINES}.eszsl:ESZSL", f"{_BASELINES}.settings:ESZSLSettings"),
    "dap": (f"{_BASELINES}.dap:DAP", f"{_BASELINES}.settings:ClosedFormSettings"),
    "names": (f"{_BASELINES}.names:Names", f"{_BASELINES}.settings:NamesSettings"),
    "ale": (f"{_BASELINES}.ale:ALE", f"{_BASELINES}.settings:ALESettings"),
    "class_norm": (
        f"{_BASELINES}.class_norm:ClassNorm",
        f"{_BASELINES}.settings:ClassNormSettings",
    ),
}


def model_class(name: str) -> Any:
    """`name` is one of `MODELS`, or `module:Class`."""
    if name in MODELS:
        module, _, attribute = MODELS[name][0].partition(":")
        return getattr(importlib.import_module(module), attribute)
    if ":" not in name:
        raise InputError(
            f"model must be one of {listing(MODELS, 9)}, or module:Class. "
            f"Received {name!r}.{suggestion(name, MODELS)}"
        )
    found = users_object(name)
    from common.model import ZeroShotModel

    if not (isinstance(found, type) and issubclass(found, ZeroShotModel)):
        raise InputError(f"{name} is not a subclass of common.ZeroShotModel.")
    return found


def settings_class(name: str) -> type[ZeroShotSettings]:
    return light_object(MODELS[name][1]) if name in MODELS else model_class(name).SETTINGS


def light_object(path: str) -> Any:
    """`package.module:name`, without running the package's `__init__`, which imports TensorFlow."""
    name, _, attribute = path.partition(":")
    if name not in sys.modules:
        package: Any = importlib.util.find_spec(name.rpartition(".")[0])
        spec: Any = importlib.machinery.PathFinder.find_spec(
            name, package.submodule_search_locations
        )
        sys.modules[name] = importlib.util.module_from_spec(spec)
        spec.loader.exec_module(sys.modules[name])
    return getattr(sys.modules[name], attribute)


def users_object(path: str) -> Any:
    """`module:name`."""
    name, _, attribute = path.rpartition(":")
    module = users_module(name)
    if not hasattr(module, attribute):
        raise InputError(f"{name} has no {attribute!r}.{suggestion(attribute, vars(module))}")
    return getattr(module, attribute)


def users_module(name: str) -> ModuleType:
    """Imports a module, or a .py file, and lets a saved model name what it defines."""
    folder = Path(name).parent if name.endswith(".py") else Path()
    name = Path(name).stem if name.endswith(".py") else name
    if str(folder.resolve()) not in sys.path:
        sys.path.append(str(folder.resolve()))  # last, so that no file there hides one of gzsl's
    cli.start_tensorflow()
    import keras

    try:
        module = importlib.import_module(name)
    except (ImportError, ValueError) as error:
        raise InputError(f"Cannot import {name!r}: {error}.") from None
    registered = list(keras.saving.get_custom_objects().values())
    for _, member in inspect.getmembers(module):
        is_layer = isinstance(member, type) and issubclass(member, keras.Layer)
        is_own = (is_layer or inspect.isfunction(member)) and member.__module__ == name
        if is_own and member not in registered:
            keras.saving.register_keras_serializable(name)(member)
    return module


def parse_axiom(text: str) -> tuple[Any, float]:
    """`module:function=WEIGHT`. The weight is 1 unless given."""
    path, equals, weight = text.partition("=")
    try:
        number = float(weight) if equals else 1.0
    except ValueError:
        number = None
    if ":" not in path or number is None:
        raise InputError(f"--axiom takes module:function=WEIGHT. Received {text!r}.")
    axiom = users_object(path)
    return axiom(name=axiom.__name__) if isinstance(axiom, type) else axiom, number
