"""CatBoost's trees in a graph. All nodes of one depth have the same split, so the splits spell a leaf's number.

No branch is followed, which is several times quicker than ONNX's own trees, and the file holds little but the leaves.
"""

from collections.abc import Sequence

import numpy as np

from kb.conversion.blocks import Features
from kb.conversion.graph import Tensor, side_by_side, where
from kb.conversion.splits import Splits, plain_splits
from kb.libraries.trees import Rounding, SymmetricSplit, SymmetricTree

_NEVER_RIGHT = SymmetricSplit(feature=0, threshold=np.inf, missing_goes_left=True)  # fills up a shallower tree


def symmetric_sums(features: Features, groups: Sequence[Sequence[SymmetricTree]], rounding: Rounding) -> Tensor:
    """For each row, the sums of each group's values, side by side."""
    every_tree = [tree for trees in groups for tree in trees]
    distinct = list(dict.fromkeys([_NEVER_RIGHT, *(split for tree in every_tree for split in tree.splits)]))
    place_of_split = {split: at for at, split in enumerate(distinct)}
    # The rows are the last axis here, so that a batch is copied in blocks. A leaf's number is exact in float32.
    bits = _goes_right(features, distinct, rounding).cast(np.float32).apply("Transpose")
    sums = []
    for trees in groups:
        depth = max(1, *(len(tree.splits) for tree in trees))
        places = np.full((depth, len(trees)), place_of_split[_NEVER_RIGHT])
        for at, tree in enumerate(trees):
            places[: len(tree.splits), at] = [place_of_split[split] for split in tree.splits]
        worths = bits.graph.constant([2 ** np.arange(depth)], np.float32)
        numbers = (worths @ bits.take(places, axis=0).reshape(depth, -1)).reshape(len(trees), -1).cast(np.int64)
        starts = np.cumsum([0, *(len(tree.values) for tree in trees[:-1])])
        values = (numbers + starts[:, None]).look_up(np.vstack([tree.values for tree in trees]))
        sums.append(values.reduce("ReduceSum", 0))
    return side_by_side(sums)


def _goes_right(features: Features, splits: Sequence[SymmetricSplit], rounding: Rounding) -> Tensor:
    """For each row and split, whether it does."""
    given = Splits(
        np.array([split.feature for split in splits]),
        np.array([split.threshold for split in splits]),
        np.array([split.missing_goes_left for split in splits]),
        {at: _others(features, split) for at, split in enumerate(splits) if split.code is not None},
    )
    matrix, plain = plain_splits(features, given, rounding)
    values = matrix.take(plain.features)
    values = where(values.apply("IsNaN"), np.where(plain.missing_goes_left, -np.inf, np.inf), values)
    return values.apply("Greater", plain.thresholds)


def _others(features: Features, split: SymmetricSplit) -> set[int]:
    """The codes of a split's feature but its own."""
    codes = features.blocks[0].codes[split.feature]
    return {int(code) for code in codes if not np.isnan(code) and code != split.code}
