"""What the card promises on tables of pure noise, where nothing can beat the baseline.

    python -m tests.benchmarks.noise [--tables N] [--budget SECONDS]

Tables have 100 to 2,000 rows and 5 or 30 columns, and half have classes. Each gets LightGBM alone, and a race. The true
loss is taken on 20,000 new rows.
"""

import argparse
import tempfile
import warnings
from pathlib import Path

import numpy as np
import pandas as pd

import kb
from tests.benchmarks.race import loss_of

ROWS = (100, 300, 2_000)
WIDTHS = (5, 30)
NEW_ROWS = 20_000


def made_up(random, n_rows, width, classifies):
    rows = pd.DataFrame(random.normal(size=(n_rows, width))).add_prefix("x")
    return rows.assign(y=(random.uniform(size=n_rows) < 0.3).astype(int) if classifies else random.normal(size=n_rows))


def judge(seed, knowledge_base, **settings):
    random = np.random.RandomState(seed)
    classifies = seed % 2 == 0
    width = WIDTHS[seed // 2 % len(WIDTHS)]
    metric = "log_loss" if classifies else "rmse"
    rows = made_up(random, ROWS[seed % len(ROWS)], width, classifies)
    model = kb.fit(rows, "y", metric=metric, profile="accuracy", kb=knowledge_base, save=False, **settings)
    later = made_up(random, NEW_ROWS, width, classifies)
    true = loss_of(model.predict_proba(later) if classifies else model.predict(later), later.y.to_numpy())
    low, high = model.card.expected_range
    return {
        "said to beat the baseline": model.card.beats_baseline,
        "in the range": low <= true <= high,
        "true over promised": true / model.card.expected,
        "promised over the baseline": model.card.expected / model.card.baseline[metric],
    }


def main(tables, budget):
    with tempfile.TemporaryDirectory() as folder:
        for settings in ({"algorithm": "lightgbm"}, {"budget": budget}):
            results = pd.DataFrame([judge(seed, Path(folder) / "metal.db", **settings) for seed in range(tables)])
            print(settings, results.astype(float).agg(["sum", "mean", "median", "min"]).round(3).to_string(), sep="\n")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--tables", type=int, default=24)
    parser.add_argument("--budget", type=float, default=10)
    warnings.simplefilter("ignore")
    main(**vars(parser.parse_args()))
