"""A small table read by column name, for DEA, imports and manifests. Here no cell is guessed at or passed over."""

from pathlib import Path

import numpy as np

from kb.reading.cells import DistinctCells, is_number
from kb.reading.numbers import parse_numbers, stored_numbers
from kb.reading.raw import RawTable
from kb.reading.spelling import tidy
from kb.types.request import NO_OPTIONS, ReadOptions
from solver.errors import MetalError, Note
from solver.names import find_name, matching_names, quoted


class BadCell(MetalError):
    """A cell that should hold a number. `row` counts the rows of data from 0."""

    def __init__(self, message: str, row: int, column: str, value: str) -> None:
        super().__init__(message, "Correct the cell")
        self.row = row
        self.column = column
        self.value = value


class StrictTable:
    def __init__(self, raw: RawTable) -> None:
        self._raw = raw
        self.names = raw.names
        self.notes = list(raw.notes)  # reading a column can add to them, so show them last

    def __len__(self) -> int:
        return self._raw.n_rows

    def find(self, name: str) -> str:
        return find_name(name, self.names, "column")

    def has(self, name: str) -> bool:
        return bool(matching_names(name, self.names))

    def line(self, row: int) -> int:
        """The line of a text file, or the row of a sheet, that holds this row of data."""
        return self._raw.line(row)

    def text(self, name: str) -> list[str | None]:
        """Only an empty cell is None, since a unit may well be called NA."""
        column = DistinctCells.of(self._raw.column(self.find(name)))
        texts = [tidy(text) or None for text in column.values.to_pylist()]
        return [texts[code] for code in column.codes]

    def numbers(self, name: str) -> list[float | None]:
        name = self.find(name)
        cells = self._raw.column(name)
        numbers = stored_numbers(cells) if is_number(cells) else self._parse(name, DistinctCells.of(cells))
        if np.isinf(numbers).any():
            row = int(np.isinf(numbers).argmax())
            raise self._bad_cell(name, row, str(cells[row]), "is not a finite number")
        return [None if number != number else number for number in numbers.tolist()]

    def _parse(self, name: str, column: DistinctCells) -> np.ndarray:
        parsed = parse_numbers(column, self._raw.conventions)
        stray = np.isnan(parsed.values) & ~column.valueless
        if stray.any():
            like = " in the same unit as the others" if parsed.format.units else ""
            raise self._bad_cell(name, *column.first(stray), f"is not a number{like}")
        if parsed.doubt:
            raise parsed.doubt.question(self._raw, name)
        for remark in parsed.remarks:
            self._note(name, remark)
        return parsed.values[column.codes]

    def _note(self, name: str, remark: Note) -> None:
        if (note := remark.after(f"{quoted(name)}: ")) not in self.notes:
            self.notes.append(note)

    def _bad_cell(self, name: str, row: int, value: str, fault: str) -> BadCell:
        return BadCell(f"{self._raw.cell_place(row, name)}: {quoted(value)} {fault}.", row, name, value)


def read_strictly(path: str | Path, options: ReadOptions = NO_OPTIONS) -> StrictTable:
    from kb.reading.sources import open_source  # it loads pandas, which a command that reads no file can spare

    return StrictTable(open_source(path, options))
