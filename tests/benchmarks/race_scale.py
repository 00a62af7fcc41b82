"""The race with two workers against one, and on a million rows. Nothing else should run.

python tests/benchmarks/race_scale.py jobs FILE TARGET
python tests/benchmarks/race_scale.py million
"""

import subprocess
import sys
import tempfile
import time
from contextlib import suppress
from pathlib import Path

import numpy as np
import pandas as pd
import psutil

import kb
from kb.service import KnowledgeBase
from kb.trials.held_out import unpack_fold

JOBS_BUDGET, MILLION_BUDGET = 40, 120


def metal(base, *words):
    """Seconds by the clock, and the peak gigabytes of the command and its workers together."""
    start, peak = time.perf_counter(), 0
    command = [sys.executable, "-m", "metal_tui", "--kb", base.path, *words, "--profile", "accuracy"]
    process = psutil.Popen(list(map(str, command)), stdout=subprocess.DEVNULL)
    while process.poll() is None:
        with suppress(psutil.Error):
            peak = max(peak, sum(each.memory_info().rss for each in (process, *process.children(recursive=True))))
        time.sleep(0.2)
    assert process.returncode == 0
    return time.perf_counter() - start, peak / 1e9


def training_seconds(base):
    """Of all folds that the race kept. One that was not timed counts as its algorithm's longest."""
    with base.store.read() as db:
        kept = db.execute("SELECT algorithm, result FROM held_out WHERE algorithm != 'blend'").fetchall()
    folds = [(name, unpack_fold(packed).costs.get("train_time")) for name, packed in kept]
    seconds = pd.DataFrame(folds, columns=["algorithm", "seconds"]).groupby("algorithm").seconds
    return seconds.transform(lambda each: each.fillna(each.max())).sum(), len(folds)


def jobs(folder, file, target):
    table = pd.read_parquet(file)
    table.sample(min(len(table) - 5, 5_000), random_state=0).to_csv(data := folder / "raced.csv", index=False)
    work = {}
    for count in (1, 2):
        base = KnowledgeBase(folder / f"{count}.db")
        seconds, _ = metal(base, "try", data, "--target", target, "--budget", JOBS_BUDGET, "--jobs", count)
        trained, folds = training_seconds(base)
        work[count] = trained / seconds
        print(f"--jobs {count}: {folds} folds, {trained:.1f} s of training in {seconds:.1f} s")
    print(f"Two workers do {work[2] / work[1]:.2f} times the work of one")


def made_up(rows, seed):
    """Twenty columns, and the true chance of each row's class."""
    random = np.random.RandomState(seed)
    x, region = random.normal(size=(rows, 19)).round(3), random.randint(12, size=rows)
    chance = 1 / (1 + np.exp(-(x[:, 0] * x[:, 1] + np.sin(2 * x[:, 2]) + x[:, 3:9].sum(axis=1) / 3 + region % 3 - 1)))
    table = pd.DataFrame(x).add_prefix("x").assign(region=np.char.add("r", region.astype(str)))
    return table.assign(bought=np.where(random.uniform(size=rows) < chance, "yes", "no")), chance


def million(folder):
    made_up(1_000_000, 0)[0].to_csv(data := folder / "million.csv", index=False)
    base, file = KnowledgeBase(folder / "metal.db"), folder / "model"
    seconds, peak = metal(base, "fit", data, "--metric", "log_loss", "--budget", MILLION_BUDGET, "-o", file)
    model, (new, truth) = kb.load_model(file), made_up(100_000, 1)
    print(f"{seconds:.0f} s, {peak:.2f} GB: {model.card.members or model.card.algorithm} on {model.card.rows:,} rows")
    ours = model.predict_proba(new)[:, list(model.classes_).index("yes")]
    for name, chance in {"The model": ours, "The true chances": truth, "The baseline": truth.mean()}.items():
        print(f"{name}: log loss {-np.log(np.where(new.bought == 'yes', chance, 1 - chance)).mean():.4f}")


if __name__ == "__main__":
    if sys.argv[1:2] not in (["jobs"], ["million"]):
        sys.exit(__doc__)
    with tempfile.TemporaryDirectory() as scratch:
        {"jobs": jobs, "million": million}[sys.argv[1]](Path(scratch), *sys.argv[2:])
