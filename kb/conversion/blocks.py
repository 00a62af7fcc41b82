"""Features in a graph, with what trees need to know of them."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from kb.conversion.graph import Tensor, side_by_side, where
from kb.conversion.inputs import Inputs
from kb.steps.features import Centred

_LARGEST_SQUARED = 1e150  # its square is still finite


@dataclass(frozen=True, eq=False)
class Block:
    """A matrix of `width` features. The first of them are the columns that `sources` names, as they were read.

    `centring` is still to be applied to `stored`. It keeps the order, so trees move their thresholds instead.
    Where the features are the codes of those columns' levels, `codes` has each feature's value for each input code.
    """

    stored: Tensor
    width: int
    sources: Sequence[str] = ()
    centring: Centred | None = None
    codes: Sequence[np.ndarray] = ()

    @property
    def values(self) -> Tensor:
        if self.centring is None:
            return self.stored
        distances = (self.stored - self.centring.centre_) / self.centring.spread_
        numbers = _arcsinh(distances)
        return numbers.filled(0) if self.centring.fill_gaps else numbers


@dataclass(frozen=True, eq=False)
class Features:
    """All that an estimator gets. A block of codes comes first."""

    inputs: Inputs
    blocks: Sequence[Block]

    @property
    def width(self) -> int:
        return sum(block.width for block in self.blocks)

    @property
    def values(self) -> Tensor:
        return side_by_side([block.values for block in self.blocks])


def _arcsinh(values: Tensor) -> Tensor:
    """The inverse hyperbolic sine, which ONNX Runtime has for single precision alone."""
    sizes = values.apply("Abs").clip(0, _LARGEST_SQUARED)
    squares = sizes * sizes
    return _log1p(sizes + squares / ((squares + 1).apply("Sqrt") + 1)) * values.apply("Sign")


def _log1p(values: Tensor) -> Tensor:
    """log(1 + x), right to the last digits also near 0, since it corrects for the rounding of the sum."""
    sums = values + 1
    return where(sums.apply("Equal", 1), values, sums.apply("Log") * (values / (sums - 1)))
