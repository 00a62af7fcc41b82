"""What a model file keeps to keep its training rows out of a review, without giving any one of them away.

A checksum finds them all, if they stand together unchanged. Otherwise a coarse filter rules rows out: it passes every
training row, and a large share of all other rows too. Rows that allow no filter get a sketch, which tells only about
how many of them a table holds.
"""

import hashlib
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd

# With fewer values, a column's true one could be found by ruling out the others.
_LEAST_VALUES = 20
_MOST_REPEATS = 0.2  # leaving out more rows for being common would bias a score
_SLOTS_FOR_A_KEY = 1 / np.log(2)  # at least, so that 29% to 50% of the slots are taken
_KEYS_IN_A_SUM = 4  # so that one row moves a sum by half of its noise


@dataclass(frozen=True)
class Checksum:
    """The sum of the hashes of so many rows, which no order of those rows changes.

    Without a `salt`, as in format 2, the totals of two models would differ by the hash of a row that only one has.
    """

    rows: int
    total: int
    salt: int = 0

    @staticmethod
    def of(attributes: pd.DataFrame) -> "Checksum":
        hashes = row_hashes(attributes)
        salt = _derive_salt(hashes)
        return Checksum(len(hashes), int(_add_salt(hashes, salt).sum()), salt)

    def find_rows(self, hashes: np.ndarray) -> np.ndarray:
        """A mask of the consecutive rows that have this checksum, if any do. Both arrays have the shape (rows,)."""
        is_found = np.zeros(len(hashes), dtype=bool)
        running = np.cumsum(np.append(np.uint64(0), _add_salt(hashes, self.salt)))
        starts = np.flatnonzero(running[self.rows :] - running[: -self.rows] == self.total)
        if len(starts):
            is_found[starts[0] : starts[0] + self.rows] = True
        return is_found


@dataclass(frozen=True)
class RowFilter:
    """A Bloom filter, with one hash, of the training rows' values in some `columns`. `slots` has a bit for each slot.

    `repeats` is the share of training rows that have the same values as another. The hash has no salt and the slots
    number a power of two, so that a growing table's filters pass the same other rows, and many tell little more
    than one.
    """

    columns: tuple[str, ...]
    slots: bytes
    repeats: float

    @staticmethod
    def of(attributes: pd.DataFrame, columns: Sequence[str]) -> "RowFilter":
        keys, counts = np.unique(row_keys(attributes, columns), return_counts=True)
        is_taken = np.zeros(2 ** int(np.ceil(np.log2(_SLOTS_FOR_A_KEY * len(keys)))), dtype=bool)
        is_taken[keys % len(is_taken)] = True
        return RowFilter(tuple(columns), np.packbits(is_taken).tobytes(), _share_repeating(counts))

    @property
    def chance(self) -> float:
        """The share of new rows that pass."""
        taken = float(self._is_taken.mean())
        return taken + (1 - taken) * self.repeats

    def passes(self, keys: np.ndarray) -> np.ndarray:
        """A mask of the `row_keys` that may be those of training rows. Both arrays have the shape (rows,)."""
        is_taken = self._is_taken
        return is_taken[keys % len(is_taken)]

    @property
    def _is_taken(self) -> np.ndarray:
        return np.unpackbits(np.frombuffer(self.slots, np.uint8)).astype(bool)


@dataclass(frozen=True)
class RowSketch:
    """A count sketch of the training rows' `n_keys` different values in some `columns`.

    Each adds 1 or -1 to one of the `sums`, which are signed bytes. Unlike a filter, it rules no row out, so it cannot
    give away a column of few values. `repeats` is as in `RowFilter`.
    """

    columns: tuple[str, ...]
    sums: bytes
    n_keys: int
    repeats: float
    salt: int

    @staticmethod
    def of(attributes: pd.DataFrame) -> "RowSketch":
        keys, counts = np.unique(row_keys(attributes, list(attributes)), return_counts=True)
        salt = _derive_salt(keys)
        n_sums = max(len(keys) // _KEYS_IN_A_SUM, 1)
        sums = np.bincount(*_place_keys(keys, salt, n_sums), n_sums).astype(np.int8)
        return RowSketch(tuple(attributes), sums.tobytes(), len(keys), _share_repeating(counts), salt)

    def count_shared(self, keys: np.ndarray) -> tuple[float, float]:
        """About how many of these different `row_keys` are training's, and the standard error of that."""
        sums = np.frombuffer(self.sums, np.int8).astype(float)
        places, signs = _place_keys(keys, self.salt, len(sums))
        return float(signs @ sums[places]), float(np.linalg.norm(sums[places]))


def build_row_filters(attributes: pd.DataFrame) -> tuple[RowFilter, ...]:
    """Filters on two halves of the columns of many values, so that a corrected row still passes one.

    A half that does not tell the rows apart gets none. If neither does, all those columns together may get one.
    """
    n_values = attributes.nunique()
    names = sorted(
        (str(name) for name in attributes if n_values[name] >= _LEAST_VALUES), key=lambda name: -n_values[name]
    )
    for column_sets in ([names[::2], names[1::2]], [names]):
        filters = [RowFilter.of(attributes, columns) for columns in column_sets if columns]
        if telling := tuple(each for each in filters if each.repeats <= _MOST_REPEATS):
            return telling
    return ()


def row_hashes(attributes: pd.DataFrame) -> np.ndarray:
    """A 64-bit hash of each row's values, of shape (rows,)."""
    return pd.util.hash_pandas_object(attributes, index=False).to_numpy()


def row_keys(attributes: pd.DataFrame, columns: Sequence[str]) -> np.ndarray:
    """A hash of each row's values in these columns, of shape (rows,). A number's last digits do not count."""
    chosen = attributes[sorted(columns)].copy()
    numbers = chosen.select_dtypes(float).columns
    with np.errstate(over="ignore"):
        chosen[numbers] = chosen[numbers].astype(np.float32) + 0  # which makes -0 a 0
    return row_hashes(chosen)


def _share_repeating(counts: np.ndarray) -> float:
    return float(counts[counts > 1].sum() / counts.sum())


def _place_keys(keys: np.ndarray, salt: int, n_sums: int) -> tuple[np.ndarray, np.ndarray]:
    """Each key's place among the sums, and its sign. All arrays have the shape (keys,)."""
    rest, last_bit = np.divmod(_add_salt(keys, salt), 2)
    return (rest % n_sums).astype(int), np.where(last_bit, 1.0, -1.0)


def _derive_salt(hashes: np.ndarray) -> int:
    """A number that any change of the rows changes, and from which none of them follows."""
    return int.from_bytes(hashlib.blake2b(hashes.sum().tobytes(), digest_size=8).digest(), "little")


def _add_salt(hashes: np.ndarray, salt: int) -> np.ndarray:
    return pd.util.hash_array(hashes ^ np.uint64(salt)) if salt else hashes
