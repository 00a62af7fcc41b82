"""Open any source as a raw table. A file's content decides its format, whatever its name."""

import gzip
import re
import zlib
from dataclasses import replace
from difflib import get_close_matches
from pathlib import Path

from kb.model.reading import Reading
from kb.model.request import ReadOptions
from kb.reading import limits
from kb.reading.formats import samples
from kb.reading.formats.textfile import check_unpacked_size, text_file, undecodable
from kb.reading.raw import RawTable
from solver.errors import MetalError, Remedy

_ARFF_HEAD = 1 << 18


def open_source(source: str | Path, options: ReadOptions, trained: Reading | None = None) -> RawTable:
    """With `trained`, the file holds new rows for a model, whose names tell where the header is."""
    _check_options(options)
    if str(source).lower().startswith(samples.PREFIX):
        return _with_options(samples.read_sample(str(source)), options)
    path = Path(source).expanduser().absolute()
    try:
        _check_is_file(path, str(source))
        return _with_options(_open_file(path, options, trained), options)
    except UnicodeError:
        raise undecodable(path) from None
    except (gzip.BadGzipFile, zlib.error, EOFError):
        raise MetalError(f"{path.name!r} is a damaged or unfinished archive.", "Download or pack it again") from None
    except OSError as error:
        raise MetalError(f"{str(source)!r} cannot be read: {error.strerror or error}.", "Check the file") from None


def open_frame(frame: object, options: ReadOptions) -> RawTable:
    from kb.reading.formats.frame import read_frame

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


def _check_is_file(path: Path, typed: str) -> None:
    if path.is_file():
        return
    if path.exists():
        raise MetalError(f"{typed!r} is {'a folder' if path.is_dir() else 'not a regular file'}.", "Name a saved file")
    if re.match(r"\w+://", typed):
        raise MetalError(f"{typed!r} is an address.", "Download the file, and name the copy")
    beside = [other.name for other in path.parent.iterdir()] if path.parent.is_dir() else []
    nearest = get_close_matches(path.name, beside, n=1, cutoff=0.75)
    if nearest:
        raise MetalError(f"There is no file {typed!r}. Did you mean {nearest[0]!r}?")
    raise MetalError(f"There is no file {typed!r}.", "Check the path")


def _open_file(path: Path, options: ReadOptions, trained: Reading | None) -> RawTable:
    with path.open("rb") as stream:
        magic = stream.read(6)
    if magic.startswith(b"PK\3\4"):
        from kb.reading.formats.workbook import read_workbook

        return read_workbook(path, options, trained)
    if magic.startswith(b"\xd0\xcf\x11\xe0"):
        raise MetalError(f"{path.name!r} is an old or password-protected workbook.", "Save it as plain xlsx or CSV")
    if options.sheet is not None:
        raise MetalError(f"{path.name!r} is not a workbook, so it has no sheets.", Remedy("Name no sheet", "sheet"))
    if magic.startswith(b"PAR1") and not magic[4:].decode("latin-1").isprintable():
        from kb.reading.formats.parquet import read_parquet

        return read_parquet(path)
    if re.match(rb"BZh\d1A|\xfd7zXZ|\x28\xb5\x2f\xfd|7z\xbc\xaf", magic):
        raise MetalError(f"{path.name!r} is packed with something other than gzip.", "Unpack it first")
    gzipped = magic.startswith(b"\x1f\x8b")
    check_unpacked_size(path, gzipped, limits.MAX_BYTES)
    file = text_file(path, gzipped, options.encoding)
    with file.open() as text:
        lines = (line.strip().lower() for line in text.read(_ARFF_HEAD).splitlines())
    if next((line for line in lines if line and not line.startswith("%")), "").startswith("@relation"):
        from kb.reading.formats.arff import read_arff

        return read_arff(file)
    from kb.reading.formats.delimited import read_delimited

    return read_delimited(file, options, trained)
