"""The time and the memory of a default `metal fit` on many weekly series, with a known-ahead price.

python -m tests.benchmarks.panel_scale 2500 10000 [-- FLAGS OF FIT]

CPU seconds are those of the command and its workers. Memory is the peak of their sum, with shared pages counted once.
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

N_WEEKS = 150
POLL_SECONDS = 0.5


def make_sales(n_series):
    random = np.random.default_rng(0)
    weeks = np.arange(N_WEEKS)
    shape = (n_series, N_WEEKS)
    prices = np.where(random.random(shape) < 0.1, 0.8, 1.0) * random.integers(2, 20, (n_series, 1))
    seasons = 1 + 0.3 * np.sin(2 * np.pi * (weeks / 52 + random.random((n_series, 1))))
    levels = np.exp(random.normal(3, 1, (n_series, 1)) + random.normal(0, 0.03, shape).cumsum(axis=1))
    means = levels * seasons * (prices / prices.max(axis=1, keepdims=True)) ** -2
    series = np.repeat(np.arange(n_series), N_WEEKS)
    return pd.DataFrame(
        {
            "week": np.tile(pd.date_range("2022-01-03", periods=N_WEEKS, freq="7D"), n_series),
            "store": np.char.add("s", (series // 100).astype(str)),
            "item": np.char.add("i", (series % 100).astype(str)),
            "price": prices.ravel().round(2),
            "units": random.poisson(means).ravel(),
        }
    )


def measure(command):
    """The command's wall seconds, its CPU seconds, and its peak of memory in bytes."""
    started = time.monotonic()
    process = psutil.Popen(command, stdout=subprocess.DEVNULL)
    seconds = {}
    peak = 0
    while process.poll() is None:
        with suppress(psutil.Error):
            family = [process, *process.children(recursive=True)]
            seconds |= {each.pid: sum(each.cpu_times()[:2]) for each in family}
            peak = max(peak, sum(each.memory_full_info().pss for each in family))
        time.sleep(POLL_SECONDS)
    assert process.returncode == 0
    return time.monotonic() - started, sum(seconds.values()), peak


def main(arguments):
    cut = arguments.index("--") if "--" in arguments else len(arguments)
    print("series  wall s  CPU s    GB  file MB")
    for n_series in map(int, arguments[:cut]):
        with tempfile.TemporaryDirectory() as name:
            folder = Path(name)
            make_sales(n_series).to_csv(folder / "sales.csv", index=False)
            goal = ["--target", "units", "--horizon", "8 weeks", "-o", folder / "model.metal"]
            fit = ["metal", "--kb", folder / "kb.db", "fit", folder / "sales.csv"]
            wall, cpu, peak = measure([*fit, *goal, *arguments[cut + 1 :]])
            size = (folder / "model.metal").stat().st_size
        print(f"{n_series:6}  {wall:6.0f}  {cpu:5.0f}  {peak / 1e9:4.1f}  {size / 1e6:7.1f}", flush=True)


if __name__ == "__main__":
    main(sys.argv[1:])
