"""Rolling-origin backtests: folds that train on the rows up to an origin, and test on one horizon after it."""

import re

import numpy as np

from kb.reading.date_keys import period_of
from kb.steps.splitting import Fold, Relation
from kb.types.request import DAYS_IN, Goal, span_text
from kb.types.runs import PARTS
from kb.types.table import Table
from solver.errors import MetalError, Remedy
from solver.names import quoted

BLOCKS_IN_A_HORIZON = 3  # rows of one block of time share their noise

_USUAL_HORIZON = 1 / 3  # of the span
_USUAL_TESTED_ROWS = (0.1, 0.5)  # the share that the usual horizon must cover, where rows are spread unevenly
_LEAST_TRAINING_ROWS = 0.25
_LEAST_TRAINING_SPAN = 0.4  # for all origins but the latest
_LEAST_SHARE_OF_LATEST = 0.4  # of the latest origin's training rows, that a delay must leave to an earlier one
_LONGEST_STEP = 0.1  # of the span, between origins
_TOLERANCE = 1e-9
_SPAN = re.compile(r"(?i)\s*(\d+(?:\.\d+)?)\s*([a-z]*?)s?\s*")


def infer_time_unit(column: str, *, is_dated: bool) -> str:
    """The unit of a time column's numbers; empty if its name does not say."""
    return "day" if is_dated else next((unit for unit in DAYS_IN if unit in column.lower()), "")


def choose_goal_horizon(table: Table, goal: Goal, times: np.ndarray | None = None) -> float:
    """The horizon for a table that was read with the goal's time column, or for some of its `times`."""
    assert goal.time and table.split_values is not None
    times = table.split_values if times is None else times
    if (delay := read_delay(table, goal)) and not goal.horizon:  # it takes its share of the span
        times = times[Relation(times=times, delay=delay).known_before(times.max())]
        if len(np.unique(times)) < 2:
            raise delay_too_long(goal)
    return choose_horizon(times, _add_unit(goal.horizon, table, goal), goal.time, is_dated=table.is_split_dated)


def read_delay(table: Table, goal: Goal) -> float:
    """The goal's delay, in days for dates and otherwise in the time column's own unit; 0 if it has none."""
    if not (goal.time and (typed := _add_unit(goal.delay, table, goal))):
        return 0.0
    return _parse_span(typed, goal.time, table.is_split_dated, "delay")


def delay_too_long(goal: Goal) -> MetalError:
    cause = f"The rows of {quoted(goal.time or '')} span too little time to test with a delay of {goal.delay}."
    shorter = [Remedy("Or give a shorter horizon", "horizon")] if goal.horizon else []
    return MetalError(cause, Remedy("Add earlier rows, or check the delay", "delay"), *shorter)


def _add_unit(typed: str | None, table: Table, goal: Goal) -> str | None:
    """The span with the time column's period as its unit, if it has none: beside 202401, a bare 3 means months."""
    if not (typed and typed.strip().isdecimal()):
        return typed
    periods = (period_of(each) for each in table.with_counter().reading.attributes if each.name == goal.time)
    return f"{typed} {next(periods, '')}".strip()


def choose_horizon(times: np.ndarray, typed: str | None, column: str, *, is_dated: bool) -> float:
    """How far ahead models are tested, in days for dates and otherwise in the column's own unit.

    It is what the user `typed`, or by default about a third of the time span. One that cannot be tested is refused.
    """
    distinct = np.unique(times)
    if len(distinct) < 2:
        raise MetalError(f"Column {quoted(column)} has too few different values to put the rows in time order.")
    step = distinct[-1] - distinct[-2]
    if not typed:
        span = np.ptp(distinct) + np.median(np.diff(distinct))
        bounds = distinct[-1] - np.quantile(times, 1 - np.array(_USUAL_TESTED_ROWS), method="lower")
        usual = np.clip(_USUAL_HORIZON * span, *bounds)
        return float(max(distinct[-1] - distinct[np.abs(distinct[-1] - distinct - usual).argmin()], step))
    horizon = _parse_span(typed, column, is_dated, "horizon")
    longest = max(distinct[-1] - np.quantile(times, _LEAST_TRAINING_ROWS, method="lower"), step)
    if not np.diff(distinct).min() <= horizon * (1 + _TOLERANCE) or horizon > longest:
        unit = infer_time_unit(column, is_dated=is_dated)
        limits = f"from {span_text(np.diff(distinct).min(), unit)} to {span_text(longest, unit)}"
        cause = f"On these rows of {quoted(column)}, a horizon can be tested {limits}, and not {quoted(typed)}."
        is_bare = is_dated and typed.strip().isdecimal()
        raise MetalError(
            cause, Remedy("Give its unit, as in '12 months'" if is_bare else "Give another, or none", "horizon")
        )
    return horizon


def backtest_folds(times: np.ndarray, horizon: float, delay: float = 0.0) -> list[Fold]:
    """A fold for each origin, the latest first. It trains up to the origin, and tests within the horizon after it.

    Under a `delay`, it trains only on the outcomes that are known at its first test row. There may then be no fold.
    """
    distinct = np.unique(times)
    span = np.ptp(distinct)
    reach = horizon * (1 + _TOLERANCE)
    latest = distinct[-1] - horizon
    enough_rows = np.quantile(times, _LEAST_TRAINING_ROWS, method="lower")
    step = np.median(np.diff(distinct))
    earliest = max(distinct[0] - step + _LEAST_TRAINING_SPAN * (span + step), enough_rows)
    between = max(horizon / BLOCKS_IN_A_HORIZON, min((latest - earliest) / (PARTS - 1), _LONGEST_STEP * span), step)
    wanted = [latest, *(at for at in latest - between * np.arange(1, PARTS) if at + step / 2 >= earliest)]
    places = np.searchsorted(distinct, np.array(wanted) + _TOLERANCE * horizon, side="right") - 1
    folds: list[Fold] = []
    for place in dict.fromkeys(np.clip(places, 0, len(distinct) - 2)):
        origin = distinct[place]
        end = max(origin + reach, distinct[place + 1])
        train = np.flatnonzero(Relation(times=times, delay=delay).known_before(distinct[place + 1]))
        is_too_small = delay and folds and len(train) < _LEAST_SHARE_OF_LATEST * len(folds[0].train)
        if len(train) and not is_too_small:
            folds.append(Fold(train, np.flatnonzero((times > origin) & (times <= end))))
    return folds


def number_time_blocks(times: np.ndarray, horizon: float) -> np.ndarray:
    """Each row's block of time, of shape (rows,). Blocks are equal parts of a horizon, and the latest is 0."""
    return np.floor((times.max() - times) * BLOCKS_IN_A_HORIZON / horizon + _TOLERANCE).astype(int)


def _parse_span(typed: str, column: str, is_dated: bool, setting: str) -> float:
    """The length of a span such as "12 weeks", in days for dates and otherwise in the column's own unit."""
    match = _SPAN.fullmatch(typed)
    units = [unit for unit in DAYS_IN if match and match[2] and unit.startswith(match[2].lower())]
    if match and not match[2]:
        return float(match[1])
    if match and units and is_dated:
        return float(match[1]) * DAYS_IN[units[0]]
    if match and units and units[0] == infer_time_unit(column, is_dated=False):
        return float(match[1])
    example = "90d, 12 weeks or 3 months" if is_dated else f"3, in the unit of {quoted(column)}"
    raise MetalError(f"{quoted(typed)} is no {setting}.", Remedy(f"Give one such as {example}", setting))
