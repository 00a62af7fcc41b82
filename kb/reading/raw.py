"""A table as every format hands it over: named columns whose cells are not yet interpreted."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

import pyarrow as pa

from kb.reading import limits
from kb.reading.spelling import PADDING, tidy
from kb.types.reading import Origin
from solver.errors import MetalError, Note, Remedy
from solver.names import quoted

Columns = list[pa.ChunkedArray]
Pieces = Callable[[list[int], int], Iterable[Columns]]  # the columns at some positions, in about so many rows at a time


@dataclass(frozen=True)
class Conventions:
    """What is known about the file as a whole, for values that could be read in two ways."""

    decimal: str | None = "."
    decimal_given: bool = False
    date_order: str | None = None
    stores_types: bool = False  # the format has missing values and numbers of its own, so its text is meant as text
    proven: Callable[[str], str | None] = lambda kind: None  # by all columns: the mark of a number, the order of a date


@dataclass(frozen=True, eq=False)
class RawTable:
    """Cells come a column or a batch of rows at a time, so that a large file is never unpacked all at once."""

    positions: dict[str, int]
    n_rows: int
    pieces: Pieces
    origin: Origin
    line: Callable[[int], int] = lambda row: row + 1
    conventions: Conventions = Conventions()
    notes: tuple[Note, ...] = ()
    index_names: tuple[str, ...] = ()  # the columns that were the index of a pandas frame

    @property
    def names(self) -> tuple[str, ...]:
        return tuple(self.positions)

    def column(self, name: str) -> pa.ChunkedArray:
        pieces = [cells for (cells,) in self.pieces([self.positions[name]], self.n_rows)]
        return pa.chunked_array([chunk for cells in pieces for chunk in cells.chunks], pieces[0].type)[: self.n_rows]

    def batches(self, names: Sequence[str]) -> Iterator[Columns]:
        """The named columns, some rows at a time."""
        positions = [self.positions[name] for name in names]
        size = limits.batch_rows(len(names))
        left = self.n_rows
        for piece in self.pieces(positions, size):
            length = min(len(piece[0]), left)
            for start in range(0, length, size):
                yield [cells.slice(start, min(size, length - start)) for cells in piece]
            left -= length

    def place(self, row: int) -> str:
        return f"{'line' if self.origin.format in ('delimited', 'arff', 'jsonl') else 'row'} {self.line(row):,}"

    def cell_place(self, row: int, name: str) -> str:
        return f"{self.place(row).capitalize()}, column {quoted(name)}"


def refusal(origin: Origin, cause: str, *remedies: Remedy | str) -> MetalError:
    """An error whose sentence starts with the file's name."""
    return MetalError(f"{Path(origin.location).name or 'standard input'!r} {cause}.", *remedies)


def unnamed(position: int) -> str:
    return f"column {position + 1}"


def name_columns(headings: Sequence[str]) -> dict[str, int]:
    """Each column's position under a name of its own. A repeated heading gets a number."""
    positions: dict[str, int] = {}
    repeats: dict[str, int] = {}
    for position, heading in enumerate(headings):
        stem = tidy(heading.strip(PADDING)) or unnamed(position)
        name = stem
        while name in positions:
            repeats[stem] = repeats.get(stem, 1) + 1
            name = f"{stem} ({repeats[stem]})"
        positions[name] = position
    return positions
