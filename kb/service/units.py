"""Rank the rows of a table that was read from a file."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import solver
from kb.reading.criteria import guess_columns
from kb.reading.strict import BadCell, StrictTable, read_strictly
from kb.types.request import ReadOptions
from kb.types.units import RankedUnits, UnitTable
from solver.dea.checks import check_size
from solver.dea.preferences import parse_ordinal
from solver.dea.scoring import Progress
from solver.errors import MetalError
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
    numbered: bool = False,
    progress: Progress | None = None,
    **settings: Any,
) -> RankedUnits:
    """Each of `inputs` and `outputs` is a column, or several with commas. `settings` are those of `solver.rank`.

    Without `unit`, the first column names the rows, unless it is a criterion or they are to be `numbered`.
    """
    table = read_strictly(path, options)
    check_size(len(table))
    inputs, outputs = _columns(table, inputs), _columns(table, outputs)
    criteria = [*inputs, *outputs]
    unit = table.find(unit) if unit else None if numbered or table.names[0] in criteria else table.names[0]
    names = table.text(unit) if unit else [str(row + 1) for row in range(len(table))]
    in_words = {found.criterion for text in ordinal if (found := parse_ordinal(text, criteria)).levels}
    columns: dict[str, Sequence[Any]] = {unit: names} if unit else {}
    try:
        columns |= {name: table.text(name) if name in in_words else table.numbers(name) for name in criteria}
    except BadCell as error:
        raise MetalError(error.note.after(f"Unit {quoted(names[error.row] or '')}. ")) from error
    ranking = solver.rank(columns, inputs, outputs, unit=unit, ordinal=ordinal, progress=progress, **settings)
    actual = {str(name).strip(): {c: columns[c][row] for c in criteria} for row, name in enumerate(names)}
    ranker = solver.Ranker(tuple(inputs), tuple(outputs), ordinal=tuple(ordinal), **settings)
    return RankedUnits(replace(ranking, notes=(*table.notes, *ranking.notes)), ranker, actual)


def _columns(table: StrictTable, texts: Sequence[str]) -> list[str]:
    names = (name for text in texts for name in ([text] if table.has(text) else text.split(",")))
    return [table.find(name) for name in names if name.strip()]
