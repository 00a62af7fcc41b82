"""What reading costs: `python tests/benchmarks/reading.py [row | stream | large] [--rows N]`, from the project's root.

Each figure of memory or processor time comes from a fresh process.
"""

import argparse
import gzip
import os
import shutil
import sqlite3
import statistics
import subprocess
import sys
import tempfile
import time
from contextlib import closing
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
from pyarrow import csv

ROOT = Path(__file__).parents[2]
sys.path.insert(0, str(ROOT))

from kb.reading.applying import NewRows  # noqa: E402
from kb.reading.load import read_table  # noqa: E402
from kb.types.request import DataRequest  # noqa: E402

ADVISE = """
import contextlib, os
from metal_tui.cli import main
sys.argv[1:] = ["advise", sys.argv[1], "-o", os.devnull]
with contextlib.suppress(SystemExit):
    main()
"""
REPORT = """
peak = next(line.split()[1] for line in open("/proc/self/status") if line.startswith("VmHWM"))
print(f"{time.process_time():.1f} s, {int(peak) / 1000:.0f} MB")
"""
STREAM = """
from kb.types.request import DataRequest
from kb.reading.applying import NewRows
from kb.reading.load import read_table
for _ in NewRows(read_table(DataRequest(sys.argv[2])).reading, sys.argv[1], keep=["n0"]):
    pass
"""


def made_up(rows: int, seed: int = 0) -> pd.DataFrame:
    """Sixteen attributes and a target: seven decimals, three whole numbers, five categories and a date."""
    random = np.random.RandomState(seed)
    columns = {f"n{at}": random.normal(50, 20, rows).round(5) for at in range(7)}
    columns |= {f"w{at}": random.randint(0, 10 ** (at + 2), rows) for at in range(3)}
    columns |= {f"c{at}": random.choice([f"level {n}" for n in range(3 + 9 * at)], rows) for at in range(5)}
    columns["day"] = np.datetime64("2020-01-01") + random.randint(0, 1500, rows)
    return pd.DataFrame(columns | {"y": random.choice(["yes", "no"], rows)})


def write_csv(path: Path, rows: int) -> Path:
    with path.open("wb") as file:
        for start in range(0, rows, 100_000):
            part = pa.table(made_up(min(100_000, rows - start), start).astype({"day": "date32[pyarrow]"}))
            csv.write_csv(part, file, csv.WriteOptions(include_header=not start, quoting_style="none"))
    return path


def cost(code: str, *paths: Path | str, piped: bytes = b"") -> str:
    command = [sys.executable, "-c", f"import sys, time\n{code}{REPORT}", *map(str, paths)]
    return subprocess.run(command, cwd=ROOT, check=True, input=piped, stdout=subprocess.PIPE).stdout.decode().strip()


def one_row() -> None:
    frame = made_up(500)
    reading = read_table(DataRequest("frame"), frame).reading
    row = frame[:1]
    forms = {"frame": row, "dict": row.to_dict("list"), "dict of text": row.astype(str).to_dict("list")}
    for name, data in forms.items():
        seconds = []
        for _ in range(300):
            start = time.perf_counter()
            list(NewRows(reading, data))
            seconds.append(time.perf_counter() - start)
        print(f"one row, {name}: {1000 * statistics.median(seconds):.2f} ms")


def stream(folder: Path, most: int) -> None:
    training = write_csv(folder / "training.csv", 500)
    for rows in (most // 10, most):
        text = write_csv(folder / f"{rows}.csv", rows)
        with text.open("rb") as source, gzip.open(folder / "new.csv.gz", "wb", compresslevel=1) as packed:
            shutil.copyfileobj(source, packed)
        made_up(rows).to_parquet(folder / "new.parquet")
        with closing(sqlite3.connect(folder / "new.db")) as connection:
            made_up(rows).to_sql("new", connection, index=False, if_exists="replace", chunksize=100_000)
        for path in (text, folder / "new.csv.gz", folder / "new.parquet", folder / "new.db"):
            print(f"{rows:,} new rows, {path.suffix}: {cost(STREAM, path, training)}")
        print(f"{rows:,} new rows, a pipe: {cost(STREAM, '-', training, piped=text.read_bytes())}")


def large(folder: Path, rows: int) -> None:
    path = write_csv(folder / "large.csv", rows)
    print(f"{rows:,} rows, {path.stat().st_size / 1e6:,.0f} MB")
    os.environ["METAL_KB"] = str(folder / "metal.db")
    cost(ADVISE, write_csv(folder / "first.csv", 500))  # the first use fills the knowledge base
    print("metal advise:", cost(ADVISE, path))
    print("pandas.read_csv:", cost("import pandas; pandas.read_csv(sys.argv[1])", path))


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("what", choices=["row", "stream", "large"])
    parser.add_argument("--rows", type=int, default=1_000_000)
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        if arguments.what == "row":
            one_row()
        else:
            {"stream": stream, "large": large}[arguments.what](Path(scratch), arguments.rows)
