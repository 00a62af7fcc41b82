"""Rank the rows of a table that was read from a file."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import solver
from kb.reading.criteria import find_panel, guess_columns, order_of_dates, period_labels
from kb.reading.strict import BadCell, StrictTable, read_strictly
from kb.types.request import ReadOptions
from kb.types.units import RankedUnits, UnitTable
from solver.dea.checks import check_size
from solver.dea.periods import period_note
from solver.dea.preferences import parse_ordinal
from solver.dea.progress import Progress
from solver.dea.table import arrange_sides
from solver.errors import MetalError, Note, Remedy
from solver.names import quoted


def read_units(path: Path, options: ReadOptions) -> UnitTable:
    """Its columns, each with a guess at its role."""
    table = read_strictly(path, options)
    check_size(len(table))
    columns = tuple(guess_columns(table))
    return UnitTable(len(table), columns, tuple(table.notes))


def rank_file(
    path: Path,
    options: ReadOptions,
    inputs: Sequence[str],
    outputs: Sequence[str],
    unit: str | None = None,
    ordinal: Sequence[str] = (),
    *,
    undesirable: Sequence[str] = (),
    fixed: Sequence[str] = (),
    period: str | None = None,
    scale: bool = False,
    bootstrap: int = 0,
    seed: int = 0,
    numbered: bool = False,
    progress: Progress | None = None,
    **settings: Any,
) -> RankedUnits:
    """The study of a file's rows. `settings` are those of `solver.rank`.

    Each of `inputs`, `outputs`, `undesirable` and `fixed` is a column, or several with commas. Without `unit`, the
    first column names the rows, unless it is a criterion or they are to be `numbered`. Without `period`, it is a year
    or date beside names that repeat; "" says that there is none.
    """
    table = read_strictly(path, options)
    check_size(len(table))
    fixed = _columns(table, fixed)
    outputs = _columns(table, outputs)
    inputs = _columns(table, inputs)
    undesirable = _columns(table, undesirable)
    all_inputs, all_outputs = arrange_sides(inputs, outputs, undesirable, fixed)
    criteria = [*all_inputs, *all_outputs]
    unit, period, notes = _labelling_columns(table, criteria, unit, period, numbered)
    names = table.text(unit) if unit else [str(row + 1) for row in range(len(table))]
    in_words = {found.criterion for text in ordinal if (found := parse_ordinal(text, criteria)).levels}
    columns: dict[str, Sequence[Any]] = {unit: names} if unit else {}
    row_periods: Sequence[str | None] = [None] * len(table)
    period_order: list[str] = []
    if period:
        labels = period_labels(table, period)
        row_periods = labels
        columns[period] = labels
        period_order = order_of_dates(labels, period, options.date_order)
    try:
        columns |= {name: table.text(name) if name in in_words else table.numbers(name) for name in criteria}
    except BadCell as error:
        raise MetalError(error.note.after(f"Unit {quoted(names[error.row] or '')}. ")) from error
    settings |= {"ordinal": tuple(ordinal), "fixed": tuple(fixed), "undesirable": tuple(undesirable)}
    ranking = solver.rank(
        columns,
        inputs,
        outputs,
        unit=unit,
        period=period,
        period_order=period_order,
        scale=scale,
        bootstrap=bootstrap,
        seed=seed,
        progress=progress,
        **settings,
    )
    actual = {
        (str(name).strip(), row_periods[row]): {criterion: columns[criterion][row] for criterion in criteria}
        for row, name in enumerate(names)
    }
    ranker = solver.Ranker(all_inputs, all_outputs, **settings)
    ranking = replace(ranking, notes=(*table.notes, *notes, *ranking.notes))
    return RankedUnits(ranking, ranker, actual, path.name, period, scale, bootstrap, seed)


def _columns(table: StrictTable, texts: Sequence[str]) -> list[str]:
    names = (name for text in texts for name in ([text] if table.has(text) else text.split(",")))
    return [table.find(name) for name in names if name.strip()]


def _labelling_columns(
    table: StrictTable, criteria: list[str], unit: str | None, period: str | None, numbered: bool
) -> tuple[str | None, str, list[Note]]:
    """The column of the names or None, that of the periods or "", and a note on what was taken or could be."""
    period = table.find(period) if period else period
    spare = [name for name in table.names if name not in criteria and name != period]
    may_choose_names = not unit and not numbered
    if unit:
        unit = table.find(unit)
    elif may_choose_names:
        first = next((name for name in table.names if name != period), None)
        unit = first if first in spare else None
    if period is not None:
        return unit, period, []
    do_names_repeat = unit is not None and len(set(table.text(unit))) < len(table)
    candidates = spare if may_choose_names else [unit] if unit else []
    if (panel := find_panel(table, candidates, spare)) is None:
        return unit, "", []
    names_column, period_column = panel
    if do_names_repeat:
        return names_column, period_column, [period_note(period_column)]
    proposal = Note(
        f"Each row is ranked as a unit of its own, but {quoted(names_column)} repeats beside {quoted(period_column)}.",
        Remedy("To rank each period apart, name the units", "unit", names_column),
    )
    return unit, "", [proposal]
