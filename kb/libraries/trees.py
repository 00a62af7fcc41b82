"""Trees as plain data, whichever library has grown them."""

from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass, field

import numpy as np

NO_CHILD = -1
LOGARITHMIC_LOSSES = ("poisson", "tweedie")  # as parts of the libraries' names for them
_BITS_IN_A_WORD = 32

# What a library makes of a feature before it compares it. It keeps the order.
Rounding = Callable[[np.ndarray], np.ndarray]


def unrounded(values: np.ndarray) -> np.ndarray:
    return values


def single_precision(values: np.ndarray) -> np.ndarray:
    return values.astype(np.float32).astype(float)


@dataclass(frozen=True, eq=False)
class LinearLeaves:
    """For each node, a constant and the coefficients of some features. They apply unless one of those is missing."""

    constants: np.ndarray
    features: Sequence[Sequence[int]]
    coefficients: Sequence[Sequence[float]]


@dataclass(frozen=True, eq=False)
class Tree:
    """A decision tree.

    Each array has an entry for each node, the root first. A leaf has NO_CHILD, and a row of `values`.

    A row goes left if its feature is at most the threshold or, at a node in `sets`, among those codes. A missing value
    goes as `missing_goes_left` says. The values are added to the outputs from `output` on.
    """

    features: np.ndarray
    thresholds: np.ndarray
    missing_goes_left: np.ndarray
    left: np.ndarray
    right: np.ndarray
    values: np.ndarray
    sets: Mapping[int, Collection[int]] = field(default_factory=dict)
    linear: LinearLeaves | None = None
    output: int = 0

    @property
    def is_leaf(self) -> np.ndarray:
        return self.left == NO_CHILD


@dataclass(frozen=True)
class SymmetricSplit:
    """The split that all nodes at one depth of a symmetric tree share.

    A row goes right if its feature is above the threshold or, where there is a `code`, is that level.
    """

    feature: int
    threshold: float
    missing_goes_left: bool
    code: int | None = None


@dataclass(frozen=True, eq=False)
class SymmetricTree:
    """A tree with one split at each depth, each a bit of the leaf's number, the lowest first.

    `values` has the shape (leaves, outputs).
    """

    splits: Sequence[SymmetricSplit]
    values: np.ndarray


@dataclass(frozen=True, eq=False)
class Booster:
    """A boosted model. Its margins are the intercepts plus the trees' sums; of two classes only the second has one."""

    trees: list[Tree]
    intercepts: np.ndarray
    loss: str
    rounding: Rounding
    symmetric_trees: Sequence[SymmetricTree] = ()  # in place of the others

    @property
    def has_log_link(self) -> bool:
        return any(name in self.loss.lower() for name in LOGARITHMIC_LOSSES)


def set_bits(words: np.ndarray) -> set[int]:
    """The indices of the bits that are set in an array of 32-bit words."""
    return set(np.flatnonzero(words[:, None] >> np.arange(_BITS_IN_A_WORD) & 1).tolist())


def staircase(
    feature: int, edges: np.ndarray, values: np.ndarray, for_missing: np.ndarray | float, output: int
) -> Tree:
    """A tree for a step function of one feature, with one more of `values` than of the rising `edges`.

    It gives `values[i]` for the first edge i that the feature does not exceed, or else the last value.
    """
    values = np.reshape(values, (len(edges) + 1, -1))
    n_splits = len(edges) + 1  # the root splits off missing values, and split i + 1 is at edge i
    left = np.full(2 * n_splits + 1, NO_CHILD)
    right = left.copy()

    def subtree(first: int, last: int) -> int:
        """The node that tells these steps apart."""
        if first == last:
            return n_splits + first
        middle = (first + last) // 2
        left[middle + 1] = subtree(first, middle)
        right[middle + 1] = subtree(middle + 1, last)
        return middle + 1

    left[0] = subtree(0, len(edges))
    right[0] = 2 * n_splits
    return Tree(
        features=np.full(len(left), feature),
        thresholds=np.concatenate([[np.inf], edges, np.zeros(n_splits + 1)]),
        missing_goes_left=np.zeros(len(left), dtype=bool),
        left=left,
        right=right,
        values=np.vstack([np.zeros_like(values), values, np.reshape(for_missing, (1, -1))]),
        output=output,
    )


def just_below(values: np.ndarray) -> np.ndarray:
    """The thresholds that send left what is less than these values."""
    return np.nextafter(values, -np.inf)
