"""A trend's forecast in a graph."""

import numpy as np

from kb.conversion.blocks import Block
from kb.conversion.entities import entity_places
from kb.conversion.features import block_of, standardised_block
from kb.conversion.graph import Tensor, side_by_side, where
from kb.conversion.inputs import Inputs
from kb.steps.trends import FARTHEST_FEATURE, LEVEL_DECAYS, MOST_LOG_RISE, Trend


def forecast(inputs: Inputs, trend: Trend, others: Tensor) -> Tensor:
    """A column of the target in its own units, where another model adds `others`."""
    times = ((inputs.numbers([trend.time]) - trend.last_) / trend.span_).filled(0)
    ahead = times.apply("Relu")
    back = times - ahead
    level, slope, latest_level = _of_entities(inputs, trend)
    values = others + level + back * trend.coefficients_[-1] + ahead * slope
    values += (back * LEVEL_DECAYS[1]).apply("Exp") * latest_level
    if linear := _linear_features(inputs, trend):
        values += side_by_side(linear).filled(0) @ trend.coefficients_[:-1, None]
    values = values * trend.unit_ + trend.centre_
    if not trend.is_logged_:
        return values
    return values.apply("Min", trend.largest_ + MOST_LOG_RISE).apply("Exp") * trend.factor_ - trend.shift_


def _of_entities(inputs: Inputs, trend: Trend) -> list[Tensor]:
    """Each row's level, future slope and latest correction."""
    tables = [trend.levels_, trend.future_slope_ + trend.latest_slopes_, trend.latest_levels_]
    if not (trend.entities and len(trend.keys_)):
        return [inputs.graph.constant(table[len(trend.keys_)]) for table in tables]
    places = entity_places(inputs, trend)
    return [places.look_up(table[:, None]) for table in tables]


def _linear_features(inputs: Inputs, trend: Trend) -> list[Tensor]:
    matrices = []
    if trend.numbers:
        numbers = inputs.numbers(trend.numbers)
        if trend.are_logged_.any():
            logarithms = (numbers + trend.feature_shifts_).at_least(trend.least_features_ / 2).apply("Log")
            numbers = where(inputs.graph.constant(trend.are_logged_, np.bool_), logarithms, numbers)
        scores = standardised_block(inputs, trend.standardised_, Block(numbers, len(trend.numbers))).values
        matrices.append(scores.clip(-FARTHEST_FEATURE, FARTHEST_FEATURE))
    if trend.categories:
        matrices.append(block_of(inputs, trend.categories, [trend.categories_]).values)
    if trend.calendar_ and trend.calendar_.varies_.any():
        matrices.append(block_of(inputs, [trend.time], [trend.calendar_]).values)
    return matrices
