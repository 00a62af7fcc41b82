"""The tables of related rows, cut as real use cuts them."""

import zlib

import numpy as np
import pandas as pd

from kb.exchange import repository

EARLY_TIMES = 3 / 4
KNOWN_GROUPS = 2 / 3
LEAST_CLASS_ROWS = 6


def listed(manifests, tuning=None):
    """Their rows, with each file's path. With `tuning`, only the half that is for it, or the other."""
    tables = pd.concat(
        pd.read_csv(manifest).assign(path=lambda rows, folder=manifest.parent: [folder / file for file in rows.file])
        for manifest in manifests
    )
    shipped = pd.read_csv(repository.FOLDER / "datasets.csv", index_col="dataset").family
    tables["family"] = tables.name.map(shipped)
    is_for_tuning = np.array([zlib.crc32(name.encode()) % 2 == 0 for name in tables.name])
    return tables if tuning is None else tables[is_for_tuning == tuning]


def cut(table):
    """The rows to learn from, and those to judge on. The target comes last, with classes as numbers."""
    rows = pd.read_parquet(table.path).dropna(subset=[table.target, table.column]).reset_index(drop=True)
    values = np.sort(rows[table.column].unique())
    if table.kind == "time":
        known = values[: int(EARLY_TIMES * len(values))]
    else:
        known = np.random.RandomState(0).permutation(values)[: round(KNOWN_GROUPS * len(values))]
    is_known = rows[table.column].isin(known)
    target = rows.pop(table.target)
    if table.task == "classification":
        sizes = target[is_known].value_counts()
        target = target[target.isin(sizes.index[sizes >= LEAST_CLASS_ROWS])]
        target = pd.Series(pd.factorize(target)[0], target.index)
    rows = rows.loc[target.index].assign(target=target if table.task == "classification" else target.astype(float))
    return rows[is_known[rows.index]], rows[~is_known[rows.index]]
