"""Open any source as a raw table. A file's content decides its format, whatever its name."""

import gzip
import os
import re
import zipfile
import zlib
from dataclasses import replace
from difflib import get_close_matches
from glob import glob
from pathlib import Path
from typing import IO

import pandas as pd

from kb.reading import limits
from kb.reading.evidence import FormatEvidence
from kb.reading.formats import parquet, streams, whole
from kb.reading.formats.arff import read_arff
from kb.reading.formats.database import read_database
from kb.reading.formats.delimited import read_delimited
from kb.reading.formats.frame import read_frame
from kb.reading.formats.workbook import is_workbook, read_workbook
from kb.reading.raw import RawTable, refusal
from kb.types.reading import Origin, Reading
from kb.types.request import STANDARD_INPUT, ReadOptions
from solver.errors import MetalError, Note, Remedy

_HEAD = 1 << 18  # the bytes or letters from which the format is told
_BINARY = r".{0,200}[\0-\6]|(?s:.{0,8})\0"  # a control character in the first line, or after a signature
# These would otherwise pass for delimited text, and give a table of nonsense.
_OTHER_TEXTS = {
    "a JSON document": r'\s*(\[\s*)?\{\s*"|\s*\[\s*\[',
    "XML or a web page": r"(?i)\s*<(\?xml|!doctype|html|table)",
    "a LIBSVM file": (
        r"(#.*\n|[-+\d.]+ *\r?\n)*[-+\d.,e]+( qid:\d+)?"
        r"(?!([ \t]+\d\d?:[0-5]\d)+\s*\n)"  # not a number followed by clock times
        r"([ \t]+\d+:[-+\d.eE]+)+[ \t]*(#.*)?\r?\n"
    ),
}


def open_source(source: str | Path, options: ReadOptions, trained: Reading | None = None) -> RawTable:
    """With `trained`, the file holds new rows for a model, whose names tell where the header is."""
    _check_options(options)
    if str(source).lower().startswith(whole.SAMPLE_PREFIX):
        return _with_options(whole.read_sample(str(source)), options)
    path = Path(os.path.expanduser(source)).absolute()
    origin = Origin("delimited", "" if str(source) == STANDARD_INPUT else str(path))
    try:
        if origin.location and not (path.is_file() or path.is_dir()):
            raise _no_file(path, str(source))
        raw = _open_file(origin, options, trained)
    except UnicodeError:
        cause = "is not a table in a format that METAL reads, or its text is in another encoding"
        remedy = Remedy("Or name its encoding, such as shift_jis", "encoding")
        raise refusal(origin, cause, "Unpack it, or save it as Parquet or as CSV in UTF-8", remedy) from None
    except (gzip.BadGzipFile, zipfile.BadZipFile, zlib.error, EOFError, NotImplementedError):
        raise refusal(origin, "is a damaged workbook or archive", "Download or save it again") from None
    except OSError as error:
        raise refusal(origin, f"cannot be read: {error.strerror or error}", "Check the file") from None
    if options.sheet is not None and raw.origin.format != "workbook":
        raise refusal(origin, "is not a workbook, so it has no sheets", Remedy("Name no sheet", "sheet"))
    if options.table is not None and raw.origin.format != "sqlite":
        raise refusal(origin, "is not a SQLite file, so it has no tables", Remedy("Name no table", "table"))
    return _with_options(raw, options)


def open_frame(frame: object, options: ReadOptions, trained: Reading | None = None) -> RawTable:
    """With `trained`, a pandas frame's index gives a column that the model needs, as it did in a stored frame."""
    _check_options(options)
    if trained and isinstance(frame, pd.DataFrame):
        needed = [name for name in frame.index.names if name in trained.names and name not in frame.columns]
        frame = frame.reset_index(needed) if needed else frame
    return _with_options(read_frame(frame, decimal=options.decimal), options)


def _check_options(options: ReadOptions) -> None:
    if options.header_row is not None and options.header_row < 0:
        raise MetalError("Rows are counted from 1.", Remedy("Give the header's row, or 0 for none", "header_row"))
    try:
        "".encode(options.encoding or "utf-8")
    except (LookupError, ValueError):
        remedy = Remedy("Name one like utf-8 or cp1252", "encoding")
        raise MetalError(f"There is no encoding {options.encoding!r}.", remedy) from None
    if options.decimal not in (None, ".", ","):
        raise MetalError(f"{options.decimal!r} is no decimal mark.", Remedy("Give '.' or ','", "decimal"))
    if options.date_order not in (None, "dmy", "mdy"):
        raise MetalError(f"{options.date_order!r} is no order of dates.", Remedy("Give 'dmy' or 'mdy'", "date_order"))


def _with_options(raw: RawTable, options: ReadOptions) -> RawTable:
    if not raw.n_rows or not raw.positions:
        raise MetalError("The table has no rows of data.", "Check that it was saved or exported in full")
    conventions = replace(raw.conventions, date_order=options.date_order, proven=FormatEvidence(raw, {}).proven)
    if options.decimal:
        conventions = replace(conventions, decimal=options.decimal, decimal_given=True)
    return replace(raw, conventions=conventions)


def _no_file(path: Path, typed: str) -> MetalError:
    if path.exists():
        return MetalError(f"{typed!r} is not a regular file.", "Name a saved file, or pipe the table in and give -")
    if re.match(r"\w+://", typed):
        return MetalError(f"{typed!r} is an address.", "Download the file, and name the copy")
    if nearest := get_close_matches(path.name, glob("*", root_dir=path.parent), n=1, cutoff=0.75):
        return MetalError(f"There is no file {typed!r}. Did you mean {nearest[0]!r}?")
    return MetalError(f"There is no file {typed!r}.", "Check the path")


def _open_file(origin: Origin, options: ReadOptions, trained: Reading | None) -> RawTable:
    if os.path.isdir(origin.location):
        return parquet.read_parts(origin)
    if origin.location and (table := read_database(origin, options)):
        return table
    with streams.open_bytes(origin) as stream:
        start = stream.read(_HEAD)
        if is_workbook(stream):
            return read_workbook(stream, origin, options, trained)
        if re.match(rb"PAR1[\0-\x09\x0e-\x1f]", start):
            return parquet.read_parquet(stream, origin)
        content, origin, size = streams.unpacked(stream, origin)
        limits.check_size(size, limits.MAX_BYTES)
        if start.startswith(b"ARROW1\0\0"):
            return whole.read_feather(stream, origin)
        if re.match(rb"<stata_dta>|[\x68-\x73][\x01\x02]\x01\0", start):
            return whole.read_stata(stream, origin)
        with streams.decoded(content, options.encoding) as text:
            raw = _open_text(text, size, replace(origin, encoding=text.encoding), options, trained)
    remedy = Remedy("If letters look wrong, name the encoding", "encoding")
    note = Note("The file is read as Western European text (cp1252).", remedy)
    return replace(raw, notes=(note, *raw.notes)) if text.encoding == "cp1252" and not options.encoding else raw


def _open_text(text: IO[str], size: int, origin: Origin, options: ReadOptions, trained: Reading | None) -> RawTable:
    head = text.read(_HEAD)
    text.seek(0)
    lines = (line.strip() for line in re.split("[\r\n]", head))
    first = next((line for line in lines if line and not line.startswith("%")), "")
    is_arff = first.lower().startswith("@relation")
    if is_arff or re.fullmatch(r'\{\s*".*\}', first):
        limits.check_size(size, limits.MAX_PARSED_BYTES)
        return read_arff(text, origin) if is_arff else whole.read_json_lines(text, origin, options.decimal)
    for what, pattern in _OTHER_TEXTS.items():
        if re.match(pattern, head):
            raise refusal(origin, f"is {what}, which METAL does not read", "Save the table as CSV or Parquet")
    if re.match(_BINARY, head):
        raise UnicodeError
    return read_delimited(text, origin, options, trained)
