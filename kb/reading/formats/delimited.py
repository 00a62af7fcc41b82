"""CSV, TSV and their kin. Every cell is read as text, so that whole columns can decide their types."""

import csv
import io
import os
import re
from bisect import bisect_right
from collections import Counter, deque
from collections.abc import Callable, Iterable, Iterator
from dataclasses import replace
from functools import cache
from itertools import chain, islice

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from pyarrow import csv as arrow_csv

from kb.model.reading import Reading
from kb.model.request import ReadOptions
from kb.reading import layout, limits
from kb.reading.cells import flags
from kb.reading.formats.textfile import TextFile, undecodable
from kb.reading.numbers import decimal_mark_of
from kb.reading.raw import Columns, Conventions, RawTable, name_columns
from kb.reading.spelling import PADDING
from solver.errors import MetalError, Note, Remedy
from solver.names import counted

LONGEST_RECORD = 4_000_000
STREAMED_BLOCK = 1 << 18  # Arrow reads dozens of blocks ahead, so they are small where memory must stay flat
_HELD_BLOCK = 1 << 20
UNPACKED_BYTES = 400 * limits.MEGABYTE  # beyond this, the rows that are held are compressed
PACKED_AT_ONCE = 32 * limits.MEGABYTE
_SEPARATORS = "\t;|,"  # on a tie the comma loses, as it may be a decimal mark
_SEPARATOR_NAMES = {"tab": "\t", "\\t": "\t", "space": " ", "comma": ",", "semicolon": ";", "pipe": "|"}
_NO_SEPARATOR = "\x1f"  # for a single column, whose commas belong to its cells
_END = "\ufffe"  # added as a last line: if it ends up inside a cell, a quote was left open
_JUDGED_CELLS = 20_000

Record = tuple[int, list[str]]  # the line on which it starts, and its cells

csv.field_size_limit(max(csv.field_size_limit(), LONGEST_RECORD))


def read_delimited(file: TextFile, options: ReadOptions, trained: Reading | None) -> RawTable:
    """For training the cells are held. For a trained model they are streamed from the file, as often as needed."""
    head = _head(file)
    separator = _choose_separator(head, options.separator, trained)
    top = _top_records(head, separator, layout.TOP_ROWS + (options.header_row or 0))
    if not top:  # perhaps a quote is left open, which the whole file shows
        with file.open() as text:
            top = list(islice(_records(text, separator), 1))
    rows = [[] if line == 1 and re.match(r'"?sep=.\W', head) else record for line, record in top]
    limits.check_shape(0, max(map(len, rows), default=0))
    header = layout.find_header(rows, [line for line, _ in top], options.header_row, trained)

    body = _Body(file, separator, header, trained)
    # Arrow would take a quote after a space as part of the text.
    if header.body < len(top) and separator != " " and separator.isascii() and f'{separator} "' not in head:
        body.try_arrow(lines_above=top[header.body][0] - 1)
    if body.lines_above is None:
        body.survey()
    origin = replace(
        file.origin("delimited"), separator=separator, rows_above=header.body, has_header=any(header.headings)
    )
    raw = RawTable(
        name_columns(header.headings),
        body.n_rows,
        body.held.column,
        origin,
        body.line_finder(),
        Conventions(_likely_decimal(separator, islice(chain.from_iterable(rows[header.body :]), _JUDGED_CELLS))),
        file.notes + header.notes + body.notes(),
        body.stream if trained else None,
    )
    return layout.without_footer(raw if trained else layout.without_empty_columns(raw), body.tail)


def _likely_decimal(separator: str, cells: Iterable[str]) -> str | None:
    shown = decimal_mark_of(cells)
    if separator != ",":
        return shown
    return None if shown == "," else "."  # between commas, a quoted "1,2" may as well be a list


def _head(file: TextFile) -> str:
    """The first lines, whole."""
    with file.open() as text:
        head = text.read(LONGEST_RECORD)
    if head[:1000].count("\0") * 4 > len(head[:1000]) or re.match(r".{0,200}[\1-\6]", head):
        raise undecodable(file.path)
    if len(head) < LONGEST_RECORD:
        return head
    end = max(head.rfind("\n"), head.rfind("\r"))
    if end < 0:
        raise MetalError(f"The first line is longer than {LONGEST_RECORD:,} characters.", "Save one row to a line")
    return head[: end + 1]


def _records(lines: Iterable[str], separator: str, *, whole: bool = True) -> Iterator[Record]:
    """Unless `whole`, the text may stop inside a record."""
    if separator == " ":
        lines = (line.strip() + "\n" for line in lines)
    reader = csv.reader(chain(lines, [_END]), delimiter=separator, skipinitialspace=True)
    line = 1
    try:
        for record in reader:
            if record and record[-1].endswith(_END):
                if record == [_END] or not whole:
                    return
                break
            yield line, record
            line = reader.line_num + 1
    except csv.Error:
        if not whole:
            return
    raise MetalError(f'Line {line:,} opens a quote (") that is never closed.', "Close it, or remove it")


def _top_records(head: str, separator: str, count: int = layout.TOP_ROWS) -> list[Record]:
    return list(islice(_records(io.StringIO(head, newline=""), separator, whole=False), count))


def _choose_separator(head: str, given: str | None, trained: Reading | None) -> str:
    if given is not None:
        separator = _SEPARATOR_NAMES.get(given.lower(), given)
        if len(separator) != 1 or separator in '"\r\n':
            remedy = Remedy("Give one character, or 'tab' or 'space'", "separator")
            raise MetalError(f"{given!r} cannot separate cells.", remedy)
        return separator
    if declared := re.match(r'"?sep=([^"\r\n])"?[\r\n]', head):
        return declared[1]
    evenness = {separator: _evenness(head, separator) for separator in _SEPARATORS if separator in head}
    best = max(evenness, key=evenness.__getitem__, default=",")
    guess = " " if evenness.get(best, 0) < 0.3 and _evenness(head, " ") > 0.9 else best
    if trained is None:
        return guess

    def known_names(separator: str) -> int:
        return max(layout.count_known_names((cells for _, cells in _top_records(head, separator)), trained), default=0)

    # The separator that shows most of the model's names wins. With no names to go by, training's comes first.
    usual = [trained.origin.separator] if trained.origin.separator in head else []
    likely = [guess, *usual] if trained.origin.has_header or evenness.get(best) == 1 else [*usual, guess]
    chosen = max(dict.fromkeys([*likely, *evenness, " "]), key=known_names)
    return (
        _NO_SEPARATOR if len(trained.attributes) == known_names(_NO_SEPARATOR) == 1 >= known_names(chosen) else chosen
    )


def _evenness(head: str, separator: str) -> float:
    """The share of records that split into the same number of fields, two or more."""
    widths = [len(record) for _, record in _top_records(head, separator) if record]
    return max(Counter(width for width in widths if width > 1).values(), default=0) / max(len(widths), 1)


class _PackedCells:
    """Text cells, compressed. Their lengths are kept in place of Arrow's offsets, which hardly compress."""

    def __init__(self, cells: pa.StringArray) -> None:
        present, offsets, text = cells.buffers()
        ends = np.frombuffer(offsets, np.int32, len(cells) + 1)
        lengths = np.diff(ends, prepend=np.int32(0))
        self._length_type = np.min_scalar_type(lengths.max())
        parts = (present or b"", lengths.astype(self._length_type).tobytes(), text[: ends[-1]])
        self._parts = [(pa.compress(part, "zstd", asbytes=True), len(part)) for part in parts]

    def unpacked(self) -> pa.StringArray:
        present, lengths, text = (pa.decompress(part, size, "zstd") for part, size in self._parts)
        offsets = np.frombuffer(lengths, self._length_type).cumsum(dtype=np.int32)
        return pa.StringArray.from_buffers(len(offsets) - 1, pa.py_buffer(offsets), text, present or None)


class _HeldRows:
    """Batches of text from which a column at a time can be fetched, in less memory than the file takes."""

    def __init__(self) -> None:
        self._first: list[pa.RecordBatch] = []
        self._room = UNPACKED_BYTES
        self._packed: list[list[_PackedCells]] = []
        self._unpacked: list[pa.RecordBatch] = []
        self._size = 0

    def add(self, batch: pa.RecordBatch) -> None:
        if self._size > PACKED_AT_ONCE:
            columns = pa.Table.from_batches(self._unpacked).columns
            self._packed.append([_PackedCells(pa.concat_arrays(cells.chunks)) for cells in columns])
            self._unpacked, self._size = [], 0
        if self._room > 0:
            self._first.append(batch)
            self._room -= batch.get_total_buffer_size()
        else:
            self._unpacked.append(batch)
            self._size += batch.get_total_buffer_size()

    def column(self, position: int) -> pa.ChunkedArray:
        chunks = [batch.column(position) for batch in self._first]
        chunks += [columns[position].unpacked() for columns in self._packed]
        return pa.chunked_array(chunks + [batch.column(position) for batch in self._unpacked], pa.string())


class _Body:
    """The records below the header. Arrow reads them if they are even; else Python, which is slower but forgives."""

    def __init__(self, file: TextFile, separator: str, header: layout.Header, trained: Reading | None) -> None:
        self.file, self.separator, self.start, self.width = file, separator, header.body, len(header.headings)
        self.streamed, self.keeps_empty = trained is not None, layout.keeps_empty_rows(header, trained)
        self.schema = pa.schema([(str(position), pa.string()) for position in range(self.width)])
        self.lines_above: int | None = None  # set while Arrow does the reading
        self.n_short = self.first_short = 0

    def try_arrow(self, lines_above: int) -> None:
        if self.keeps_empty and self.width == 1:  # Arrow would skip the empty lines, which are gaps here
            return
        self.lines_above = lines_above
        try:
            self.survey()
        except pa.ArrowInvalid:
            self.lines_above = None
        if self.tail and re.search("[\r\n]", self.tail[-1][1][-1]):  # Arrow lets an open quote run to the end
            self.lines_above = None

    def survey(self) -> None:
        """Read all rows once: count them, keep the last few, and hold them unless they are streamed."""
        self.held, self.n_rows = _HeldRows(), 0
        last: deque[tuple[int, pa.RecordBatch]] = deque(maxlen=layout.TAIL_ROWS)
        self.tail: list[tuple[int, list[str]]] = []
        for batch in self._batches():
            filled = np.flatnonzero(~_are_blank(batch)) if self.keeps_empty else np.arange(len(batch))
            for row in filled[-layout.TAIL_ROWS :].tolist():
                last.append((self.n_rows + row, batch.slice(row, 1)))
            self.n_rows += len(batch)
            limits.check_shape(self.n_rows, self.width)
            if not self.streamed:
                self.held.add(batch)
        self.tail = [(index, [cells[0].as_py() or "" for cells in row.columns]) for index, row in last]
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

    def line_finder(self) -> Callable[[int], int]:
        @cache
        def jumps(n_rows: int) -> list[tuple[int, int]]:
            """The rows at which the distance from row to line changes, each with the new distance."""
            found: list[tuple[int, int]] = []
            for row, (line, _) in enumerate(islice(self._rows(), n_rows)):
                if not found or line - row != found[-1][1]:
                    found.append((row, line - row))
            return found

        def line_of(row: int) -> int:
            found = jumps(1 << int(row).bit_length())  # doubling keeps repeated calls cheap
            return row + found[bisect_right(found, row, key=lambda jump: jump[0]) - 1][1]

        return line_of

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
            for line, record in islice(_records(text, self.separator), self.start, None):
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
    least, greatest = pc.min_max(batch.column(0), skip_nulls=False).as_py().values()
    if least and least >= "!" and greatest <= "~":  # each first cell starts with a visible character
        return np.zeros(len(batch), dtype=bool)
    blank = np.ones(len(batch), dtype=bool)
    for position in range(batch.num_columns):
        blank &= flags(pc.fill_null(pc.equal(pc.utf8_trim(batch.column(position), PADDING), ""), True))
        if not blank.any():
            break
    return blank
