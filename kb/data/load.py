"""Turn a frame or a file into a dataset."""

from pathlib import Path

import numpy as np
import pandas as pd

from kb.data import identity
from kb.data.model import ONE_HOT_LEVELS, Column, Dataset, Task

SAMPLE_ROWS = 100_000


def load_dataset(source: str | Path, *, target: str, task: Task, name: str) -> Dataset:
    frame = pd.read_parquet(source)
    frame = frame[frame[target].notna()]
    columns, data, hashes = [], {}, {}
    class_counts: dict[str, int] = {}
    for label in frame.columns:
        series = frame[label]
        if isinstance(series.dtype, pd.CategoricalDtype):
            levels = sorted(map(str, series.dropna().unique()), key=str.casefold)
            codes = pd.Categorical(series.astype("str"), categories=levels).codes
            data[label] = np.where(codes < 0, np.nan, codes)
            hashes[label] = identity.hash_levels(codes, levels)
            column = Column(label, "symbolic", "categories", n_levels=len(levels))
            if label == target:
                class_counts = dict(zip(levels, np.bincount(codes).tolist(), strict=True))
        else:
            numbers = series.to_numpy("float64")
            data[label] = np.where(np.isfinite(numbers), numbers, np.nan)
            hashes[label] = identity.hash_numbers(data[label])
            column = Column(label, "numeric", "numbers")
        known = data[label][~np.isnan(data[label])]
        if label == target:
            column = Column(label, "target", "chosen")
        elif len(np.unique(known)) < 2:
            if 0 < len(known) < len(frame):
                data[label] = np.where(np.isnan(data[label]), np.nan, 0.0)
                column = Column(label, "symbolic", "one value and gaps", n_levels=1)
            else:
                column = Column(label, "ignored", "constant")
        columns.append(column)
    used = [column for column in columns if column.role in ("numeric", "symbolic")]
    row_hashes = identity.combine(hashes[label] for label in [*(column.name for column in used), target])
    rows = identity.shuffled_rows(row_hashes)[:SAMPLE_ROWS]
    attributes = sorted(used, key=lambda column: (column.role != "numeric", column.n_levels > ONE_HOT_LEVELS))
    values = np.column_stack([data[column.name] for column in attributes])
    labels = data[target][rows]
    return Dataset(
        name=name,
        task=task,
        target=target,
        columns=tuple(columns),
        attributes=tuple(attributes),
        values=values[rows],
        labels=labels.astype(int) if task == "classification" else labels,
        n_examples=len(frame),
        missing_share=float(np.isnan(values).mean()),
        class_counts=class_counts,
        fingerprint=identity.fingerprint(row_hashes, task),
    )
