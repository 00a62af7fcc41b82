"""Help for tests that start the real program."""

import sys
import time
from pathlib import Path

import psutil

ROOT = Path(__file__).parents[1]
METAL = [sys.executable, "-m", "metal_tui"]


def wait_for(condition, patience=180):
    deadline = time.monotonic() + patience
    while not (found := condition()):
        assert time.monotonic() < deadline, "it never happened"
        time.sleep(0.05)
    return found


def is_gone(pid):
    try:
        return psutil.Process(pid).status() == psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return True


def waiting_pids(gate):
    return [int(path.name) for path in gate.iterdir() if path.name.isdigit()]
