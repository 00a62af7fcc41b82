"""What a library reads whole: Feather, Stata, JSON Lines and scikit-learn's samples. Each is then read as a frame."""

import json
from dataclasses import replace
from itertools import accumulate
from typing import IO, NamedTuple

import pandas as pd
import pyarrow as pa

from kb.reading import limits
from kb.reading.formats.frame import read_frame
from kb.reading.formats.streams import rewound
from kb.reading.raw import RawTable, refusal
from kb.types.reading import Origin
from kb.types.table import Task
from solver.errors import MetalError
from solver.names import find_name


class BundledSample(NamedTuple):
    loader: str
    task: Task


SAMPLE_PREFIX = "sample:"
SAMPLES = {
    "wine": BundledSample("load_wine", "classification"),
    "iris": BundledSample("load_iris", "classification"),
    "breast-cancer": BundledSample("load_breast_cancer", "classification"),
    "diabetes": BundledSample("load_diabetes", "regression"),
}


def read_sample(source: str) -> RawTable:
    name = find_name(source[len(SAMPLE_PREFIX) :], SAMPLES, "sample")
    from sklearn import datasets

    bunch = getattr(datasets, SAMPLES[name].loader)(as_frame=True)
    if SAMPLES[name].task == "classification":
        bunch.frame["target"] = bunch.target_names[bunch.target]
    return read_frame(bunch.frame, Origin("sample", name))


def read_feather(stream: IO[bytes], origin: Origin) -> RawTable:
    from pyarrow import dataset  # slow to load

    try:
        reader = pa.ipc.open_file(stream, options=pa.ipc.IpcReadOptions(use_threads=False))
        n_rows = dataset.IpcFileFormat().make_fragment(stream).count_rows()
        limits.check_shape(n_rows, len(reader.schema))
        fixed = [kind for kind in reader.schema.types if pa.types.is_primitive(kind) and kind != pa.null()]
        limits.check_size(n_rows * sum(kind.bit_width for kind in fixed) // 8, limits.MAX_BYTES)
        # The file does not say how long its texts are, so each batch is measured and let go before all are held.
        for size in accumulate(reader.get_batch(at).nbytes for at in range(reader.num_record_batches)):
            limits.check_size(size, limits.MAX_BYTES)
        table = reader.read_all()
        table.validate()
        return read_frame(table, replace(origin, format="feather"))
    except (pa.ArrowException, OSError, ValueError):
        raise refusal(origin, "is a damaged or unfinished Feather file", "Export or copy it again") from None


def read_stata(stream: IO[bytes], origin: Origin) -> RawTable:
    """A column is one of categories if most of its values have a label, and not only one such as "89 or older"."""
    try:
        frame = pd.read_stata(rewound(stream))
        for name, column in frame.select_dtypes("category").items():
            is_label = [isinstance(level, str) for level in column.cat.categories]
            if 2 * sum(is_label) < len(is_label):
                frame[name] = pd.read_stata(rewound(stream), columns=[name], convert_categoricals=False)
    except Exception:  # pandas has no error class for this, and raises a dozen kinds
        cause = "is a Stata file that is damaged, or gives two values of a column the same label"
        raise refusal(origin, cause, "Export it again, or as CSV") from None
    return read_frame(frame, replace(origin, format="stata"))


def read_json_lines(text: IO[str], origin: Origin, decimal: str | None) -> RawTable:
    rows: dict[int, dict] = {}  # by line
    for number, line in enumerate(text, 1):
        try:
            if line.strip():
                rows[number] = {**json.loads(line)}
        except (ValueError, TypeError, RecursionError):
            raise MetalError(f"Line {number:,} of the file is no JSON object.", "Correct it") from None
    raw = read_frame(list(rows.values()), replace(origin, format="jsonl"), decimal)
    return replace(raw, line=list(rows).__getitem__)
