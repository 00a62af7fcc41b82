"""Peak memory and CPU time of `metal predict` as the file grows tenfold, and the time for one row from Python.

python tests/benchmarks/predict.py PATH/TO/bank_marketing.parquet
"""

import os
import subprocess
import sys
import tempfile
import timeit
from pathlib import Path

SIZES = (100_000, 1_000_000)
KINDS = (("csv", "csv"), ("csv", "json"), ("parquet", "csv"))


def run(*words):
    """CPU seconds and peak megabytes."""
    process = subprocess.Popen([sys.executable, *map(str, words)], stderr=subprocess.DEVNULL)
    _, status, usage = os.wait4(process.pid, 0)
    assert status == 0, words
    return usage.ru_utime + usage.ru_stime, usage.ru_maxrss / 1e3


def prepare(source, folder):
    import pandas as pd

    import kb

    rows = pd.read_parquet(source)
    for size in SIZES:
        drawn = rows.sample(size, replace=True, random_state=0, ignore_index=True)
        drawn.to_csv(folder / f"{size}.csv", index=False)
        drawn.to_parquet(folder / f"{size}.parquet")
    model = kb.fit(rows, algorithm="logistic_regression", output=folder / "model", kb=folder / "metal.db")
    row = rows[:1].to_dict("list")
    print(f"One row from Python: {10 * min(timeit.repeat(lambda: model.predict(row), number=100)):.1f} ms")


def main(source, folder):
    run(__file__, source, folder)  # in another process, since a child's peak memory starts at its parent's
    print("| In | Out | Rows | CPU seconds | Peak MB |\n|---|---|---|---|---|")
    for given, written in KINDS:
        for size in SIZES:
            words = ["predict", folder / "model", folder / f"{size}.{given}", "-o", folder / f"out.{written}"]
            seconds, memory = run("-m", "metal_tui", "--kb", folder / "metal.db", *words)
            print(f"| {given} | {written} | {size:,} | {seconds:.1f} | {memory:.0f} |", flush=True)


if __name__ == "__main__":
    match sys.argv[1:]:
        case [parquet, prepared]:
            prepare(parquet, Path(prepared))
        case [parquet]:
            with tempfile.TemporaryDirectory() as scratch:
                main(parquet, Path(scratch))
        case _:
            sys.exit(__doc__)
