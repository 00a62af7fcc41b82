"""Run core calls behind the screen, so that the newest request always has the last word."""

import asyncio
import threading
import time
from collections import defaultdict
from collections.abc import Callable, Iterator
from concurrent.futures import Future
from contextlib import contextmanager, nullcontext
from typing import TypeVar

from textual.dom import DOMNode

T = TypeVar("T")
Failed = Callable[[Exception], None]


class BackgroundJobs:
    """Threads are daemons of our own, because Textual's would hold up quitting until a long read has ended."""

    def __init__(self, prepare: Callable[[], None], failed: Failed, changed: Callable[[], None]) -> None:
        self._prepare = prepare
        self._failed = failed
        self._changed = changed
        self._locks: defaultdict[str, threading.Lock] = defaultdict(threading.Lock)
        self._threads: list[threading.Thread] = []
        self.labels: list[str] = []

    def start(
        self,
        owner: DOMNode,
        name: str,
        work: Callable[[], T],
        done: Callable[[T], object],
        *,
        failed: Failed | None = None,
        label: str = "",
        delay: float = 0,
    ) -> None:
        """Call `work` in a thread, then `done` or `failed` in the event loop. `label` is shown meanwhile.

        It supersedes the owner's earlier job of this name, whose result is dropped; so does the owner's removal.
        """

        async def run() -> None:
            if delay:
                await asyncio.sleep(delay)
            try:
                with self._showing(label) if label else nullcontext():
                    result = await asyncio.wrap_future(self._in_thread(name, work))
            except Exception as error:
                (failed or self._failed)(error)
            else:
                done(result)

        owner.run_worker(run, name=name, group=name, exclusive=True)  # type: ignore[arg-type]

    def wait(self, seconds: float) -> bool:
        """Whether all threads have ended within that time."""
        deadline = time.monotonic() + seconds
        for thread in self._threads:
            thread.join(max(deadline - time.monotonic(), 0))
        return not any(thread.is_alive() for thread in self._threads)

    @contextmanager
    def _showing(self, label: str) -> Iterator[None]:
        self.labels.append(label)
        self._changed()
        try:
            yield
        finally:
            self.labels.remove(label)
            self._changed()

    def _in_thread(self, name: str, work: Callable[[], T]) -> Future[T]:
        outcome: Future[T] = Future()
        lock = self._locks[name]

        def run() -> None:
            with lock:  # jobs of one name queue up, and those superseded while they wait never run
                if outcome.set_running_or_notify_cancel():
                    try:
                        self._prepare()
                        outcome.set_result(work())
                    except Exception as error:
                        outcome.set_exception(error)

        thread = threading.Thread(target=run, name=name, daemon=True)
        thread.start()
        self._threads = [*filter(threading.Thread.is_alive, self._threads), thread]
        return outcome
