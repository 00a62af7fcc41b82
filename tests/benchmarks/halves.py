"""What the advice and the race on one half of a table gain from the work on its other half.

    python -m tests.benchmarks.halves PATH/TO/manifest.csv FOLDER [--tuning] [--part 1/2]

Each table gives two disjoint parts of up to 1,000 rows, which are each other's sibling, and rows to judge models on.
Its family is taken out of the knowledge base. ρ is between an advice and the ranking after the part's own trial of all
algorithms, by log loss or RMSE. "Strangers" is a history of 100 unrelated consultations. Races run on the made-up
clock. It goes on from what FOLDER holds.
"""

import os

os.environ |= dict.fromkeys(("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS"), "1")

import argparse
import json
import shelve
import warnings
import zlib
from contextlib import ExitStack
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd

from kb import service
from kb.reading.applying import NewRows
from kb.types.profiles import BUILT_IN
from kb.types.request import DataRequest, Goal
from solver.agreement import spearman
from tests.benchmarks.ablation import START_SECONDS, measure_loss
from tests.benchmarks.race import cut, without_family
from tests.simulation import SimulatedWorkers

PART_ROWS = 1_000
JUDGED_ROWS = 3_000
TABLES_OF_A_TASK = {"tuning": 4, "untuned": 7}
BUDGETS = (3.75, 7.5, 15)
STRANGERS = 100
STRANGER_ROWS = 300


def list_plain_tables(manifest):
    """Real, narrow tables without text, in the order of a checksum."""
    listed = pd.read_csv(manifest).fillna({"notes": ""})
    listed["order"] = [zlib.crc32(family.encode()) for family in listed.family]
    is_plain = ~listed.notes.str.contains("Text: ") & (listed.synthetic == "no") & ~(listed.classes > 4)
    return listed[is_plain & (listed.numeric_attrs + listed.symbolic_attrs <= 25)].sort_values(["order", "name"])


def choose_tables(manifest, half):
    listed = list_plain_tables(manifest)
    listed = listed[(listed.order % 2 != (half == "tuning")) & listed.rows.between(1_500, 100_000)]
    return listed.drop_duplicates("family").groupby("task").head(TABLES_OF_A_TASK[half])


def open_part(name, task, rows):
    """The dataset of these rows, taken as independent, and the profile that it is judged under."""
    request = DataRequest("frame", task=task, name=name, goal=Goal(group="", time=""))
    profile = replace(BUILT_IN["accuracy"], metric="log_loss" if task == "classification" else "rmse")
    return service.describe(request, rows, whole=True), profile


def consult_strangers(manifest, path):
    """Store unrated advice on the first rows of tables whose families the benchmark does not judge."""
    judged = {family for half in TABLES_OF_A_TASK for family in choose_tables(manifest, half).family}
    listed = list_plain_tables(manifest)
    base = service.KnowledgeBase(path)
    known = {listing.name for listing in base.datasets()}
    for table in listed[~listed.family.isin(judged)].drop_duplicates("family").head(STRANGERS).itertuples():
        if (name := f"{table.name}.stranger") not in known:
            service.Consultation.advise(base, *open_part(name, table.task, cut(table, manifest)[0][:STRANGER_ROWS]))


class Part:
    """One half of a table. Each method works on a copy of the knowledge base that it is given."""

    def __init__(self, name, task, rows, test, memory):
        self.dataset, self.profile = open_part(name, task, rows)
        self.judged = pd.concat([batch.attributes for batch in NewRows(self.dataset.rows.reading, test)])
        self.truth = test.target.to_numpy()
        self.memory = memory

    def consult(self, base):
        return service.Consultation.open(base.throwaway_copy(), self.dataset, self.profile)

    def try_all(self, base):
        consultation = self.consult(base)
        service.try_algorithms(consultation, SimulatedWorkers(self.memory, self.judged), ["all"])
        return consultation

    def race(self, base, seconds):
        """The consultation after `fit` with this budget, and the loss of its model."""
        consultation = self.consult(base)
        workers = SimulatedWorkers(self.memory, self.judged)
        budget = workers.budget(seconds)
        workers.now += START_SECONDS
        model = service.fit(consultation, workers, budget=budget)
        return consultation, measure_loss(model, self.judged, self.truth)


def judge(advice, truth):
    """ρ, and the points that the first pick loses."""
    tried = [entry for entry in truth.ranking if entry.forecast.measured]
    scores = np.array([(advice.entry(entry.algorithm).score, entry.score) for entry in tried], dtype=float)
    return {"rho": float(spearman(*scores.T)), "loss": tried[np.nanargmax(scores[:, 0])].forecast.gap}


def compare_parts(base, with_strangers, parts):
    """For each part, the advice under each history, and the loss of each race."""
    tried = [part.try_all(base) for part in parts]
    raced = [part.race(base, BUDGETS[-1]) for part in parts]
    for ours, theirs in ((0, 1), (1, 0)):
        part = parts[ours]
        after_race = raced[theirs][0].knowledge_base
        advice = {
            "no history": part.consult(base).advice,
            "strangers": part.consult(with_strangers).advice,
            "sibling raced": part.consult(after_race).advice,
            "sibling tried": part.consult(tried[theirs].knowledge_base).advice,
            "copy its order": tried[theirs].advice,
        }
        yield {
            "advice": {name: judge(each, tried[ours].advice) for name, each in advice.items()},
            "no history": [*(part.race(base, seconds)[1] for seconds in BUDGETS[:-1]), raced[ours][1]],
            "sibling raced": [part.race(after_race, seconds)[1] for seconds in BUDGETS],
        }


def measure(table, manifest, folder):
    rows, test = cut(table, manifest)
    size = min(len(rows) // 2, PART_ROWS)
    base, with_strangers = (
        without_family(service.KnowledgeBase(folder / name, save=False), table) for name in ("metal.db", "strangers.db")
    )
    with ExitStack() as stack:
        parts = []
        for number in (0, 1):
            name = f"{table.name}.{number}"
            memory = stack.enter_context(shelve.open(str(folder / name)))
            parts.append(Part(name, table.task, rows[number * size :][:size], test[:JUDGED_ROWS], memory))
        return list(compare_parts(base, with_strangers, parts))


def summarise(tables):
    """A table's figure is the mean of its two parts."""
    for figure in ("rho", "loss"):
        by_table = pd.DataFrame(
            [
                {name: np.mean([part["advice"][name][figure] for part in parts]) for name in parts[0]["advice"]}
                for parts in tables
            ]
        )
        summary = by_table.agg(["mean", "median"])
        for baseline in ("no history", "copy its order"):
            summary.loc[f"error against {baseline}"] = by_table.sub(by_table[baseline], axis=0).sem()
        print(f"{figure} on {len(tables)} tables", summary.round(3).to_string(), sep="\n")
    print(f"Loss over that of a race of {BUDGETS[-1]} s with no history: geometric mean, its error, median")
    for history in ("no history", "sibling raced"):
        ratios = [[np.divide(part[history], part["no history"][-1]) for part in parts] for parts in tables]
        for seconds, logs in pd.DataFrame(np.log(ratios).mean(axis=1), columns=BUDGETS).items():
            print(
                f"{history:14}{seconds:5} s  {np.exp(logs.mean()):.4f} ± {logs.sem():.4f}  {np.exp(logs.median()):.4f}"
            )


def main(manifest, folder, half, part):
    folder.mkdir(exist_ok=True)
    consult_strangers(manifest, folder / "strangers.db")
    number, count = map(int, part.split("/"))
    tables = list(choose_tables(manifest, half).itertuples())
    files = [folder / f"{table.name}.json" for table in tables]
    for table, file in list(zip(tables, files, strict=True))[number - 1 :: count]:
        if not file.exists():
            file.write_text(json.dumps(measure(table, manifest, folder)))
    summarise([json.loads(file.read_text()) for file in files if file.exists()])


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("manifest", type=Path)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--tuning", dest="half", action="store_const", const="tuning", default="untuned")
    parser.add_argument("--part", default="1/1", help="Take only this part of the tables, to use several cores.")
    warnings.simplefilter("ignore")
    main(**vars(parser.parse_args()))
