"""Which columns a model relies on: how far its predictions change when one is shuffled between the rows."""

from collections.abc import Callable, Sequence

import numpy as np
import pandas as pd

from kb.trials.rows import Rows

_ROWS = 1_000
_MOST_CELLS = 200_000  # of a wide table, fewer rows are asked about
_LEAST_ROWS = 100
_MOST_GROUPS = 40
_KEPT_GROUPS = 10


def drivers(learned: Rows, predictions: Callable[[pd.DataFrame], np.ndarray]) -> dict[str, float]:
    """For each column, the mean change in the predictions when it is shuffled, the largest first.

    The change is in the target's units, or is the probability that moves between classes. The columns of a wide table
    are shuffled in groups, and only the groups that matter are split further.
    """
    count = int(np.clip(_MOST_CELLS // learned.attributes.shape[1], _LEAST_ROWS, _ROWS))
    rows = learned.attributes.iloc[:count].copy()  # which joins the columns, so each step is quicker
    shuffled = rows.iloc[np.random.RandomState(0).permutation(len(rows))].set_axis(rows.index)
    usual = predictions(rows)

    def move(names: Sequence[str]) -> float:
        moves = np.abs(predictions(pd.concat([rows.drop(columns=names), shuffled[names]], axis=1)) - usual)
        return float(moves.mean() if moves.ndim == 1 else moves.sum(axis=1).mean() / 2)

    names = [name for name in rows.columns if name != learned.shape.exposure]
    while len(names) > _MOST_GROUPS:
        groups = [names[start::_MOST_GROUPS] for start in range(_MOST_GROUPS)]
        names = [name for group in sorted(groups, key=move)[-_KEPT_GROUPS:] for name in group]
    moves = {name: move([name]) for name in names}
    return dict(sorted(moves.items(), key=lambda item: -item[1]))
