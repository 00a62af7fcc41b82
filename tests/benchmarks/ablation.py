"""What each device of the race and of the belief is worth: the race of the benchmark, with that device switched off.

    python -m tests.benchmarks.ablation PATH/TO/manifest.csv FOLDER [--only NAME] [--part 1/2]

It takes the benchmark's tuning tables. Each fold is trained once and kept in FOLDER, and the races then run on a
made-up clock, so that they differ in nothing but the device. It goes on from what FOLDER holds.
"""

import os

os.environ |= dict.fromkeys(("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS"), "1")

import argparse
import json
import shelve
import warnings
from dataclasses import replace
from pathlib import Path
from unittest.mock import patch

import numpy as np
import pandas as pd

from kb import service
from kb.racing import running
from kb.reading.applying import NewRows
from kb.service import advising, trying
from kb.steps.fold_models import FoldMean
from kb.types.profiles import BUILT_IN
from kb.types.request import DataRequest, Goal
from kb.types.settings import SETTINGS
from tests.benchmarks.race import LARGE, chosen_tables, cut, loss_of, without_family
from tests.simulation import SimulatedWorkers

START_SECONDS = 3.5  # that a command takes to load its libraries and read the table
SETTINGS_WITHOUT = {
    "blend_edge": {"blend_edge": 0},
    "first_picks": {"first_picks": 1},
}
CANDIDATES_WITHOUT = {
    "generated": lambda candidate: candidate.generates,
    "ngrams": lambda candidate: candidate.encoding == "ngrams",
    "variants": lambda candidate: candidate.parent,
}
DEVICES = ["nothing", "portfolio", *SETTINGS_WITHOUT, *CANDIDATES_WITHOUT]


def raced(consultation, workers, seconds, device):
    """The model of one race without the device."""
    settings = replace(SETTINGS, **SETTINGS_WITHOUT.get(device, {}))
    before_trials = advising.forecast_before_trials
    candidates = trying.select_race_candidates

    def with_fewer(*arguments, **options):
        found, notes = candidates(*arguments, **options)
        return [each for each in found if not CANDIDATES_WITHOUT.get(device, lambda _: False)(each)], notes

    budget = workers.budget(seconds)
    workers.now += START_SECONDS
    with (
        patch.object(
            advising, "forecast_before_trials", lambda *given: replace(before_trials(*given), settings=settings)
        ),
        patch.object(trying, "select_race_candidates", with_fewer),
        patch.object(running, "PORTFOLIO", () if device == "portfolio" else running.PORTFOLIO),
    ):
        return service.fit(consultation.with_throwaway_store(), workers, budget=budget)


def average_known_predictions(fold_mean, rows):
    """The mean of fold models of which only the predictions were kept."""
    return np.mean([each.predict(rows) for each in fold_mean.pipelines_], axis=0)


def measure_loss(model, judged, truth):
    """The log loss or the RMSE, where the classes of `truth` are numbered from 0."""
    with patch.object(FoldMean, "predict", average_known_predictions):
        predictions = model.predictor.predict(judged)
    labels = model.predictor.reading.labels
    return loss_of(predictions[:, np.argsort(labels)] if labels else predictions, truth)


def measure(table, manifest, folder, names, budget):
    results = folder / f"{table.name}.{budget}.json"
    found = json.loads(results.read_text()) if results.exists() else {}
    if not (due := [name for name in names if name not in found]):
        return
    train, test = cut(table, manifest)
    dataset = service.describe(DataRequest("frame", task=table.task, goal=Goal(group="")), train, whole=True)
    profile = replace(BUILT_IN["accuracy"], metric="log_loss" if table.task == "classification" else "rmse")
    base = without_family(service.KnowledgeBase(folder / "metal.db", save=False), table)
    consultation = service.Consultation.open(base, dataset, profile)
    judged = pd.concat([batch.attributes for batch in NewRows(dataset.rows.reading, test)])
    seconds = budget * (4 if table.rows > LARGE else 1)
    with shelve.open(str(folder / table.name)) as memory:
        for name in due:
            workers = SimulatedWorkers(memory, judged)
            model = raced(consultation, workers, seconds, name)
            found[name] = {
                "loss": measure_loss(model, judged, test.target.to_numpy()),
                "share_of_budget": workers.now / seconds,
                "expected": [model.card.expected, *model.card.expected_range],
                "folds": int(model.card.folds.split()[0]),
                "members": len(model.card.members) or 1,
                "tried": list(dict.fromkeys(name for name, _ in workers.jobs)),
            }
            results.write_text(json.dumps(found))


def summarise(folder, names, budget):
    tables = [json.loads(path.read_text()) for path in sorted(folder.glob(f"*.{budget}.json"))]
    print("Without, tables; loss over the race's, and less two extremes; worse, better; time, folds, members")
    for name in names:
        runs = [(found[name], found["nothing"]) for found in tables if name in found]
        logs = pd.Series([np.log(run["loss"] / whole["loss"]) for run, whole in runs])
        if len(runs) > 3:
            rest = logs.drop(logs.abs().nlargest(2).index)
            longest = max(run["share_of_budget"] for run, _ in runs)
            folds, members = (np.mean([run[key] for run, _ in runs]) for key in ("folds", "members"))
            print(
                f"{name:22}{len(runs):3}  {np.exp(logs.mean()):.4f} ± {logs.sem():.4f}, "
                f"{np.exp(rest.mean()):.4f} ± {rest.sem():.4f}"
                f"{(logs > 1e-9).sum():14}{(logs < -1e-9).sum():8}{longest:9.2f}{folds:7.1f}{members:9.1f}"
            )


def main(manifest, folder, only, part, budget, tables):
    names = ["nothing", *only] if only else list(DEVICES)
    folder.mkdir(exist_ok=True)
    number, count = map(int, part.split("/"))
    smallest = chosen_tables(manifest, tuning=True).sort_values("rows")[:tables]
    for table in list(smallest.itertuples())[number - 1 :: count]:
        measure(table, manifest, folder, names, budget)
    summarise(folder, names, budget)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("manifest", type=Path)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--only", action="append", choices=list(DEVICES))
    parser.add_argument("--part", default="1/1", help="Take only this part of the tables, to use several cores.")
    parser.add_argument("--budget", type=int, default=15)
    parser.add_argument("--tables", type=int, default=27, help="Take only the smallest so many.")
    warnings.simplefilter("ignore")
    main(**vars(parser.parse_args()))
