"""The CPU time and the memory of a process together with all that it has started."""

from collections.abc import Callable, Iterable
from contextlib import suppress

import psutil


def cpu_seconds(processes: Iterable[psutil.Process]) -> float:
    """With that of their children which have ended."""
    return _total(processes, lambda process: sum(process.cpu_times()[:4]))


def resident_bytes(processes: Iterable[psutil.Process]) -> float:
    return _total(processes, lambda process: process.memory_info().rss)


def is_any_running(processes: Iterable[psutil.Process]) -> bool:
    return _total(processes, lambda process: process.status() == psutil.STATUS_RUNNING) > 0


def childrens_seconds() -> float:
    """The CPU time of all that this process has started, ended or not."""
    process = psutil.Process()
    return sum(process.cpu_times()[2:4]) + cpu_seconds(process.children(recursive=True))


def _total(processes: Iterable[psutil.Process], measure: Callable[[psutil.Process], float]) -> float:
    total = 0.0
    for process in processes:
        with suppress(psutil.Error):  # it has just ended
            total += measure(process)
    return total
