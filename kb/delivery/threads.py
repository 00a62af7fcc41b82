"""Have a model predict on one thread, as it did when it was timed. On a busy machine, threads wait for each other."""

import threading
from functools import cached_property

from threadpoolctl import LibController, ThreadpoolController


class _OneThread:
    """A context that any number of threads may be in. OpenMP's limit is each thread's own, but BLAS's is shared."""

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._users = 0
        self._blas_threads: dict[LibController, int] = {}
        self._own = threading.local()

    @cached_property
    def _libraries(self) -> list[LibController]:
        return ThreadpoolController().lib_controllers

    def __enter__(self) -> None:
        with self._lock:
            if not self._users:
                self._blas_threads = self._limit("blas")
            self._users += 1
        self._own.threads = self._limit("openmp")

    def __exit__(self, *_: object) -> None:
        _set_threads(self._own.threads)
        with self._lock:
            self._users -= 1
            if not self._users:
                _set_threads(self._blas_threads)

    def _limit(self, interface: str) -> dict[LibController, int]:
        """The number of threads that each library had, before this set it to 1.

        threadpoolctl's own limit would take longer than a small model's prediction.
        """
        threads = {each: each.num_threads for each in self._libraries if each.user_api == interface}
        _set_threads(dict.fromkeys(threads, 1))
        return threads


def _set_threads(threads: dict[LibController, int]) -> None:
    for library, count in threads.items():
        library.set_num_threads(count)


one_thread = _OneThread()
