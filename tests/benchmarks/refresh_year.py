"""A year of monthly refreshes that nobody watches, with one spoiled month that nobody corrects.

python -m tests.benchmarks.refresh_year SHARED_FOLDER [CASE...]

After each month, three models are scored on the next month's true rows: the one that `refresh` left live, the first
one, and one that is refitted on the whole table whatever it holds. A replacement counts as worse if the paired
comparison with the model that it replaced says so on that next month.
"""

import sys
import tempfile
import warnings
from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np
import pandas as pd
from sklearn.base import clone

import kb
from kb import service
from kb.types.runs import FIT_LIMITS

N_MONTHS = 12


@dataclass(frozen=True)
class Case:
    """`months` has each row's month. The last is only judged on, and the twelve before it are refreshed on."""

    rows: pd.DataFrame
    months: pd.Series
    target: str
    spoil: Callable[[pd.DataFrame], pd.DataFrame]
    spoiled_month: int
    settings: dict = field(default_factory=dict)


def swap_labels(target):
    return lambda rows: rows.assign(**{target: rows[target].map({"yes": "no", "no": "yes", "Yes": "No", "No": "Yes"})})


def scale(column, factor):
    return lambda rows: rows.assign(**{column: factor * rows[column]})


def read_bank(shared):
    """A bank's calls to customers. They stand in time order from May 2008, and name only the month."""
    rows = pd.read_parquet(shared / "corpus/data/bank_marketing.parquet").drop(columns="duration", errors="ignore")
    numbers = pd.to_datetime(rows.pop("month").astype(str), format="%b").dt.month
    years = 2008 + (numbers.diff() < 0).cumsum()
    rows.insert(0, "called", pd.to_datetime({"year": years, "month": numbers, "day": 1}))
    rows = rows[(rows.called >= "2009-06") | (rows.index % 8 == 0)]
    settings = {"time": "called", "horizon": "31 days", "metric": "roc_auc", "algorithm": "logistic_regression"}
    return Case(rows, rows.called, rows.columns[-1], scale("balance", 100), 4, settings)


def read_telco(shared):
    """A phone company's customers, who have no dates. They join the table at random, 400 in a month."""
    rows = pd.read_parquet(shared / "corpus/data/ibm_telco_churn.parquet").sample(frac=1, random_state=0)
    months = pd.Series((np.arange(len(rows))[::-1] // 400).clip(max=N_MONTHS + 1), rows.index)
    settings = {"independent": True, "metric": "roc_auc", "algorithm": "logistic_regression"}
    return Case(rows, -months, rows.columns[-1], swap_labels(rows.columns[-1]), 8, settings)


def read_panel(name, target, series, most_series, spoil):
    def read(shared):
        rows = pd.read_parquet(shared / "series" / f"{name}.parquet")
        rows = rows[rows.groupby(series).ngroup() % max(rows.groupby(series).ngroups // most_series, 1) == 0]
        rows = rows[rows.date > rows.date.max() - pd.DateOffset(years=8)]
        return Case(rows, rows.date, target, spoil, 4, {"time": "date", "series": series, "horizon": "3 months"})

    return read


CASES = {
    "bank": read_bank,
    "telco": read_telco,
    "retail": read_panel("aus_retail", "Turnover", ["State", "Industry"], 36, scale("Turnover", 1000)),
}


def score_beside(model, live, rows):
    """The model's score. A forecaster's errors are scaled as the live one's are, since spoiled rows inflate its own."""
    return live.evaluate(rows, model).against.score if live.card.holds_series else model.evaluate(rows).score


def replay(case, folder, workers):
    """A line for each month: what the refresh did, and how the three models scored on the month after."""
    months = np.unique(case.months)[-N_MONTHS - 1 :]
    table = case.rows[case.months < months[0]]
    file = folder / "live.metal"
    first = kb.fit(table, case.target, output=file, kb=folder / "metal.db", **case.settings)
    for number, month in enumerate(months[:-1]):
        added = case.rows[case.months == month]
        table = pd.concat([table, case.spoil(added) if number == case.spoiled_month else added])
        before = kb.load_model(file)
        result = service.refresh(file, table, workers, folder / "metal.db")
        live = kb.load_model(file)
        refitted = clone(before).fit(table, table[case.target])
        coming = case.rows[case.months == months[number + 1]]
        review = live.evaluate(coming, before if result.replaced else None)
        yield {
            "month": number + 1,
            "spoiled": number == case.spoiled_month,
            "replaced": result.replaced,
            "against_old": review.against.verdict if review.against else None,
            "less_old": review.against.difference if review.against else None,
            "refresh": review.score,
            "never": score_beside(first, live, coming),
            "always": score_beside(refitted, live, coming),
            "promised": live.card.expected,
            "promise": review.verdict,
            "reason": result.notes[0].cause[:70],
        }


def main(shared, *names):
    warnings.simplefilter("ignore")
    with service.Workers(FIT_LIMITS) as workers:
        for name in names or CASES:
            with tempfile.TemporaryDirectory() as folder:
                lines = pd.DataFrame(replay(CASES[name](Path(shared)), Path(folder), workers))
            scores = lines[["refresh", "never", "always", "promised"]].agg(["mean", "median"])
            print(name, lines.round(3).to_string(index=False), scores.round(3).to_string(), sep="\n", flush=True)


if __name__ == "__main__":
    main(*sys.argv[1:])
