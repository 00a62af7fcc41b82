"""Ranks and cubic splines on them, in a graph."""

import numpy as np
from sklearn.preprocessing import QuantileTransformer, SplineTransformer

from kb.conversion.blocks import Block, Features
from kb.conversion.ensembles import leaf_values
from kb.conversion.inputs import Inputs
from kb.libraries.trees import Tree, just_below, staircase

_MOST_STEPS = 2**14  # doubles between two quantiles; with more, a last digit no longer moves a rank by a millionth


def quantile_block(inputs: Inputs, step: QuantileTransformer, block: Block) -> Block:
    """Each number's rank. It jumps at a value that many rows share, so trees find its piece, as they find a leaf."""
    at_quantiles = step.transform(step.quantiles_)
    trees = [_pieces(at, step.quantiles_[:, at], step.references_, at_quantiles[:, at]) for at in range(block.width)]
    pieces = leaf_values(Features(inputs, [block]), trees)
    starts, ranks, slopes = (pieces.take(part, axis=2) for part in range(3))
    return Block(ranks + slopes * (block.values - starts), block.width)


def _pieces(feature: int, quantiles: np.ndarray, references: np.ndarray, at_quantiles: np.ndarray) -> Tree:
    """The tree of a line's start, rank and slope: below the quantiles, and then at and after each distinct one."""
    values, firsts, counts = np.unique(quantiles, return_index=True, return_counts=True)
    after = references[firsts + counts - 1]
    slopes = np.append((references[firsts[1:]] - after[:-1]) / np.diff(values), 0)
    points = np.column_stack([values, at_quantiles[firsts], np.zeros(len(values))])
    lines = np.column_stack([values, after, slopes])
    steps = np.concatenate([[], *map(_doubles_between, values[:-1], values[1:])])
    flat = np.column_stack([steps, np.interp(steps, quantiles, references), np.zeros(len(steps))])
    values = np.append(values, steps)
    order = np.argsort(values)
    at_and_after = np.vstack([np.hstack([points, lines]), np.hstack([flat, flat])])[order]
    below = np.zeros(3)
    pieces = np.vstack([below, at_and_after.reshape(-1, 3)])
    edges = np.column_stack([just_below(values[order]), values[order]]).ravel()
    return staircase(feature, edges, pieces, below, feature)


def _doubles_between(low: float, high: float) -> np.ndarray:
    """All of them, or none if they are many.

    Rounding in a client's differences, as in 0.3 - 0.1 and 0.2, leaves quantiles so close that a line between them
    would magnify the last digit of ONNX Runtime's logarithm. So there each double gets a piece of its own.
    """
    spacing = np.spacing(min(abs(low), abs(high)))
    if high - low > _MOST_STEPS * spacing:
        return np.array([])
    doubles = np.unique(low + spacing * np.arange((high - low) / spacing))
    return doubles[(low < doubles) & (doubles < high)]


def spline_block(_: Inputs, step: SplineTransformer, block: Block) -> Block:
    """Cubic B-splines on even knots, which stay level beyond the ends. They are all 0 for a constant column."""
    knots = np.array([spline.t for spline in step.bsplines_])
    spacings = knots[:, 1] - knots[:, 0]
    middles = knots[:, 2:-2]
    inside = block.values.at_least(knots[:, step.degree]).apply("Min", knots[:, -1 - step.degree])
    columns = np.repeat(range(block.width), middles.shape[1])
    varies = spacings[columns] > 0
    closeness = (inside.take(columns) - middles.ravel()).apply("Abs") / -np.where(varies, spacings[columns], 1)
    outer = (closeness + 2).apply("Relu")
    inner = (closeness + 1).apply("Relu")
    return Block((outer * outer * outer - inner * inner * inner * 4) * (varies / 6), len(columns))
