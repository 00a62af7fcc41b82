"""CSV, TSV and their kin. Every cell is read as text, so that whole columns can decide their types."""

import os
import re
from collections import deque
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace
from itertools import chain, islice

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from pyarrow import csv as arrow_csv

from kb.reading import layout, limits
from kb.reading.cells import flags
from kb.reading.formats.held import HeldRows
from kb.reading.formats.records import LONGEST_RECORD, Record, choose_separator, read_head, split_records, top_records
from kb.reading.formats.textfile import TextFile
from kb.reading.numbers import decimal_mark_of
from kb.reading.raw import Columns, Conventions, RawTable, name_columns
from kb.reading.spelling import PADDING
from kb.types.reading import Reading
from kb.types.request import ReadOptions
from solver.errors import MetalError, Note, Remedy
from solver.names import counted

STREAMED_BLOCK = 1 << 18  # Arrow reads dozens of blocks ahead, so they are small where memory must stay flat
_HELD_BLOCK = 1 << 19
_JUDGED_CELLS = 20_000


def read_delimited(file: TextFile, options: ReadOptions, trained: Reading | None) -> RawTable:
    """For training the cells are held. For a trained model they are streamed from the file, as often as needed."""
    head = read_head(file)
    separator = choose_separator(head, options.separator, trained)
    top = top_records(head, separator, layout.TOP_ROWS + (options.header_row or 0))
    if not top:  # perhaps a quote is left open, which the whole file shows
        with file.open() as text:
            top = list(islice(split_records(text, separator), 1))
    rows = [[] if line == 1 and re.match(r'"?sep=.\W', head) else record for line, record in top]
    limits.check_shape(0, max(map(len, rows), default=0))
    header = layout.find_header(rows, [line for line, _ in top], options.header_row, trained)

    # Arrow would take a quote after a space as part of the text.
    suits_arrow = header.body < len(top) and separator != " " and separator.isascii() and f'{separator} "' not in head
    body = _Body(file, separator, header, trained, lines_above=top[header.body][0] - 1 if suits_arrow else None)
    decimal = decimal_mark_of(islice(chain.from_iterable(rows[header.body :]), _JUDGED_CELLS))
    if separator == ",":
        decimal = None if decimal == "," else "."  # between commas, a quoted "1,2" may as well be a list
    raw = RawTable(
        name_columns(header.headings),
        body.n_rows,
        body.held.column,
        replace(file.origin("delimited"), separator=separator),
        body.line,
        Conventions(decimal),
        file.notes + header.notes + body.notes(),
        body.stream if trained else None,
    )
    return layout.without_margins(raw, header, body.tail, trained)


class _Body:
    """The records below the header. Arrow reads them if they are even; else Python, which is slower but forgives."""

    def __init__(
        self, file: TextFile, separator: str, header: layout.Header, trained: Reading | None, lines_above: int | None
    ) -> None:
        """`lines_above` is what Arrow must skip, or None if the file does not suit Arrow."""
        self.file, self.separator, self.start, self.width = file, separator, header.body, len(header.headings)
        self.streamed, self.keeps_empty = trained is not None, layout.keeps_empty_rows(header, trained)
        self.schema = pa.schema([(str(position), pa.string()) for position in range(self.width)])
        self.n_short = self.first_short = 0
        self._lines = np.empty(0, np.uint32)
        if lines_above is not None and not (self.keeps_empty and self.width == 1):  # Arrow skips empty lines
            with suppress(pa.ArrowInvalid):
                self._survey(lines_above)
                # Arrow lets an open quote run to the end of the file, where Python refuses it.
                if not (self.tail and re.search("[\r\n]", self.tail[-1][1][-1])):
                    return
        self._survey(None)

    def _survey(self, lines_above: int | None) -> None:
        """Read all rows once: count them, keep the last few, and hold them unless they are streamed."""
        self.lines_above, self.held, self.n_rows = lines_above, HeldRows(), 0
        last: deque[tuple[int, pa.RecordBatch]] = deque(maxlen=layout.TAIL_ROWS)
        for batch in self._batches():
            filled = np.flatnonzero(~_are_blank(batch)) if self.keeps_empty else np.arange(len(batch))
            last.extend((self.n_rows + row, batch.slice(row, 1)) for row in filled[-layout.TAIL_ROWS :].tolist())
            self.n_rows += len(batch)
            limits.check_shape(self.n_rows, self.width)
            if not self.streamed:
                self.held.add(batch)
        self.tail: layout.Tail = [(index, [cells[0].as_py() or "" for cells in row.columns]) for index, row in last]
        if self.tail and self.width > 1:  # spreadsheets leave empty rows at the end
            self.n_rows = self.tail[-1][0] + 1

    def stream(self, positions: list[int]) -> Iterator[Columns]:
        gathered: list[pa.RecordBatch] = []
        for batch in self._batches():
            if gathered and sum(map(len, gathered)) + len(batch) > limits.batch_rows(self.width):
                yield pa.Table.from_batches(gathered).columns
                gathered = []
            gathered.append(batch.select(positions))
        if gathered:
            yield pa.Table.from_batches(gathered).columns

    def notes(self) -> tuple[Note, ...]:
        short = f"{counted(self.n_short, 'row')} with too few cells, first on line {self.first_short:,}"
        return (Note(f"The file has {short}. The last columns count as empty there."),) if self.n_short else ()

    def line(self, row: int) -> int:
        if row >= len(self._lines):  # reading twice as far as needed keeps repeated calls cheap
            self._lines = np.fromiter((line for line, _ in islice(self._rows(), 2 * row + 1)), np.uint32)
        return int(self._lines[row])

    def _batches(self) -> Iterator[pa.RecordBatch]:
        return self._python_batches() if self.lines_above is None else self._arrow_batches()

    def _arrow_batches(self) -> Iterator[pa.RecordBatch]:
        reading = arrow_csv.ReadOptions(
            use_threads=False,
            block_size=min(LONGEST_RECORD, max(STREAMED_BLOCK if self.streamed else _HELD_BLOCK, 2000 * self.width)),
            skip_rows=self.lines_above,
            column_names=self.schema.names,
            encoding="utf8" if self.file.encoding == "utf-8-sig" else self.file.encoding,
        )
        parsing = arrow_csv.ParseOptions(delimiter=self.separator, newlines_in_values=True)
        converting = arrow_csv.ConvertOptions(column_types=self.schema, null_values=[""], strings_can_be_null=True)
        source = self.file.open_bytes() if self.file.member else pa.OSFile(os.fsencode(self.file.path))
        with pa.input_stream(source, compression="gzip" if self.file.gzipped else None) as stream:
            for batch in arrow_csv.open_csv(stream, reading, parsing, converting):
                blank = _are_blank(batch)
                yield batch.filter(~blank) if blank.any() and not self.keeps_empty else batch

    def _python_batches(self) -> Iterator[pa.RecordBatch]:
        self.n_short = self.first_short = 0
        rows = (self._fitted(line, record) for line, record in self._rows())
        while batch := list(islice(rows, limits.batch_rows(self.width))):
            yield pa.record_batch([pa.array(column, pa.string()) for column in zip(*batch, strict=True)], self.schema)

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
            self.n_short, self.first_short = self.n_short + 1, self.first_short or line
        return record[: self.width] + [""] * (self.width - len(record))


def _are_blank(batch: pa.RecordBatch) -> np.ndarray:
    blank = np.ones(len(batch), dtype=bool)
    for position in range(batch.num_columns):
        blank &= flags(pc.fill_null(pc.equal(pc.utf8_trim(batch.column(position), PADDING), ""), True))
        if not blank.any():
            break
    return blank
