"""`solver.rank`: from named columns to a ranking."""

import math
from collections.abc import Iterable, Sequence
from dataclasses import replace
from typing import Any, Protocol

import numpy as np

from solver.dea.checks import check_size
from solver.dea.periods import order_periods, period_label, period_note, propose_period
from solver.dea.progress import Progress
from solver.dea.ranker import Ranker, as_tuple
from solver.dea.results import Ranking
from solver.dea.study import Analyses, Panel, run_study
from solver.errors import MetalError, Note, Remedy
from solver.names import find_name, listed, loose, quoted

# The usual ways to write a missing value, and how NumPy and pandas print theirs.
GAPS = {"", "?", "na", "n/a", "nan", "null", "<na>", "nat"}


class TableLike(Protocol):
    """A mapping of column names to values, or a DataFrame."""

    def keys(self) -> Iterable[Any]: ...

    def __getitem__(self, name: Any, /) -> Any: ...


def rank(
    table: TableLike,
    inputs: str | Sequence[str],
    outputs: str | Sequence[str],
    *,
    unit: str | None = None,
    model: str = "universal-radial",
    rts: str = "vrs",
    orientation: str = "in",
    normalise: str = "max",
    ordinal: str | Sequence[str] = (),
    prefer: str | Sequence[str] = (),
    trade: str | Sequence[str] = (),
    quality: str | None = None,
    solver: str = "highs",
    progress: Progress | None = None,
    fixed: str | Sequence[str] = (),
    period: str | None = None,
    period_order: Sequence[object] = (),
    scale: bool = False,
    bootstrap: int = 0,
    seed: int = 0,
    undesirable: str | Sequence[str] = (),
) -> Ranking:
    """Rank the rows of `table`. More of an output is better, and less of an input or an `undesirable` by-product.

    `unit` is the column of the rows' names: by default the first, or row numbers if the first is a criterion.
    `period` is the column of their periods: by default a year or date beside names that repeat, and "" for none.
    `progress(done, total)` may raise to stop the work.
    docs/reference/ranker.md explains the other settings. Every refusal is a `MetalError`.
    """
    labels = list(table.keys())
    names = [str(label) for label in labels]
    analyses = Analyses(scale, bootstrap, seed)
    inputs = _find_columns(inputs, names)
    outputs = _find_columns(outputs, names)
    fixed = _find_columns(fixed, names)
    undesirable = _find_columns(undesirable, names)
    ranker = Ranker(
        *arrange_sides(inputs, outputs, undesirable, fixed),
        model=model,
        rts=rts,
        orientation=orientation,
        normalise=normalise,
        prefer=as_tuple(prefer),
        trade=as_tuple(trade),
        quality=quality,
        ordinal=as_tuple(ordinal),
        solver=solver,
        fixed=fixed,
        undesirable=undesirable,
    )
    rows = len(table[labels[names.index(ranker.criteria[0])]])
    check_size(rows)

    def cells(name: str) -> list:
        if names.count(name) > 1:
            raise MetalError(f"{names.count(name)} columns are called '{name}'.", "Give each its own name")
        column = list(table[labels[names.index(name)]])
        if len(column) != rows:
            raise MetalError(f"The column '{name}' has {len(column)} values, but '{ranker.criteria[0]}' has {rows}.")
        return column

    if period:
        period = find_name(period, names, "column")
    unit = _unit_column(unit, period, names, ranker)
    units = [str(row + 1) for row in range(rows)] if unit is None else _unit_names(cells(unit), unit)
    notes = [
        Note(
            f"More of the fixed column {quoted(name)} is taken to make a unit's work easier.",
            Remedy("If it makes the work harder, list it among the outputs too", "outputs"),
            level="fact",
        )
        for name in ranker.criteria_of("fixed")
        if name not in (*inputs, *outputs)
    ]
    if period is None and len(set(units)) < rows:
        spare = [name for name in names if name not in (unit, *ranker.criteria) and names.count(name) == 1]
        period = propose_period(units, {name: cells(name) for name in spare})
        notes += [period_note(period)] if period else []
    values = np.column_stack([_numbers(ranker, name, cells(name), units) for name in ranker.criteria])
    panel = Panel(units, values)
    if period:
        row_periods = _period_labels(cells(period), period)
        periods, order_notes = order_periods(row_periods, units, period, period_order)
        panel = Panel(units, values, row_periods, periods)
        notes += order_notes
    ranking = run_study(ranker, panel, analyses, progress)
    return replace(ranking, notes=(*notes, *ranking.notes))


def arrange_sides(
    inputs: Sequence[str], outputs: Sequence[str], undesirable: Sequence[str], fixed: Sequence[str]
) -> tuple[tuple[str, ...], tuple[str, ...]]:
    """A ranker's inputs and outputs. A by-product joins the inputs, and so does a fixed column that is no output."""
    outputs = tuple(name for name in outputs if name not in undesirable)
    added = (name for name in dict.fromkeys([*undesirable, *fixed]) if name not in (*inputs, *outputs))
    return (*inputs, *added), outputs


def _find_columns(typed: str | Sequence[str], names: list[str]) -> tuple[str, ...]:
    return tuple(find_name(str(name), names, "column") for name in as_tuple(typed))


def _unit_column(unit: str | None, period: str | None, names: list[str], ranker: Ranker) -> str | None:
    """The column of the units' names, or None if the rows are to be numbered."""
    if period in ranker.criteria:
        raise MetalError(f"'{period}' is both the period and a criterion.", Remedy("Choose another column", "period"))
    if unit is None:
        first = next(name for name in names if name != period)
        unit = None if first in ranker.criteria else first
    else:
        unit = find_name(str(unit), names, "column")
    if period and unit in (None, period):
        remedy = Remedy("Name the column that does", "unit")
        raise MetalError(f"Beside the period '{period}', no column names the units.", remedy)
    return unit


def _period_labels(cells: list, column: str) -> list[str]:
    for row, cell in enumerate(cells):
        if _is_gap(cell):
            remedy = Remedy("Fill it in, or choose another column", "period")
            raise MetalError(f"Row {row + 1} has no period in the column '{column}'.", remedy)
    return [period_label(cell) for cell in cells]


def _unit_names(cells: list, column: str) -> list[str]:
    for row, cell in enumerate(cells):
        # Only blank text is a gap here, because "NA" can be a name.
        is_missing = not cell.strip() if isinstance(cell, str) else _is_gap(cell)
        if is_missing:
            remedy = Remedy("Name it, or choose another column", "unit")
            raise MetalError(f"Row {row + 1} has no name in the column '{column}'.", remedy)
    return [str(cell).strip() for cell in cells]


def _numbers(ranker: Ranker, column: str, cells: list, units: list[str]) -> list[float]:
    """A gap becomes NaN, which the ranker refuses by name."""
    levels = ranker.ordinals[column].levels if column in ranker.ordinals else ()
    level_of = {_level_key(level): float(index) for index, level in enumerate(levels)}
    numbers = []
    for unit, cell in zip(units, cells, strict=True):
        number = level_of.get(_level_key(cell)) if levels else _number(cell)
        if number is None and not _is_gap(cell):
            declare = Remedy("Give a number, or put the words in order", "ordinal", f"{column}=low<mid<high")
            remedy = f"Use one of its levels, {listed(levels)}" if levels else declare
            raise MetalError(f"The unit '{unit}' has '{cell}' in the column '{column}'.", remedy)
        numbers.append(math.nan if number is None else number)
    return numbers


def _number(cell: Any) -> float | None:
    try:
        return float(cell)
    except (TypeError, ValueError, OverflowError):
        return None


def _level_key(cell: Any) -> float | str | None:
    """1 and 1.0 are one level, and so are High and high."""
    if cell is None:
        return None
    number = None if isinstance(cell, bool | np.bool_) else _number(cell)
    return loose(str(cell)) if number is None else number


def _is_gap(cell: Any) -> bool:
    return cell is None or str(cell).strip().casefold() in GAPS
