"""What each price of understandability makes the first pick, in the shipped tables' ideal rankings.

    python -m tests.benchmarks.readable

Families take turns between a tuning half and a reported half. Classes are judged by ROC AUC, and numbers by R².
"""

from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import pandas as pd

from kb.service import KnowledgeBase
from kb.types.metrics import R2, ROC_AUC
from kb.types.profiles import BUILT_IN

PRICES = ("3:6", "2:4", "2:3", "1.5:3", "1:2")
FAR_BEHIND = 4  # points


def judge(engine, metric, price):
    """For each table, whether the first pick is readable, and its points behind the best and the best readable one."""
    knowledge = engine.knowledge
    profile = BUILT_IN["understandable"].amended(metric=metric.name, trade=[f"understandability={price}"])
    picks = np.nanargmax(engine.ideal(profile).of_all(), axis=1)
    points = 100 * knowledge.values[metric.criterion]
    is_readable = np.array(knowledge.understandability) > 0
    of_pick = points[np.arange(len(picks)), picks]
    found = {
        "half": np.where(knowledge.families % 2, "reported", "tuning"),
        "price": price,
        "readable": is_readable[picks],
        "behind": np.nanmax(points, axis=1) - of_pick,
        "far behind a readable one": np.nanmax(points[:, is_readable], axis=1) - of_pick >= FAR_BEHIND,
    }
    return pd.DataFrame(found)


def main(folder):
    base = KnowledgeBase(folder / "metal.db")
    found = pd.concat(judge(base.engine(metric), metric, price) for metric in (ROC_AUC, R2) for price in PRICES)
    figures = {"readable": ["count", "mean"], "behind": ["mean", "median"], "far behind a readable one": "sum"}
    print(found.groupby(["half", "price"]).agg(figures).round(2).to_string())


if __name__ == "__main__":
    with TemporaryDirectory() as scratch:
        main(Path(scratch))
