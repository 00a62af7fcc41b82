"""Whether a race's promise comes true on later rows and on new groups, and how it does against AutoGluon.

    python -m tests.benchmarks.related RESULTS.csv MANIFEST... [--peers PYTHON] [--only NAME] [--tuning] [--core N]

METAL gets 15 seconds on one core, and no hint beyond the target, the task and the metric. The table's family is taken
out of the knowledge base. AutoGluon gets 60 seconds, and is told the column. It goes on from what RESULTS.csv holds;
related.csv, beside this file, has the rows behind the manual's figures. See race.py for PYTHON.
"""

import os

os.environ |= dict.fromkeys(("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS"), "1")

import argparse
import subprocess
import sys
import tempfile
import time
import warnings
from pathlib import Path

import numpy as np
import pandas as pd

import kb
from kb.service import KnowledgeBase
from tests.benchmarks.race import loss_of, without_family
from tests.benchmarks.related_tables import cut, listed

BUDGETS = {"race": 15, "autogluon": 60}


def run_metal(table, folder, test):
    without_family(KnowledgeBase(folder / "metal.db"), table)
    metric = "log_loss" if table.task == "classification" else "rmse"
    program = [sys.executable, "-m", "metal_tui", "--kb", folder / "metal.db"]
    words = [folder / "train.parquet", "--no-save", "--task", table.task, "--profile", "accuracy", "--metric", metric]
    subprocess.run([*program, "advise", *words], check=True, capture_output=True)  # it fills the cache, as any use does
    start = time.perf_counter()
    racing = ["--budget", str(BUDGETS["race"]), "-o", folder / "model"]
    subprocess.run([*program, "fit", *words, *racing], check=True, capture_output=True)
    seconds = time.perf_counter() - start
    model = kb.load_model(folder / "model")
    card = model.card
    answer = model.predict_proba if table.task == "classification" else model.predict
    return {
        "answers": answer(test.iloc[:, :-1]),
        "seconds": seconds,
        "expected": card.expected,
        "low": card.expected_range[0],
        "high": card.expected_range[1],
        "sees_it": (card.split.kind, card.split.column) == (table.kind, table.column),
        "model": " ".join(card.members or [card.algorithm]),
    }


def run_autogluon(table, folder, python):
    words = [Path(__file__).with_name("peers.py"), "autogluon", folder, BUDGETS["autogluon"], table.kind, table.column]
    subprocess.run([python, *map(str, words)], check=True, capture_output=True)
    found = np.load(folder / "peer.npz")
    return {"answers": found["answers"], "seconds": found["seconds"]}


def summarise(results):
    races = results[results.contender == "race"].set_index("table")
    peer = results[results.contender == "autogluon"].set_index("table").loss
    for kind, own in [("all", races), *races.groupby("kind")]:
        promised = own.loss / own.expected
        print(f"{kind}: {len(own)} tables, the relation seen on {own.sees_it.sum()}, longest {own.seconds.max():.1f} s")
        print(f"  true loss over promised: median {promised.median():.2f}, worst {promised.max():.2f}")
        widths = ((own.high - own.low) / 2 / own.expected).median()
        print(f"  in the range on {own.loss.between(own.low, own.high).sum()}, whose median half-width is {widths:.0%}")
        if len(ratios := (own.loss / peer).dropna()):
            mean = np.exp(np.log(ratios).mean())
            print(f"  against AutoGluon on {len(ratios)}: median {ratios.median():.2f}, geometric mean {mean:.2f}")


def main(results, manifests, peers, only, tuning, core):
    os.sched_setaffinity(0, [core])
    found = pd.read_csv(results).to_dict("records") if results.exists() else []
    for table in listed(manifests, tuning).itertuples():
        done = {row["contender"] for row in found if row["table"] == table.name}
        for name in (name for name in only or BUDGETS if name not in done):
            train, test = cut(table)
            with tempfile.TemporaryDirectory() as scratch:
                folder = Path(scratch)
                train.to_parquet(folder / "train.parquet", index=False)
                test.to_parquet(folder / "test.parquet", index=False)
                row = run_metal(table, folder, test) if name == "race" else run_autogluon(table, folder, peers)
            loss = loss_of(row.pop("answers"), test.target.to_numpy())
            found.append({"table": table.name, "kind": table.kind, "contender": name, "loss": loss} | row)
            pd.DataFrame(found).to_csv(results, index=False)
    if "race" in (row["contender"] for row in found):
        summarise(pd.read_csv(results))


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("results", type=Path)
    parser.add_argument("manifests", type=Path, nargs="+")
    parser.add_argument("--peers", default=sys.executable)
    parser.add_argument("--only", action="append", choices=list(BUDGETS))
    parser.add_argument("--tuning", action="store_true", help="Take the other half of the tables.")
    parser.add_argument("--core", type=int, default=0)
    warnings.simplefilter("ignore")
    main(**vars(parser.parse_args()))
