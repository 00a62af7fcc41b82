"""METAL's features for text and dates against skrub's default pipeline, which must be installed.

    python tests/benchmarks/features.py PATH/TO/manifest.csv [--untuned] [--rows N]

It takes the tables whose notes name text or dates. Both sides learn from two thirds of the rows with scikit-learn's
default histogram booster, so only the features differ. The score is ROC AUC or R².
"""

import argparse
import re
import time
import warnings
import zlib
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd
from sklearn.metrics import r2_score, roc_auc_score
from skrub import tabular_pipeline
from threadpoolctl import threadpool_limits

from kb.reading.load import read_table
from kb.recipes.algorithm import Algorithm
from kb.recipes.calls import Call, build
from kb.recipes.pipelines import pipeline_call
from kb.types.request import DataRequest


def scored(model, rows, labels, classifies):
    """The score, and the CPU seconds for training."""
    cut, start = 2 * len(labels) // 3, time.process_time()
    model.fit(rows[:cut], labels[:cut])
    seconds = time.process_time() - start
    answer = getattr(model, "answers", None) or (model.predict_proba if classifies else model.predict)
    answers = answer(rows[cut:])
    if not classifies:
        return max(r2_score(labels[cut:], answers), -1), seconds
    return np.mean([roc_auc_score(labels[cut:] == c, answers[:, at]) for at, c in enumerate(model.classes_)]), seconds


def compare(path, target, task, n_rows):
    table = read_table(DataRequest(str(path), target, task))
    table = replace(table, attributes=table.attributes[:n_rows], labels=table.labels[:n_rows])
    raw = pd.read_parquet(path).dropna(subset=target).drop(columns=target).iloc[table.attributes.index]
    kind = "Classifier" if task == "classification" else "Regressor"
    booster = Call(f"sklearn.ensemble.HistGradientBoosting{kind}", random_state=0)
    ours = build(pipeline_call(Algorithm("booster", "", 0, "filled", booster), table.reading))
    contenders = ((ours, table.attributes), (tabular_pipeline(task), raw))
    return [figure for pair in contenders for figure in scored(*pair, table.labels, task == "classification")]


def main(manifest, untuned, rows):
    listed = pd.read_csv(manifest).fillna({"notes": ""})
    found = {}
    for row in listed.itertuples():
        if re.search("Text: |Dates: ", row.notes) and zlib.crc32(row.family.encode()) % 2 == untuned:
            found[row.name] = compare(manifest.parent / row.file, row.target, row.task, rows)
            print(row.name, np.round(found[row.name], 3), flush=True)
    figures = pd.DataFrame(found, index=["METAL", "its seconds", "skrub", "skrub's seconds"]).T
    lead = figures.METAL - figures.skrub
    print(figures.mean().round(3).to_string())
    print(f"METAL leads by {lead.mean():.3f} ± {lead.sem():.3f}, on {(lead > 0).sum()} of {len(lead)} tables")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("manifest", type=Path)
    parser.add_argument("--untuned", action="store_true")
    parser.add_argument("--rows", type=int, default=10_000)
    with threadpool_limits(1), warnings.catch_warnings(action="ignore"):
        main(**vars(parser.parse_args()))
