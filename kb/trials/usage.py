"""The CPU time and the memory of a process together with all that it has started."""

import ctypes
import sys
import time
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import TypeVar

import psutil

from kb.trials.sharing import Shared

T = TypeVar("T")

_CLOCK_NOISE = 0.02 if sys.platform == "win32" else 0.002  # Windows counts CPU time in steps of 16 ms
_LEAST_MEMORY = 1e6  # less is the allocator's noise
_RESET_THE_PEAK = "5"


def time_work(work: Callable[[], T], *, repeat: bool) -> tuple[T, float]:
    """The work's result and its CPU seconds. With `repeat`, a short one is timed over several calls."""
    children_before = child_cpu_seconds()
    start = _own_seconds()
    calls = 0
    while True:
        result = work()
        calls += 1
        spent = _own_seconds() - start
        if not repeat or spent >= _CLOCK_NOISE:
            return result, (spent + max(child_cpu_seconds() - children_before, 0)) / calls


@contextmanager
def memory_growth() -> Iterator[dict[str, float]]:
    """Yields a dict of costs, which on Linux gains `train_memory`: the bytes that the block's peak added."""
    costs: dict[str, float] = {}
    before = None
    if sys.platform == "linux":
        with suppress(OSError, AttributeError):
            ctypes.CDLL(None).malloc_trim(0)  # or what an earlier fit has freed would hide this one's growth
            Path("/proc/self/clear_refs").write_text(_RESET_THE_PEAK)
            before = _peak_bytes()
    yield costs
    if before is not None:
        costs["train_memory"] = max(_peak_bytes() - before, _LEAST_MEMORY)


def cpu_seconds(processes: Iterable[psutil.Process]) -> float:
    """The total CPU seconds of these processes, and of their children that have ended."""
    return _total(processes, lambda process: sum(process.cpu_times()[:4]))


def resident_bytes(processes: Iterable[psutil.Process]) -> float:
    return _total(processes, lambda process: process.memory_info().rss)


def is_any_running(processes: Iterable[psutil.Process]) -> bool:
    return _total(processes, lambda process: process.status() == psutil.STATUS_RUNNING) > 0


def child_cpu_seconds() -> float:
    """The CPU time of all that this process has started, ended or not."""
    process = psutil.Process()
    return sum(process.cpu_times()[2:4]) + cpu_seconds(descendants(process))


def descendants(process: psutil.Process) -> list[psutil.Process]:
    """All processes that this one has started. On Linux, a quick check for none spares a search of all processes."""
    with suppress(OSError):
        lists = [path.read_text() for path in Path(f"/proc/{process.pid}/task").glob("*/children")]
        if lists and not any(lists):
            return []
    return process.children(recursive=True)


def _total(processes: Iterable[psutil.Process], measure: Callable[[psutil.Process], float]) -> float:
    """The sum of a measure over those of the processes that still exist."""
    total = 0.0
    for process in processes:
        with suppress(psutil.Error):  # it has just ended
            total += measure(process)
    return total


def _own_seconds() -> float:
    """This process's CPU seconds, plus those that `Shared` has spared, so that each algorithm bears its full cost."""
    return time.process_time() + Shared.spared_seconds


def _peak_bytes() -> float:
    return 1024 * float(Path("/proc/self/status").read_text().partition("VmHWM:")[2].split()[0])
