"""Have a model answer on one thread, as it did when it was timed. On a busy machine, threads wait for each other."""

import threading
from functools import cached_property
from typing import Any

from threadpoolctl import ThreadpoolController


class _OneThread:
    """A context that any number of threads may be in. OpenMP's limit is each thread's own, but BLAS's is shared."""

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._users = 0
        self._blas_limit: Any = None
        self._own = threading.local()

    @cached_property
    def _pools(self) -> dict[str, ThreadpoolController]:
        controller = ThreadpoolController()
        return {api: controller.select(user_api=api) for api in ("blas", "openmp")}

    def __enter__(self) -> None:
        with self._lock:
            if not self._users:
                self._blas_limit = self._pools["blas"].limit(limits=1)
            self._users += 1
        self._own.limit = self._pools["openmp"].limit(limits=1)

    def __exit__(self, *_: object) -> None:
        self._own.limit.restore_original_limits()
        with self._lock:
            self._users -= 1
            if not self._users:
                self._blas_limit.restore_original_limits()


one_thread = _OneThread()
