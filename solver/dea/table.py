"""`solver.rank`: from named columns to a ranking."""

import math
from collections.abc import Iterable, Sequence
from typing import Any, Protocol

import numpy as np

from solver.dea.checks import check_size
from solver.dea.ranker import Ranker, as_tuple
from solver.dea.results import Ranking
from solver.dea.scoring import Progress, rank_array
from solver.errors import MetalError, Remedy
from solver.names import find_name, listed, loose

# The usual ways to write a missing value, and how NumPy and pandas print theirs.
GAPS = {"", "?", "na", "n/a", "nan", "null", "<na>", "nat"}


class Table(Protocol):
    """A mapping of column names to values, or a DataFrame."""

    def keys(self) -> Iterable[Any]: ...

    def __getitem__(self, name: Any, /) -> Any: ...


def rank(
    table: Table,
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
) -> Ranking:
    """Rank the rows of `table`. Less of an input is better, and more of an output.

    `unit` is the column of the rows' names: by default the first, or row numbers if the first is a criterion.
    docs/dea.md explains the other settings. Every refusal is a `MetalError`.
    """
    labels = list(table.keys())
    names = [str(label) for label in labels]
    ranker = Ranker(
        inputs=tuple(find_name(str(name), names, "column") for name in as_tuple(inputs)),
        outputs=tuple(find_name(str(name), names, "column") for name in as_tuple(outputs)),
        model=model,
        rts=rts,
        orientation=orientation,
        normalise=normalise,
        prefer=as_tuple(prefer),
        trade=as_tuple(trade),
        quality=quality,
        ordinal=as_tuple(ordinal),
        solver=solver,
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

    if unit is None and names[0] in ranker.criteria:
        units = [str(row + 1) for row in range(rows)]
    else:
        unit = names[0] if unit is None else find_name(str(unit), names, "column")
        units = _unit_names(cells(unit), unit)
    values = np.column_stack([_numbers(ranker, name, cells(name), units) for name in ranker.criteria])
    return rank_array(ranker, units, values, progress)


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
