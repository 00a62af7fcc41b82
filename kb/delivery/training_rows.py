"""Find a model's training rows in a file that has grown, by one checksum, which tells nothing of any single row."""

from dataclasses import dataclass

import numpy as np
import pandas as pd


@dataclass(frozen=True)
class Checksum:
    """The sum of the hashes of so many rows, which no order of those rows changes."""

    rows: int
    total: int

    @staticmethod
    def of(attributes: pd.DataFrame) -> "Checksum":
        return Checksum(len(attributes), int(row_hashes(attributes).sum()))

    def find_rows(self, hashes: np.ndarray) -> np.ndarray:
        """A mask of the consecutive rows that have this checksum, if any do. Both arrays have the shape (rows,)."""
        is_found = np.zeros(len(hashes), dtype=bool)
        running = np.cumsum(np.append(np.uint64(0), hashes))
        starts = np.flatnonzero(running[self.rows :] - running[: -self.rows] == self.total)
        if len(starts):
            is_found[starts[0] : starts[0] + self.rows] = True
        return is_found


def row_hashes(attributes: pd.DataFrame) -> np.ndarray:
    """A 64-bit hash of each row's values, of shape (rows,)."""
    return pd.util.hash_pandas_object(attributes, index=False).to_numpy()
