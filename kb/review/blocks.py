"""Cut later rows into the periods within which they are scored, and the blocks within which they share their noise."""

import numpy as np
import pandas as pd

from kb.delivery.clusters import number_time_clusters
from kb.steps.splitting import Relation
from kb.types.request import Split

_BLOCKS = 40
_TIME_BLOCKS = 6  # few, since neighbouring blocks of time share their noise too
_LEAST_TIMES = 4  # fewer say next to nothing of the noise between times


def number_blocks(relation: Relation, truth: np.ndarray, predictions: np.ndarray) -> np.ndarray:
    """Each row's block, of shape (rows,): a stretch of time, whole groups, or else rows drawn at random.

    No block depends on the order of the rows. In a table that is sorted by its outcome, neighbours would differ so
    much that any loss could pass for noise.
    """
    if relation.times is not None and len(np.unique(relation.times)) >= _LEAST_TIMES:
        return number_time_clusters(relation.times, _TIME_BLOCKS)
    order = np.lexsort([truth, *np.atleast_2d(predictions.T)])
    order = order[np.random.RandomState(0).permutation(len(order))]
    units = order if relation.groups is None else relation.groups[order]
    blocks = np.empty(len(order), dtype=int)
    blocks[order] = pd.factorize(units)[0] % _BLOCKS
    return blocks


def number_periods(split: Split | None, relation: Relation, n_rows: int) -> np.ndarray:
    """Each row's period, of shape (rows,). In time order those are as long as the horizon, like the card's backtests.

    A rest of under half a horizon joins the last period.
    """
    if relation.times is None or not (n_rows and split and split.horizon):
        return np.zeros(n_rows, dtype=int)
    horizons = (relation.times - relation.times.min()) / split.horizon
    return pd.factorize(np.minimum(np.floor(horizons), max(np.round(horizons.max()) - 1, 0)))[0]
