"""Ranks and cubic splines on them, in a graph."""

import numpy as np
from sklearn.preprocessing import QuantileTransformer, SplineTransformer

from kb.conversion.blocks import Block, Features
from kb.conversion.ensembles import leaf_values
from kb.conversion.inputs import Inputs
from kb.conversion.trees import Tree, just_below, staircase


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
    below = np.zeros(3)
    pieces = np.vstack([below, np.hstack([points, lines]).reshape(-1, 3)])
    edges = np.column_stack([just_below(values), values]).ravel()
    return staircase(feature, edges, pieces, below, feature)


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
