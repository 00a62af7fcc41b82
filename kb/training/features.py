"""Our own pipeline steps. Model files name them and scripts carry copies, so each keeps its name and stands alone."""

from typing import Self

import numpy as np
import pandas as pd
from sklearn.base import BaseEstimator, TransformerMixin


class DaysSinceStart(TransformerMixin, BaseEstimator):
    """Each date as the days since the first one in training."""

    def fit(self, dates: pd.DataFrame, answers: object = None) -> Self:
        self.start_ = np.nan_to_num(np.fmin.reduce(self._days(dates)))
        return self

    def transform(self, dates: pd.DataFrame) -> np.ndarray:
        return self._days(dates) - self.start_

    def _days(self, dates: pd.DataFrame) -> np.ndarray:
        return (dates.to_numpy("datetime64[us]") - np.datetime64(0, "us")) / np.timedelta64(1, "D")
