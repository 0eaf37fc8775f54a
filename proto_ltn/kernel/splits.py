"""Which classes play unseen in each episode, and which rows are held out. No seed has a say."""

from typing import NamedTuple

import numpy as np

from common.data.sampling import Survey, ranks_in_runs

_PARTS = 5  # An episode holds out one part of the classes, and one of the others' rows.
_CLASSES = 300  # that take part, at most, and as many real unseen ones. The cost is cubic in them.
_TURNS, _EPISODES = 400, (3, 10)  # There are about _TURNS / classes episodes, within that range.
_QUERIES = 1_200  # in an episode, at most
_SHOTS = (1, 3)


class Split(NamedTuple):
    """Labels, and then row numbers."""

    seen: np.ndarray
    playing: np.ndarray  # unseen
    rivals: np.ndarray  # that are really unseen, and so have no rows
    support: np.ndarray  # of the seen classes
    examples: np.ndarray  # of the playing ones, which are scored without them and with them
    queries: np.ndarray


def splits_of(survey: Survey, unseen: np.ndarray, count: int | None) -> list[Split]:
    """Classes take turns to play unseen. Two can spare neither, nor a class its only row."""
    classes, labels = survey.classes[:_CLASSES], survey.sample.labels
    ranks, sizes = ranks_in_runs(labels), np.bincount(labels)[labels]
    places = np.cumsum(ranks == 0) - 1
    playing_count = -(-len(classes) // _PARTS) if len(classes) > 2 else 0
    if not playing_count and not (sizes > 1).any():
        return []
    if count is None:
        count = int(np.clip(-(-_TURNS // len(classes)), *_EPISODES))
    splits, order, turn = [], np.arange(len(classes)), 0
    for number in range(count):
        if turn >= len(classes):
            order, turn = np.random.default_rng(number).permutation(len(classes)), 0
        playing, seen = np.split(np.roll(order, -turn), [playing_count])
        turn += playing_count
        plays, trains = np.isin(places, playing), np.isin(places, seen)
        is_held = trains & (sizes > 1) & ((ranks + places + number) % _PARTS == 0)
        is_example = plays & (ranks < np.minimum(_SHOTS[number % 2], sizes // 2))
        is_support = trains & ~is_held
        is_new = ~np.isin(survey.hashes, survey.hashes[is_support | is_example])
        kinds = [np.flatnonzero(kind & is_new) for kind in (is_held, plays)]
        queries = np.concatenate([evenly(rows, labels, _QUERIES // 2) for rows in kinds])
        rows = np.flatnonzero(is_support), np.flatnonzero(is_example), queries
        splits.append(Split(np.sort(classes[seen]), classes[playing], unseen[:_CLASSES], *rows))
    return [split for split in splits if len(split.queries)]


def evenly(rows: np.ndarray, labels: np.ndarray, size: int) -> np.ndarray:
    """At most `size` of these `rows`, which come a class at a time, spread over their classes."""
    return rows[np.sort(np.argsort(ranks_in_runs(labels[rows]), kind="stable")[:size])]
