"""CSV, TSV and their kin. Every cell is read as text, so that whole columns can decide their types."""

import re
from collections.abc import Callable, Iterable, Iterator
from dataclasses import replace
from functools import cache
from itertools import chain, islice

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from pyarrow import csv as arrow_csv

from kb.data import limits
from kb.data.cells import flags
from kb.data.formats.records import LONGEST_RECORD, choose_separator, records, top_records
from kb.data.formats.store import Stored, store
from kb.data.formats.textfile import TextFile, undecodable
from kb.data.grid import Conventions, Grid, is_blank, name_columns
from kb.data.header import TOP_ROWS, find_header
from kb.data.margins import cut_margins
from kb.data.numbers import decimal_mark_of
from kb.data.options import ReadOptions
from kb.data.recipe import Origin
from kb.data.spelling import PADDING
from solver.errors import MetalError
from solver.names import counted

_BATCH_CELLS = 500_000
_JUDGED_CELLS = 20_000


def read_delimited(file: TextFile, options: ReadOptions) -> Grid:
    head = _head(file)
    separator = choose_separator(head, options.separator)
    top = top_records(head, separator, TOP_ROWS + (options.header_row or 0))
    if not top:
        with file.open() as text:
            top = list(islice(records(text, separator), 1))
    rows = [[] if line == 1 and re.match(r'"?sep=.\W', head) else record for line, record in top]
    limits.check_shape(0, max(map(len, rows), default=0))
    header = find_header(rows, [line for line, _ in top], options.header_row)
    body = _Body(file, separator, header.body, len(header.headings))

    # Arrow would take a quote after a space as part of the text.
    regular = header.body < len(top) and separator != " " and separator.isascii() and f'{separator} "' not in head
    stored = body.read_quickly(top[header.body][0] - 1) if regular else None
    cells = islice(chain.from_iterable(rows[header.body :]), _JUDGED_CELLS)
    origin = Origin("delimited", str(file.path), file.encoding, file.gzipped, separator, rows_above=header.body)
    if stored is None:
        stored, origin = store(body.forgiving_batches(), body.schema), replace(origin, regular=False)
    grid = Grid(
        name_columns(header.headings),
        stored.n_rows,
        stored.fetch,
        origin,
        body.line_finder(),
        Conventions(_likely_decimal(separator, cells)),
        file.notes + header.notes + body.notes(),
    )
    return cut_margins(grid, stored.tail)


def _likely_decimal(separator: str, cells: Iterable[str]) -> str | None:
    shown = decimal_mark_of(cells)
    if separator != ",":
        return shown
    return None if shown == "," else "."  # between commas, a quoted "1,2" may as well be a list


def _head(file: TextFile) -> str:
    """The first lines, whole."""
    with file.open() as text:
        head = text.read(LONGEST_RECORD)
    if head[:1000].count("\0") * 4 > len(head[:1000]) or re.match(r"%PDF|.{0,200}[\1-\6]", head):
        raise undecodable(file.path)
    if re.match(r'\s*(\[\s*)?\{\s*"|\s*<(\?xml|!doctype|html|table)', head, re.IGNORECASE):
        raise MetalError(f"{file.path.name!r} holds JSON, XML or a web page, not a table. Save the table as CSV.")
    if len(head) < LONGEST_RECORD:
        return head
    end = max(head.rfind("\n"), head.rfind("\r"))
    if end < 0:
        raise MetalError(f"The first line is longer than {LONGEST_RECORD:,} characters. Save one row to a line.")
    return head[: end + 1]


class _Body:
    """The records below the header, without the empty ones."""

    def __init__(self, file: TextFile, separator: str, start: int, width: int) -> None:
        self.file, self.separator, self.start, self.width = file, separator, start, width
        self.schema = pa.schema([(str(position), pa.string()) for position in range(width)])
        self.short_lines: list[int] = []

    def read_quickly(self, lines_above: int) -> Stored | None:
        """None if the records are uneven."""
        encoding = "utf8" if self.file.encoding == "utf-8-sig" else self.file.encoding
        try:
            with pa.input_stream(self.file.path, compression="gzip" if self.file.gzipped else None) as stream:
                batches = arrow_csv.open_csv(
                    stream,
                    arrow_csv.ReadOptions(
                        use_threads=False,
                        block_size=LONGEST_RECORD,
                        skip_rows=lines_above,
                        column_names=self.schema.names,
                        encoding=encoding,
                    ),
                    arrow_csv.ParseOptions(delimiter=self.separator, newlines_in_values=True),
                    arrow_csv.ConvertOptions(column_types=self.schema, null_values=[""], strings_can_be_null=True),
                )
                stored = store(map(_without_blank_rows, batches), self.schema)
        except pa.ArrowInvalid:
            return None
        # Arrow lets an open quote run to the end of the file.
        return None if stored.tail and re.search("[\r\n]", stored.tail[-1][-1]) else stored

    def forgiving_batches(self) -> Iterator[pa.RecordBatch]:
        rows = (self._fitted(line, record) for line, record in self._records())
        while batch := list(islice(rows, _BATCH_CELLS // self.width)):
            yield pa.record_batch([pa.array(column, pa.string()) for column in zip(*batch, strict=True)], self.schema)

    def notes(self) -> tuple[str, ...]:
        if not self.short_lines:
            return ()
        short = f"{counted(len(self.short_lines), 'row')} with too few cells, first on line {self.short_lines[0]:,}"
        return (f"The file has {short}. The last columns count as empty there.",)

    def line_finder(self) -> Callable[[int], int]:
        @cache
        def first_lines(count: int) -> list[int]:
            return [line for line, _ in islice(self._records(), count)]

        return lambda row: first_lines(1 << int(row).bit_length())[row]  # doubling keeps repeated calls cheap

    def _records(self) -> Iterable[tuple[int, list[str]]]:
        with self.file.open() as text:
            for line, record in islice(records(text, self.separator), self.start, None):
                if not is_blank(record):
                    yield line, record

    def _fitted(self, line: int, record: list[str]) -> list[str]:
        if len(record) > self.width and not is_blank(record[self.width :]):
            raise MetalError(
                f"Line {line:,} has {len(record)} cells, but the table has {counted(self.width, 'column')}. Put quotes "
                f"round any value that holds {self.separator!r}, or give the right --separator or --header-row."
            )
        if 1 < len(record) < self.width:
            self.short_lines.append(line)
        return record[: self.width] + [""] * (self.width - len(record))


def _without_blank_rows(batch: pa.RecordBatch) -> pa.RecordBatch:
    blank = np.ones(len(batch), dtype=bool)
    for position in range(batch.num_columns):
        blank &= flags(pc.fill_null(pc.equal(pc.utf8_trim(batch.column(position), PADDING), ""), True))
        if not blank.any():
            return batch
    return batch.filter(pa.array(~blank))
