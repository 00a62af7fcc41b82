"""Find rows that are copies of others. In another fold, a copy would let a model score by memory."""

from dataclasses import replace

import numpy as np
import pandas as pd

from kb.types.characteristics import SAMPLE_ROWS
from kb.types.table import Table

_LEAST_SHARE = 0.01
_TIMES_CHANCE = 3
_MOST_DISAGREEMENT = 0.1  # of what chance would give
_LARGEST_FAMILY = 0.1  # a row that is commoner than this is a default, such as all zeros


def find_originals(attributes: pd.DataFrame, labels: np.ndarray) -> np.ndarray:
    """For each row, the place of the first row that it copies, or else its own.

    Repeats are natural if shuffled columns repeat nearly as often, or if rows that repeat differ in their targets.
    """
    own = np.arange(len(labels))
    originals = _first_alike(attributes)
    originals = np.where(np.bincount(originals)[originals] > _LARGEST_FAMILY * len(labels), own, originals)
    repeats = originals != own
    if repeats.mean() < _LEAST_SHARE:
        return own
    random = np.random.RandomState(0)
    shuffled = pd.DataFrame({name: column.array[random.permutation(own)] for name, column in attributes.items()})
    if repeats.mean() < _TIMES_CHANCE * (_first_alike(shuffled) != own).mean():
        return own
    disagreement = (labels != labels[originals])[repeats].mean()
    by_chance = (labels != random.permutation(labels)).mean()
    return originals if disagreement <= _MOST_DISAGREEMENT * by_chance else own


def without_copies(table: Table) -> Table | None:
    """The originals among the rows that are sampled, or None if all are."""
    attributes = table.attributes.iloc[:SAMPLE_ROWS]
    labels = table.labels[:SAMPLE_ROWS]
    kept = np.unique(find_originals(attributes, labels))
    return replace(table, attributes=attributes.iloc[kept], labels=labels[kept]) if len(kept) < len(labels) else None


def _first_alike(rows: pd.DataFrame) -> np.ndarray:
    _, first, alike = np.unique(pd.util.hash_pandas_object(rows, index=False), return_index=True, return_inverse=True)
    return first[alike]
