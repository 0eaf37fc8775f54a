"""Photos and texts that are handed to a model in Python, in place of features."""

from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from common.data.classes import Classes
from common.data.source import Source
from common.encoders.language import usual_backbones
from common.names import plain
from common.readers.photos import is_photo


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
