"""What the advice on one half of a table gains from importing a colleague's work on its other half.

    python -m tests.benchmarks.sharing PATH/TO/manifest.csv FOLDER

The tables, the halves and FOLDER are those of `halves`. The colleague has tried every algorithm, and shares that
anonymously. Or MLflow has four of those trials, by ROC AUC or R² alone, while the advice is for log loss or RMSE.
"""

import json
import shelve
import sys
import warnings
from contextlib import ExitStack
from pathlib import Path
from tempfile import TemporaryDirectory

import pandas as pd

from kb import service
from kb.exchange.importing import import_bundle
from kb.exchange.mlflow import read_mlflow_export
from kb.exchange.reading import read_bundle
from kb.reading.strict import read_strictly
from kb.types.exchange import RunHints
from tests.benchmarks.halves import JUDGED_ROWS, PART_ROWS, Part, choose_tables, judge
from tests.benchmarks.race import cut, without_family

LOGGED = ("logistic_regression", "ridge", "random_forest", "xgboost", "lightgbm")


def read_anonymous(tried, folder):
    service.export(tried.knowledge_base, folder, anonymous=True, force=True)
    return read_bundle(folder / "results.csv", folder / "datasets.csv")


def read_logged(tried, name, folder):
    key, column = ("roc_auc", "val_auc") if tried.record.task == "classification" else ("accuracy", "val_r2")
    runs = [
        {"run_id": each.algorithm, "status": "FINISHED", "params.model": each.algorithm, column: each.values[key]}
        for each in tried.evidence.measurements
        if each.algorithm in LOGGED and each.status == "ok"
    ]
    pd.DataFrame(runs).to_csv(folder / "runs.csv", index=False)
    hints = RunHints(name, tried.record.characteristics["n_examples"])
    return read_mlflow_export(read_strictly(folder / "runs.csv"), hints, {})


def measure(table, manifest, folder):
    rows, test = cut(table, manifest)
    size = min(len(rows) // 2, PART_ROWS)
    base = without_family(service.KnowledgeBase(folder / "metal.db", save=False), table)
    with ExitStack() as stack:
        scratch = Path(stack.enter_context(TemporaryDirectory()))
        parts = []
        for number in (0, 1):
            name = f"{table.name}.{number}"
            memory = stack.enter_context(shelve.open(str(folder / name)))
            parts.append(Part(name, table.task, rows[number * size :][:size], test[:JUDGED_ROWS], memory))
        tried = [part.try_all(base) for part in parts]
        for part, ours, theirs in zip(parts, tried, reversed(tried), strict=True):
            advice = {"no history": part.consult(base).advice, "own trials": part.consult(theirs.knowledge_base).advice}
            bundles = {
                "anonymous": read_anonymous(theirs, scratch),
                "MLflow": read_logged(theirs, ours.record.name, scratch),
            }
            for name, bundle in bundles.items():
                import_bundle((imported := base.throwaway_copy()).store, bundle, scratch)
                advice[name] = part.consult(imported).advice
            for name, each in advice.items():
                yield {"table": table.name, "history": name, "found": bool(each.siblings), **judge(each, ours.advice)}


def main(manifest, folder):
    found = []
    for table in choose_tables(manifest, "untuned").itertuples():
        if not (file := folder / f"{table.name}.sharing.json").exists():
            file.write_text(json.dumps(list(measure(table, manifest, folder))))
        found += json.loads(file.read_text())
    by_table = pd.DataFrame(found).groupby(["history", "table"]).mean()
    gains = (by_table.rho - by_table.rho["no history"]).rename("gain")
    print(by_table.join(gains).groupby("history").agg(["mean", "median", "sem"]).round(3).to_string())


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    main(*map(Path, sys.argv[1:]))
