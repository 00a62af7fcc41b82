"""Feather, Stata and JSON Lines, which a library reads whole. Each is then treated as a frame."""

import json
import warnings
from dataclasses import replace
from pathlib import Path

import pandas as pd
import pyarrow as pa

from kb.reading import limits
from kb.reading.formats.frame import read_frame
from kb.reading.formats.textfile import TextFile
from kb.reading.raw import RawTable
from kb.types.reading import Origin
from solver.errors import MetalError


def read_feather(path: Path) -> RawTable:
    try:
        with path.open("rb") as stream:
            table = pa.ipc.open_file(stream, options=pa.ipc.IpcReadOptions(use_threads=False)).read_all()
        table.validate()
        return read_frame(table, Origin("feather", str(path)))
    except (pa.ArrowException, OSError, ValueError):
        raise MetalError(f"{path.name!r} is a damaged or unfinished Feather file.", "Export or copy it again") from None


def read_stata(path: Path) -> RawTable:
    try:
        with warnings.catch_warnings(action="ignore"):
            frame = pd.read_stata(path, compression=None)
    except Exception:  # pandas has no error class for this, and raises a dozen kinds
        cause = f"{path.name!r} is a Stata file that is damaged, or gives two values of a column the same label."
        raise MetalError(cause, "Export it again, or as CSV") from None
    return read_frame(frame, Origin("stata", str(path)))


def read_json_lines(file: TextFile) -> RawTable:
    file.check_size(limits.MAX_PARSED_BYTES)
    rows: dict[int, dict] = {}  # by line
    with file.open() as text:
        for number, line in enumerate(text, 1):
            try:
                if line.strip():
                    rows[number] = {**json.loads(line)}
            except (ValueError, TypeError, RecursionError):
                raise MetalError(f"Line {number:,} of {file.path.name!r} is no JSON object.", "Correct it") from None
    raw = read_frame(list(rows.values()), file.origin("jsonl"))
    return replace(raw, line=list(rows).__getitem__, notes=file.notes)
