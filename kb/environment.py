"""The machine and libraries that a measurement was taken with."""

import hashlib
import platform
import time
from collections.abc import Mapping, Sequence
from contextlib import suppress
from functools import cache
from importlib.metadata import PackageNotFoundError, version
from pathlib import Path

import psutil

from kb.libraries import LIBRARIES, chronos

REFERENCE = "reference_seconds"


def installable(package: str) -> str:
    """The name that pip knows a package by."""
    return _distributions(package)[0]


@cache
def library_version(package: str) -> str:
    """A package's version, without importing it; empty if it is not installed."""
    for distribution in _distributions(package):
        with suppress(PackageNotFoundError):
            return version(distribution)
    return ""


def versions_in_training(here: Mapping[str, str], environments: Sequence[Mapping[str, str]]) -> dict[str, str]:
    """For each package of `here`, its version in the environments of the workers that trained a model.

    Where the workers disagree, one that differs from this machine's is given, so that loading checks the model.
    """
    versions = dict(here)
    for package, own_version in here.items():
        distributions = _distributions(package)
        theirs = [environment[name] for environment in environments for name in distributions if name in environment]
        versions[package] = next((other for other in theirs if other != own_version), own_version)
    return versions


@cache
def this_environment() -> dict[str, str]:
    return this_machine() | {REFERENCE: f"{reference_seconds():.4g}"}


@cache
def reference_seconds() -> float:
    """The CPU time of a fixed mix of what training does: growing trees, multiplying matrices and running Python."""
    import numpy as np
    from sklearn.tree import DecisionTreeRegressor
    from threadpoolctl import threadpool_limits

    rows = np.random.RandomState(0).normal(size=(1_500, 10))

    def once() -> float:
        start = time.thread_time()
        DecisionTreeRegressor(random_state=0).fit(rows, rows.sum(axis=1))
        np.linalg.eigh(np.tanh(rows[:150] @ rows[:150].T))
        sorted(str(number * number) for number in range(10_000))
        return time.thread_time() - start

    with threadpool_limits(1):
        return min(once() for _ in range(7))  # a busy machine only ever adds time


@cache
def this_machine() -> dict[str, str]:
    found = {
        "processor": _processor(),
        "cores": str(psutil.cpu_count()),
        "memory": f"{psutil.virtual_memory().total / 2**30:.0f} GiB",
        "system": f"{platform.system()} {platform.machine()}",
        "python": platform.python_version(),
    }
    for library in ("numpy", "scipy", *(name for each in LIBRARIES.values() for name in each.distributions)):
        with suppress(PackageNotFoundError):
            found[library] = version(library)
    return found


def environment_id(environment: Mapping[str, str]) -> str:
    """A short digest of the machine and its libraries. It leaves out the reference time, which varies between runs."""
    machine = {name: value for name, value in environment.items() if name != REFERENCE}
    return "env-" + hashlib.blake2b(repr(machine).encode(), digest_size=4).hexdigest()


def _distributions(package: str) -> tuple[str, ...]:
    if package == chronos.PACKAGE:
        return (chronos.DISTRIBUTION,)
    return LIBRARIES[package].distributions if package in LIBRARIES else (package,)


def _processor() -> str:
    with suppress(OSError):  # `platform` names only the architecture on Linux
        for line in Path("/proc/cpuinfo").read_text().splitlines():
            if line.startswith("model name"):
                return line.partition(":")[2].strip()
    return platform.processor() or platform.machine()
