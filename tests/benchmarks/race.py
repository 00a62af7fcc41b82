"""METAL's first pick and its race against default CatBoost, a fixed list, FLAML and AutoGluon, on one core each.

    python tests/benchmarks/race.py PATH/TO/manifest.csv RESULTS.csv [--peers PYTHON] [--only NAME] [--tuning]

Each table is cut into two thirds to learn from and a third to judge on, by log loss or RMSE, and its family is taken
out of the knowledge base. Above 20,000 rows every budget is four times as long. All of it takes about two hours,
with nothing else running, and goes on from what RESULTS.csv holds; race.csv, beside this file, has the rows behind
the manual's figures. Run it from a plain install with compiled modules, or METAL starts late. PYTHON is that of
an environment with the peers:

    pip install "flaml[automl]" "autogluon.tabular[lightgbm,catboost,fastai]"
"""

import argparse
import os
import shutil
import subprocess
import sys
import tempfile
import time
import warnings
import zlib
from dataclasses import replace
from functools import cache
from pathlib import Path

BUDGETS = {
    "catboost": 0,
    "fixed_list": 10,  # CPU seconds of training, which is about what 15 s leave
    "first_pick": 0,
    "booster": 0,  # LightGBM, by name
    "race_15": 15,
    "all_cores_15": 15,
    "unfocused_15": 15,
    "flaml": 20,
    "autogluon": 60,
    "race_60": 60,
}
PEERS = ("catboost", "fixed_list", "flaml", "autogluon")
CORES = os.sched_getaffinity(0)
LARGE = 20_000
MOST_CLASSES = 5  # of a large table; with 18, default CatBoost had not finished after 12 minutes
QUOTAS = {"large": 2, "text": 2, "plain": 12}  # for each task


def chosen_tables(manifest, tuning):
    """By a checksum, and one of each family."""
    import pandas as pd

    listed = pd.read_csv(manifest).fillna({"notes": ""})
    listed["order"] = [zlib.crc32(family.encode()) for family in listed.family]
    listed = listed[(listed.order % 2 != tuning) & listed.rows.between(300, 100_000)].sort_values("order")
    listed = listed[~((listed.rows > LARGE) & (listed.classes > MOST_CLASSES))]
    listed["kind"] = [
        "text" if "Text: " in row.notes else "large" if row.rows > LARGE else "plain" for row in listed.itertuples()
    ]
    listed = listed.drop_duplicates("family")
    return listed[listed.groupby(["task", "kind"]).cumcount() < listed.kind.map(QUOTAS)]


def cut(table, manifest):
    """The rows to learn from, and those to judge on."""
    import pandas as pd
    from sklearn.model_selection import train_test_split

    rows = pd.read_parquet(manifest.parent / table.file).dropna(subset=table.target).drop_duplicates()
    target, classifies = rows.pop(table.target), table.task == "classification"
    if classifies:
        target = target[target.map(target.value_counts()).astype(int) >= 6]
    rows = rows.loc[target.index].assign(target=pd.factorize(target)[0] if classifies else target.astype(float))
    return train_test_split(rows, test_size=1 / 3, random_state=0, stratify=rows.target if classifies else None)


def without_family(base, table):
    from kb.types.metrics import metrics_of

    for record in base.engine(metrics_of(table.task)[0]).knowledge.records:
        if record.family == table.family:
            base.forget(record.name)
    base.fresh_engine(metrics_of(table.task)[0])
    return base


def prepare(table, manifest, folder, *, for_metal=True):
    """Write the cut and, for METAL, a knowledge base that lacks the family."""
    from kb.service import KnowledgeBase

    parts = cut(table, manifest)
    for name, part in zip(("train", "test"), parts, strict=True):
        part.to_parquet(folder / f"{name}.parquet", index=False)
    if for_metal:
        without_family(KnowledgeBase(folder / "metal.db"), table)
        metal(table, folder, ["-m", "metal_tui"], "advise")  # this fills the cache, as any earlier use would have
    return parts[1]


def metal(table, folder, program, command, *options):
    metric = "log_loss" if table.task == "classification" else "rmse"
    words = [*program, "--kb", folder / "metal.db", command, folder / "train.parquet", *options, "--no-save"]
    words += ["--task", table.task, "--profile", "accuracy", "--metric", metric, "--group", ""]
    subprocess.run([sys.executable, *map(str, words)], check=True, capture_output=True)


def run_metal(contender, table, budget, folder, test):
    from peers import latency

    import kb

    program = [__file__, "unfocused" if "unfocused" in contender else "timed", folder / "training"]
    options = {"booster": ["lightgbm"], "all_cores_15": ["--jobs", len(CORES)]}.get(contender, [])
    start = time.perf_counter()
    metal(table, folder, program, "fit", *options, "-o", folder / "model", *(["--budget", budget] if budget else []))
    seconds, model, rows = time.perf_counter() - start, kb.load_model(folder / "model"), test.iloc[:, :-1]

    def predict(some):
        return (
            model.predict_proba(some)[:, model.classes_.argsort()]
            if hasattr(model, "classes_")
            else model.predict(some)
        )

    low, high = model.card.expected_range
    facts = {"expected": model.card.expected, "low": low, "high": high}
    facts["training"] = float((folder / "training").read_text())
    facts["model"] = " ".join(model.card.members or [model.card.algorithm])
    return {"answers": predict(rows), "seconds": seconds, "latency": latency(predict, rows), **facts}


def run_peer(contender, python, budget, folder):
    import numpy as np

    words = [python, Path(__file__).with_name("peers.py"), contender, folder, str(budget)]
    subprocess.run(words, check=True, capture_output=True)
    return dict(np.load(folder / "peer.npz"))


def loss_of(answers, truth):
    import numpy as np

    if answers.ndim == 1:
        return np.sqrt(np.mean((answers - truth) ** 2))
    return -np.log(np.maximum(answers[np.arange(len(truth)), truth], 1e-6)).mean()


def summarise(results):
    import numpy as np

    losses, seconds, latencies, expected, budgets = (
        results.pivot(index="table", columns="contender", values=figure).astype(float)
        for figure in ("loss", "seconds", "latency", "expected", "budget")
    )

    def ratio(ours, theirs):
        logs = np.log(ours / theirs).dropna()
        mean, median, rest = np.exp([logs.mean(), logs.median(), logs.drop(logs.abs().nlargest(2).index).mean()])
        robust = f"median {median:.3f}, {rest:.3f} without the two extremes, at most {np.exp(logs.max()):.3f}"
        return f"{mean:.3f} ± {mean * logs.sem():.3f}, {robust}, lower on {(logs < 0).sum()} of {len(logs)}"

    for name in (name for name in BUDGETS if name in losses):
        print(f"{name}: {seconds[name].mean():.0f} s")
        for rival in (rival for rival in (*PEERS, "unfocused_15") if rival in losses and rival != name):
            print(f"  loss against {rival}: {ratio(losses[name], losses[rival])}")
        if name.startswith("race"):
            allowed = budgets[name] + np.maximum(budgets[name] / 10, 2)
            print(f"  over its budget on {(seconds[name] > allowed).sum()} tables")
            print(f"  expected loss against the true one: {ratio(expected[name], losses[name])}")
            own = results[results.contender == name]
            outside = ((own.seconds - own.training) / own.budget)[own.budget == BUDGETS[name]]
            print(
                f"  outside training: {outside.median():.0%} of the budget in the median, {outside.max():.0%} at most"
            )
            print(f"  budget used: {(own.seconds / own.budget).median():.0%} in the median")
            print(f"  true loss in the stated range on {own.loss.between(own.low, own.high).sum()} of {len(own)}")
            if "autogluon" in latencies:
                print(f"  AutoGluon's time for one row against ours: {ratio(latencies.autogluon, latencies[name])}")


def main(manifest, results, peers, only, tuning, tables, core, part, models):
    import pandas as pd

    os.sched_setaffinity(0, [core])
    number, count = map(int, part.split("/"))
    found = pd.read_csv(results).to_dict("records") if results.exists() else []
    for table in list(chosen_tables(manifest, tuning).itertuples())[number - 1 :: count][:tables]:
        done = {row["contender"] for row in found if row["table"] == table.name}
        if not (due := [name for name in only or BUDGETS if name not in done]):
            continue
        with tempfile.TemporaryDirectory() as scratch:
            test = prepare(table, manifest, folder := Path(scratch), for_metal=not set(due) <= set(PEERS))
            for name in due:
                os.sched_setaffinity(0, CORES if name == "all_cores_15" else [core])
                budget = BUDGETS[name] * (4 if table.rows > LARGE else 1)
                row = (
                    run_peer(name, peers, budget, folder)
                    if name in PEERS
                    else run_metal(name, table, budget, folder, test)
                )
                if models and name.endswith("_15"):
                    shutil.copy(folder / "model", models / f"{table.name}.metal")
                loss = loss_of(row.pop("answers"), test.target.to_numpy())
                found.append(
                    {"table": table.name, "contender": name, "loss": loss, "budget": budget, "expected": None} | row
                )
                pd.DataFrame(found).to_csv(results, index=False)
    summarise(pd.read_csv(results))


def note_training_seconds(path):
    """Have the CPU seconds that the workers spend on fits written there. Their other work is not counted."""
    from kb.workers.supervisor import Supervisor

    run = Supervisor.run
    fits = []

    def timed_run(supervisor, material, job, on_fold, cancelled):
        marks = []  # a stage is a fit or a test, in turn

        def cpu_seconds():
            return sum(supervisor._child.process.cpu_times()[:2])

        def on_stage(fold):
            marks.append((cpu_seconds(), time.perf_counter()))
            on_fold(fold)

        try:
            return run(supervisor, material, job, on_stage, cancelled)
        finally:
            fits.extend(end[0] - start[0] for start, end in zip(marks[::2], marks[1::2], strict=False))
            if len(marks) % 2:  # a final training, or a fit that was given up with its worker
                fits.append(cpu_seconds() - marks[-1][0] if supervisor._child else time.perf_counter() - marks[-1][1])
            path.write_text(str(sum(fits)))

    Supervisor.run = timed_run


def weigh_all_datasets_alike():
    from kb.service import advising

    def everyone(advice, own_id, engine, earlier):
        return replace(advice, basis=dict.fromkeys(engine.knowledge.index, 1 / len(engine.knowledge)))

    advising.with_neighbours = everyone


def run_the_program(manner, path):
    """It is patched only once it has started its worker, so that its budget counts its own imports."""
    from metal_tui.cli import main

    @cache
    def patch():
        note_training_seconds(Path(path))
        if manner == "unfocused":
            weigh_all_datasets_alike()

    os.register_at_fork(after_in_parent=patch)
    del sys.argv[1:3]
    main()


if __name__ == "__main__":
    os.environ |= dict.fromkeys(("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS"), "1")
    if sys.argv[1:2] in (["timed"], ["unfocused"]):
        run_the_program(*sys.argv[1:3])
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("manifest", type=Path)
    parser.add_argument("results", type=Path)
    parser.add_argument("--peers", default=sys.executable)
    parser.add_argument("--only", action="append", choices=list(BUDGETS))
    parser.add_argument("--tuning", action="store_true", help="Take the other half of the families.")
    parser.add_argument("--tables", type=int, help="Take only the first so many.")
    parser.add_argument("--core", type=int, default=0)
    parser.add_argument("--part", default="1/1", help="Take only this part of the tables.")
    parser.add_argument("--models", type=Path, help="Keep the models of 15 s in this folder, for onnx_row.py.")
    with warnings.catch_warnings(action="ignore"):
        main(**vars(parser.parse_args()))
