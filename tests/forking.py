"""Processes that are forked from a server which has imported the libraries, and so start in milliseconds, not seconds.

Each takes on this process's folder, path and variables as they are when it starts, as a fresh interpreter would.
"""

import multiprocessing
import os
from multiprocessing import forkserver

import psutil

from kb.workers import launching, worker_process

FORKS = multiprocessing.get_context("forkserver")
FORKS.set_forkserver_preload(["pytest", __name__, "kb.service.delivering", "kb.characteristics.characterise"])


def start_server():
    """It starts by itself when first needed, but cannot while an app has replaced the standard streams."""
    forkserver.ensure_running()


def start_process(function, *arguments):
    """A started `multiprocessing.Process`. The function must be of a module that can be imported."""
    process = FORKS.Process(target=_call_with_variables, args=(dict(os.environ), function, arguments))
    process.daemon = True  # or the run would wait at its end for one that a failed test has left
    process.start()
    return process


def fork_worker():
    """Stands in for `launching.spawned`."""
    worker_reads, parent_writes = FORKS.Pipe(duplex=False)
    parent_reads, worker_writes = FORKS.Pipe(duplex=False)
    with worker_reads, parent_writes, parent_reads, worker_writes:
        process = _ForkedProcess(start_process(_serve, worker_reads, worker_writes))
        requests = os.fdopen(os.dup(parent_writes.fileno()), "wb")
        replies = os.fdopen(os.dup(parent_reads.fileno()), "rb")
    return launching.Child(process, requests, replies)


class _ForkedProcess(psutil.Process):
    """It is the server's child, so only the server can tell how it ended."""

    def __init__(self, forked):
        super().__init__(forked.pid)
        self._forked = forked

    def wait(self, timeout=None):
        self._forked.join(timeout)
        if self._forked.exitcode is None:
            raise psutil.TimeoutExpired(timeout)
        return self._forked.exitcode


def _call_with_variables(variables, function, arguments):
    os.environ.clear()
    os.environ.update(variables)
    function(*arguments)


def _serve(requests, replies):
    os.setsid()
    os.dup2(requests.fileno(), 0)
    os.dup2(replies.fileno(), 1)
    os.dup2(os.open(os.devnull, os.O_WRONLY), 2)
    requests.close()
    replies.close()
    worker_process.main()
