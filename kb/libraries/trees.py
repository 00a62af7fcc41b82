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
    """For each node, a constant and the coefficients of some features. They hold unless one of those is a gap."""

    constants: np.ndarray
    features: Sequence[Sequence[int]]
    coefficients: Sequence[Sequence[float]]


@dataclass(frozen=True, eq=False)
class Tree:
    """Each array has a place for each node, and the first is the root. A leaf has NO_CHILD, and a row of `values`.

    A row goes left if its feature is at most the threshold or, at a node in `sets`, among those codes. A gap goes as
    `gaps_go_left` says. The values are added to the outputs from `output` on.
    """

    features: np.ndarray
    thresholds: np.ndarray
    gaps_go_left: np.ndarray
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
class Split:
    """A row goes right if its feature is above the threshold or, where there is a `code`, is that level."""

    feature: int
    threshold: float
    gaps_go_left: bool
    code: int | None = None


@dataclass(frozen=True, eq=False)
class SymmetricTree:
    """Each split is a bit of the leaf's number, from the lowest on. `values` has a row for each leaf."""

    splits: Sequence[Split]
    values: np.ndarray


@dataclass(frozen=True, eq=False)
class Booster:
    """Its margins are the intercepts plus the trees' sums. Of two classes, only the second has a margin."""

    trees: list[Tree]
    intercepts: np.ndarray
    loss: str
    rounding: Rounding
    symmetric_trees: Sequence[SymmetricTree] = ()  # in place of the others

    @property
    def has_log_link(self) -> bool:
        return any(name in self.loss.lower() for name in LOGARITHMIC_LOSSES)


def set_bits(words: np.ndarray) -> set[int]:
    return set(np.flatnonzero(words[:, None] >> np.arange(_BITS_IN_A_WORD) & 1).tolist())


def staircase(feature: int, edges: np.ndarray, values: np.ndarray, for_a_gap: np.ndarray | float, output: int) -> Tree:
    """The tree that gives the value at the place of the first edge that the feature does not pass, or else the last."""
    values = np.reshape(values, (len(edges) + 1, -1))
    n_splits = len(edges) + 1  # the root parts the gaps from the rest, and split i + 1 is at edge i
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
        gaps_go_left=np.zeros(len(left), dtype=bool),
        left=left,
        right=right,
        values=np.vstack([np.zeros_like(values), values, np.reshape(for_a_gap, (1, -1))]),
        output=output,
    )


def just_below(values: np.ndarray) -> np.ndarray:
    """The thresholds that send left what is less than these values."""
    return np.nextafter(values, -np.inf)
