"""Refuse a table that the ranker cannot score, naming the unit and the column."""

from collections import Counter
from collections.abc import Sequence

import numpy as np

from solver.dea.columns import ROUNDING
from solver.dea.ranker import Ranker
from solver.errors import MetalError, Note, Remedy

MOST_UNITS = 100_000
MOST_COOK_LEVELS = 30
LARGEST_VALUE = 1e300
# Under constant returns, the universal models lose accuracy on a column whose range is a smaller share of its size.
NARROWEST_RANGE = 1e-7


def check_size(units: int) -> None:
    if units == 0:
        raise MetalError("The table has no units.", "Give it at least one row")
    if units > MOST_UNITS:
        raise MetalError(f"The table has {units:,} units, and the limit is {MOST_UNITS:,}.", "Rank a sample or a part")


def check_unit_names(units: Sequence[str], period: str | None = None) -> None:
    name, count = Counter(units).most_common(1)[0]
    if count == 1:
        return
    rename = Remedy("Give each row its own name, or choose another column", "unit")
    if period is not None:
        raise MetalError(f"The unit '{name}' is in {count} rows of the period '{period}'.", rename)
    name_period = Remedy("If the rows are of different periods, name their column", "period")
    raise MetalError(f"The unit '{name}' is in {count} rows.", rename, name_period)


def why_no_constant_returns(ranker: Ranker) -> Note | None:
    """The reason why units cannot be scaled up and down, if there is one: a side on which nothing scales."""
    for side, criteria in (("input", ranker.inputs), ("output", ranker.outputs)):
        if criteria and set(criteria) <= set(ranker.fixed):
            cause = f"every {side} is fixed, and a fixed column does not grow with a unit's size."
            return Note(cause, Remedy(f"If an {side} does grow with it, do not name it as fixed", "fixed"))
    return None


def check_values(ranker: Ranker, table: np.ndarray, units: Sequence[str] | None = None) -> None:
    if table.ndim != 2 or table.shape[1] != len(ranker.criteria) or (units is not None and len(units) != len(table)):
        remedy = f"Give it a row for each unit and {len(ranker.criteria)} columns: the inputs, then the outputs"
        raise MetalError(f"The table has the shape {table.shape}.", remedy)
    check_size(len(table))
    if ranker.rts == "crs" and (obstacle := why_no_constant_returns(ranker)):
        raise MetalError(obstacle.after("Returns to scale cannot be constant: "))

    def refuse(wrong: np.ndarray, remedy: Remedy | str) -> None:
        if wrong.any():
            row, column = np.argwhere(wrong)[0]
            unit = f"Row {row + 1}" if units is None else f"The unit '{units[row]}'"
            found = "no value" if np.isnan(table[row, column]) else f"{table[row, column]:g}"
            raise MetalError(f"{unit} has {found} in the column '{ranker.criteria[column]}'.", remedy)

    refuse(np.isnan(table), "Fill it in, or leave out the unit or the column")
    refuse(np.abs(table) > LARGEST_VALUE, f"Give a finite number, below {LARGEST_VALUE:g} in size")
    if not ranker.is_translation_invariant:
        signed = [not ranker.is_cook_coded(criterion) for criterion in ranker.criteria]
        change = ("rts", "vrs") if ranker.is_universal else ("model", "universal-radial")
        refuse((table < 0) & signed, Remedy("For negative data, use a universal model with variable returns", *change))
    refuse(
        table + [ranker.log_floors.get(criterion, np.inf) for criterion in ranker.criteria] <= 0,
        Remedy("A trade-off takes the logarithm of cost + floor, so add a floor, as in cost=0.1:0.5@1", "trade"),
    )
    if ranker.is_universal and ranker.rts == "crs":
        _check_ranges(ranker, table)
    _check_cook_levels(ranker, table)


def _check_ranges(ranker: Ranker, table: np.ndarray) -> None:
    for criterion, spread, size in zip(ranker.criteria, np.ptp(table, axis=0), table.max(axis=0), strict=True):
        if ROUNDING * size < spread < NARROWEST_RANGE * size and not ranker.is_cook_coded(criterion):
            raise MetalError(
                f"The column '{criterion}' varies by only {spread:.3g} around {size:.3g}, too little to score under "
                "constant returns.",
                Remedy("Round the column, subtract its common part, or use variable returns", "rts", "vrs"),
            )


def _check_cook_levels(ranker: Ranker, table: np.ndarray) -> None:
    for criterion in filter(ranker.is_cook_coded, ranker.ordinals):
        levels = len(np.unique(table[:, ranker.criteria.index(criterion)]))
        if levels > MOST_COOK_LEVELS:
            raise MetalError(
                f"The ordinal column '{criterion}' has {levels} levels, and Cook's coding takes {MOST_COOK_LEVELS}.",
                Remedy("Group them, or keep it as one column", "ordinal", f"{criterion}:single"),
            )
