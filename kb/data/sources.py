"""Open any source as a grid. A file's content decides its format, whatever its name."""

import gzip
import re
import zlib
from dataclasses import replace
from difflib import get_close_matches
from pathlib import Path

from kb.data import limits
from kb.data.formats import samples
from kb.data.formats.textfile import check_unpacked_size, text_file, undecodable
from kb.data.grid import Grid
from kb.data.options import ReadOptions
from solver.errors import MetalError

_ARFF_HEAD = 1 << 18


def open_source(source: str | Path, options: ReadOptions) -> Grid:
    if str(source).lower().startswith(samples.PREFIX):
        return with_options(samples.read_sample(str(source)), options)
    if options.header_row is not None and options.header_row < 0:
        raise MetalError("--header-row counts from 1; 0 means that the file has no header.")
    path = Path(source).expanduser().absolute()
    try:
        _check_is_file(path, str(source))
        return with_options(_open_file(path, options), options)
    except UnicodeError:
        raise undecodable(path) from None
    except (gzip.BadGzipFile, zlib.error, EOFError):
        raise MetalError(f"{path.name!r} is a damaged or unfinished archive. Download or pack it again.") from None
    except OSError as error:
        raise MetalError(f"{str(source)!r} cannot be read: {error.strerror or error}. Check the file.") from None


def with_options(grid: Grid, options: ReadOptions) -> Grid:
    if options.decimal not in (None, ".", ","):
        raise MetalError(f"--decimal takes '.' or ',', not {options.decimal!r}.")
    if options.date_order not in (None, "dmy", "mdy"):
        raise MetalError(f"--date-order takes 'dmy' or 'mdy', not {options.date_order!r}.")
    if not grid.n_rows:
        raise MetalError("The table has no rows of data. Check that it was saved or exported in full.")
    conventions = replace(grid.conventions, date_order=options.date_order)
    if options.decimal:
        conventions = replace(conventions, decimal=options.decimal, decimal_given=True)
    return replace(grid, conventions=conventions)


def _check_is_file(path: Path, typed: str) -> None:
    if path.is_file():
        return
    if path.exists():
        raise MetalError(f"{typed!r} is {'a folder' if path.is_dir() else 'not a regular file'}. Name a saved file.")
    if re.match(r"\w+://", typed):
        raise MetalError(f"{typed!r} is an address. Download the file, and name the copy.")
    beside = [other.name for other in path.parent.iterdir()] if path.parent.is_dir() else []
    nearest = get_close_matches(path.name, beside, n=1, cutoff=0.75)
    hint = f"Did you mean {nearest[0]!r}?" if nearest else "Check the path."
    raise MetalError(f"There is no file {typed!r}. {hint}")


def _open_file(path: Path, options: ReadOptions) -> Grid:
    with path.open("rb") as stream:
        magic = stream.read(6)
    if magic.startswith(b"PK\3\4"):
        from kb.data.formats.workbook import read_workbook

        return read_workbook(path, options)
    if magic.startswith(b"\xd0\xcf\x11\xe0"):
        raise MetalError(f"{path.name!r} is an old or password-protected workbook. Save it as plain xlsx or CSV.")
    if options.sheet is not None:
        raise MetalError(f"{path.name!r} is not a workbook, so it has no sheets. Leave out --sheet.")
    if magic.startswith(b"PAR1") and not magic[4:].decode("latin-1").isprintable():
        from kb.data.formats.parquet import read_parquet

        return read_parquet(path)
    if re.match(rb"BZh\d1A|\xfd7zXZ|\x28\xb5\x2f\xfd|7z\xbc\xaf", magic):
        raise MetalError(f"{path.name!r} is packed with something other than gzip. Unpack it first.")
    gzipped = magic.startswith(b"\x1f\x8b")
    check_unpacked_size(path, gzipped, limits.MAX_BYTES)
    file = text_file(path, gzipped, options.encoding)
    with file.open() as text:
        lines = (line.strip().lower() for line in text.read(_ARFF_HEAD).splitlines())
    if next((line for line in lines if line and not line.startswith("%")), "").startswith("@relation"):
        from kb.data.formats.arff import read_arff

        return read_arff(file)
    from kb.data.formats.delimited import read_delimited

    return read_delimited(file, options)
