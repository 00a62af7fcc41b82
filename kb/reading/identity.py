"""What makes two tables the same dataset, whatever their file format and row order.

Fingerprints are stored, and the shipped folds follow from the row order, so these definitions must not change.
"""

import hashlib
from collections.abc import Sequence

import numpy as np
import pandas as pd

_BLOCK = 1 << 14
_GAP = np.uint64(0x9E3779B97F4A7C15)
NO_COLUMNS = np.zeros(1, dtype=np.uint64)


def _mix(words: np.ndarray) -> np.ndarray:
    """A step of SplitMix64, in place and by blocks that fit the processor's cache."""
    for start in range(0, len(words), _BLOCK):
        block = words[start : start + _BLOCK]
        block += _GAP
        block ^= block >> np.uint64(30)
        block *= np.uint64(0xBF58476D1CE4E5B9)
        block ^= block >> np.uint64(27)
        block *= np.uint64(0x94D049BB133111EB)
        block ^= block >> np.uint64(31)
    return words


def hash_numbers(numbers: np.ndarray) -> np.ndarray:
    """Hash at single precision, which survives a round trip through text."""
    with np.errstate(over="ignore"):
        singles = numbers.astype(np.float32)
    singles += 0  # which turns -0.0 into 0.0
    hashes = singles.view(np.uint32).astype(np.uint64)
    hashes[np.isnan(numbers)] = _GAP
    return hashes


def hash_levels(codes: np.ndarray, levels: Sequence[str]) -> np.ndarray:
    """Hash each cell by its level's text; the code -1 is a gap."""
    digests = [hashlib.blake2b(level.strip().casefold().encode(), digest_size=8).digest() for level in levels]
    return np.append(np.frombuffer(b"".join(digests), dtype="<u8"), _GAP)[codes]


def with_column(row_hashes: np.ndarray, column: np.ndarray) -> np.ndarray:
    """Each row's hash after one more column. They start at `NO_COLUMNS`, take the attributes, and then the target.

    The result takes the place of `column`.
    """
    column += row_hashes
    return _mix(column)


def shuffled_rows(row_hashes: np.ndarray, most: int | None) -> np.ndarray:
    """The first rows of a seeded order. Equal rows keep their order in the file."""
    # This is a stable argsort of the hashes, but several times quicker: each row's number rides in the low bits of
    # its hash through a plain sort, and rows whose high bits tie are put right afterwards.
    low_bits = np.uint64((1 << len(row_hashes).bit_length()) - 1)
    keys = np.sort(row_hashes & ~low_bits | np.arange(len(row_hashes), dtype=np.uint64))
    order = (keys & low_bits).astype(int)
    ties_next = (keys[1:] ^ keys[:-1]) <= low_bits
    tied = np.append(ties_next, False) | np.append(False, ties_next)
    order[tied] = order[tied][np.argsort(row_hashes[order[tied]], kind="stable")]
    return order[np.random.RandomState(0).permutation(len(order))[:most]]


def shuffle_frame(frame: pd.DataFrame) -> np.ndarray:
    """The row indices of a frame of attributes and then the target, in the order that the reader gives its rows."""
    row_hashes = NO_COLUMNS
    for _, column in frame.items():
        if column.dtype.kind == "M":
            hashes = hash_numbers(((column - pd.Timestamp(0)) / pd.Timedelta(days=1)).to_numpy())
        elif column.dtype.kind in "iuf":
            hashes = hash_numbers(column.to_numpy(float))
        else:
            codes, levels = pd.factorize(column)
            hashes = hash_levels(codes, list(map(str, levels)))
        row_hashes = with_column(row_hashes, hashes)
    return shuffled_rows(row_hashes, None)


def fingerprint(row_hashes: np.ndarray, task: str) -> str:
    digest = hashlib.blake2b(task.encode(), digest_size=16)
    digest.update(np.sort(row_hashes).astype("<u8").tobytes())
    return digest.hexdigest()
