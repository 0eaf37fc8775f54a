"""The mistakes themselves: each with its photo or text, and the attributes that decided it."""

import base64
import io
from collections import Counter
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import tensorflow as tf

from common.data.dataset import Rows
from common.errors import InputError
from common.evaluation.explanation import supports
from common.model import ZeroShotModel
from common.readers.pixels import decode

_CARDS, _FOLDS, _SUGGESTIONS = 24, 4, 10
_WEIGHED, _REASONS = 16, 3  # Of the attributes in which two classes differ most, the strongest.
_HELD_OUT_SCORES, _THUMBNAIL, _CHARACTERS = 2**22, (280, 200), 400


class Card(NamedTuple):
    """One mistake. A reason is an attribute, with the given class's value and the true one's."""

    caption: str
    photo: str | None
    text: str | None
    true: str
    given: str
    played_unseen: bool
    reasons: list[tuple[str, float, float]]


class Suggestion(NamedTuple):
    caption: str
    photo: str | None
    text: str | None
    guess: str
    probability: float


def of_pile(model: ZeroShotModel, pile: Rows) -> list[Suggestion]:
    """Those most worth a label, if the rows can be named."""
    if pile.items is None:
        return []
    named = pile.take(np.flatnonzero([item is not None for item in pile.items]))
    lines = model.suggest(named.features, _SUGGESTIONS).itertuples(index=False)
    items: Any = named.items
    return [Suggestion(*_shown(items[row], model.source.text, ""), *guess) for row, *guess in lines]


def of_test_rows(model: ZeroShotModel, rows: Rows, predictions: np.ndarray) -> list[Card]:
    chosen = _varied(rows.labels, predictions, _CARDS)
    if not len(chosen):
        return []
    mistaken = rows.take(chosen)
    points = model.embed(tf.constant(np.asarray(mistaken.features, np.float32)))
    unnamed = [f"test row {number}, from 0" for number in chosen]
    items = unnamed if mistaken.items is None else mistaken.items
    return _cards(model, points, np.c_[predictions[chosen], mistaken.labels], items, model.seen)


def of_held_out_rows(model: ZeroShotModel, training: Rows) -> list[Card]:
    """The mistakes of the validation folds' clones, if `model` still has them."""
    validation, calibration, cards = model.fitter.validation, model.calibration, list[Card]()
    if validation is None or calibration is None:
        return cards
    count, epochs = min(len(validation.folds), _FOLDS), int(model.epochs_done.numpy())
    shown = np.zeros(0, int)
    for number in range(count):
        fold = validation.fold_model(number, model.chosen, epochs)
        competing = validation.among | ~model.seen
        order = np.random.default_rng(0).permutation(len(fold.labels))
        held_out = validation.folds[number].held_out
        order = order[~np.isin(held_out[order], shown)][: _HELD_OUT_SCORES // len(competing)]
        if not len(sample := np.sort(order)):
            continue
        outcomes = fold.scores(competing, sample).outcomes()
        predictions = outcomes.predictions(calibration.offset)
        if len(chosen := _varied(outcomes.labels, predictions, _CARDS // count)):
            mistaken = validation.rows.take(held_out[sample[chosen]])
            shown = np.r_[shown, held_out[sample[chosen]]]
            pairs = np.c_[predictions[chosen], mistaken.labels]
            points = fold.rows.take(sample[chosen])
            cards += _cards(fold.clone, points, pairs, _items(mistaken, training), model.seen)
    return cards


def _varied(labels: np.ndarray, predictions: np.ndarray, count: int) -> np.ndarray:
    """Mistaken rows: one of each confusion, commonest first, then a second of each, and so on."""
    wrong = np.flatnonzero(labels != predictions)
    pairs = list(zip(labels[wrong].tolist(), predictions[wrong].tolist(), strict=True))
    sizes, turns, keys = Counter(pairs), Counter[tuple[int, int]](), []
    for row, pair in zip(wrong, pairs, strict=True):
        turns[pair] += 1
        keys.append((turns[pair], -sizes[pair], row))
    return np.array([row for *_, row in sorted(keys)[:count]], int)


def _items(rows: Rows, training: Rows) -> list[Any]:
    """A model is given only features, so its rows are looked up among the `training` rows."""
    if training.items is None:
        return [None] * len(rows)
    items = []
    for features, label in zip(np.asarray(rows.features), rows.labels, strict=True):
        same = np.flatnonzero(training.labels == label)
        found = (n for n in same if np.array_equal(training.features[n], features))
        items.append(next((training.items[n] for n in found), None))
    return items


def _cards(
    model: ZeroShotModel, points: Any, pairs: np.ndarray, items: Any, seen: np.ndarray
) -> list[Card]:
    """`pairs` holds the given class and the true one."""
    cards, names = [], model.classes.names
    for item, (given, true), reasons in zip(
        items, pairs, _reasons(model, points, pairs), strict=True
    ):
        caption, photo, text = _shown(item, model.source.text, "a training row")
        played_unseen = bool(seen[true] and not model.seen[true])
        cards.append(Card(caption, photo, text, names[true], names[given], played_unseen, reasons))
    return cards


def _shown(item: Any, is_text: bool, unnamed: str) -> tuple[str, str | None, str | None]:
    """A caption, and any photo and text."""
    if isinstance(item, Path):
        return item.name, _thumbnail(item), None
    if isinstance(item, str) and is_text:
        return "", None, item if len(item) <= _CHARACTERS else f"{item[:_CHARACTERS]}…"
    if isinstance(item, int | np.integer):
        return f"row {item} of its table", None, None
    return item or unnamed, None, None


def _reasons(
    model: ZeroShotModel, points: Any, pairs: np.ndarray
) -> list[list[tuple[str, float, float]]]:
    classes = model.classes
    if not classes.has_attributes or not model.trained.any():
        return [[] for _ in pairs]
    values, spread = classes.attributes[pairs], classes.attributes.std(axis=0)
    gaps = np.abs(values[:, 0] - values[:, 1]) / np.sqrt(np.where(spread > 0, spread, 1))
    columns = np.argsort(-gaps, axis=1, kind="stable")[:, :_WEIGHED]
    reasons, parts = [], supports(model, points, pairs, columns)
    for pair, weighed, support in zip(
        values, columns, np.sum(list(parts.values()), axis=0), strict=True
    ):
        strongest = np.argsort(-support, kind="stable")[: min(_REASONS, (support > 0).sum())]
        differing = [n for n in weighed[strongest] if pair[0, n] != pair[1, n]]
        reasons.append([(classes.attribute_names[n], *pair[:, n].tolist()) for n in differing])
    return reasons


def _thumbnail(path: Path) -> str | None:
    try:
        image = decode(path.read_bytes(), path)
    except OSError, InputError:  # It has gone since its features were made.
        return None
    image.thumbnail(_THUMBNAIL)
    image.save(jpeg := io.BytesIO(), "JPEG", quality=80)
    return f"data:image/jpeg;base64,{base64.b64encode(jpeg.getvalue()).decode()}"
