"""The losses that models and blends minimise. All that follows from a loss is stated here.

NumPy is imported inside the methods, since the commands' help needs the metrics and must not wait for it.
"""

from __future__ import annotations

import math
from dataclasses import dataclass
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from numpy import ndarray

LEAST_MEAN_SHARE = 1e-6  # of the target's mean: a deviance is infinite where 0 is predicted in vain


@dataclass(frozen=True)
class Loss:
    """A loss that is a sum over rows, and whose best prediction is the mean, or the `quantile` if it has one.

    An algorithm that cannot be trained for it is set aside, unless it can be for the loss named `substitute`, whose
    best prediction lies close by. With `has_log_link` a model predicts the exponential of its sum, so the target must
    not be negative. A row's variance is taken to grow as its mean to the `power`.
    """

    name: str
    quantile: float | None = None
    power: float = 0
    substitute: str = ""

    @property
    def has_log_link(self) -> bool:
        return self.power > 0

    @property
    def least_target(self) -> float:
        return 0.0 if self.has_log_link else -math.inf

    @property
    def balances(self) -> bool:
        """Whether the best predictions add up to the target, which holds for a mean and not for a quantile."""
        return self.quantile is None

    def of_rows(self, truth: ndarray, predictions: ndarray) -> ndarray:
        """Each row's loss. All three arrays have the shape (rows,)."""
        raise NotImplementedError

    def best_constant(self, truth: ndarray, weights: ndarray) -> float:
        """The one prediction for all these rows that has the least weighted loss."""
        import numpy as np

        if self.quantile is None:
            return float(np.average(truth, weights=weights))
        if np.ptp(weights):
            return float(np.quantile(truth, self.quantile, weights=weights, method="inverted_cdf"))
        return float(np.quantile(truth, self.quantile))


class LogLoss(Loss):
    """-log(p), where the prediction p is the probability that was given to the row's true class."""

    def of_rows(self, truth: ndarray, predictions: ndarray) -> ndarray:
        import numpy as np

        return -np.log(predictions)


class SquaredError(Loss):
    def of_rows(self, truth: ndarray, predictions: ndarray) -> ndarray:
        return (predictions - truth) ** 2


class AbsoluteError(Loss):
    def of_rows(self, truth: ndarray, predictions: ndarray) -> ndarray:
        return abs(predictions - truth)


class PinballLoss(Loss):
    """q · (y - p) for an outcome y above the prediction p, and (1 - q) · (p - y) for one below it."""

    def of_rows(self, truth: ndarray, predictions: ndarray) -> ndarray:
        errors = truth - predictions
        return errors * (self.quantile - (errors < 0))


class Deviance(Loss):
    """Tweedie's deviance of an outcome y from a predicted mean μ.

    For the power 1 it is Poisson's, 2 · (y · log(y / μ) - y + μ), and for 1.5 it is 4 · (√y - √μ)² / √μ.
    """

    def of_rows(self, truth: ndarray, predictions: ndarray) -> ndarray:
        import numpy as np

        means = predictions.clip(LEAST_MEAN_SHARE * (truth.mean() or 1))
        if self.power == 1:
            return 2 * (truth * np.log(np.where(truth > 0, truth, 1) / means) - truth + means)
        return 4 * (truth**0.5 - means**0.5) ** 2 / means**0.5


LOG = LogLoss("log")
SQUARED = SquaredError("squared")
ABSOLUTE = AbsoluteError("absolute", quantile=0.5, substitute=SQUARED.name)
POISSON_DEVIANCE = Deviance("poisson", power=1)
TWEEDIE_DEVIANCE = Deviance("tweedie", power=1.5)
DEVIANCES = {loss.name: loss for loss in (POISSON_DEVIANCE, TWEEDIE_DEVIANCE)}
