"""Open any source as a raw table. A file's content decides its format, whatever its name."""

import gzip
import os
import re
import zipfile
import zlib
from dataclasses import replace
from difflib import get_close_matches
from pathlib import Path
from typing import AnyStr

from kb.reading import limits
from kb.reading.formats import samples
from kb.reading.formats.arff import read_arff
from kb.reading.formats.delimited import read_delimited
from kb.reading.formats.frame import read_frame
from kb.reading.formats.textfile import TextFile, undecodable, with_encoding
from kb.reading.formats.whole import read_feather, read_json_lines, read_stata
from kb.reading.formats.workbook import read_workbook
from kb.reading.raw import RawTable
from kb.types.reading import Reading
from kb.types.request import ReadOptions
from solver.errors import MetalError, Remedy

_TEXT_HEAD = 1 << 18
_OLD_WORKBOOK = b"\xd0\xcf\x11\xe0"
_PARQUET = rb"PAR1[\0-\x09\x0e-\x1f]"
_FEATHER = rb"ARROW1\0\0"
_STATA = rb"<stata_dta>|[\x68-\x73][\x01\x02]\x01\0"
# Formats that are refused by name, and how they start.
_OTHER_ARCHIVES = {
    "bzip2": rb"BZh\d1A",
    "xz": rb"\xfd7zXZ",
    "Zstandard": rb"\x28\xb5\x2f\xfd",
    "7z": rb"7z\xbc\xaf",
    "RAR": rb"Rar!\x1a",
    "tar": rb"(?s).{257}ustar[\0 ]",
}
_OTHER_BINARIES = {
    "an Arrow stream": rb"\xff\xff\xff\xff",
    "an Avro file": rb"Obj\x01",
    "a DuckDB database": rb"(?s).{8}DUCK.\0",
    "a Feather file of version 1": rb"FEA1\0",
    "an HDF5 file": rb"\x89HDF",
    "an image": rb"\x89PNG|\xff\xd8\xff|GIF8[79]a",
    "a MATLAB file": rb"MATLAB \d\.\d MAT",
    "a NetCDF file": rb"CDF[\x01\x02\x05]",
    "a NumPy array": rb"\x93NUMPY",
    "an ORC file": rb"ORC[\0-\x08\x0b-\x0c\x0e-\x1f]|ORC\n[\0-\x1f]",
    "a PDF document": rb"%PDF-",
    "a Python pickle": rb"\x80[\x02-\x05]",
    "an R data file": rb"RD[AX]\d\n|X\n\0\0\0",
    "a SAS file": rb"\0{12}\xc2\xea\x81\x60|HEADER RECORD\*{7}",
    "an SPSS file": rb"\$FL[23]@",
    "an SQLite database": rb"SQLite format 3\0",
}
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
    path = Path(os.path.expanduser(source)).absolute()
    try:
        _check_exists(path, str(source))
        return _with_options(_open_file(path, options, trained), options)
    except UnicodeError:
        raise undecodable(path) from None
    except (gzip.BadGzipFile, zipfile.BadZipFile, zlib.error, EOFError, NotImplementedError):
        raise MetalError(f"{path.name!r} is a damaged workbook or archive.", "Download or save it again") from None
    except OSError as error:
        raise MetalError(f"{str(source)!r} cannot be read: {error.strerror or error}.", "Check the file") from None


def open_frame(frame: object, options: ReadOptions) -> RawTable:
    _check_options(options)
    return _with_options(read_frame(frame), options)


def _check_options(options: ReadOptions) -> None:
    if options.header_row is not None and options.header_row < 0:
        raise MetalError("Rows are counted from 1.", Remedy("Give the header's row, or 0 for none", "header_row"))
    if options.decimal not in (None, ".", ","):
        raise MetalError(f"{options.decimal!r} is no decimal mark.", Remedy("Give '.' or ','", "decimal"))
    if options.date_order not in (None, "dmy", "mdy"):
        raise MetalError(f"{options.date_order!r} is no order of dates.", Remedy("Give 'dmy' or 'mdy'", "date_order"))


def _with_options(raw: RawTable, options: ReadOptions) -> RawTable:
    if not raw.n_rows or not raw.positions:
        raise MetalError("The table has no rows of data.", "Check that it was saved or exported in full")
    conventions = replace(raw.conventions, date_order=options.date_order)
    if options.decimal:
        conventions = replace(conventions, decimal=options.decimal, decimal_given=True)
    return replace(raw, conventions=conventions)


def _check_exists(path: Path, typed: str) -> None:
    if path.is_file() or path.is_dir():
        return
    if path.exists():
        raise MetalError(f"{typed!r} is not a regular file.", "Name a saved file")
    if re.match(r"\w+://", typed):
        raise MetalError(f"{typed!r} is an address.", "Download the file, and name the copy")
    beside = [other.name for other in path.parent.iterdir()] if path.parent.is_dir() else []
    if nearest := get_close_matches(path.name, beside, n=1, cutoff=0.75):
        raise MetalError(f"There is no file {typed!r}. Did you mean {nearest[0]!r}?")
    raise MetalError(f"There is no file {typed!r}.", "Check the path")


def _open_file(path: Path, options: ReadOptions, trained: Reading | None) -> RawTable:
    start = b"" if path.is_dir() else TextFile(path).start()
    members = _zip_members(path) if start.startswith(b"PK\3\4") else []
    if start.startswith(_OLD_WORKBOOK) or any(re.match(r"xl/|content\.xml$", name) for name in members):
        return read_workbook(path, options, trained)
    if options.sheet is not None:
        raise MetalError(f"{path.name!r} is not a workbook, so it has no sheets.", Remedy("Name no sheet", "sheet"))
    if path.is_dir() or re.match(_PARQUET, start):
        from kb.reading.formats.parquet import read_parquet, read_parts  # slow to load

        return read_parts(path) if path.is_dir() else read_parquet(path)
    if re.match(_FEATHER + b"|" + _STATA, start):
        limits.check_size(path.stat().st_size, limits.MAX_BYTES)
        return read_feather(path) if re.match(_FEATHER, start) else read_stata(path)
    if len(members) > 1:
        what = "a Word document" if "word/document.xml" in members else f"a zip archive of {len(members):,} files"
        raise MetalError(f"{path.name!r} is {what}, not one table.", "Save the table as a file of its own")
    return _open_text(TextFile(path, start.startswith(b"\x1f\x8b"), "".join(members)), options, trained)


def _zip_members(path: Path) -> list[str]:
    with zipfile.ZipFile(path) as archive:
        return [name for name in archive.namelist() if not re.search(r"/$|^__MACOSX/|\.DS_Store$", name)]


def _open_text(file: TextFile, options: ReadOptions, trained: Reading | None) -> RawTable:
    path, start = file.path, file.start()
    if archive := _format_named(_OTHER_ARCHIVES, start):
        raise MetalError(f"{path.name!r} is packed with {archive}.", "Unpack it first")
    if re.match(b"|".join([b"PK\x03\x04", _OLD_WORKBOOK, _PARQUET, _FEATHER, _STATA]), start):
        raise MetalError(f"{path.name!r} is an archive of something other than text.", "Unpack it first")
    _refuse_other_formats(path, _OTHER_BINARIES, start)
    file.check_size(limits.MAX_BYTES)
    file = with_encoding(file, options.encoding)
    with file.open() as text:
        head = text.read(_TEXT_HEAD)
    lines = (line.strip() for line in head.splitlines())
    first = next((line for line in lines if line and not line.startswith("%")), "")
    if first.lower().startswith("@relation"):
        return read_arff(file)
    if re.fullmatch(r'\{\s*".*\}', first):
        return read_json_lines(file)
    _refuse_other_formats(path, _OTHER_TEXTS, head)
    return read_delimited(file, options, trained)


def _format_named(formats: dict[str, AnyStr], start: AnyStr) -> str | None:
    return next((name for name, pattern in formats.items() if re.match(pattern, start)), None)


def _refuse_other_formats(path: Path, formats: dict[str, AnyStr], start: AnyStr) -> None:
    if what := _format_named(formats, start):
        raise MetalError(f"{path.name!r} is {what}, which METAL does not read.", "Save the table as CSV or Parquet")
