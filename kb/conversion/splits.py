"""Turn any library's splits into one kind: a stored feature, in double precision, is at most a threshold.

No row can then change sides through another runtime's rounding, and trees need no features computed for them.
"""

from collections.abc import Collection, Mapping
from dataclasses import dataclass

import numpy as np

from kb.conversion.blocks import Block, Features
from kb.conversion.graph import Tensor, side_by_side
from kb.libraries.trees import Rounding
from kb.steps.features import Centred

_BITS = 64
_SIGN_BIT = np.int64(-(2**63))
_BETWEEN_NO_AND_YES = 0.5


@dataclass(frozen=True, eq=False)
class Splits:
    """Each array has a place for each split. `sets` has the codes that go left at those that are on levels."""

    features: np.ndarray
    thresholds: np.ndarray
    missing_goes_left: np.ndarray
    sets: Mapping[int, Collection[int]]


def plain_splits(features: Features, splits: Splits, rounding: Rounding) -> tuple[Tensor, Splits]:
    """A matrix, and splits on it without sets that send each row the same way."""
    thresholds = splits.thresholds.astype(float)
    missing_goes_left = splits.missing_goes_left.astype(bool)
    is_on_a_number = np.ones(len(thresholds), dtype=bool)
    is_on_a_number[list(splits.sets)] = False
    start = 0
    for block in features.blocks:
        chosen = is_on_a_number & (splits.features >= start) & (splits.features < start + block.width)
        places = splits.features[chosen] - start
        if block.centring is not None and block.centring.fill_gaps:
            missing_goes_left[chosen] = thresholds[chosen] >= 0
        thresholds[chosen] = _stored_thresholds(block, places, thresholds[chosen], rounding)
        for place, name in enumerate(block.sources):
            features.inputs.thresholds[name].append(thresholds[chosen][places == place])
        start += block.width
    flags, flag_of_split = _flags_of_sets(features, splits)
    columns = splits.features.copy()
    columns[list(flag_of_split)] = features.width + np.array(list(flag_of_split.values()), dtype=int)
    thresholds[~is_on_a_number] = _BETWEEN_NO_AND_YES
    matrix = side_by_side([*(block.stored for block in features.blocks), *flags])
    return matrix, Splits(columns, thresholds, missing_goes_left, {})


def _stored_thresholds(block: Block, places: np.ndarray, thresholds: np.ndarray, rounding: Rounding) -> np.ndarray:
    """For each split, the greatest stored value that goes left. It is found by bisection among all doubles."""
    pairs = places.astype(complex)  # NumPy finds distinct pairs far sooner in this form
    pairs.imag = thresholds
    distinct, pair_of_split = np.unique(pairs, return_inverse=True)
    centring = Centred()
    if block.centring is not None:
        centring.centre_ = block.centring.centre_[distinct.real.astype(int)]
        centring.spread_ = block.centring.spread_[distinct.real.astype(int)]
    high = np.full(len(distinct), np.inf).view(np.int64)
    low = -high
    with np.errstate(over="ignore"):
        for _ in range(_BITS):
            middle = (low >> 1) + (high >> 1) + (low & high & 1)
            values = _double_at(middle)
            goes_left = rounding(values if block.centring is None else centring.transform(values)) <= distinct.imag
            low = np.where(goes_left, middle, low)
            high = np.where(goes_left, high, middle)
    return _double_at(low)[pair_of_split]


def _double_at(ranks: np.ndarray) -> np.ndarray:
    """The doubles that are so many places from zero."""
    return np.where(ranks < 0, -ranks | _SIGN_BIT, ranks).view(float)


def _flags_of_sets(features: Features, splits: Splits) -> tuple[list[Tensor], dict[int, int]]:
    """Matrices with a column for each distinct set, which is 1 where a row goes right, and each split's column.

    ONNX has splits on sets too, but one kind of split throughout lets the runtime take its quickest loop.
    """
    block = features.blocks[0]
    matrices = []
    column_of_split = {}
    n_columns = 0
    for feature, values in enumerate(block.codes):
        codes = [None if np.isnan(value) else int(value) for value in values]
        columns: dict[tuple[bool, ...], int] = {}
        for split, members in splits.sets.items():
            if splits.features[split] == feature:
                missing_goes_right = not splits.missing_goes_left[split]
                goes_right = tuple(missing_goes_right if code is None else code not in members for code in codes)
                column_of_split[split] = n_columns + columns.setdefault(goes_right, len(columns))
        if columns:
            table = np.array(list(columns), dtype=float).T
            matrices.append(features.inputs.codes(block.sources[feature]).look_up(table))
            n_columns += len(columns)
    return matrices, column_of_split
