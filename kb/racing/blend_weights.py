"""The weights of a blend: arrays in, weights out, for any loss that is a sum over rows."""

import numpy as np
from scipy.optimize import minimize

from kb.types.losses import Loss

_ITERATIONS = 40
_TINY_WEIGHT = 1e-12
_TINY_LOSS = 1e-300
_RELATIVE_STEP = 1e-6


class BlendObjective:
    """log(total loss) + pull · KL(weights ‖ equal weights), as a function of the logarithms of the weights.

    `predictions` has the shape (rows, candidates), with NaN where a candidate was not tested; there the others share
    its weight.
    """

    def __init__(
        self,
        predictions: np.ndarray,
        truth: np.ndarray,
        loss: Loss,
        pull: float,
        row_weights: np.ndarray | float = 1,
    ) -> None:
        self._is_tested = (~np.isnan(predictions)).astype(float)
        self._predictions = np.nan_to_num(predictions)
        self._losses = lambda blended: row_weights * loss.of_rows(truth, blended)
        self._prior = np.full(predictions.shape[1], -np.log(predictions.shape[1]))
        self._pull = pull

    def best_logits(self) -> np.ndarray:
        options = {"maxiter": _ITERATIONS}
        return minimize(self.value_and_gradient, self._prior, jac=True, method="L-BFGS-B", options=options).x

    def value(self, logits: np.ndarray) -> float:
        weights = _softmax(logits)
        total = self._losses(self._blend(weights)).sum() + _TINY_LOSS
        return np.log(total) + self._pull * weights @ (np.log(weights) - self._prior)

    def value_and_gradient(self, logits: np.ndarray) -> tuple[float, np.ndarray]:
        """The objective, and its gradient of shape (candidates,).

        Each row's slope is taken numerically, so that a loss needs no derivative.
        """
        weights = _softmax(logits)
        blended = self._blend(weights)
        total = self._losses(blended).sum() + _TINY_LOSS
        step = _RELATIVE_STEP * np.abs(blended) + _TINY_LOSS
        rise = self._losses(blended + step) - self._losses(blended - step)
        slopes = rise / (2 * step) / (self._is_tested @ weights)
        log_ratios = np.log(weights) - self._prior
        by_weight = (
            slopes @ self._predictions - (slopes * blended) @ self._is_tested
        ) / total + self._pull * log_ratios
        return np.log(total) + self._pull * weights @ log_ratios, weights * (by_weight - weights @ by_weight)

    def _blend(self, weights: np.ndarray) -> np.ndarray:
        return self._predictions @ weights / (self._is_tested @ weights)


def _softmax(logits: np.ndarray) -> np.ndarray:
    weights = np.exp(logits - logits.max()) + _TINY_WEIGHT
    return weights / weights.sum()
