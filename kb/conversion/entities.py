"""Which of a trend's entities a row is of. The trend keeps only pandas' hashes of them, so the graph hashes too."""

import math
from collections.abc import Mapping, Sequence

import numpy as np
import pandas as pd

from kb.conversion.graph import Tensor, where
from kb.conversion.inputs import Inputs
from kb.steps.trends import Trend

# How pandas mixes the bits of a number, which is SplitMix64: a shift and a factor, twice, and a last shift.
_MIXING = ((30, 0xBF58476D1CE4E5B9), (27, 0x94D049BB133111EB), (31, 1))
# How it joins the hashes of columns, which is as CPython once hashed a tuple.
_FIRST_HASH = 0x345678
_FIRST_FACTOR = 1_000_003
_FACTOR_STEP = 82_520
_LAST_TERM = 97_531
_DOUBLE = np.finfo(float)
_MOST_COMBINATIONS = 2_000_000  # of levels, that are hashed in about a second


def entity_places(inputs: Inputs, trend: Trend) -> Tensor:
    """For each row, 1 plus its entity's place among the trend's keys, or 0 for an unknown one."""
    keys = inputs.graph.constant(_FIRST_HASH, np.uint64)
    factor = _FIRST_FACTOR
    for at, name in enumerate(trend.entities):
        keys = _times(keys.apply("BitwiseXor", _hashes(inputs, name)), factor)
        factor += _FACTOR_STEP + 2 * (len(trend.entities) - at)
    return keys.cast(np.int64).apply(
        "LabelEncoder",
        keys_int64s=(trend.keys_ - np.uint64(_LAST_TERM)).view(np.int64),
        values_int64s=1 + np.arange(len(trend.keys_), dtype=np.int64),
        default_int64=0,
    )


def has_unnamed_entities(trend: Trend, levels: Mapping[str, Sequence[str]]) -> bool:
    """Whether it knows an entity by a level that the model withholds, as it does a mail address."""
    choices = [[*levels[name], None] for name in trend.entities if name in levels]
    if not choices or len(choices) < len(trend.entities) or math.prod(map(len, choices)) > _MOST_COMBINATIONS:
        return any(each == [None] for each in choices)
    combinations = pd.MultiIndex.from_product(choices).to_frame(index=False).astype("category")
    return not np.isin(trend.keys_, pd.util.hash_pandas_object(combinations, index=False)).all()


def _hashes(inputs: Inputs, name: str) -> Tensor:
    if name in inputs.levels:
        known = pd.util.hash_pandas_object(pd.Series([*inputs.levels[name], None], dtype="category"), index=False)
        return inputs.codes(name).look_up(np.append(known.to_numpy(), np.uint64(0)))
    bits = _bits(inputs.numbers([name]).reshape(-1))
    for shift, factor in _MIXING:
        bits = _times(bits.apply("BitwiseXor", bits.apply("BitShift", shift, direction="RIGHT")), factor)
    return bits


def _bits(numbers: Tensor) -> Tensor:
    """The 64 bits of each double. No operator of this version shows them, so they are worked out."""
    two = numbers.graph.constant(2.0)
    sizes = numbers.filled(0).apply("Abs")
    nearest = (sizes.apply("Log") / np.log(2)).apply("Round")
    exponents = (nearest - (sizes < two.apply("Pow", nearest)).cast(float)).at_least(_DOUBLE.minexp)
    significands = sizes / two.apply("Pow", exponents) * 2.0**_DOUBLE.nmant
    bits = (exponents - _DOUBLE.minexp).cast(np.int64) * 2**_DOUBLE.nmant + significands.cast(np.int64)
    signs = (numbers.apply("Reciprocal") < 0).cast(np.int64) * np.iinfo(np.int64).min  # which tells -0 from 0
    return where(numbers.apply("IsNaN"), np.array(np.nan).view(np.int64), bits + signs).cast(np.uint64)


def _times(bits: Tensor, factor: int) -> Tensor:
    """The product's last 64 bits. Older runtimes multiply only signed numbers, which gives the same."""
    return bits if factor == 1 else (bits.cast(np.int64) * np.uint64(factor).view(np.int64)).cast(np.uint64)
