"""Fit a table's text features once for all the candidates of a race, where each would fit the same."""

import hashlib
import time
from collections import OrderedDict
from typing import Any, ClassVar, Self

import numpy as np
import pandas as pd
from sklearn.base import BaseEstimator, clone

from kb.steps.splitting import INDEPENDENT, Relation
from kb.types.runs import PARTS

_MOST_FITS = PARTS + 1  # for each fold, and for all rows


class Shared(BaseEstimator):
    """A step whose fits this process remembers. `spared_seconds` adds up what the repeated ones would have cost."""

    spared_seconds: ClassVar[float] = 0.0
    _fits: ClassVar[OrderedDict[object, tuple[Any, np.ndarray, float]]] = OrderedDict()

    def __init__(self, step: Any) -> None:
        self.step = step

    def fit(self, X: pd.DataFrame, y: np.ndarray, relation: Relation = INDEPENDENT) -> Self:
        self.fit_transform(X, y, relation)
        return self

    def fit_transform(self, X: pd.DataFrame, y: np.ndarray, relation: Relation = INDEPENDENT) -> np.ndarray:
        arrays = [pd.util.hash_pandas_object(X).to_numpy(), y, relation.groups, relation.times, relation.people]
        rows = b"|".join(b"" if array is None else array.tobytes() for array in arrays)
        key = (repr(self.step), *X.columns, hashlib.blake2b(rows).digest())
        if key in self._fits:
            Shared.spared_seconds += self._fits[key][2]
        else:
            start = time.process_time()
            step = clone(self.step)
            features = step.fit_transform(X, y, relation)
            self._fits[key] = (step, features, time.process_time() - start)
            if len(self._fits) > _MOST_FITS:
                self._fits.popitem(last=False)
        self.step_, features, _ = self._fits[key]
        return features

    def transform(self, X: pd.DataFrame) -> np.ndarray:
        return self.step_.transform(X)

    def __reduce__(self) -> tuple[Any, tuple[Any]]:
        """A model that leaves the worker holds the bare step."""
        return _itself, (getattr(self, "step_", self.step),)


def _itself(step: Any) -> Any:
    return step
