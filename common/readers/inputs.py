"""Whatever a model's methods are given, as rows of its features."""

import dataclasses
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from common.data import categories
from common.data.alignment import as_frame, headers, in_column_order, in_row_order
from common.data.arrays import Features, as_features, as_matrix, check_finite, chunks, take
from common.data.classes import Classes
from common.data.dataset import Rows
from common.data.roles import without_ids
from common.data.source import Source
from common.encoders.language import usual_backbones
from common.errors import InputError
from common.names import plain
from common.readers import batches
from common.readers.photos import is_photo

_KERAS_BATCH = 32


def with_feature_names(source: Source, x: Any) -> Source:
    """`source`, with the headers of a data frame if it has no names yet."""
    if source.feature_names:
        return source
    return dataclasses.replace(
        source, feature_names=headers(categories.expanded(without_ids(x), None, 0))
    )


def read_features(
    x: Any, source: Source, width: int, steps: int | None = None, batch_size: int | None = None
) -> Features:
    """`[rows, width]`, from a table, batches, photos or texts. A width of 0 admits any."""
    if isinstance(x, batches.BATCHED):
        x, steps = batches.features_of(batches.first_batches(x, steps)), None
    if not source.feature_names and (items := raw_items(x, source)):
        x = encoded(items, source)[0]
    x = categories.expanded(as_frame(x), source.feature_names, 0) if source.feature_names else x
    width = width or len(source.feature_names or ())
    features = as_matrix(in_column_order(x, source.feature_names, width, "feature"), "features")
    if width and features.shape[1] != width:
        raise InputError(
            f"The input has {features.shape[1]} features per row, "
            f"and the model was trained on {width}."
        )
    return take(features, _first_rows(len(features), steps, batch_size)) if steps else features


def read_rows(
    x: Any,
    y: Any,
    classes: Classes,
    source: Source,
    width: int,
    steps: int | None = None,
    batch_size: int | None = None,
) -> Rows:
    """Labelled rows, from features and labels or from batches of both."""
    if isinstance(x, batches.BATCHED):
        gathered = batches.first_batches(x, steps)
        x, y, steps = batches.features_of(gathered), batches.labels_of(gathered), None
    elif y is None:
        raise InputError("Give features and labels, or batches of both.")
    labels = classes.encode(in_row_order(y, x, "labels"))
    rows = Rows(as_features(read_features(x, source, width)), labels)
    return rows.take(_first_rows(len(rows), steps, batch_size)) if steps else rows


def repeatable_blocks(x: Any, source: Source, width: int) -> Callable[[], Iterator[np.ndarray]]:
    """A function that goes through the features, a checked block at a time, whenever called."""
    if isinstance(x, Iterator) or raw_items(x, source):
        x = read_features(x, source, width)

    def blocks() -> Iterator[np.ndarray]:
        parts: Any = [x]
        if isinstance(x, batches.REPEATABLE):
            parts = (batches.features_of([batch]) for batch in batches.all_batches(x))
        elif callable(x):
            parts = x()
        for part in parts:
            for place, block in chunks(read_features(part, source, width)):
                check_finite(block, "features", place.start)
                yield block

    return blocks


def _first_rows(count: int, steps: int, batch_size: int | None) -> np.ndarray:
    return np.arange(min(count, steps * (batch_size or _KERAS_BATCH)))


def refuse_weights(*weights: Any) -> None:
    if any(weight is not None for weight in weights):
        raise InputError("These models take no sample_weight or class_weight.")


def raw_items(x: Any, source: Source) -> list[Any] | None:
    """The paths or texts that `x` holds: one, a list, or a data frame's columns of them."""
    if isinstance(x, pd.DataFrame):
        headers = {plain(str(header)): header for header in x.columns[x.dtypes != "float"]}
        own = list(map(plain, filter(None, (*source.columns.text, source.columns.photo))))
        wanted = own if own and set(own) <= set(headers) else ["text"]
        found = [x[headers[name]] for name in wanted if name in headers]
        if len(found) > 1:
            found = [found[0].str.cat(found[1:], sep=" ", na_rep="").str.strip()]
        x = found[0] if found else None
    if isinstance(x, str | Path):
        return [x]
    is_list = isinstance(x, list | tuple) or getattr(x, "ndim", 0) == 1
    if is_list and len(x) and all(isinstance(item, str | Path) for item in x):
        return list(x)
    return None


def encoded(
    items: list[Any], source: Source | None, classes: Classes | None = None, backbone: Any = None
) -> Any:
    """Features, and their `Source`.

    With neither a `source` nor a `backbone`, the usual encoders for the `classes` make them.
    """
    from common.encoders.backbone import Backbones
    from common.encoders.texts import TextEncoder

    wording = classes.wording if classes and not source else []
    are_photos = all(isinstance(item, Path) or is_photo(Path(item[-8:])) for item in items)
    if (source and source.text) or not are_photos:
        texts = list(map(str, items))
        encoder = TextEncoder.for_rows(source or backbone, texts, wording)
        encoder.warn_of_language(texts)
        return encoder.all_features(texts), encoder.source
    backbones = Backbones(
        source or backbone or usual_backbones(not classes or classes.has_attributes, wording)
    )
    blocks = list(backbones.features([Path(item).expanduser() for item in items]))
    return np.concatenate(blocks), backbones.source
