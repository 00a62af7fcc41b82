"""Start a worker process: afresh, or as a copy of this one, which spares it the import of the libraries."""

import os
import subprocess
import sys
from dataclasses import dataclass
from typing import IO

import psutil
from threadpoolctl import threadpool_limits

_ONE_THREAD = dict.fromkeys(("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS"), "1")


@dataclass(frozen=True)
class Child:
    """A started worker and its pipes. It is in a process group of its own, since Ctrl+C is the parent's to handle.

    In a virtual environment on Windows, `process` is a launcher, and the worker is its child.
    """

    process: psutil.Process
    requests: IO[bytes]
    replies: IO[bytes]


# Copies that wait unused. They share their memory with this process, and end with it.
spares: list[Child] = []


def replacement() -> Child:
    """A worker for the place of one that had to be killed: a spare copy, or else a fresh one."""
    try:
        return spares.pop()
    except IndexError:
        return spawned()


def spawned() -> Child:
    process = psutil.Popen(
        [sys.executable, "-P", "-m", "kb.workers.worker_process"],
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
        stderr=subprocess.DEVNULL,
        env=os.environ | _ONE_THREAD | {"PYTHONPATH": os.pathsep.join(map(os.path.abspath, sys.path))},
        start_new_session=True,
        creationflags=getattr(subprocess, "CREATE_NEW_PROCESS_GROUP", 0),  # Windows has no sessions
    )
    return Child(process, process.stdin, process.stdout)


def forked() -> Child:
    """Only for a program that has just started: a copy would inherit other threads' locks, and any data as its size."""
    from kb.workers import worker_process

    worker_reads, parent_writes = os.pipe()
    parent_reads, worker_writes = os.pipe()
    if pid := os.fork():
        os.close(worker_reads)
        os.close(worker_writes)
        return Child(psutil.Process(pid), os.fdopen(parent_writes, "wb"), os.fdopen(parent_reads, "rb"))
    try:
        os.setsid()
        os.close(parent_writes)
        os.close(parent_reads)
        for stream, target in enumerate((worker_reads, worker_writes, os.open(os.devnull, os.O_WRONLY))):
            os.dup2(target, stream)
            os.close(target)
        os.environ |= _ONE_THREAD
        threadpool_limits(1)
        worker_process.main()
    finally:
        os._exit(1)
