"""How often a range of 80% holds on rows that the model has not seen, and what `evaluate` says of those rows.

python tests/benchmarks/ranges.py MANIFEST [tuning|reported|all] [ALGORITHM]

The manifest is the corpus's, whose tables are halved at random, or that of the related rows, which has a `kind` and a
`column`. Of those, the last quarter of the times or a third of the groups is judged. The baseline is the prediction
plus or minus 1.28 times the card's RMSE.
"""

import csv
import sys
import tempfile
import warnings
import zlib
from pathlib import Path

import numpy as np
import pandas as pd
from scipy.stats import binom, norm

from kb import MetalError, service
from kb.types.profiles import ProfileRequest

COVERAGE = 0.8
BAND = (0.75, 0.85)
MOST_TRAINING_ROWS = 2_000
MOST_RELATED_ROWS = 20_000
MOST_JUDGED_ROWS = 4_000
MOST_COLUMNS = 150
MANY_ROWS = 500


def parts(frame, entry):
    """The rows to learn from, and those to judge on."""
    frame = frame.dropna(subset=[entry["target"]]).sample(frac=1, random_state=0)
    if "kind" not in entry:
        n_training = min(len(frame) // 2, MOST_TRAINING_ROWS)
        return frame[:n_training], frame[n_training:][:MOST_JUDGED_ROWS]
    column = frame[entry["column"]]
    if entry["kind"] == "time":
        column = column if column.dtype.kind in "iufM" else pd.to_datetime(column.astype(str))
        values = np.sort(column.unique())
        is_learned = column < values[3 * len(values) // 4]
    else:
        values = column.unique()
        is_learned = column.isin(values[: 2 * len(values) // 3])
    return frame[is_learned][:MOST_RELATED_ROWS], frame[~is_learned][:MOST_JUDGED_ROWS]


def interval_score(truth, low, high):
    """Gneiting and Raftery's: the width, with a penalty for each miss. Lower is better."""
    return np.mean(high - low + 2 / (1 - COVERAGE) * (np.maximum(low - truth, 0) + np.maximum(truth - high, 0)))


def measure(entry, frame, algorithm, knowledge_base, workers):
    training, judged = parts(frame, entry)
    relation = {entry["kind"]: entry["column"]} if "kind" in entry else {"independent": True}
    request = service.as_request(training, entry["target"], task="regression", **relation)
    dataset = service.open_dataset(knowledge_base, *request, whole=True)
    preferences = ProfileRequest(None, {"metric": "rmse"})
    model = service.fit(service.Consultation.open(knowledge_base, dataset, preferences), workers, algorithm)
    truth = judged[entry["target"]].to_numpy(float)
    predictions, low, high = model.predict_range(judged, COVERAGE).to_numpy().T
    is_held = (low <= truth) & (truth <= high)
    margin = norm.ppf((1 + COVERAGE) / 2) * model.card.scores["rmse"]
    thirds = np.array_split(np.argsort(high - low, kind="stable"), 3)
    review = model.evaluate(judged)
    return {
        "name": entry["name"],
        "rows": len(truth),
        "held": is_held.mean(),
        "held_narrow": is_held[thirds[0]].mean(),
        "held_wide": is_held[thirds[-1]].mean(),
        "baseline_held": np.mean(np.abs(truth - predictions) <= margin),
        "score_ratio": interval_score(truth, low, high)
        / interval_score(truth, predictions - margin, predictions + margin),
        "verdict": review.verdict,
        "drifted": any(drift.drifted for drift in review.drift),
    }


def summarise(title, results):
    rows = results["rows"]
    by_luck = binom.cdf(np.floor(BAND[1] * rows), rows, COVERAGE) - binom.cdf(
        np.ceil(BAND[0] * rows) - 1, rows, COVERAGE
    )
    print(f"\n{title}: {len(results)} tables. A range that holds exactly would be in the band on {by_luck.sum():.1f}.")
    for key in ("held", "baseline_held", "held_narrow", "held_wide"):
        shares = results[key]
        in_band = shares.between(*BAND).sum()
        print(f"  {key}: in the band on {in_band}, mean {shares.mean():.3f}, median {shares.median():.3f}")
    ratios = results["score_ratio"]
    print(f"  Interval score over the baseline's: mean {ratios.mean():.3f}, median {ratios.median():.3f}")
    print(f"  Verdicts: {results['verdict'].value_counts().to_dict()}. Drift on {results['drifted'].sum()}.")


def main(manifest, half="reported", algorithm="ridge"):
    warnings.simplefilter("ignore")
    with open(manifest, newline="") as file:
        entries = [entry for entry in csv.DictReader(file) if entry["task"] == "regression"]
    remainders = {"tuning": [0], "reported": [1], "all": [0, 1]}[half]
    results = []
    with tempfile.TemporaryDirectory() as scratch, service.Workers() as workers:
        knowledge_base = service.KnowledgeBase(Path(scratch) / "metal.db")
        for entry in entries:
            if zlib.crc32(entry.get("family", entry["name"]).encode()) % 2 not in remainders:
                continue
            frame = pd.read_parquet(Path(manifest).parent / entry["file"])
            if frame.shape[1] > MOST_COLUMNS:
                print(f"{entry['name']}: left out, with {frame.shape[1]} columns")
                continue
            try:
                results.append(measure(entry, frame, algorithm, knowledge_base, workers))
            except MetalError as error:
                print(f"{entry['name']}: {error}")
    table = pd.DataFrame(results)
    print(table.round(3).to_string(index=False))
    summarise("All", table)
    summarise(f"With {MANY_ROWS} or more rows to judge on", table[table["rows"] >= MANY_ROWS])


if __name__ == "__main__":
    main(*sys.argv[1:]) if sys.argv[1:] else sys.exit(__doc__)
