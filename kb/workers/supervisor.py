"""Run jobs in a worker process, and kill it when it passes a limit."""

import contextlib
import pickle
import queue
import signal
import threading
import time
from collections.abc import Callable
from dataclasses import replace
from typing import IO, Any

import psutil

from kb.environment import this_environment
from kb.trials.job import Job, Material, Outcome
from kb.trials.problem import Problem
from kb.trials.usage import cpu_seconds, descendants, is_any_running, resident_bytes
from kb.types.runs import Measurement, Status
from kb.workers.launching import Child, replacement

_POLL_SECONDS = 0.05
_FAMILY_SECONDS = 0.5  # a search for a worker's children reads the list of all processes
_START_SECONDS = 120.0  # for importing the estimator, which is not part of its fit
_LAST_WORDS_SECONDS = 2.0
_FROM_OUTSIDE = [number for number in signal.Signals if number.name in ("SIGKILL", "SIGTERM", "SIGHUP", "SIGINT")]
_KEPT_MEMORY = 0.25  # of the limit: a worker that holds more after a job is replaced
_WALL_FACTOR = 30  # a backstop where the system does not tell a sleeping process from a waiting one


class Cancelled(Exception):
    """The run was stopped from outside, so it says nothing about the algorithm."""


class Supervisor:
    """Keeps one worker alive between jobs, since starting one costs more than most fits."""

    def __init__(self, child: Child | None = None) -> None:
        self._child: Child | None = None
        self._worker: psutil.Process | None = None  # the child itself, or the process that it has launched
        self._replies: queue.Queue[Any] = queue.Queue()
        if child:
            self._adopt(child)

    def run(
        self,
        material: Material,
        job: Job,
        on_fold: Callable[[int], None] = lambda fold: None,
        cancelled: Callable[[], bool] = lambda: False,
    ) -> Outcome:
        try:
            outcome = self._watch(material, job, on_fold, cancelled)
        except (OSError, psutil.NoSuchProcess):
            outcome = self._died(job)
        except BaseException:
            self.close()
            raise
        taken = outcome.measurement
        if isinstance(material, Problem) and taken.status != "ok":
            taken = replace(taken, rows=material.size, folds=len(material.folds))
        return replace(outcome, measurement=taken, environment=this_environment())

    def close(self) -> None:
        child = self._child
        self._child = None
        if child is None:
            return
        family = [child.process]
        with contextlib.suppress(psutil.Error):
            family += child.process.children(recursive=True)
        for process in reversed(family):
            with contextlib.suppress(psutil.Error):  # it has just ended
                process.kill()
        child.process.wait()
        with contextlib.suppress(OSError):
            child.requests.close()

    def _watch(
        self, material: Material, job: Job, on_fold: Callable[[int], None], cancelled: Callable[[], bool]
    ) -> Outcome:
        child = self._child or self._adopt(replacement())
        pickle.dump((material, job), child.requests)
        child.requests.flush()
        clock = _StageClock(self._worker or child.process, _START_SECONDS)
        while not cancelled():
            try:
                reply = self._replies.get(timeout=_POLL_SECONDS)
            except queue.Empty:
                if clock.is_over():
                    return self._stop(job, "time_limit", f"passed {job.limits.seconds:g} s")
                if resident_bytes(clock.family) > job.limits.memory:
                    return self._stop(job, "memory_limit", f"passed {job.limits.memory / 1e9:g} GB")
                continue
            if reply is None:
                return self._died(job)
            if isinstance(reply, psutil.Process):
                self._worker = reply
                clock = _StageClock(reply, _START_SECONDS)
                continue
            if isinstance(reply, Outcome):
                clock.find_family()
                if len(clock.family) > 1 or resident_bytes(clock.family) > _KEPT_MEMORY * job.limits.memory:
                    self.close()  # so that the next algorithm is not charged for this one's memory or processes
                return reply
            on_fold(reply)
            clock.restart(job.limits.seconds)
        raise Cancelled

    def _died(self, job: Job) -> Outcome:
        """The outcome of a job whose worker died. It is blameless if a person, a scheduler or the system killed it."""
        assert self._child is not None
        with contextlib.suppress(psutil.TimeoutExpired):
            if -(self._child.process.wait(_LAST_WORDS_SECONDS) or 0) in _FROM_OUTSIDE:
                return replace(self._stop(job, "failed", "the worker was killed from outside"), is_blameless=True)
        return self._stop(job, "failed", "the worker process died")

    def _stop(self, job: Job, status: Status, detail: str) -> Outcome:
        self.close()
        return Outcome(Measurement(job.algorithm, status, detail=detail))

    def _adopt(self, child: Child) -> Child:
        self._child = child
        self._worker = None
        self._replies = queue.Queue()
        threading.Thread(target=_relay, args=(child.replies, self._replies), daemon=True).start()
        return child


def _relay(stream: IO[bytes], replies: queue.Queue[Any]) -> None:
    """Queue the worker's process, then each of its messages, and None once it has ended."""
    with stream, contextlib.suppress(EOFError, pickle.UnpicklingError, psutil.NoSuchProcess):
        replies.put(psutil.Process(pickle.load(stream)))
        while True:
            replies.put(pickle.load(stream))
    replies.put(None)


class _StageClock:
    """Charges CPU time and time spent asleep, but not waiting for a core, so a busy machine changes no result."""

    def __init__(self, process: psutil.Process, allowed: float) -> None:
        self._process = process
        self.family = [process]
        self._found_at = time.monotonic()
        self.restart(allowed)

    def restart(self, allowed: float) -> None:
        self._allowed = allowed
        self._started = time.monotonic()
        self._last_look = self._started
        self._cpu_before = cpu_seconds(self.family)
        self._asleep = 0.0

    def find_family(self) -> None:
        self.family = [self._process, *descendants(self._process)]
        self._found_at = time.monotonic()

    def is_over(self) -> bool:
        now = time.monotonic()
        if now - self._found_at > _FAMILY_SECONDS:
            self.find_family()
        if not is_any_running(self.family):
            self._asleep += now - self._last_look
        self._last_look = now
        spent = cpu_seconds(self.family) - self._cpu_before
        return max(spent, self._asleep, (now - self._started) / _WALL_FACTOR) > self._allowed
