"""A tree for AdaBoost whose leaves give no training row's target away."""

from typing import Self

import numpy as np
from sklearn.tree import DecisionTreeRegressor


class DistinctRowsTree(DecisionTreeRegressor):
    """A regression tree whose `min_samples_leaf` counts equal rows once, since AdaBoost draws a row many times."""

    def fit(self, X: np.ndarray, y: np.ndarray) -> Self:
        _, distinct, n_copies = np.unique(np.column_stack([X, y]), axis=0, return_index=True, return_counts=True)
        return super().fit(X[distinct], y[distinct], sample_weight=n_copies)
