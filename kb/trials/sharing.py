"""Fit a table's text features once for all the runners of a race, where each would fit the same."""

import hashlib
import time
from collections import OrderedDict
from collections.abc import Callable
from typing import Any, ClassVar

import numpy as np
import pandas as pd

_MOST_FITS = 5


class SharedFits:
    """A `memory` for scikit-learn's Pipeline. `spared_seconds` adds up what the repeated fits would have cost."""

    spared_seconds: ClassVar[float] = 0.0
    _fits: ClassVar[OrderedDict[object, tuple[Any, float]]] = OrderedDict()

    def cache(self, fit: Callable[..., Any], **_: object) -> Callable[..., Any]:
        def shared(step: Any, X: pd.DataFrame, y: np.ndarray, *more: Any, **settings: Any) -> Any:
            rows = pd.util.hash_pandas_object(X).to_numpy().tobytes() + y.tobytes()
            key = repr(step), *X.columns, hashlib.blake2b(rows).digest()
            if key in self._fits:
                SharedFits.spared_seconds += self._fits[key][1]
            else:
                start = time.process_time()
                self._fits[key] = fit(step, X, y, *more, **settings), time.process_time() - start
                if len(self._fits) > _MOST_FITS:
                    self._fits.popitem(last=False)
            return self._fits[key][0]

        return shared

    def __deepcopy__(self, memo: object) -> "SharedFits":
        return self

    def __reduce__(self) -> tuple[type[None], tuple[()]]:
        """A model that leaves the worker has no memory."""
        return type(None), ()
