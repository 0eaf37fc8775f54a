"""The errors that reach users as a message."""

import contextlib
import difflib
import importlib
from collections.abc import Iterable, Iterator
from types import ModuleType
from typing import Any


class InputError(ValueError):
    """A file, flag or argument that cannot be used. The message says which, and why."""


class DivergedError(ArithmeticError):
    """Training gave a loss or a weight that is not finite."""


def suggestion(name: str, known: Iterable[str], cutoff: float = 0.6, count: int = 1) -> str:
    """A sentence that names the known names nearest to a mistyped one, if any is near."""
    nearest = difflib.get_close_matches(name, list(known), n=count, cutoff=cutoff)
    if len(nearest) > 1:
        return f" The nearest names are {listing(nearest)}."
    return f" The nearest name is {nearest[0]!r}." if nearest else ""


def listing(items: Iterable[object], most: int = 5) -> str:
    """The first few items, and a count of the rest."""
    texts = [repr(item) for item in items]
    rest = f" and {len(texts) - most} more" if len(texts) > most else ""
    return ", ".join(texts[:most]) + rest


def counted(count: Any, singular: str, plural: str | None = None) -> str:
    return f"{count:,} {singular if count == 1 else plural or singular + 's'}"


@contextlib.contextmanager
def about(subject: object) -> Iterator[None]:
    """Puts `subject`, usually a file, in front of any `InputError` raised inside."""
    try:
        yield
    except InputError as error:
        raise InputError(f"{subject}: {error}") from None


@contextlib.contextmanager
def decoding(subject: object, kind: str) -> Iterator[None]:
    """Reports whatever a library raises on a damaged file as an `InputError` that names it."""
    try:
        yield
    except InputError:
        raise
    except Exception as error:
        cause = str(error).strip().split("\n")[0][:300] or type(error).__name__
        raise InputError(f"{subject} cannot be read as {kind} ({cause}).") from error


def optional(module: str) -> ModuleType:
    """A module of the `images` extra."""
    try:
        return importlib.import_module(module)
    except ImportError as error:
        raise InputError(
            f"Photos, texts and names need pretrained models ({error}). "
            'In the gzsl folder, run: pip install ".[images]"'
        ) from None
