"""How often `evaluate` says `worse` on the later rows of real tables and panels: as they are, and after a real loss.

python -m tests.benchmarks.real_reviews RELATED_MANIFEST SERIES_FOLDER

In a loss, half of the later rows swap their outcomes. It counts only where the model clearly beat its baseline. The
baseline for each count is the same model judged by its promise alone.
"""

import sys
import warnings
from collections import Counter
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd

from kb.types.request import Goal
from tests.benchmarks.forecast_panels import list_panels
from tests.benchmarks.related_tables import cut, listed
from tests.later import delivered, with_changes

MOST_ROWS = 3_000
MOST_SERIES = 15
MOST_PERIODS = 1_000


def related_tables(manifest):
    for table in listed([manifest], tuning=False).query("kind == 'time'").itertuples():
        earlier, later = (rows.sample(min(len(rows), MOST_ROWS), random_state=0) for rows in cut(table))
        algorithm, metric = ("logistic_regression", "log_loss") if table.task == "classification" else ("ridge", "rmse")
        yield delivered(earlier, "target", algorithm, metric, Goal(time=table.column), table.task), later


def panels(folder):
    for case in list_panels(folder, "reported"):
        earlier, later = case.parts
        series = [name for name in case.columns[1] if earlier[name].nunique() > 1]
        if series:
            kept = earlier[series].drop_duplicates()[:MOST_SERIES]
            earlier, later = earlier.merge(kept), later.merge(kept)
        times = np.unique(earlier.date)[-MOST_PERIODS:]
        earlier = earlier.loc[earlier.date >= times[0], ["date", *series, case.entry.target]]
        step = np.median(np.diff(pd.to_datetime(times))) / np.timedelta64(1, "D")
        goal = Goal(time="date", horizon=f"{step * case.entry.horizon:f}", panel_series=tuple(series))
        yield delivered(earlier, case.entry.target, "theta", "mase", goal, "regression"), later


def with_loss(later, target):
    swapped = np.arange(len(later)) % 2 == 0
    outcomes = later[target].to_numpy(copy=True)
    outcomes[swapped] = np.random.RandomState(0).permutation(outcomes[swapped])
    return later.assign(**{target: outcomes})


def main(manifest, folder):
    warnings.simplefilter("ignore")
    for kind, cases in (("tables", related_tables(Path(manifest))), ("panels", panels(Path(folder)))):
        found = Counter()
        for model, later in cases:
            by_promise = with_changes(model, reference=replace(model.predictor.reference, backtests=None))
            changes = {"as they are": later}
            if model.card.beats_baseline:
                changes["after a loss"] = with_loss(later, model.card.target)
            for change, rows in changes.items():
                found[change, "reviews"] += 1
                found[change, model.evaluate(rows).verdict] += 1
                found[change, f"{by_promise.evaluate(rows).verdict} by the promise alone"] += 1
        for (change, what), count in sorted(found.items()):
            print(f"| {kind} | {change} | {what} | {count} |", flush=True)


if __name__ == "__main__":
    main(*sys.argv[1:])
