"""The embedded data set: the numbers 00 to 99, written with scikit-learn's handwritten digits."""

import numpy as np
from sklearn.datasets import load_digits

from common.data.classes import Classes
from common.data.dataset import Dataset, Rows

# The lit segments of each digit: a is the top, b to f follow clockwise, and g is the middle.
_LIT = ["abcdef", "bc", "abdeg", "abcdg", "bcfg", "acdfg", "acdefg", "abc", "abcdefg", "abcdfg"]
_SEGMENTS = "abcdefg"
_TRAIN_ROWS, _TEST_ROWS = 60, 20  # for each number


def digit_pairs() -> Dataset:
    """75 seen and 25 unseen numbers. No drawing appears in both training and test."""
    random = np.random.default_rng(0)
    digits = load_digits()
    drawings = [random.permutation(digits.images[digits.target == d]) / 16 for d in range(10)]
    # Two and a half diagonals of a shuffled grid: every digit stays seen in both places.
    tens, units = random.permutation(10)[:, None], random.permutation(10)
    unseen = ((tens + units) % 10 < 2 + tens % 2).ravel()

    def write(numbers: np.ndarray, count: int, part: slice) -> Rows:
        pairs = [
            np.concatenate([random.choice(drawings[d][part], count) for d in divmod(n, 10)], axis=2)
            for n in numbers
        ]
        features = np.concatenate(pairs).reshape(-1, 128).astype(np.float32)
        return Rows(features, numbers.repeat(count).astype(np.int32))

    train = write(np.flatnonzero(~unseen), _TRAIN_ROWS, slice(None, 120))
    test = write(np.arange(100), _TEST_ROWS, slice(120, None))
    return Dataset(_numbers(), train, test, description="digit_pairs")


def _numbers() -> Classes:
    names = [f"{number:02}" for number in range(100)]
    return Classes(
        names,
        [[s in _LIT[int(digit)] for digit in name for s in _SEGMENTS] for name in names],
        [f"{place}_{segment}" for place in ("tens", "units") for segment in _SEGMENTS],
        [(group, name) for name in names for group in (f"{name[0]}x", f"x{name[1]}")],
    )
