"""One model for all series of a panel, which learns from their lags how a plain forecast errs."""

from dataclasses import dataclass, replace
from typing import Literal

import numpy as np
from sklearn.ensemble import HistGradientBoostingRegressor
from sklearn.linear_model import Ridge

from kb.forecasting.lags import Examples, Lags
from kb.forecasting.panel import Panel
from kb.forecasting.smoothing import average, divide, fill, smooth

Loss = Literal["absolute", "squared", "poisson", "quantile"]

_SKLEARN_LOSSES = {"absolute": "absolute_error", "squared": "squared_error", "poisson": "poisson"}
_MEAN_LOSSES = ("squared", "poisson")
_MEAN_CAUTION = 4  # one far value moves a mean, so it is learned from so many times the cells of a median
_SURELY_KEPT_SPREAD = 1.5  # times the series' usual one
_MOST_EXAMPLES = 24_000
_EXAMPLES_FOR_A_CELL = 12
_LEAST_CELLS = 8
_HALF_LIFE_SHARE = 0.5  # of the history, over which a period's chance to be drawn halves
_MOST_WEIGHT = 5  # times the median
_FARTHEST_TARGET = 50  # spreads
_FARTHEST_RIVAL = 20
_ROUNDS = 100
_LEARNING_RATE = 0.08
_LEAST_LEAVES = 4
_MOST_LEAVES = 31
_CELLS_FOR_A_LEAF = 200
_BINS = 63
_FEATURE_SHARE = 0.4
_LEAST_LEAF_EXAMPLES = 30
_LEAST_LEAF_CELLS = 8
_RECENT_KNOWN_RATE = 0.15
_INTERMITTENT_ZERO_SHARE = 0.5
_POISSON_SHIFT = 0.1  # spreads, so that an anchor of 0 can be divided by
_FARTHEST_ZERO = 2  # spreads
_RIDGE_CELLS = 20
_REWEIGHTINGS = 6
_LEAST_REWEIGHTED_ERROR = 0.2  # spreads


@dataclass(frozen=True, eq=False)
class BoostedTables:
    """A booster with its input for each series and step. A forecast is `anchors + spreads * its prediction`.

    `features` has the shape (series, steps, features), and `recent_known` (series, terms).
    """

    booster: HistGradientBoostingRegressor
    features: np.ndarray
    anchors: np.ndarray
    spreads: np.ndarray
    recent_known: np.ndarray

    def multiply(self, factors: np.ndarray) -> "BoostedTables":
        """The tables whose forecasts are these factors times as large. They have the shape (series, steps)."""
        return replace(self, anchors=self.anchors * factors, spreads=self.spreads * factors)

    def forecast(self, series: np.ndarray, steps: np.ndarray, known: np.ndarray, effects: np.ndarray) -> np.ndarray:
        """The forecast before its known-ahead effect, shape (rows,). Steps count from 1."""
        at = (series, steps - 1)
        features = _add_known(self.features[at], known, self.recent_known[series], effects)
        return self.anchors[at] + self.spreads[at] * self.booster.predict(features)


@dataclass(frozen=True, eq=False)
class _Sample:
    """Drawn examples, with the values that came. Each of `n_cells` values may be the target of several."""

    series: np.ndarray
    origins: np.ndarray
    steps: np.ndarray
    values: np.ndarray
    n_cells: int


def fit_booster(panel: Panel, effects: np.ndarray, n_steps: int, loss: Loss, quantile: float) -> BoostedTables | None:
    """Gradient boosting on lags and known-ahead terms, or None where the history is too short to learn from.

    The panel's values have been divided by the `effects` of its known-ahead terms, shape (series, periods).
    """
    lags = Lags(panel, n_steps)
    sample = _draw_sample(panel, lags, n_steps, loss)
    if sample is None:
        return None
    recent_known = np.zeros(panel.known.shape)
    for term in range(len(panel.terms)):
        recent_known[..., term] = smooth(panel.known[..., term], _RECENT_KNOWN_RATE)
    examples = lags.describe(sample.series, sample.origins, sample.steps)
    targeted = (sample.series, sample.origins + sample.steps)
    recent = recent_known[sample.series, sample.origins]
    features = _add_known(examples.stack(), panel.known[targeted], recent, effects[targeted])
    features[:, np.isnan(features).all(axis=0)] = 0
    anchors, spreads = _choose_scale(examples, loss)
    targets = np.clip((sample.values - anchors) / spreads, -_FARTHEST_TARGET, _FARTHEST_TARGET)
    if loss == "poisson" and not targets.any():
        return None
    booster = HistGradientBoostingRegressor(
        loss=_SKLEARN_LOSSES.get(loss, loss),
        quantile=quantile if loss == "quantile" else None,
        learning_rate=_LEARNING_RATE,
        max_iter=_ROUNDS,
        max_leaf_nodes=int(np.clip(sample.n_cells // _CELLS_FOR_A_LEAF, _LEAST_LEAVES, _MOST_LEAVES)),
        min_samples_leaf=max(_LEAST_LEAF_EXAMPLES, int(_LEAST_LEAF_CELLS * _count_examples_for_a_cell(sample, loss))),
        max_features=_FEATURE_SHARE,
        max_bins=_BINS,
        early_stopping=False,
        random_state=0,
    ).fit(features, targets)

    coming = lags.describe(*_list_coming(panel, n_steps))
    anchors, spreads = _choose_scale(coming, loss)
    shape = (panel.n_series, n_steps)
    features = coming.stack().reshape(*shape, -1)
    return BoostedTables(booster, features, anchors.reshape(shape), spreads.reshape(shape), recent_known[:, -1])


def forecast_linear(panel: Panel, n_steps: int, loss: Loss, quantile: float) -> np.ndarray:
    """One weighted sum of plain forecasts for all series, shape (series, steps). Its weights vary with the step."""
    lags = Lags(panel, n_steps)
    series, origins, steps = _list_coming(panel, n_steps)
    coming = lags.describe(series, origins, steps)
    sample = _draw_sample(panel, lags, n_steps, loss)
    if sample is None:
        return coming.anchors.reshape(-1, n_steps)
    examples = lags.describe(sample.series, sample.origins, sample.steps)
    design = _make_design(examples, sample.steps, n_steps)
    targets = np.clip((sample.values - examples.anchors) / examples.spreads, -_FARTHEST_TARGET, _FARTHEST_TARGET)
    ridge = Ridge(alpha=_RIDGE_CELLS * _count_examples_for_a_cell(sample, loss), fit_intercept=False).fit(
        design, targets
    )
    if loss in ("absolute", "quantile"):
        level = quantile if loss == "quantile" else 0.5
        for _ in range(_REWEIGHTINGS):
            errors = targets - ridge.predict(design)
            weights = np.where(errors > 0, level, 1 - level) / np.maximum(np.abs(errors), _LEAST_REWEIGHTED_ERROR)
            ridge.fit(design, targets, sample_weight=weights)
    corrections = coming.spreads * ridge.predict(_make_design(coming, steps, n_steps))
    return (coming.anchors + corrections).reshape(-1, n_steps)


def _draw_sample(panel: Panel, lags: Lags, n_steps: int, loss: Loss) -> _Sample | None:
    """Recent periods and large series are likelier. Drawing them so is four times as quick as weighing them."""
    is_usable = lags.spreads > 0
    is_target = ~np.isnan(panel.values)
    is_target[:, 0] = False
    is_target[:, 1:] &= is_usable[:, :-1]
    series, periods = np.nonzero(is_target)
    if len(series) < _LEAST_CELLS:
        return None
    usual_spreads = average(np.where(is_usable, lags.spreads, np.nan)[:, -panel.n_periods // 2 :])
    sizes = np.sqrt(usual_spreads)
    sizes = np.minimum(sizes, _MOST_WEIGHT * np.nanmedian(sizes))[series]
    chances = sizes * 0.5 ** ((panel.n_periods - periods) / (_HALF_LIFE_SHARE * panel.n_periods))
    random = np.random.default_rng(0)
    n_examples = min(_MOST_EXAMPLES, _EXAMPLES_FOR_A_CELL * len(series))
    cells = random.choice(len(series), n_examples, p=chances / chances.sum())
    steps = random.integers(1, n_steps + 1, n_examples)
    origins = periods[cells] - steps
    is_kept = (origins >= 0) & is_usable[series[cells], np.maximum(origins, 0)]
    if loss in _MEAN_LOSSES:
        # After a quiet stretch an ordinary value lies many spreads away, and would pull every mean up.
        # Kept in proportion to their spreads, the examples balance their errors in the values' own unit.
        spreads = lags.spreads[series[cells], np.maximum(origins, 0)]
        is_kept &= spreads > random.uniform(0, _SURELY_KEPT_SPREAD, n_examples) * usual_spreads[series[cells]]
    cells = cells[is_kept]
    n_cells = len(np.unique(cells))
    if n_cells < _LEAST_CELLS:
        return None
    return _Sample(
        series[cells], origins[is_kept], steps[is_kept], panel.values[series[cells], periods[cells]], n_cells
    )


def _count_examples_for_a_cell(sample: _Sample, loss: Loss) -> float:
    """How many examples say as much as one independent value does of a median."""
    return len(sample.values) / sample.n_cells * (_MEAN_CAUTION if loss in _MEAN_LOSSES else 1)


def _list_coming(panel: Panel, n_steps: int) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    series = np.repeat(np.arange(panel.n_series), n_steps)
    return series, np.full(len(series), panel.n_periods - 1), np.tile(np.arange(1, n_steps + 1), panel.n_series)


def _choose_scale(examples: Examples, loss: Loss) -> tuple[np.ndarray, np.ndarray]:
    """What the target is measured from, and in. Poisson's needs a ratio, and the median of rare demand is exactly 0."""
    if loss == "poisson":
        return np.zeros(len(examples.anchors)), examples.anchors + _POISSON_SHIFT * examples.spreads
    if loss == "squared":
        return examples.anchors, examples.spreads
    is_intermittent = examples.context["share of zeros in this period"] > _INTERMITTENT_ZERO_SHARE
    return np.where(is_intermittent, 0, examples.anchors), examples.spreads


def _add_known(features: np.ndarray, known: np.ndarray, recent_known: np.ndarray, effects: np.ndarray) -> np.ndarray:
    if not known.shape[1]:
        return features
    return np.column_stack([features, known, known - recent_known, effects]).astype(np.float32)


def _make_design(examples: Examples, steps: np.ndarray, n_steps: int) -> np.ndarray:
    rivals = np.clip(fill(np.column_stack(list(examples.rivals.values())), 0), -_FARTHEST_RIVAL, _FARTHEST_RIVAL)
    zero_share = fill(examples.context["share of zeros in this period"], 0)
    towards_zero = zero_share * np.minimum(fill(divide(examples.anchors, examples.spreads), 0), _FARTHEST_ZERO)
    terms = np.column_stack([rivals, towards_zero, 1 - zero_share])
    nearness = 1 - np.log(steps) / np.log(n_steps + 1)
    return np.hstack([terms, terms * (2 * nearness[:, None] - 1)])
