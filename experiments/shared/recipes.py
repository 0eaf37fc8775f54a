"""From a model's name, a recipe and `--set` to settings; and recipe files."""

import dataclasses
import inspect
import json
import tomllib
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any

from common.errors import InputError, about, decoding
from common.settings import RECIPES, ZeroShotSettings
from experiments.shared import models


@dataclasses.dataclass(frozen=True)
class Recipe:
    """A model, the built-in recipe to start from, changes to it, and any `--axiom`s."""

    model: str = "proto_ltn"
    base: str = "tuned"
    changes: Mapping[str, Any] = dataclasses.field(default_factory=dict)
    axioms: tuple[str, ...] = ()

    def __post_init__(self) -> None:
        self.settings()

    @classmethod
    def named(cls, name: str, model: str | None, assignments: Iterable[str] = ()) -> Recipe:
        """A built-in recipe or a recipe file, then `NAME=VALUE` assignments."""
        changes = parse_assignments(assignments)
        if name in RECIPES:
            return cls(model or cls.model, name, changes)
        path = Path(name).expanduser()
        if not path.is_file():
            raise InputError(f"--recipe must be tuned, paper or a file, but {name} is neither.")
        with decoding(path, "a TOML recipe"), about(path):
            stored = tomllib.loads(path.read_text(encoding="utf-8-sig"))
            meant = stored.pop("model", model or cls.model)
            if model not in (None, meant):
                raise InputError(f"This recipe is for {meant}, not {model}.")
            if meant not in models.MODELS and model is None:  # A file never brings in code.
                raise InputError(f"This recipe is for {meant}. Name it too, as --model={meant}.")
            base = stored.pop("recipe", cls.base)
            recipe = cls(meant, base, models.settings_class(meant).without_retired(stored))
        return recipe.changed(**changes)

    def changed(self, **changes: Any) -> Recipe:
        return dataclasses.replace(self, changes={**self.changes, **changes})

    def settings(self, benchmark: str | None = None) -> ZeroShotSettings:
        return (
            models.settings_class(self.model)
            .from_recipe(self.base, benchmark)
            .replace(**self.changes)
        )

    def identity(self, benchmark: str | None = None) -> dict[str, Any]:
        """All of it that decides a result."""
        axioms = {"axioms": " ".join(self.axioms)} if self.axioms else {}
        return self.settings(benchmark).as_dict() | axioms

    def create(self, data: Any, seed: int) -> Any:
        """An untrained model for the classes of `data`."""
        from common.readers.xlsa17 import benchmark_name

        model_class = models.model_class(self.model)
        arguments = self.settings(benchmark_name(data)).as_dict()
        if self.axioms:
            if "axioms" not in inspect.signature(model_class.__init__).parameters:
                raise InputError(f"{self.model} takes no axioms. They are for proto_ltn.")
            arguments["axioms"] = list(map(models.parse_axiom, self.axioms))
        return model_class(data.classes, seed=seed, source=data.source, **arguments)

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
