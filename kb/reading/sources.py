"""Open any source as a raw table. A file's content decides its format, whatever its name."""

import gzip
import os
import re
import zipfile
import zlib
from dataclasses import replace
from difflib import get_close_matches
from pathlib import Path

import pandas as pd

from kb.reading import limits
from kb.reading.evidence import Evidence
from kb.reading.formats import samples
from kb.reading.formats.arff import read_arff
from kb.reading.formats.database import read_database, table_names
from kb.reading.formats.datafile import DataFile, standard_input, undecodable, with_encoding
from kb.reading.formats.delimited import read_delimited
from kb.reading.formats.frame import read_frame
from kb.reading.formats.whole import read_feather, read_json_lines, read_stata
from kb.reading.formats.workbook import read_workbook
from kb.reading.raw import RawTable
from kb.types.reading import Reading
from kb.types.request import STANDARD_INPUT, ReadOptions
from solver.errors import MetalError, Remedy

_TEXT_HEAD = 1 << 18
_OLD_WORKBOOK = b"\xd0\xcf\x11\xe0"
_PARQUET = rb"PAR1[\0-\x09\x0e-\x1f]"
_FEATHER = rb"ARROW1\0\0"
_STATA = rb"<stata_dta>|[\x68-\x73][\x01\x02]\x01\0"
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
    if str(source).lower().startswith(samples.PREFIX):
        return _with_options(samples.read_sample(str(source)), options)
    path = Path("standard input") if str(source) == STANDARD_INPUT else Path(os.path.expanduser(source)).absolute()
    try:
        if str(source) == STANDARD_INPUT:
            return _with_options(_open_file(standard_input(), options, trained), options)
        _check_exists(path, str(source))
        if path.is_file() and (tables := table_names(path)) is not None:
            _check_no_sheet(path, options)
            return _with_options(read_database(path, tables, options), options)
        return _with_options(_open_file(DataFile(path), options, trained), options)
    except UnicodeError:
        raise undecodable(path) from None
    except (gzip.BadGzipFile, zipfile.BadZipFile, zlib.error, EOFError, NotImplementedError):
        raise MetalError(f"{path.name!r} is a damaged workbook or archive.", "Download or save it again") from None
    except OSError as error:
        raise MetalError(f"{str(source)!r} cannot be read: {error.strerror or error}.", "Check the file") from None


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
    conventions = replace(raw.conventions, date_order=options.date_order, proven=Evidence(raw, {}).proven)
    if options.decimal:
        conventions = replace(conventions, decimal=options.decimal, decimal_given=True)
    return replace(raw, conventions=conventions)


def _check_exists(path: Path, typed: str) -> None:
    if path.is_file() or path.is_dir():
        return
    if path.exists():
        raise MetalError(f"{typed!r} is not a regular file.", "Name a saved file, or pipe the table in and give -")
    if re.match(r"\w+://", typed):
        raise MetalError(f"{typed!r} is an address.", "Download the file, and name the copy")
    beside = [other.name for other in path.parent.iterdir()] if path.parent.is_dir() else []
    if nearest := get_close_matches(path.name, beside, n=1, cutoff=0.75):
        raise MetalError(f"There is no file {typed!r}. Did you mean {nearest[0]!r}?")
    raise MetalError(f"There is no file {typed!r}.", "Check the path")


def _check_no_sheet(path: Path, options: ReadOptions) -> None:
    if options.sheet is not None:
        raise MetalError(f"{path.name!r} is not a workbook, so it has no sheets.", Remedy("Name no sheet", "sheet"))


def _open_file(file: DataFile, options: ReadOptions, trained: Reading | None) -> RawTable:
    path = file.path
    if options.table is not None:
        raise MetalError(f"{path.name!r} is not a SQLite file, so it has no tables.", Remedy("Name no table", "table"))
    is_folder = file.descriptor is None and path.is_dir()
    start = b"" if is_folder else file.start()
    members = _zip_members(file) if start.startswith(b"PK\3\4") else []
    if start.startswith(_OLD_WORKBOOK) or any(re.match(r"xl/|content\.xml$", name) for name in members):
        return read_workbook(file, options, trained)
    _check_no_sheet(path, options)
    if is_folder or re.match(_PARQUET, start):
        from kb.reading.formats.parquet import read_parquet, read_parts  # slow to load

        return read_parts(path) if is_folder else read_parquet(file)
    if re.match(_FEATHER + b"|" + _STATA, start):
        file.check_size(limits.MAX_BYTES)
        return read_feather(file) if re.match(_FEATHER, start) else read_stata(file)
    if len(members) > 1:
        cause = f"{path.name!r} is a zip archive of {len(members):,} files, not one table."
        raise MetalError(cause, "Save the table as a file of its own")
    return _open_text(replace(file, gzipped=start.startswith(b"\x1f\x8b"), member="".join(members)), options, trained)


def _zip_members(file: DataFile) -> list[str]:
    with file.open_bytes() as stream, zipfile.ZipFile(stream) as archive:
        return [name for name in archive.namelist() if not re.search(r"/$|^__MACOSX/|\.DS_Store$", name)]


def _open_text(file: DataFile, options: ReadOptions, trained: Reading | None) -> RawTable:
    file.check_size(limits.MAX_BYTES)
    file = with_encoding(file, options.encoding)
    with file.open() as text:
        head = text.read(_TEXT_HEAD)
    lines = (line.strip() for line in re.split("[\r\n]", head))
    first = next((line for line in lines if line and not line.startswith("%")), "")
    if first.lower().startswith("@relation"):
        return read_arff(file)
    if re.fullmatch(r'\{\s*".*\}', first):
        return read_json_lines(file, options.decimal)
    for what, pattern in _OTHER_TEXTS.items():
        if re.match(pattern, head):
            cause = f"{file.path.name!r} is {what}, which METAL does not read."
            raise MetalError(cause, "Save the table as CSV or Parquet")
    if re.match(_BINARY, head):
        raise undecodable(file.path)
    return read_delimited(file, options, trained)
