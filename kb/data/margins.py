"""Cut from a text file or a sheet what is not data: empty unnamed columns, footnotes and a row of totals."""

import math
import re
from dataclasses import replace

import numpy as np
import pyarrow.compute as pc

from kb.data.cells import Distinct
from kb.data.grid import Grid, unnamed
from kb.data.numbers import parse_numbers
from kb.data.spelling import PADDING, read_number
from solver.names import quoted

TAIL_ROWS = 10
_TOTAL = re.compile(r"((grand )?totals?|sum|summe|gesamt|totale?|totaal|average|mean|合计|合計):?", re.IGNORECASE)
_PROSE = re.compile(r"```|[#*(©]|.*: |(\S+ ){3}|\d+ (rows?|records?)\b")
_TRIED_SUMS = 5


def cut_margins(grid: Grid, tail: list[list[str]]) -> Grid:
    """`tail` holds the last rows of the grid."""
    positions = {name: at for name, at in grid.positions.items() if name != unnamed(at) or _is_used(grid, name)}
    grid = replace(grid, positions=positions)
    rows = [{name: row[at].strip(PADDING) for name, at in positions.items()} for row in tail]
    footnotes = 0
    while footnotes < len(rows) and _is_footnote(list(rows[-1 - footnotes].values())):
        footnotes += 1
    if footnotes == len(rows):  # so many are the table itself
        return grid
    if footnotes:
        first = next(iter(rows[-footnotes].values()))
        grid = _without_last(grid, footnotes, f"Skipped the text below the table, from {quoted(first)}.")
    last = rows[-1 - footnotes]
    label = next(filter(None, last.values()))
    if not _TOTAL.fullmatch(label):
        return grid
    if _sums_up(grid, last):
        return _without_last(grid, 1, f"Skipped the last row, {quoted(label)}, which sums up the others.")
    note = f"The last row, {quoted(label)}, does not sum up the others, so it is read as data. If it is not, delete it."
    return replace(grid, notes=(*grid.notes, note))


def _is_used(grid: Grid, name: str) -> bool:
    return bool(pc.any(pc.not_equal(pc.utf8_trim(grid.column(name), PADDING), "")).as_py())


def _is_footnote(cells: list[str]) -> bool:
    """Prose alone in its row. A bare name there is a row of data with gaps."""
    return len(cells) > 1 and not any(cells[1:]) and bool(_PROSE.match(cells[0]))


def _sums_up(grid: Grid, last: dict[str, str]) -> bool:
    """A firm can be called Total, so the figures must add up too."""
    for name in [name for name, cell in last.items() if read_number(cell, ".")][:_TRIED_SUMS]:
        column = Distinct.of(grid.column(name))
        numbers = parse_numbers(column, grid.conventions).numbers[column.codes]
        above = numbers[:-1][~np.isnan(numbers[:-1])]
        if len(above) > 1 and any(
            math.isclose(numbers[-1], sum_, rel_tol=2e-3) for sum_ in (above.sum(), above.mean())
        ):
            return True
    return False


def _without_last(grid: Grid, count: int, note: str) -> Grid:
    origin = replace(grid.origin, rows_below=grid.origin.rows_below + count)
    return replace(grid, n_rows=grid.n_rows - count, origin=origin, notes=(*grid.notes, note))
