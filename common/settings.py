"""Settings that check themselves. A field's default is its value in the `tuned` recipe."""

import dataclasses
import functools
import logging
import math
import numbers
import re
import typing
from collections.abc import Mapping, Sequence
from typing import Any, ClassVar, Self

from common.errors import InputError, listing, suggestion

RECIPES = ("tuned", "paper")
CONDITIONING_SPACE = {"power": (0.4, 1), "shrinkage": (0.03, 10), "attribute_power": (0.4, 1)}
SCALINGS = ("rows", "columns", "none")
FALSE_ALARMS = 0.01  # the share of held-out rows that are not `known`, unless the user says
ATTRIBUTE_SCALINGS = (*SCALINGS, "centred")

Figures = tuple[float | None, float, float, float]  # T1, U, S, H
_log = logging.getLogger("gzsl")
_type_hints: Any = functools.cache(typing.get_type_hints)


def setting(
    default: Any,
    least: float | None = None,
    above: float | None = None,
    most: float | None = None,
    choices: tuple[str, ...] = (),
    pattern: tuple[str, str] | None = None,
) -> Any:
    """A field and its rule. One typed `X | None` also takes "auto": chosen from the data."""
    rules = {"least": least, "above": above, "most": most, "choices": choices, "pattern": pattern}
    return dataclasses.field(default=default, metadata=rules)


@dataclasses.dataclass(frozen=True)
class Settings:
    def __post_init__(self) -> None:
        types = _type_hints(type(self))
        for field in dataclasses.fields(self):
            kinds = typing.get_args(types[field.name]) or (types[field.name],)
            value = _checked(field.name, getattr(self, field.name), kinds, **field.metadata)
            object.__setattr__(self, field.name, value)

    def replace(self, **changes: Any) -> Self:
        known = self.as_dict()
        for name in changes.keys() - known.keys():
            hint = suggestion(name, known) or f" The settings are {', '.join(known)}."
            raise InputError(f"There is no setting {name!r}.{hint}")
        return dataclasses.replace(self, **changes)

    def filled(self, **values: Any) -> Self:
        """With these values, wherever the present ones are left to the data."""
        return self.replace(**{k: v for k, v in values.items() if getattr(self, k) is None})

    def as_dict(self) -> dict[str, Any]:
        return {field.name: getattr(self, field.name) for field in dataclasses.fields(self)}


@dataclasses.dataclass(frozen=True)
class ZeroShotSettings(Settings):
    """What every zero-shot model takes (see docs/settings.md), and all that commands need of it.

    Attributes:
        PAPER: The `paper` recipe, with `PAPER_BY_BENCHMARK` for values that vary.
        PUBLISHED: The paper's figures on each benchmark's ResNet-101 features.
        GRID: Values among which `fit` chooses for a setting left as `auto`, from the middle one.
        PLOT: The report's map: `prototypes`, or `graph` for a latent space with the graph in it.
        RETIRED: Settings of training that saved files may hold, and the value that each now has.
        UNUSED: Settings below that this model has no use for, and so refuses.
    """

    PAPER: ClassVar[Mapping[str, Any]] = {}
    PAPER_BY_BENCHMARK: ClassVar[Mapping[str, Mapping[str, Any]]] = {}
    PUBLISHED: ClassVar[Mapping[str, Figures]] = {}
    GRID: ClassVar[Mapping[str, Sequence[Any]]] = {}
    PLOT: ClassVar[str] = "prototypes"
    RETIRED: ClassVar[Mapping[str, Any]] = {}
    UNUSED: ClassVar[tuple[str, ...]] = ()

    epochs: int | None = setting(None, least=0)
    batch_size: int | None = setting(None, least=1)
    learning_rate: float = setting(1e-4, above=0)
    amsgrad: bool = setting(False)
    folds: int | None = setting(None, least=0, most=100)
    offset: float | None = setting(None)
    temperature: float | None = setting(None, above=0)
    power: float | None = setting(None, above=0, most=1)
    scaling: str | None = setting(None, choices=SCALINGS)
    shrinkage: float | None = setting(None, least=1e-3)
    attribute_power: float | None = setting(None, above=0, most=1)
    attribute_scaling: str | None = setting(None, choices=ATTRIBUTE_SCALINGS)
    directions: bool | None = setting(None)
    mean_share: float | None = setting(None, least=0, most=0.99)
    crowding: float | None = setting(None, least=-1)
    description_strength: float | None = setting(None, above=0)
    few_rows: int | None = setting(None, least=0)
    neighbours: int | None = setting(None, least=1)

    def __post_init__(self) -> None:
        super().__post_init__()
        for field in dataclasses.fields(self):
            if field.name in self.UNUSED and getattr(self, field.name) != field.default:
                raise InputError(f"This model has no use for the setting {field.name!r}.")

    def search_space(self) -> dict[str, Any]:
        """What `gzsl tune` tries: a list of choices, or a range, logarithmic if it can be."""
        if self.GRID:
            return {name: list(values) for name, values in self.GRID.items()}
        rate = self.learning_rate
        space = {
            "learning_rate": (rate / 4, rate * 4),
            "mean_share": (0, 0.9),
            "crowding": (0, 0.3),
        }
        if space.keys() <= set(self.UNUSED):
            raise InputError("This model has no setting to tune.")
        return {name: values for name, values in space.items() if name not in self.UNUSED}

    @classmethod
    def published(cls, benchmark: str | None, has_graph: bool) -> Figures | None:
        return cls.PUBLISHED.get(benchmark or "")

    @classmethod
    def migrated(cls, saved: dict[str, Any], version: int) -> dict[str, Any]:
        """A saved model's settings, with whatever its format left unsaid."""
        saved = cls.without_retired(saved)
        return saved | {"neighbours": 1, "few_rows": 0} if version == 1 else saved

    @classmethod
    def without_retired(cls, saved: dict[str, Any]) -> dict[str, Any]:
        for name, value in cls.RETIRED.items():
            if saved.get(name, value) != value:
                _log.warning("Any training now uses %s=%s, not %s.", name, value, saved[name])
        return {k: v for k, v in saved.items() if k not in cls.RETIRED and k not in cls.UNUSED}

    @classmethod
    def from_recipe(cls, recipe: str = "tuned", benchmark: str | None = None) -> Self:
        """The papers set some values for each benchmark. Other data gets CUB's."""
        if recipe not in RECIPES:
            raise InputError(f"recipe must be one of {listing(RECIPES)}. Received {recipe!r}.")
        if recipe == "tuned":
            return cls()
        return cls(**{**cls.PAPER, **cls.PAPER_BY_BENCHMARK.get(benchmark or "", {})})


def _checked(
    name: str,
    value: Any,
    kinds: tuple[type, ...],
    least: float | None,
    above: float | None,
    most: float | None,
    choices: tuple[str, ...],
    pattern: tuple[str, str] | None,
) -> Any:
    optional = type(None) in kinds
    if optional and (value is None or value == "auto"):
        return None
    if choices:
        rule, valid = f"one of {listing(choices)}", value in choices
    elif pattern:  # a regular expression, and what it means
        rule, valid = pattern[1], isinstance(value, str) and bool(re.fullmatch(pattern[0], value))
    elif kinds[0] is bool:
        rule, valid = "true or false", isinstance(value, bool)
    else:
        whole = kinds[0] is int
        bounds = {"at least": least, "above": above, "at most": most}
        stated = [f"{words} {bound:g}" for words, bound in bounds.items() if bound is not None]
        rule = ", ".join(["a whole number" if whole else "a number", *stated])
        valid = (
            isinstance(value, numbers.Integral if whole else numbers.Real)
            and not isinstance(value, bool)
            and math.isfinite(value)
            and (least is None or float(value) >= least)
            and (above is None or float(value) > above)
            and (most is None or float(value) <= most)
        )
    if not valid:
        rule = f"{rule}, or auto" if optional else rule
        raise InputError(f"{name} must be {rule}. Received {value!r}.")
    return kinds[0](value)
