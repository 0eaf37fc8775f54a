"""From a model's name, a recipe and `--set` to settings; and recipe files."""

from __future__ import annotations

import dataclasses
import importlib
import json
import tomllib
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any

from common import recipes
from common.errors import InputError, about, decoding, listing

# For each model: its package, its class, and its settings.
MODELS: dict[str, tuple[str, str, type[recipes.ZeroShotSettings]]] = {
    "proto_ltn": ("proto_ltn", "ProtoLTN", recipes.ProtoLTNSettings),
    "graph_prior_vae": ("graph_prior_vae", "GraphPriorVAE", recipes.GraphPriorSettings),
    "cada_vae": ("graph_prior_vae", "CadaVAE", recipes.CadaVAESettings),
}


@dataclasses.dataclass(frozen=True)
class Recipe:
    """A model, the built-in recipe to start from, and changes to it."""

    model: str = "proto_ltn"
    base: str = "tuned"
    changes: Mapping[str, Any] = dataclasses.field(default_factory=dict)

    def __post_init__(self) -> None:
        if self.model not in list(MODELS):
            raise InputError(f"model must be one of {listing(MODELS)}. Received {self.model!r}.")
        self.settings()

    @classmethod
    def named(cls, name: str, model: str | None, assignments: Iterable[str] = ()) -> Recipe:
        """A built-in recipe or a recipe file, then `NAME=VALUE` assignments."""
        changes = parse_assignments(assignments)
        if name in recipes.RECIPES:
            return cls(model or cls.model, name, changes)
        path = Path(name).expanduser()
        if not path.is_file():
            raise InputError(f"--recipe must be tuned, paper or a file, but {name} is neither.")
        with decoding(path, "a TOML recipe"), about(path):
            stored = tomllib.loads(path.read_text(encoding="utf-8-sig"))
            meant = stored.pop("model", model or cls.model)
            if model not in (None, meant):
                raise InputError(f"This recipe is for {meant}, not {model}.")
            recipe = cls(meant, stored.pop("recipe", cls.base), stored)
        return recipe.changed(**changes)

    def changed(self, **changes: Any) -> Recipe:
        return Recipe(self.model, self.base, {**self.changes, **changes})

    def settings(self, benchmark: str | None = None) -> recipes.ZeroShotSettings:
        return MODELS[self.model][2].from_recipe(self.base, benchmark).replace(**self.changes)

    def create(self, data: Any, seed: int) -> Any:
        """An untrained model for the classes of `data`."""
        from common.data.xlsa17 import benchmark_name

        package, name, _ = MODELS[self.model]
        settings = self.settings(benchmark_name(data)).as_dict()
        model_class = getattr(importlib.import_module(package), name)
        return model_class(data.classes, seed=seed, source=data.source, **settings)

    def as_toml(self) -> str:
        values = {"model": self.model, "recipe": self.base, **self.changes}
        return "".join(
            f"{name} = {json.dumps('auto' if value is None else value)}\n"
            for name, value in values.items()
        )


def parse_assignments(assignments: Iterable[str]) -> dict[str, Any]:
    values: dict[str, Any] = {}
    for assignment in assignments:
        name, equals, text = (part.strip() for part in assignment.partition("="))
        if not equals:
            raise InputError(f"--set takes NAME=VALUE. Received {assignment!r}.")
        values[name] = _value(text)
    return values


def _value(text: str) -> Any:
    for kind in (int, float):
        try:
            return kind(text)
        except ValueError:
            continue
    return {"true": True, "false": False}.get(text.lower(), text)
