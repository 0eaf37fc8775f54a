"""Which worker computes which item's features, and how the others get them."""

import hashlib
from collections.abc import Callable, Sequence

import numpy as np

from common import workers
from common.errors import InputError

Rows = dict[bytes, np.ndarray]  # features, by their items' keys


def shared(
    keys: Sequence[bytes], cached: Rows, compute: Callable[[list[bytes]], tuple[Rows, list[str]]]
) -> tuple[Rows, list[str]]:
    """The rows that were not `cached` here, and what could not be read on any worker.

    No worker computes a row that another has in its cache.
    """
    (number, count), keys = workers.place(), list(dict.fromkeys(keys))
    if count == 1:
        return compute([key for key in keys if key not in cached])
    digest = hashlib.sha256(b"".join(keys)).hexdigest()
    digests, holdings = zip(*workers.told([digest, [key in cached for key in keys]]), strict=True)
    if len(set(digests)) > 1:
        raise InputError("The workers have different inputs or networks. Give each the same.")
    has = np.array(holdings)
    is_new = has.sum(axis=0) == 0
    owners = np.where(is_new, is_new.cumsum() % count, has.argmax(axis=0))
    mine = np.flatnonzero((owners == number) & ~has.all(axis=0)).tolist()
    fresh, errors = compute([keys[n] for n in mine if is_new[n]])
    own = cached | fresh
    sent = [n for n in mine if keys[n] in own]
    notes = workers.told([sent, errors])
    values = workers.exchanged(b"".join(own[keys[n]].astype("<f4").tobytes() for n in sent))
    rows: Rows = {}
    for (places, _), content in zip(notes, values, strict=True):
        block = np.split(np.frombuffer(content, "<f4"), len(places)) if places else []
        rows |= {
            keys[n]: row for n, row in zip(places, block, strict=True) if keys[n] not in cached
        }
    return rows, [error for _, errors in notes for error in errors]
