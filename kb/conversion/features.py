"""The steps that make features, each in a graph."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
from sklearn.preprocessing import QuantileTransformer, SplineTransformer

from kb.conversion.blocks import Block, Features
from kb.conversion.dates import calendar_block
from kb.conversion.graph import Tensor, as_columns, side_by_side, where
from kb.conversion.inputs import Inputs
from kb.conversion.splines import quantile_block, spline_block
from kb.steps.features import (
    FARTHEST_DEVIATIONS,
    LARGEST_FLOAT,
    SOFT_LIMIT,
    Calendar,
    Categories,
    Centred,
    Standardised,
    TargetMeans,
)
from kb.steps.generated import Generated
from kb.steps.pipeline import TablePipeline
from kb.steps.tariffs import Bands


def features_of(inputs: Inputs, pipeline: TablePipeline) -> Features:
    chains = zip(pipeline.blocks, pipeline.steps_, strict=True)
    blocks = [block_of(inputs, names, steps) for (names, _), steps in chains]
    if not any(block.width for block in blocks):  # a trend has taken the only column
        name = next(name for name in inputs.columns if name not in inputs.levels)
        blocks = [Block(inputs.numbers([name]).filled(0).clip(0, 0), 1)]
    return Features(inputs, [block for block in blocks if block.width])


def block_of(inputs: Inputs, names: Sequence[str], steps: Sequence[Any]) -> Block:
    """What these steps make of these columns, one after the other."""
    if type(steps[0]) in _ON_COLUMNS:
        block = _ON_COLUMNS[type(steps[0])](inputs, steps[0], names)
        steps = steps[1:]
    else:
        block = Block(inputs.numbers(names), len(names), names)
    for step in steps:
        block = _ON_NUMBERS[type(step)](inputs, step, block) if block.width else block
    return block


def standardised_block(_: Inputs, step: Standardised, block: Block) -> Block:
    numbers = block.values
    scores = (numbers - step.median_).filled(0) / step.scale_ - step.mean_
    scores = scores.clip(-FARTHEST_DEVIATIONS, FARTHEST_DEVIATIONS)
    if not step.robust:
        return Block(scores, block.width)
    clipped = scores / (scores * scores / SOFT_LIMIT**2 + 1).apply("Sqrt")
    flags = _missing_flags(numbers, step.has_gaps_)
    return Block(side_by_side([clipped, *flags]), block.width + int(step.has_gaps_.sum()))


def _centred_block(_: Inputs, step: Centred, block: Block) -> Block:
    return Block(block.values, block.width, block.sources, centring=step)


def _bands_block(inputs: Inputs, step: Bands, block: Block) -> Block:
    numbers = block.values
    columns = np.repeat(range(block.width), [len(edges) for edges in step.edges_])
    reached = numbers.filled(step.median_).take(columns) >= np.concatenate(step.edges_)
    for name, edges in zip(block.sources, step.edges_, strict=False):
        inputs.thresholds[name].append(edges)
    flags = _missing_flags(numbers, step.has_gaps_)
    return Block(side_by_side([reached.cast(float), *flags]), len(columns) + int(step.has_gaps_.sum()))


def _missing_flags(numbers: Tensor, has_missing: np.ndarray) -> list[Tensor]:
    return [numbers.apply("IsNaN").take(np.flatnonzero(has_missing)).cast(float)] if has_missing.any() else []


def _categories_block(inputs: Inputs, step: Categories, names: Sequence[str]) -> Block:
    learned = list(zip(names, step.levels_, strict=True))
    if step.as_codes:
        codes = [inputs.places(name, levels, np.nan, np.nan) for name, levels in learned]
        return Block(_looked_up(inputs, names, codes), len(names), names, codes=codes)
    places = [inputs.places(name, levels, len(levels), np.nan) for name, levels in learned]
    widths = [max(len(levels) + int(flag), 1) for levels, flag in zip(step.levels_, step.has_gaps_, strict=True)]
    repeated = _looked_up(inputs, names, places).take(np.repeat(range(len(names)), widths))
    is_level = repeated.apply("Equal", np.concatenate([np.arange(width) for width in widths]))
    return Block(is_level.cast(float), sum(widths))


def _target_means_block(inputs: Inputs, step: TargetMeans, names: Sequence[str]) -> Block:
    tables = [
        means[inputs.places(name, levels, len(levels), len(levels) + 1)]
        for name, levels, means in zip(names, step.levels_, step.means_, strict=True)
    ]
    width = sum(table.shape[1] for table in tables)
    return Block(_looked_up(inputs, names, tables).reshape(0, width), width)


def _generated_block(inputs: Inputs, step: Generated, _: Sequence[str]) -> Block:
    numbers = inputs.numbers(step.numbers_)
    blocks = []
    width = 3 * step.pairs.shape[1] + sum(means.shape[1] for means in step.means_)
    if step.pairs.size:
        first, second = (numbers.take(places) for places in step.pairs)
        blocks += [first * second, first / second, first - second]
    for name, levels, means in zip(step.categories_, step.levels_, step.means_, strict=True):
        of_level = inputs.codes(name).look_up(means[inputs.places(name, levels, -1, -1)])
        blocks.append(numbers.take(range(means.shape[1])) - of_level)
    features = side_by_side(blocks) if blocks else numbers
    return Block(where(features.apply("Abs") < LARGEST_FLOAT, features, np.nan), width)


def _looked_up(inputs: Inputs, names: Sequence[str], tables: Sequence[np.ndarray]) -> Tensor:
    """For each row and column, the entry of that column's table at its code."""
    starts = np.cumsum([0, *map(len, tables[:-1])])
    codes = as_columns([inputs.codes(name) for name in names])
    return (codes + starts).look_up(np.concatenate(tables).astype(float))


_ON_COLUMNS: dict[type, Callable[[Inputs, Any, Sequence[str]], Block]] = {
    Calendar: calendar_block,
    Categories: _categories_block,
    Generated: _generated_block,
    TargetMeans: _target_means_block,
}
_ON_NUMBERS: dict[type, Callable[[Inputs, Any, Block], Block]] = {
    Bands: _bands_block,
    Centred: _centred_block,
    QuantileTransformer: quantile_block,
    SplineTransformer: spline_block,
    Standardised: standardised_block,
}
