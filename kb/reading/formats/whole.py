"""Feather, Stata and JSON Lines, which a library reads whole. Each is then treated as a frame."""

import json
from dataclasses import replace
from itertools import accumulate

import pandas as pd
import pyarrow as pa

from kb.reading import limits
from kb.reading.formats.datafile import DataFile
from kb.reading.formats.frame import read_frame
from kb.reading.raw import RawTable
from solver.errors import MetalError


def read_feather(file: DataFile) -> RawTable:
    from pyarrow import dataset  # slow to load

    try:
        with file.open_bytes() as stream:
            reader = pa.ipc.open_file(stream, options=pa.ipc.IpcReadOptions(use_threads=False))
            limits.check_shape(dataset.IpcFileFormat().make_fragment(stream).count_rows(), len(reader.schema))
            # The file does not say how large it is unpacked, so each batch is measured and let go before all are held.
            for size in accumulate(reader.get_batch(at).nbytes for at in range(reader.num_record_batches)):
                limits.check_size(size, limits.MAX_BYTES)
            table = reader.read_all()
        table.validate()
        return read_frame(table, file.origin("feather"))
    except (pa.ArrowException, OSError, ValueError):
        cause = f"{file.path.name!r} is a damaged or unfinished Feather file."
        raise MetalError(cause, "Export or copy it again") from None


def read_stata(file: DataFile) -> RawTable:
    """A column is one of categories if most of its values have a label, and not only one such as "89 or older"."""
    try:
        with file.open_bytes() as stream:
            frame = pd.read_stata(stream, compression=None)
        for name, column in frame.select_dtypes("category").items():
            is_label = [isinstance(level, str) for level in column.cat.categories]
            if 2 * sum(is_label) < len(is_label):
                with file.open_bytes() as stream:
                    frame[name] = pd.read_stata(stream, compression=None, columns=[name], convert_categoricals=False)
    except Exception:  # pandas has no error class for this, and raises a dozen kinds
        cause = f"{file.path.name!r} is a Stata file that is damaged, or gives two values of a column the same label."
        raise MetalError(cause, "Export it again, or as CSV") from None
    return read_frame(frame, file.origin("stata"))


def read_json_lines(file: DataFile, decimal: str | None) -> RawTable:
    file.check_size(limits.MAX_PARSED_BYTES)
    rows: dict[int, dict] = {}  # by line
    with file.open() as text:
        for number, line in enumerate(text, 1):
            try:
                if line.strip():
                    rows[number] = {**json.loads(line)}
            except (ValueError, TypeError, RecursionError):
                raise MetalError(f"Line {number:,} of {file.path.name!r} is no JSON object.", "Correct it") from None
    raw = read_frame(list(rows.values()), file.origin("jsonl"), decimal)
    return replace(raw, line=list(rows).__getitem__, notes=file.notes)
