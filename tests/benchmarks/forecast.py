"""How each forecaster, and their blends, do on the last horizon of real panels.

    python -m tests.benchmarks.forecast PANELS CACHE [--half tuning|reported] [--each]
    python -m tests.benchmarks.forecast PANELS CACHE --product [--budget 30s] [--first N]
    python -m tests.benchmarks.forecast --scale 10000

PANELS is a folder with a manifest.csv. Errors are over those of repeating the last season, as geometric means over the
panels. Each method's forecasts and backtests are kept in CACHE, so a run goes on where the last one stopped; delete a
method's files after changing it. Every setting was chosen on the tuning half.

--product runs `kb.fit` itself under MASE, in a knowledge base that has forgotten the panel's family, and shows it
beside the lag booster and the default blend of the cached forecasts. It goes on where it stopped, too.

--scale times the default model on so many made-up series of 150 weeks.
"""

import os

os.environ |= dict.fromkeys(("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS"), "1")

import argparse
import resource
import time
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd

from kb.forecasting.backtesting import backtest, plan_backtests
from kb.forecasting.blending import PRIOR_LOG_LOSSES, choose_default_methods, measure_losses, weigh_methods
from kb.forecasting.forecaster import METHODS, Forecaster
from kb.forecasting.keys import propose_series_columns
from kb.forecasting.panel import read_panel
from kb.forecasting.ranges import fit_ranges
from tests.benchmarks.forecast_panels import COVERAGE, TREND, list_panels

BUDGET = 30  # CPU seconds


def choose_within_budget(runs):
    """The methods that fit into the budget with their backtests, the likeliest first."""
    chosen = []
    for method in sorted(METHODS, key=PRIOR_LOG_LOSSES.get):
        if sum(runs[each]["seconds"].sum() for each in [*chosen, method]) <= BUDGET:
            chosen.append(method)
    return chosen


def blend(case, runs, methods):
    runs = runs | {"trend_boosting": runs[TREND]}  # the plain build stands in for the catalogue's
    losses = {method: measure_losses(case.panel, case.backtests, runs[method]["backtests"]) for method in methods}
    weights = weigh_methods(losses)
    run = {part: sum(weights[method] * runs[method][part] for method in weights) for part in ("final", "backtests")}
    return run | {"seconds": np.concatenate([runs[method]["seconds"] for method in methods])}


def add_ranges(case, run):
    """The run with the ranges that its backtests give, as `Case.load_product` has them."""
    ranges = fit_ranges(case.panel, case.backtests, run["backtests"])
    series, places = np.indices(run["final"].shape).reshape(2, -1)
    ends = ranges.bound_rows(run["final"].ravel(), series, places + 1, COVERAGE)
    lows, highs = np.reshape(ends, (2, *run["final"].shape))
    return run | {"ranges": ranges, "lows": lows, "highs": highs, "places": np.arange(len(lows))}


def judge_ranges(case, run):
    """The share of rows held, the interval score over the baseline's MAE, and the same share for totals."""
    ranges = run["ranges"]
    is_tested = ~np.isnan(case.actuals)
    actuals = case.actuals[is_tested]
    lows = run["lows"][is_tested]
    highs = run["highs"][is_tested]
    misses = np.maximum(lows - actuals, 0) + np.maximum(actuals - highs, 0)
    is_whole = is_tested.all(axis=1) & (run["places"] >= 0)

    def hold_totals(groups):
        totals = [np.bincount(groups[is_whole], each[is_whole].sum(axis=1)) for each in (run["final"], case.actuals)]
        groups_in_ranges = np.full(len(ranges.noises), -1)
        groups_in_ranges[run["places"][is_whole]] = groups[is_whole]
        low, high = ranges.bound_totals(totals[0], groups_in_ranges, COVERAGE)
        return np.mean((low <= totals[1]) & (totals[1] <= high))

    return {
        "rows": len(actuals),
        "held": np.mean(misses == 0),
        "interval_score": np.mean(highs - lows + 2 / (1 - COVERAGE) * misses) / case.score(case.baseline)[1],
        "total_held": hold_totals(np.zeros(len(is_whole), int)),
        "series_totals_held": hold_totals(np.cumsum(is_whole) - 1),
    }


def judge(case, name, run):
    scores = dict(zip(("mase", "mae", "rmse"), case.compare(run["final"]), strict=True))
    ranges = judge_ranges(case, run if "ranges" in run else add_ranges(case, run))
    return {"panel": case.entry.name, "method": name, **scores, **ranges, "seconds": run["seconds"].sum()}


def measure(case, cache):
    runs = {method: case.load(cache, method) for method in (*METHODS, TREND)}
    runs["best with hindsight"] = min(runs.values(), key=lambda run: case.score(run["final"])[0])
    runs["default"] = blend(case, runs, choose_default_methods(case.panel))
    runs[f"all in {BUDGET} s"] = blend(case, runs, choose_within_budget(runs))
    return [judge(case, name, run) for name, run in runs.items()]


def measure_product(case, cache, budget):
    cached = [row for row in measure(case, cache) if row["method"] in ("lag_boosting", "default")]
    return [*cached, judge(case, "product", case.load_product(cache, budget))]


def average_ratios(ratios):
    return np.exp(np.log(ratios).mean())


def summarise(results):
    return results.groupby("method", sort=False).agg(
        mase=("mase", average_ratios),
        median=("mase", "median"),
        mae=("mae", average_ratios),
        rmse=("rmse", average_ratios),
        worst=("mase", "max"),
        lost=("mase", lambda ratios: np.sum(ratios > 1 + 1e-9)),
        interval_score=("interval_score", average_ratios),
        held=("held", "mean"),
        held_70_to_90=("held", lambda shares: shares.between(0.7, 0.9).sum()),
        total_held=("total_held", "mean"),
        series_totals_held=("series_totals_held", "mean"),
        seconds=("seconds", "median"),
        most_seconds=("seconds", "max"),
    )


def time_default_model(n_series, n_periods=150, horizon=13):
    random = np.random.default_rng(0)
    weeks = pd.date_range("2022-01-03", periods=n_periods, freq="7D")
    X = pd.MultiIndex.from_product([range(n_series), weeks], names=["item", "week"]).to_frame(index=False)
    X["promotion"] = random.uniform(size=len(X)) < 0.1
    season = 1 + 0.3 * np.sin(2 * np.pi * X.week.dt.day_of_year / 365)
    y = random.poisson(random.lognormal(2, 1, n_series)[X.item] * season * (1 + X.promotion)).astype(float)
    start = time.process_time()
    series = propose_series_columns(X, "week")
    panel = read_panel(X, y, "week", series, ["promotion"])
    backtests = plan_backtests(panel, horizon)
    methods = [method for method in choose_default_methods(panel) if method in METHODS]
    forecasters = {method: Forecaster(method, "week", series, ["promotion"], horizon) for method in methods}
    tested = {
        method: np.array([backtest(forecaster, panel, origin) for origin in backtests.origins])
        for method, forecaster in forecasters.items()
    }
    weights = weigh_methods({method: measure_losses(panel, backtests, tested[method]) for method in tested})
    fit_ranges(panel, backtests, sum(weight * tested[method] for method, weight in weights.items()))
    for method in weights:
        forecasters[method].fit_panel(panel).predict(panel.make_coming_rows(X, horizon))
    gigabytes = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 2**20
    print(f"{n_series} series: {time.process_time() - start:.0f} CPU seconds, {gigabytes:.1f} GB, {weights}")


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("panels", type=Path, nargs="?")
    parser.add_argument("cache", type=Path, nargs="?")
    parser.add_argument("--half", choices=["tuning", "reported"], default="tuning")
    parser.add_argument("--each", action="store_true", help="show each panel's MASE too")
    parser.add_argument("--product", action="store_true")
    parser.add_argument("--budget", help="of the product, such as 30s; without it, the default fit")
    parser.add_argument("--first", type=int, help="only so many of the smallest panels")
    parser.add_argument("--scale", type=int)
    arguments = parser.parse_args()
    if arguments.scale:
        time_default_model(arguments.scale)
        return
    if not arguments.cache:
        parser.error("name the panels and the cache, or give --scale")
    cases = list_panels(arguments.panels, arguments.half)[: arguments.first]
    measure_case = partial(measure_product, budget=arguments.budget) if arguments.product else measure
    results = pd.DataFrame([row for case in cases for row in measure_case(case, arguments.cache)])
    results.to_csv(arguments.cache / f"{arguments.half}{' product' * arguments.product}.csv", index=False)
    print(f"{len(cases)} panels", summarise(results).round(3).to_string(), sep="\n")
    if arguments.each:
        print(results.pivot_table("mase", "panel", "method", sort=False).round(2).to_string())


if __name__ == "__main__":
    main()
