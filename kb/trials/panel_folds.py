"""A panel's backtests as folds of its rows, and predictions on those folds as arrays by series and step."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from kb.forecasting.backtesting import Backtests, plan_backtests
from kb.forecasting.forecaster import BASELINES
from kb.forecasting.panel import Panel
from kb.steps.splitting import Fold
from kb.trials.held_out import HeldOut


@dataclass(frozen=True, eq=False)
class PanelCells:
    """Where rows lie in a `panel` that is forecast `horizon` periods ahead. The arrays have the shape (rows,)."""

    panel: Panel
    horizon: int
    series: np.ndarray
    periods: np.ndarray

    def of_rows(self, places: np.ndarray) -> "PanelCells":
        return replace(self, series=self.series[places], periods=self.periods[places])

    def split(self) -> list[Fold]:
        """A fold for each backtest, the latest first. It tests only the series that had begun."""
        folds = []
        for origin in plan_backtests(self.panel, self.horizon).origins:
            is_past = self.periods < origin
            has_begun = np.bincount(self.series[is_past], minlength=self.panel.n_series) > 0
            is_tested = ~is_past & (self.periods < origin + self.horizon) & has_begun[self.series]
            if is_tested.any():
                folds.append(Fold(np.flatnonzero(is_past), np.flatnonzero(is_tested)))
        return folds

    def forecast_naively(self, fold: Fold) -> list[np.ndarray]:
        """Each forecast that needs no model, for the fold's test rows."""
        origin = self._find_origin(fold)
        past = self.panel.truncate(origin)
        at = (self.series[fold.test], self.periods[fold.test] - origin)
        n_steps = max(self.horizon, int(at[1].max()) + 1)
        return [forecast(past, n_steps)[at] for forecast in BASELINES.values()]

    def arrange_actuals(self, folds: Sequence[Fold]) -> Backtests:
        """The backtests that these folds are."""
        actuals = [self.panel.values[self.series[fold.test], self.periods[fold.test]] for fold in folds]
        return Backtests(np.array([self._find_origin(fold) for fold in folds]), self._arrange(folds, actuals))

    def arrange_forecasts(self, folds: Sequence[Fold], held_out: Sequence[HeldOut]) -> np.ndarray:
        """The folds' predictions, shape (backtests, series, horizon), with NaN where nothing was tested."""
        return self._arrange(folds, [fold.predictions for fold in held_out])

    def _arrange(self, folds: Sequence[Fold], values: Sequence[np.ndarray]) -> np.ndarray:
        arranged = np.full((len(folds), self.panel.n_series, self.horizon), np.nan)
        for at, (fold, of_fold) in enumerate(zip(folds, values, strict=True)):
            arranged[at, self.series[fold.test], self.periods[fold.test] - self._find_origin(fold)] = of_fold
        return arranged

    def _find_origin(self, fold: Fold) -> int:
        """The number of periods that the fold knows. Any that all series lack just before its test are among them."""
        return max(int(self.periods[fold.train].max()) + 1, int(self.periods[fold.test].max()) + 1 - self.horizon)
