"""The panels of the forecasting benchmark, their two halves, and the cache of each forecaster's forecasts."""

import os
import pickle
import time
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import pandas as pd
from sklearn.ensemble import HistGradientBoostingRegressor

import kb
from kb.forecasting.backtesting import backtest, plan_backtests
from kb.forecasting.forecaster import Forecaster
from kb.forecasting.keys import spell_keys
from kb.forecasting.panel import locate_series, measure_naive_errors, read_panel
from kb.forecasting.smoothing import average, fill, fill_forward, smooth
from kb.service import KnowledgeBase
from kb.steps.features import Calendar, Centred, TargetMeans
from kb.steps.pipeline import ForecastPipeline, TablePipeline
from kb.steps.trends import Trend

TREND = "trend"
COVERAGE = 0.8


def list_panels(folder, half):
    """The panels of the half "tuning" or "reported", the smallest file first.

    Families are sorted by their number of panels and by name, and go to the halves in the order ABBA.
    """
    manifest = pd.read_csv(folder / "manifest.csv", keep_default_na=False)
    sizes = manifest.family.value_counts()
    families = sorted(sizes.index, key=lambda family: (-sizes[family], family))
    tuning = [family for place, family in enumerate(families) if place % 4 in (0, 3)]
    chosen = manifest[manifest.family.isin(tuning) == (half == "tuning")]
    cases = [Case(folder / f"{row.name}.parquet", row) for row in chosen.itertuples()]
    return sorted(cases, key=lambda case: case.path.stat().st_size)


@dataclass
class Case:
    """A panel whose last horizon is held out. Forecasts of it have the shape (series, horizon)."""

    path: object
    entry: object

    @cached_property
    def parts(self):
        table = pd.read_parquet(self.path)
        first_tested = np.sort(table.date.unique())[-self.entry.horizon]
        return table[table.date < first_tested], table[table.date >= first_tested]

    @property
    def columns(self):
        return "date", self.entry.id_columns.split(";"), [*filter(None, self.entry.known_ahead.split(";"))]

    @cached_property
    def panel(self):
        train = self.parts[0]
        return read_panel(train, train[self.entry.target].to_numpy(float), *self.columns)

    @cached_property
    def backtests(self):
        return plan_backtests(self.panel, self.entry.horizon)

    @cached_property
    def actuals(self):
        return self.arrange(self.parts[1][self.entry.target].to_numpy(float))

    @cached_property
    def raw_history(self):
        """The training values as they are in the file, so that no mending moves the yardstick."""
        train = self.parts[0]
        periods = self.panel.grid.find_periods(train.date) - self.panel.start
        values = np.full((self.panel.n_series, self.panel.n_periods + self.panel.n_unfinished), np.nan)
        values[spell_keys(train, self.columns[1])[0], periods] = train[self.entry.target]
        return values

    @cached_property
    def baseline(self):
        """The last season repeated, with the manifest's season."""
        season = self.entry.season
        last_season = smooth(self.raw_history, 1, season)[:, -season:]
        return fill(last_season[:, np.arange(self.entry.horizon) % season], fill_forward(self.raw_history)[:, -1:])

    @cached_property
    def naive_errors(self):
        return measure_naive_errors(self.raw_history, self.entry.season)

    def arrange(self, of_tested_rows):
        test = self.parts[1]
        panel = self.panel
        series = locate_series(panel.keys, test, panel.series_columns)
        steps = panel.grid.find_periods(test.date) - panel.start - panel.n_periods - panel.n_unfinished
        is_inside = (series >= 0) & (steps < self.entry.horizon)
        arranged = np.full((panel.n_series, self.entry.horizon), np.nan)
        arranged[series[is_inside], steps[is_inside]] = of_tested_rows[is_inside]
        return arranged

    def score(self, forecasts):
        """MASE, pooled MAE and pooled RMSE."""
        errors = forecasts - self.actuals
        mase = np.nanmean(average(np.abs(errors)) / self.naive_errors)
        return np.array([mase, np.nanmean(np.abs(errors)), np.sqrt(np.nanmean(errors**2))])

    def compare(self, forecasts):
        """The scores over those of the baseline."""
        return self.score(forecasts) / self.score(self.baseline)

    def make_forecaster(self, method, loss="absolute"):
        return Forecaster(method, *self.columns, horizon=self.entry.horizon, loss=loss)

    def forecast(self, method, loss="absolute"):
        train, test = self.parts
        if method == TREND:
            return self.arrange(self.predict_by_trend(train, train[self.entry.target].to_numpy(float), test))
        return self.arrange(self.make_forecaster(method, loss).fit_panel(self.panel).predict(test))

    def backtest(self, method, origin):
        if method != TREND:
            return backtest(self.make_forecaster(method), self.panel, origin)
        rows, y = self.panel.make_rows(self.parts[0])
        series, periods = np.nonzero(~np.isnan(self.panel.values))
        is_past = periods < origin
        is_tested = ~is_past & (periods < origin + self.entry.horizon) & np.isin(series, series[is_past])
        forecasts = np.full(self.actuals.shape, np.nan)
        predictions = self.predict_by_trend(rows[is_past], y[is_past], rows[is_tested])
        forecasts[series[is_tested], periods[is_tested] - origin] = predictions
        return forecasts

    def predict_by_trend(self, train, y, test):
        """The trend with boosting on its residuals, which serves tables of single events."""
        time_column, series, known = self.columns
        kinds = dict.fromkeys(series, "category") | dict.fromkeys(known, float)
        rows = pd.concat([train, test])[[time_column, *series, *known]].astype(kinds)
        blocks = [
            ([time_column], [Calendar(in_order=True, has_trend=False), Centred()]),
            (series, [TargetMeans(classifies=False), Centred()]),
            *([(known, [Centred()])] if known else []),
        ]
        booster = HistGradientBoostingRegressor(loss="absolute_error", max_iter=60, random_state=0)
        pipeline = ForecastPipeline(Trend(time_column, series, known, [], power=1), TablePipeline(blocks, booster))
        pipeline.fit(rows[: len(train)], y)
        return pipeline.predict(rows[len(train) :])

    def fit_by_product(self, algorithm=None, budget=None):
        """The model of `metal fit`, in a knowledge base that has forgotten this panel's family."""
        time_column, series, known = self.columns
        train = self.parts[0]
        series = [name for name in series if train[name].nunique() > 1]
        manifest = pd.read_csv(self.path.parent / "manifest.csv")
        family = set(manifest.name[manifest.family == self.entry.family])
        with TemporaryDirectory() as folder:
            knowledge_base = KnowledgeBase(Path(folder) / "scratch.db")
            for name in family & {listing.name for listing in knowledge_base.datasets()}:
                knowledge_base.forget(name)
            return kb.fit(
                train[[*series, time_column, *known, self.entry.target]],
                self.entry.target,
                task="regression",
                time=time_column,
                series=series,
                horizon=self.entry.horizon * float(self.panel.grid.period_length),
                metric="mase",
                algorithm=algorithm,
                budget=budget,
                kb=knowledge_base.path,
            )

    def load_product(self, cache, budget=None):
        """The `final` forecasts of `metal fit`, with their `lows` and `highs` and the `ranges` behind those.

        `places` has each series' place in the ranges. It is made if the cache lacks it.
        """
        path = cache / self.entry.name / f"product {budget or 'default'}.pickle"
        if not path.exists():
            start = sum(os.times()[:4])
            model = self.fit_by_product(budget=budget)
            seconds = sum(os.times()[:4]) - start
            summary = model.predictor.panel
            test = self.parts[1]
            predicted = model.predict_range(test.drop(columns=self.entry.target), COVERAGE)
            run = dict(zip(("final", "lows", "highs"), map(self.arrange, predicted.to_numpy(float).T), strict=True))
            places = self.arrange(locate_series(summary.keys, test, summary.series_columns))
            run["places"] = fill(average(places), -1).astype(int)
            run |= {"ranges": summary.ranges, "members": dict(model.card.members), "seconds": np.array([seconds])}
            path.parent.mkdir(parents=True, exist_ok=True)
            path.with_suffix(".part").write_bytes(pickle.dumps(run))
            path.with_suffix(".part").rename(path)
        return pickle.loads(path.read_bytes())

    def load(self, cache, method):
        """A method's `final` forecasts, its `backtests` and the CPU `seconds` of each, made if the cache lacks them."""
        path = cache / self.entry.name / f"{method}.npz"
        if not path.exists():
            assert self.panel  # reading is not timed
            clock = [time.process_time()]
            final = self.forecast(method)
            clock.append(time.process_time())
            backtests = []
            for origin in self.backtests.origins:
                backtests.append(self.backtest(method, origin))
                clock.append(time.process_time())
            path.parent.mkdir(parents=True, exist_ok=True)
            np.savez(path.with_suffix(".part.npz"), final=final, backtests=backtests, seconds=np.diff(clock))
            path.with_suffix(".part.npz").rename(path)
        return dict(np.load(path))
