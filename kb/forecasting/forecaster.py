"""A forecasting method as an estimator, which keeps what it made of the history as tables by series and step."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import Any, Self

import numpy as np
import pandas as pd
from sklearn.base import BaseEstimator

from kb.forecasting.calendar import estimate_calendar_effects
from kb.forecasting.classical import forecast_ets, forecast_intermittent, forecast_mstl, forecast_theta
from kb.forecasting.grid import Grid
from kb.forecasting.known import add_bends, compute_effects, encode_terms, estimate_slopes, find_offsets
from kb.forecasting.learning import BoostedTables, Loss, fit_booster, forecast_linear
from kb.forecasting.mending import find_idle_ends
from kb.forecasting.naive import forecast_last_season, forecast_last_value, forecast_recent_mean
from kb.forecasting.outline import draw_outline
from kb.forecasting.panel import Panel, locate_series, read_panel
from kb.forecasting.pretrained import forecast_pretrained
from kb.forecasting.shards import Shard
from kb.forecasting.smoothing import fill
from kb.types.pretrained import PRETRAINED_MODELS

LAG_BOOSTING = "lag_boosting"
LAG_REGRESSION = "lag_regression"

# Each gives the shape (series, steps) for a panel and a number of steps.
BASELINES: dict[str, Callable[[Panel, int], np.ndarray]] = {
    "last_value": forecast_last_value,
    "last_season": forecast_last_season,
    "recent_mean": forecast_recent_mean,
}
SERIES_METHODS: dict[str, Callable[[Panel, int], np.ndarray]] = {
    "ets": forecast_ets,
    "theta": forecast_theta,
    "mstl": forecast_mstl,
    "intermittent": forecast_intermittent,
}
METHODS = (*BASELINES, *SERIES_METHODS, LAG_REGRESSION, LAG_BOOSTING)

_USUAL_KNOWN_PERIODS = 28


class Forecaster(BaseEstimator):
    """One of `METHODS` or of `PRETRAINED_MODELS`, for `horizon` periods after the history.

    `loss` and `quantile` steer the two methods on lags, and the pretrained ones.
    `time`, `series` and `known` name columns. `grid`, `ceiling` and `mends_values` are those of `read_panel`.
    A prediction is `forecast * effect - offset` within the bounds, where the effect is that of the known-ahead terms
    and the offset lifts a series that has negative values. The forecast is looked up in `forecasts_`, or made by
    `boosted_`, which is kept only where there are such terms. Inside the history and beyond the horizon it comes from
    `outline_`. A new series gets the row `new_series_`, and one that `is_closed_` gets 0.
    With a `shard`, one of `SERIES_METHODS` fits only the series in that, and `join_shards` makes the whole of all such.
    """

    kind = "numbers"
    n_classes = 0

    def __init__(
        self,
        method: str,
        time: str,
        series: Sequence[str] = (),
        known: Sequence[str] = (),
        horizon: int = 1,
        loss: Loss = "absolute",
        quantile: float = 0.5,
        grid: Grid | None = None,
        ceiling: float | None = None,
        mends_values: bool = True,
        shard: tuple[int, int] | None = None,
    ) -> None:
        self.method = method
        self.time = time
        self.series = series
        self.known = known
        self.horizon = horizon
        self.loss = loss
        self.quantile = quantile
        self.grid = grid
        self.ceiling = ceiling
        self.mends_values = mends_values
        self.shard = shard

    def fit(self, X: pd.DataFrame, y: np.ndarray, relation: Any = None) -> Self:
        """Learn from a table's rows, in any order. Their relation is not needed, since the columns tell it."""
        settings: dict[str, Any] = {"grid": self.grid, "ceiling": self.ceiling, "mends_values": self.mends_values}
        return self.fit_panel(read_panel(X, np.asarray(y, float), self.time, self.series, self.known, **settings))

    def fit_panel(self, panel: Panel) -> Self:
        """Learn from a panel that has been read already."""
        if self.method not in (*METHODS, *PRETRAINED_MODELS):
            raise ValueError(f"{self.method!r} is none of the forecasting methods {METHODS}")
        panel = panel.select(~np.isnan(panel.values).all(axis=1))
        is_baseline = self.method in BASELINES
        if is_baseline:
            panel = replace(panel, terms=[], known=panel.known[..., :0])
            self.is_closed_ = np.zeros(panel.n_series, bool)
        else:
            before_launch, self.is_closed_ = find_idle_ends(panel.values, panel.grid)
            terms, known = add_bends(panel.terms, panel.known)
            panel = replace(panel, values=np.where(before_launch, np.nan, panel.values), terms=terms, known=known)
        self.grid_ = panel.grid
        self.keys_ = panel.keys
        self.last_period_ = panel.start + panel.n_periods - 1
        self.bounds_ = np.array([panel.floor, panel.ceiling])
        self.offsets_ = find_offsets(panel.values)
        lifted = panel.values + self.offsets_[:, None]

        self.terms_ = panel.terms
        self.known_bounds_ = np.array([panel.known.min(axis=(0, 1)), panel.known.max(axis=(0, 1))])
        self.usual_known_ = np.median(panel.known[:, -_USUAL_KNOWN_PERIODS:], axis=1)
        self.slopes_ = estimate_slopes(lifted, panel.known, panel.grid)
        effects = compute_effects(panel.known, self.usual_known_[:, None], self.slopes_[:, None])
        panel = replace(panel, values=lifted / effects)

        n_steps = self.horizon + panel.n_unfinished
        calendar = np.ones((1, panel.n_periods + n_steps)) if is_baseline else estimate_calendar_effects(panel, n_steps)
        past_calendar, coming_calendar = np.split(calendar, [panel.n_periods], axis=1)
        panel = replace(panel, values=panel.values / past_calendar)
        forecasts, boosted = self._forecast(panel, effects, n_steps)
        self.forecasts_ = forecasts * coming_calendar
        self.boosted_ = boosted.multiply(coming_calendar) if boosted and panel.terms else None
        self.outline_ = draw_outline(panel, forecasts)
        self.is_live_ = panel.is_live
        self.new_series_ = self._choose_typical_series()
        return self

    @staticmethod
    def join_shards(parts: "Sequence[Forecaster]") -> "Forecaster":
        """The forecaster of all series, from one for each shard. The first of those is changed into it."""
        whole, *others = parts
        for part in others:
            assert part.shard is not None
            is_own = Shard(*part.shard).holds(part.keys_)
            whole.forecasts_[is_own] = part.forecasts_[is_own]
            whole.outline_.levels[is_own] = part.outline_.levels[is_own]
        whole.new_series_ = whole._choose_typical_series()
        return whole.set_params(shard=None)

    def predict(self, X: pd.DataFrame) -> np.ndarray:
        """The prediction for each row, shape (rows,). A row without a time gets that of the first coming period."""
        series, steps = self.locate(X)
        series = np.where(series < 0, self.new_series_, series)
        return self.predict_cells(series, steps, encode_terms(X, self.terms_))

    def locate(self, X: pd.DataFrame) -> tuple[np.ndarray, np.ndarray]:
        """Each row's place in `keys_`, or -1 for a new series, and its steps after the history. Shapes are (rows,)."""
        steps = self.grid_.count_periods_after(self.last_period_, X[self.time])
        return locate_series(self.keys_, X, self.series), steps

    def predict_cells(self, series: np.ndarray, steps: np.ndarray, known: np.ndarray) -> np.ndarray:
        """The predictions for places in `keys_` and steps, shape (rows,). `known` has the shape (rows, terms)."""
        usual = self.usual_known_[series]
        known = np.clip(fill(known, usual), *self.known_bounds_)
        effects = compute_effects(known, usual, self.slopes_[series])
        forecasts = self.outline_.look_up(series, steps)
        rows = np.flatnonzero((steps >= 1) & (steps <= self.forecasts_.shape[1]))
        if self.boosted_ is None:
            forecasts[rows] = self.forecasts_[series[rows], steps[rows] - 1]
        elif len(rows):
            forecasts[rows] = self.boosted_.forecast(series[rows], steps[rows], known[rows], effects[rows])
        predictions = np.clip(forecasts * effects - self.offsets_[series], *self.bounds_)
        return np.where(self.is_closed_[series] & (steps >= 1), 0.0, predictions)

    def _forecast(self, panel: Panel, effects: np.ndarray, n_steps: int) -> tuple[np.ndarray, BoostedTables | None]:
        """The forecasts under the usual known-ahead terms, shape (series, steps), and the booster that made them."""
        if self.method in PRETRAINED_MODELS:
            return forecast_pretrained(self.method, panel, n_steps, self.loss, self.quantile), None
        if self.shard and self.method in SERIES_METHODS:
            forecasts = forecast_last_value(panel, n_steps)  # for the other shards' series, until those are joined
            is_own = Shard(*self.shard).holds(panel.keys)
            if is_own.any():
                forecasts[is_own] = SERIES_METHODS[self.method](panel.select(is_own), n_steps)
            return forecasts, None
        if self.method not in (LAG_BOOSTING, LAG_REGRESSION):
            return (BASELINES | SERIES_METHODS)[self.method](panel, n_steps), None
        is_boosting = self.method == LAG_BOOSTING
        boosted = fit_booster(panel, effects, n_steps, self.loss, self.quantile) if is_boosting else None
        if boosted is None:
            return forecast_linear(panel, n_steps, self.loss, self.quantile), None
        series, places = np.divmod(np.arange(panel.n_series * n_steps), n_steps)
        forecasts = boosted.forecast(series, places + 1, self.usual_known_[series], np.ones(len(series)))
        return forecasts.reshape(-1, n_steps), boosted

    def _choose_typical_series(self) -> int:
        """The place of the live series whose forecast is the median."""
        is_live = self.is_live_ & ~self.is_closed_
        live = np.flatnonzero(is_live) if is_live.any() else np.arange(len(is_live))
        sizes = self.forecasts_[live].mean(axis=1) - self.offsets_[live]
        return int(live[np.argsort(sizes, kind="stable")[len(live) // 2]])
