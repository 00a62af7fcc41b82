"""Shards of a panel's series, for methods that fit each series on its own and so can be spread over workers."""

import zlib
from typing import NamedTuple

import numpy as np


class Shard(NamedTuple):
    """The shard with this `number`, from 0, of `n_shards`."""

    number: int
    n_shards: int

    def holds(self, keys: np.ndarray) -> np.ndarray:
        """Whether each series is in it, shape (series,). That goes by its key alone, so that all backtests agree."""
        return np.array([zlib.crc32(",".join(key).encode()) % self.n_shards == self.number for key in keys.tolist()])
