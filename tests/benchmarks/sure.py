"""Whether the rows that `predict --sure` leaves to the model are right at the promised rate, on rows that it never saw.

    python -m tests.benchmarks.sure SHARED CACHE

The predictions are kept in the folder CACHE, so a second run trains nothing.
"""

import pickle
import sys
from pathlib import Path
from unittest.mock import patch

import numpy as np
import pandas as pd

from kb import service
from kb.delivery import assembling
from kb.delivery.sure_rows import DEVIATIONS, find_sure_level, measure_sure_levels, select_probabilities
from kb.types.runs import FIT_LIMITS

RATES = (0.9, 0.95, 0.98, 0.99)
N_TABLES = 24
TRAINING_ROWS = 1_500
ALGORITHMS = ("logistic_regression", "small_boosting", "random_forest")


def list_cases(shared):
    """Each case's name, half, algorithm and target, with its training rows and later rows. Families take turns."""
    tickets = [pd.read_parquet(shared / "jobs" / f"{name}.parquet") for name in ("tickets", "tickets-later")]
    yield "tickets", "tickets", ALGORITHMS[0], "team", *tickets
    manifest = pd.read_csv(shared / "corpus" / "manifest.csv")
    fitting = manifest.query("task == 'classification' and rows >= 3500 and numeric_attrs + symbolic_attrs <= 40")
    for number, row in enumerate(fitting.drop_duplicates("family").head(N_TABLES).itertuples()):
        frame = pd.read_parquet(shared / "corpus" / row.file).sample(frac=1, random_state=0)
        parts = frame[:TRAINING_ROWS], frame[TRAINING_ROWS : TRAINING_ROWS + 5_000]
        yield row.name, ("tuning", "reported")[number % 2], ALGORITHMS[number % 3], row.target, *parts


def predict(base, workers, algorithm, target, training, later):
    """The model's scored held-out rows, and the later rows' probabilities and true classes."""
    dataset = service.open_dataset(base, *service.as_request(training, target, independent=True), whole=True)
    with patch.object(assembling, "add_held_out_errors", wraps=assembling.add_held_out_errors) as spy:
        model = service.fit(service.Consultation.open(base, dataset), workers, algorithm, None)
    validation = spy.call_args.args[2]
    order = [list(model.classes_).index(label) for label in model.predictor.reading.labels]
    truth = pd.Index(model.predictor.reading.labels).get_indexer(later[target])
    tested = validation.problem.scored_rows(validation.held_out, validation.goal)
    return tested, model.predict_proba(later)[:, order], truth


def judge(tested, probabilities, truth, rate):
    """For each way of choosing the sure rows, their share of the later rows and the rate at which they were right."""
    classes = tested.rule.classes(probabilities)
    stated = select_probabilities(probabilities, classes)
    cutoffs = {"stated probability": rate}
    for name, deviations in (("held-out rate", 0), ("METAL", DEVIATIONS)):
        level = find_sure_level(measure_sure_levels(tested, deviations), rate)
        cutoffs[name] = level.probability if level else np.inf
    for name, cutoff in cutoffs.items():
        is_sure = stated >= cutoff
        right = (classes == truth)[is_sure].mean() if is_sure.any() else np.nan
        yield {"way": name, "rate": rate, "handled": is_sure.mean(), "right": right}


def main(shared, cache):
    cache.mkdir(exist_ok=True)
    base = service.KnowledgeBase(cache / "metal.db", save=False)
    results = []
    with service.Workers(FIT_LIMITS) as workers:
        for name, half, *case in list_cases(shared):
            if not (file := cache / f"{name}.pickle").exists():
                file.write_bytes(pickle.dumps((half, predict(base, workers, *case))))
            predicted = pickle.loads(file.read_bytes())[1]
            results += [{"half": half, **each} for rate in RATES for each in judge(*predicted, rate)]
    found = pd.DataFrame(results)
    print(found[found.half == "tickets"].round(4).to_string())
    found["held"] = (found.right >= found.rate).where(found.right.notna()).astype(float)
    found["short"] = 100 * (found.rate - found.right).clip(lower=0)
    figures = {"handled": ["mean", "median"], "held": ["sum", "count"], "short": "max"}
    print(found[found.half != "tickets"].groupby(["half", "way"]).agg(figures).round(3).to_string())


if __name__ == "__main__":
    main(*map(Path, sys.argv[1:]))
