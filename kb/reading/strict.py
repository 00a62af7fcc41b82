"""A small table read by column name, for DEA, imports and manifests. Here no cell is guessed at or passed over."""

from pathlib import Path

import numpy as np

from kb.reading.cells import DistinctCells, is_number
from kb.reading.numbers import parse_numbers, stored_quantity
from kb.reading.raw import RawTable
from kb.reading.spelling import INFINITIES, tidy
from kb.types.request import NO_OPTIONS, ReadOptions
from solver.errors import MetalError
from solver.names import find_name, matching_names, quoted


class BadCell(MetalError):
    """A cell that should hold a number. `row` counts the rows of data from 0."""

    def __init__(self, message: str, row: int) -> None:
        super().__init__(message, "Correct the cell")
        self.row = row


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
        column = DistinctCells.of(cells := self._raw.column(name))
        parsed = stored_quantity(cells.take(column.some_rows())) if is_number(cells) else None
        parsed = parsed or parse_numbers(column, self._raw.conventions)
        if (is_bad := ~np.isfinite(parsed.values) & ~column.valueless).any():
            row, text = column.first(is_bad)
            fault = "is not a number in the same unit as the others" if parsed.format.units else "is not a number"
            fault = "is not a finite number" if text.lower() in INFINITIES else fault
            raise BadCell(f"{self._raw.cell_place(row, name)}: {quoted(text)} {fault}.", row)
        if parsed.doubt:
            raise parsed.doubt.question(self._raw, name)
        notes = [remark.after(f"{quoted(name)}: ") for remark in parsed.remarks]
        self.notes += [note for note in notes if note not in self.notes]
        return [None if number != number else number for number in parsed.values[column.codes].tolist()]


def read_strictly(path: str | Path, options: ReadOptions = NO_OPTIONS) -> StrictTable:
    from kb.reading.sources import open_source  # it loads pandas, which a command that reads no file can spare

    return StrictTable(open_source(path, options))
