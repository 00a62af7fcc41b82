"""How often a refresh objects to honest new rows, and how often to spoiled ones, on real tables in time order.

python -m tests.benchmarks.refresh_alarms SERIES_FOLDER RELATED_MANIFEST [tuning]

Each of a table's last twelve steps is screened against the rows before it. A step is a month, or one time if those lie
further apart, and at most a 36th of the table's times. Every fourth step is also spoiled. Nothing is trained again.
"""

import sys
import warnings
from collections import defaultdict
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd

from kb.refreshing.screening import Observed, find_recent_levels, screen_new_rows
from kb.types.request import Goal
from solver.errors import MetalError
from tests.benchmarks.forecast_panels import list_panels
from tests.benchmarks.related_tables import listed
from tests.later import delivered
from tests.learning import table_of

N_STEPS = 12
SPOILED_EVERY = 4
FACTORS = (100, 0.01, 10, 2.2)
MOST_SERIES = 30
MONTH = 30


def list_tables(series_folder, manifest, half):
    """Each table's kind, name, rows, target, goal and a quick algorithm."""
    for case in list_panels(series_folder, half):
        entry = case.entry
        rows = pd.read_parquet(case.path)
        series = tuple(name for name in entry.id_columns.split(";") if name and rows[name].nunique() > 1)
        rows = rows[rows.groupby(list(series)).ngroup() < MOST_SERIES] if series else rows
        yield "panels", entry.name, rows, entry.target, Goal(time=entry.time_column, panel_series=series), "last_value"
    for table in listed([manifest], half == "tuning").query("kind == 'time'").itertuples():
        algorithm = "ridge" if table.task == "regression" else "logistic_regression"
        rows = pd.read_parquet(table.path)
        yield (
            "tables",
            table.name,
            rows.sample(min(len(rows), 8000), random_state=0),
            table.target,
            Goal(time=table.column),
            algorithm,
        )


def screen_steps(rows, target, goal, algorithm):
    """For each screening: what was done to the step, and the objection or None."""
    table = table_of(rows, target, goal=goal).with_counter()
    distinct = np.unique(table.split_values)
    in_a_month = np.count_nonzero(distinct > distinct[-1] - MONTH) if table.is_split_dated else 1
    length = max(min(in_a_month, len(distinct) // (3 * N_STEPS)), 1)
    ends = distinct[::-length][: min(N_STEPS, len(distinct) // 2) + 1][::-1]
    first_rows = np.flatnonzero(table.has_target)[table.attributes.index[table.split_values <= ends[0]]]
    first = delivered(rows.iloc[first_rows], target, algorithm, goal=goal).predictor
    predictions = first.predict(table.attributes[list(first.card.columns)]) if not first.panel else None
    for step in range(1, len(ends)):
        live = replace(first, card=replace(first.card, last_time=ends[step - 1]))
        is_known = table.split_values <= ends[step]
        known = table.take(is_known)
        is_new = known.split_values > ends[step - 1]
        observed = Observed(
            known.attributes,
            known.labels,
            known.split_values,
            is_new,
            None if predictions is None else predictions[is_known],
        )
        if first.panel:
            observed = replace(observed, predictions=find_recent_levels(live, observed))
        versions = {"honest": known.labels}
        if step % SPOILED_EVERY == 0 and not table.class_counts:
            versions |= {f"target x {factor}": np.where(is_new, factor, 1) * known.labels for factor in FACTORS}
            mixed_up = known.labels.copy()
            mixed_up[is_new] = np.random.RandomState(0).permutation(mixed_up[is_new])
            versions |= {"target mixed up": mixed_up, "target 0": np.where(is_new, 0, known.labels)}
        if step % SPOILED_EVERY == 0 and len(table.class_counts) == 2:
            versions["labels swapped"] = np.where(is_new, 1 - known.labels, known.labels)
        for name, labels in versions.items():
            yield name, screen_new_rows(live, replace(observed, labels=labels)).objection


def main(series_folder, manifest, half="reported"):
    warnings.simplefilter("ignore")
    stopped = defaultdict(list)
    for kind, name, *table in list_tables(Path(series_folder), Path(manifest), half):
        try:
            for version, objection in screen_steps(*table):
                stopped[kind, version].append(objection is not None)
                if version == "honest" and objection:
                    print(f"{name}: {objection.cause}", flush=True)
        except MetalError as error:
            print(f"Skipped {name}: {error.cause}", flush=True)
    for (kind, version), found in sorted(stopped.items()):
        print(f"{kind}, {version}: {sum(found)} of {len(found)} stopped")


if __name__ == "__main__":
    main(*sys.argv[1:])
