"""A small table read by column name, for DEA, imports and manifests. Here no cell is guessed at or passed over."""

from pathlib import Path

import numpy as np
import pyarrow as pa

from kb.data.cells import Distinct, is_number
from kb.data.grid import Grid
from kb.data.levels import text_levels
from kb.data.numbers import parse_numbers
from kb.data.options import NO_OPTIONS, ReadOptions
from kb.data.sources import open_source
from kb.data.spelling import tidy
from solver.errors import MetalError
from solver.names import find_name, matching_names, quoted


class BadCell(MetalError):
    """A cell that should hold a number. `row` counts the rows of data from 0."""

    def __init__(self, message: str, row: int, column: str, value: str) -> None:
        super().__init__(message)
        self.row, self.column, self.value = row, column, value


class Table:
    def __init__(self, grid: Grid) -> None:
        self._grid = grid
        self.names = grid.names
        self.notes = list(grid.notes)  # reading a column can add to them, so show them last

    def __len__(self) -> int:
        return self._grid.n_rows

    def find(self, name: str) -> str:
        return find_name(name, self.names, "column")

    def has(self, name: str) -> bool:
        return bool(matching_names(name, self.names))

    def line(self, row: int) -> int:
        """The line of a text file, or the row of a sheet, that holds this row of data."""
        return self._grid.line(row)

    def text(self, name: str) -> list[str | None]:
        """Only an empty cell is None, since a unit may well be called NA."""
        column = Distinct.of(self._grid.column(self.find(name)))
        texts = [tidy(text) or None for text in column.values.to_pylist()]
        return [texts[code] for code in column.codes]

    def labels(self, name: str) -> list[str | None]:
        """Like `text`, for names that recur: "IRIS" and "iris." take the commonest spelling, "iris"."""
        name = self.find(name)
        column = Distinct.of(self._grid.column(name))
        levels = text_levels(column, column.among([""]), folded=True)
        if levels.twins:
            self._note(name, f"{' and '.join(map(quoted, levels.twins))} count as one")
        return [levels.labels[code] if code >= 0 else None for code in levels.codes]

    def numbers(self, name: str) -> list[float | None]:
        name = self.find(name)
        cells = self._grid.column(name)
        if is_number(cells):
            numbers = cells.cast(pa.float64(), safe=False).to_numpy()
        else:
            numbers = self._parse(name, Distinct.of(cells))
        if np.isinf(numbers).any():
            row = int(np.isinf(numbers).argmax())
            raise self._bad_cell(name, row, str(cells[row]), "is not a finite number")
        return [None if number != number else number for number in numbers.tolist()]

    def _parse(self, name: str, column: Distinct) -> np.ndarray:
        parsed = parse_numbers(column, self._grid.conventions)
        stray = np.isnan(parsed.numbers) & ~column.valueless
        if stray.any():
            like = " in the same unit as the others" if parsed.reading.units else ""
            raise self._bad_cell(name, *column.first(stray), f"is not a number{like}")
        if parsed.doubt:
            row, doubt = parsed.doubt
            raise MetalError(f"{self._place(name, row)}: {doubt}. Say which with --decimal ',' or --decimal '.'.")
        for remark in parsed.remarks:
            self._note(name, remark)
        return parsed.numbers[column.codes]

    def _note(self, name: str, remark: str) -> None:
        if (note := f"{quoted(name)}: {remark}.") not in self.notes:
            self.notes.append(note)

    def _place(self, name: str, row: int) -> str:
        return f"{self._grid.place(row).capitalize()}, column {quoted(name)}"

    def _bad_cell(self, name: str, row: int, value: str, fault: str) -> BadCell:
        return BadCell(f"{self._place(name, row)}: {quoted(value)} {fault}. Correct the cell.", row, name, value)


def read_table(path: str | Path, options: ReadOptions = NO_OPTIONS) -> Table:
    return Table(open_source(path, options))
