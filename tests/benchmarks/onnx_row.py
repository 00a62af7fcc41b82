"""One row through a race's ONNX file, against the same row through its .metal file and through AutoGluon's model.

    python tests/benchmarks/onnx_row.py PATH/TO/manifest.csv FOLDER [--only TABLE] [--tables N] [--core N]

The tables, their cuts and the race of 15 s are those of race.py, less the tables with text, which do not convert.
FOLDER keeps each model, so that a second run only converts and times. Run the first with nothing else running, or the
races find smaller blends. AutoGluon's times are read from race.csv, so that ratio holds only on that file's machine.
"""

import argparse
import os
import sys
import tempfile
import time
import warnings
from pathlib import Path

from race import BUDGETS, LARGE, chosen_tables, cut, metal, prepare

N_ROWS = 50  # all different, so that each reaches other leaves, as real rows do
TARGET_SECONDS = 1e-3
TARGET_RATIO = 100


def raced_model(table, manifest, folder):
    import kb

    path = folder / f"{table.name}.metal"
    if not path.exists():
        budget = BUDGETS["race_15"] * (4 if table.rows > LARGE else 1)
        with tempfile.TemporaryDirectory() as scratch:
            prepare(table, manifest, Path(scratch))
            metal(table, Path(scratch), ["-m", "metal_tui"], "fit", "-o", path, "--budget", budget)
    return kb.load_model(path)


def median_seconds(answer):
    """The median CPU time of `answer` for one row's slice."""
    import numpy as np

    seconds = []
    for at in range(N_ROWS):
        start = time.process_time()
        answer(slice(at, at + 1))
        seconds.append(time.process_time() - start)
    return np.median(seconds)


def measured(model, rows, path):
    """The figures of one model. Both times include cutting the row out of the table."""
    from kb.conversion.runtime import open_session
    from tests.converting import as_inputs, difference

    start = time.process_time()
    conversion = model.convert(path)
    converting = time.process_time() - start
    session = open_session(path.read_bytes())
    inputs = as_inputs(rows, conversion)
    predict = model.predict_proba if conversion.classes else model.predict
    return {
        "members": len(model.predictor.pipelines),
        "columns": len(inputs),
        "MB": conversion.size / 1e6,
        "converting_s": converting,
        "difference": difference(model, rows, session.run(None, inputs)),
        "metal_ms": 1e3 * median_seconds(lambda row: predict(rows[row])),
        "onnx_ms": 1e3 * median_seconds(lambda row: session.run(None, {name: inputs[name][row] for name in inputs})),
    }


def main(manifest, folder, only, tables, core):
    import pandas as pd

    from solver.errors import MetalError

    os.sched_setaffinity(0, [core])
    folder.mkdir(exist_ok=True)
    stored = pd.read_csv(Path(__file__).with_name("race.csv")).query("contender == 'autogluon'").set_index("table")
    chosen = chosen_tables(manifest, tuning=False).query("kind != 'text'")
    found = {}
    for table in (chosen[chosen.name.isin(only)] if only else chosen)[:tables].itertuples():
        model = raced_model(table, manifest, folder)
        try:
            found[table.name] = measured(model, cut(table, manifest)[1].iloc[:, :-1], folder / f"{table.name}.onnx")
        except MetalError as error:
            print(f"{table.name}: {error}")
    results = pd.DataFrame.from_dict(found, orient="index")
    results["metal/onnx"] = results.metal_ms / results.onnx_ms
    results["autogluon/onnx"] = 1e3 * stored.latency / results.onnx_ms
    print(pd.concat([results, results.median().to_frame("median").T]).to_string(float_format="{:.3g}".format))
    n_quick = (results.onnx_ms < 1e3 * TARGET_SECONDS).sum()
    n_sooner = (results["autogluon/onnx"] >= TARGET_RATIO).sum()
    print(f"Of {len(results)} files, {n_quick} take under {1e3 * TARGET_SECONDS:g} ms for a row,", end=" ")
    print(f"and {n_sooner} answer at least {TARGET_RATIO} times sooner than AutoGluon's model.")


if __name__ == "__main__":
    os.environ |= dict.fromkeys(("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS"), "1")
    sys.path.append(str(Path(__file__).parents[2]))  # for the tests' way to make a file's inputs
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("manifest", type=Path)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--only", action="append", metavar="TABLE")
    parser.add_argument("--tables", type=int, help="Take only the first so many.")
    parser.add_argument("--core", type=int, default=0)
    with warnings.catch_warnings(action="ignore"):
        main(**vars(parser.parse_args()))
