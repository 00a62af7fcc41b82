"""Whether the shipped forecasts of training time and size hold for today's boosters.

    python -m tests.benchmarks.booster_costs PATH/TO/manifest.csv [--tables N]

It takes the smallest tables of race.py, each with its family out of the knowledge base, and tries the four boosters
that are a mean of fold models. A ratio is the measured cost over the forecast one.
"""

import argparse
import tempfile
import warnings
from pathlib import Path

import numpy as np
import pandas as pd

from kb import service
from kb.types.request import DataRequest, Goal
from tests.benchmarks.race import chosen_tables, cut, without_family

BOOSTERS = ("hist_gradient_boosting", "lightgbm", "xgboost", "catboost")
COSTS = ("train_time", "model_size", "test_time")


def measure_ratios(table, manifest, folder, workers):
    base = without_family(service.KnowledgeBase(folder / "metal.db", save=False), table)
    request = DataRequest("frame", task=table.task, goal=Goal(group="", time=""))
    consultation = service.Consultation.open(base, service.describe(request, cut(table, manifest)[0]))
    for attempt in service.try_algorithms(consultation, workers, BOOSTERS).attempts:
        yield {cost: attempt.measurement.values[cost] / getattr(attempt.forecast, cost) for cost in COSTS}


def main(manifest, tables):
    smallest = chosen_tables(manifest, tuning=False).sort_values("rows")[:tables]
    with tempfile.TemporaryDirectory() as folder, service.Workers() as workers:
        found = [
            each for table in smallest.itertuples() for each in measure_ratios(table, manifest, Path(folder), workers)
        ]
    logs = np.log(pd.DataFrame(found))
    summary = {"geometric mean": np.exp(logs.mean()), "median": np.exp(logs.median())}
    print(pd.DataFrame(summary | {"within a factor of 2": (logs.abs() <= np.log(2)).mean()}).round(2))


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("manifest", type=Path)
    parser.add_argument("--tables", type=int, default=18)
    warnings.simplefilter("ignore")
    main(**vars(parser.parse_args()))
