"""Run jobs on an existing Dask cluster. Each still runs in a process of its own, under the same limits."""

import logging
import time
import uuid
import warnings
from collections.abc import Callable, Collection, Iterator, Sequence
from contextlib import suppress

from kb.trials.job import Job, Material, Outcome
from kb.workers.pools import OnFold, close_idle_workers, missing_here, run_job
from solver.errors import MetalError

_CONNECT_SECONDS = 10
_POLL_SECONDS = 0.1


class ClusterPool:
    def __init__(self, address: str) -> None:
        try:
            from distributed import Client
        except ImportError as error:
            raise MetalError("A cluster needs Dask.", "Install it with: pip install distributed") from error
        warnings.filterwarnings("ignore", "Sending large graph")  # the rows are meant to travel so
        logging.getLogger("distributed").setLevel(logging.CRITICAL)  # failures reach the user as one message
        try:
            self._client = Client(address, timeout=_CONNECT_SECONDS, set_as_default=False)
        except (OSError, ValueError, TypeError) as error:
            raise MetalError(
                f"No Dask scheduler answers at {address}.", "Check the address and that it runs"
            ) from error

    @property
    def size(self) -> int:
        try:
            return sum(self._client.nthreads().values())
        except Exception as error:
            raise _cluster_fault(error) from error

    def start(self) -> None:
        """A cluster's workers run already."""

    def missing(self, packages: Collection[str]) -> set[str]:
        try:
            self._client.wait_for_workers(1, timeout=_CONNECT_SECONDS)
            return set().union(*self._client.run(missing_here, list(packages)).values())
        except Exception as error:
            raise _cluster_fault(error) from error

    def run(
        self, material: Material, jobs: Sequence[Job], on_fold: OnFold, should_stop: Callable[[], bool]
    ) -> Iterator[Outcome]:
        from distributed import Event

        # A task and not scattered data, so that the scheduler can make it again when a worker dies.
        shared = self._client.submit(_unchanged, material, key=f"metal-data-{uuid.uuid4().hex}")
        abandoned = Event(f"metal-stop-{uuid.uuid4().hex}", self._client)
        waiting = [self._client.submit(_run_on_worker, shared, job, abandoned.name, pure=False) for job in jobs]
        try:
            staffed_at = time.monotonic()
            while waiting and not should_stop():
                time.sleep(_POLL_SECONDS)
                if self.size:
                    staffed_at = time.monotonic()
                elif time.monotonic() - staffed_at > _CONNECT_SECONDS:  # long enough for one to restart
                    raise MetalError(
                        "The cluster has lost its last worker. What had finished is kept.",
                        "Start a worker, and repeat this to resume",
                    )
                for future in [future for future in waiting if future.done()]:
                    try:
                        outcome = future.result()
                    except Exception as error:
                        if future.status in ("pending", "lost"):  # its worker has just died, and it runs again
                            continue
                        raise _cluster_fault(error) from error
                    waiting.remove(future)
                    future.release()
                    yield outcome
        finally:
            with suppress(Exception):
                if waiting:
                    abandoned.set()
                self._client.cancel([*waiting, shared])

    def close(self) -> None:
        with suppress(Exception):
            self._client.run(close_idle_workers)
        self._client.close()


def _unchanged(material: Material) -> Material:
    return material


def _run_on_worker(material: Material, job: Job, stop_event: str) -> Outcome:
    from distributed import Event

    return run_job(material, job, cancelled=Event(stop_event).is_set)


def _cluster_fault(error: Exception) -> MetalError:
    return MetalError(
        f"The cluster could not run the jobs ({type(error).__name__}: {error}). What had finished is kept.",
        "Give it at least one worker, with this version of METAL on each, and repeat this to resume",
    )
