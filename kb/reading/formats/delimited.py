"""CSV, TSV and their kin. Every cell is read as text, so that whole columns can decide their types."""

import re
from collections import deque
from collections.abc import Iterator
from dataclasses import replace
from itertools import chain, islice

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from kb.reading import layout, limits
from kb.reading.formats.datafile import DataFile
from kb.reading.formats.held import HeldRows, SpooledRows
from kb.reading.formats.records import Record, choose_separator, read_head, split_records, top_records
from kb.reading.numbers import decimal_mark_of
from kb.reading.raw import Conventions, RawTable, name_columns
from kb.types.reading import Reading
from kb.types.request import ReadOptions
from solver.errors import MetalError, Note, Remedy
from solver.names import counted

_JUDGED_CELLS = 20_000


def read_delimited(file: DataFile, options: ReadOptions, trained: Reading | None) -> RawTable:
    """For training the cells are held. For a trained model they wait in a temporary file, so memory stays flat."""
    head = read_head(file)
    separator = choose_separator(head, options.separator, trained)
    top = top_records(head, separator, layout.TOP_ROWS + (options.header_row or 0))
    if not top:  # perhaps a quote is left open, which the whole file shows
        with file.open() as text:
            top = list(islice(split_records(text, separator), 1))
    rows = [[] if line == 1 and re.match(r'"?sep=.\W', head) else record for line, record in top]
    limits.check_shape(0, max(map(len, rows), default=0))
    header = layout.find_header(rows, [line for line, _ in top], options.header_row, trained)
    body = _Body(file, separator, header, layout.keeps_empty_rows(header, trained))
    cells = SpooledRows() if trained else HeldRows()
    for batch in body.batches():
        cells.add(batch)
    decimal = decimal_mark_of(islice(chain.from_iterable(rows[header.body :]), _JUDGED_CELLS))
    if separator == ",":
        decimal = None if decimal == "," else "."  # between commas, a quoted "1,2" may as well be a list
    raw = RawTable(
        name_columns(header.headings),
        body.n_rows,
        cells.column,
        replace(file.origin("delimited"), separator=separator),
        body.line,
        Conventions(decimal),
        file.notes + header.notes + body.notes(),
        cells.stream if isinstance(cells, SpooledRows) else None,
    )
    return layout.without_margins(raw, header, list(body.tail), trained)


class _Body:
    """The records below the header. Their count, their tail and the notes are known once `batches` has run."""

    def __init__(self, file: DataFile, separator: str, header: layout.Header, keeps_empty: bool) -> None:
        self.file = file
        self.separator = separator
        self.start = header.body
        self.width = len(header.headings)
        self.keeps_empty = keeps_empty
        self.n_rows = 0
        self.tail: deque[tuple[int, layout.Cells]] = deque(maxlen=layout.TAIL_ROWS)
        self.n_short = 0
        self.first_short = 0
        self._lines = np.empty(0, np.uint32)

    def batches(self) -> Iterator[pa.RecordBatch]:
        rows = self._even_rows()
        schema = pa.schema([(str(position), pa.string()) for position in range(self.width)])
        # One flat list, since the garbage collector would go through a list for each row again and again.
        while flat := list(chain.from_iterable(islice(rows, limits.batch_rows(self.width)))):
            limits.check_shape(self.n_rows, self.width)
            cells = pa.array(flat, pa.large_string())
            cells = pc.if_else(pc.equal(cells, ""), None, cells)
            places = np.arange(len(cells)).reshape(-1, self.width)
            yield pa.record_batch([cells.take(column) for column in places.T.copy()], schema)
        if self.tail and self.width > 1:  # spreadsheets leave empty rows at the end
            self.n_rows = self.tail[-1][0] + 1

    def notes(self) -> tuple[Note, ...]:
        short = f"{counted(self.n_short, 'row')} with too few cells, first on line {self.first_short:,}"
        return (Note(f"The file has {short}. The last columns count as empty there."),) if self.n_short else ()

    def line(self, row: int) -> int:
        if row >= len(self._lines):  # reading twice as far as needed keeps repeated calls cheap
            self._lines = np.fromiter((line for line, _ in islice(self._rows(), 2 * row + 1)), np.uint32)
        return int(self._lines[row])

    def _even_rows(self) -> Iterator[list[str]]:
        for line, record in self._rows():
            row = record if len(record) == self.width else self._fitted(line, record)
            if not (self.keeps_empty and layout.is_blank(row)):
                self.tail.append((self.n_rows, row))
            self.n_rows += 1
            yield row

    def _rows(self) -> Iterator[Record]:
        empty_lines: list[Record] = []  # in a single column they are gaps, unless they end the file
        with self.file.open() as text:
            for line, record in islice(split_records(text, self.separator), self.start, None):
                if not layout.is_blank(record) or (self.keeps_empty and len(record) >= self.width):
                    yield from empty_lines
                    empty_lines.clear()
                    yield line, record
                elif self.keeps_empty and self.width == 1:
                    empty_lines.append((line, record))

    def _fitted(self, line: int, record: list[str]) -> list[str]:
        if len(record) > self.width and not layout.is_blank(record[self.width :]):
            raise MetalError(
                f"Line {line:,} has {len(record)} cells, but the table has {counted(self.width, 'column')}.",
                f"Put quotes round any value that holds {self.separator!r}",
                Remedy("If the cells are split wrongly, name the separator", "separator"),
                Remedy("If the names are elsewhere, give their row", "header_row"),
            )
        if 1 < len(record) < self.width:
            self.n_short += 1
            self.first_short = self.first_short or line
        return record[: self.width] + [""] * (self.width - len(record))
