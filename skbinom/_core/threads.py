"""Threads that take blocks of rows, while BLAS is held to one thread of its own."""

import threading
from collections import deque
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from contextvars import ContextVar, copy_context
from functools import cache
from typing import TypeVar

import numpy as np
from threadpoolctl import ThreadpoolController

Item = TypeVar("Item")
Result = TypeVar("Result")


@cache
def _blas() -> ThreadpoolController:
    # Finding the loaded libraries costs more than a small fit, so it is done once.
    return ThreadpoolController().select(user_api="blas")


class _BlasLoan:
    """Takes BLAS's threads while any fit runs, and gives them back when the last one ends."""

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._borrowers = 0
        self._threads: list[int] = []

    def __enter__(self) -> int:
        """How many threads BLAS had, which reflects limits set by joblib or the user."""
        with self._lock:
            if not self._borrowers:
                self._threads = [library.num_threads for library in _blas().lib_controllers]
                for library in _blas().lib_controllers:
                    library.set_num_threads(1)
            self._borrowers += 1
            return min(self._threads, default=1)

    def __exit__(self, *exception: object) -> None:
        with self._lock:
            self._borrowers -= 1
            if not self._borrowers:
                for library, count in zip(_blas().lib_controllers, self._threads, strict=True):
                    library.set_num_threads(count)


class _Crew:
    """The threads of one fit: the caller's own, and helpers that start when first needed."""

    def __init__(self, size: int) -> None:
        self.size = size
        self._pool: ThreadPoolExecutor | None = None

    def map(self, function: Callable[[Item], Result], items: Sequence[Item]) -> Iterator[Result]:
        # Each thread takes the next item itself: handing one over costs as much as a tenth of
        # a block's work.
        waiting, done = iter(range(len(items))), {}
        alone = copy_context()
        alone.run(_CREW.set, _Crew(1))

        def help_out() -> None:
            for k in waiting:
                done[k] = function(items[k])

        self._pool = self._pool or ThreadPoolExecutor(self.size - 1)
        count, given = min(self.size, len(items)) - 1, 0
        helpers = [self._pool.submit(alone.copy().run, help_out) for _ in range(count)]
        try:
            for k in waiting:
                done[k] = alone.run(function, items[k])
                while given in done:
                    yield done.pop(given)
                    given += 1
        finally:
            deque(waiting, maxlen=0)  # After an error or Ctrl-C, the helpers find nothing left.
        for helper in helpers:
            helper.result()
        yield from map(done.pop, range(given, len(items)))

    def dismiss(self) -> None:
        if self._pool:
            self._pool.shutdown()


_LOAN = _BlasLoan()
_CREW: ContextVar[_Crew | None] = ContextVar("crew", default=None)


@contextmanager
def numerics(threads: bool = True) -> Iterator[None]:
    """The setting in which the core runs: its own threads, and no floating-point warnings.

    Trial steps overflow and leave a link's domain as a matter of course; the solvers see
    that in the values.
    """
    with np.errstate(all="ignore"):
        if _CREW.get() is not None:
            yield
            return
        with _LOAN as available:
            token = _CREW.set(crew := _Crew(available if threads else 1))
            try:
                yield
            finally:
                _CREW.reset(token)
                crew.dismiss()


def thread_map(function: Callable[[Item], Result], items: Sequence[Item]) -> Iterator[Result]:
    """Results in order, so that sums do not depend on the number of threads."""
    crew = _CREW.get()
    if crew is None or crew.size == 1 or len(items) < 2:
        return map(function, items)
    return crew.map(function, items)
