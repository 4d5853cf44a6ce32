"""Threads that take blocks of rows, while BLAS is held to one thread of its own."""

import threading
from collections import deque
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from contextvars import ContextVar, copy_context
from functools import cache
from typing import Any

import numpy as np
from threadpoolctl import OpenBLASController, ThreadpoolController

# Threads queue for the interpreter between NumPy's calls, so past some count more are slower.
# On 16 cores the best count grew as the cube root of a pass's work, counted in this many cells.
_WORK_OF_ONE_THREAD = 115_000
# The work of a pass over a million rows of 50 columns, for callers that do not know theirs.
_USUAL_WORK = 75e6


def useful_threads(work: float) -> int:
    """How many threads finish a pass over so many cells soonest, on a machine that has them."""
    return max(round((work / _WORK_OF_ONE_THREAD) ** (1 / 3)), 1)


@cache
def _blas() -> list[Any]:
    # Finding the loaded libraries costs more than a small fit, so it is done once.
    return ThreadpoolController().select(user_api="blas").lib_controllers


class _Pool:
    """The threads of one fit: the caller's own, and others that start when first needed."""

    def __init__(self, size: int) -> None:
        self.size = size
        self._executor: ThreadPoolExecutor | None = None

    def map[Item, Result](
        self, function: Callable[[Item], Result], items: Sequence[Item], n_threads: int
    ) -> Iterator[Result]:
        # Each thread takes the next item itself: handing one over costs as much as a tenth of
        # a block's work.
        waiting, done, given = iter(range(len(items))), {}, 0
        alone = copy_context()
        alone.run(_POOL.set, _Pool(1))

        def work() -> None:
            for k in waiting:
                done[k] = function(items[k])

        self._executor = self._executor or ThreadPoolExecutor(self.size - 1)
        others = [self._executor.submit(alone.copy().run, work) for _ in range(n_threads - 1)]
        try:
            for k in waiting:
                done[k] = alone.run(function, items[k])
                while given in done:
                    yield done.pop(given)
                    given += 1
        finally:
            deque(waiting, maxlen=0)  # After an error or Ctrl-C, the others find nothing left.
        for other in others:
            other.result()
        yield from map(done.pop, range(given, len(items)))

    def close(self) -> None:
        if self._executor:
            self._executor.shutdown()


_POOL: ContextVar[_Pool | None] = ContextVar("pool", default=None)
# Only the thread that lowered BLAS's limit can raise it again, so one fit at a time does that.
_BLAS_LOCK = threading.Lock()


@contextmanager
def numerics(threads: bool = True) -> Iterator[None]:
    """The setting in which the core runs: its own threads, and no floating-point warnings.

    It takes as many threads as BLAS had, which reflects limits set by joblib or the user. Trial
    steps overflow and leave a link's domain as a matter of course; the solvers see that in the
    values.
    """
    with np.errstate(all="ignore"):
        if _POOL.get() is not None:
            yield
            return
        has_lock = _BLAS_LOCK.acquire(blocking=False)
        counts = {library: library.num_threads for library in _blas()} if has_lock else {}
        lent = {library: count for library, count in counts.items() if count > 1}
        token = _POOL.set(pool := _Pool(min(counts.values(), default=1) if threads else 1))
        try:
            _set_blas_threads(dict.fromkeys(lent, 1))
            yield
        finally:
            _POOL.reset(token)
            pool.close()
            if lent:
                _set_blas_threads(lent)
                OpenBLASController.clear_controlling_thread()
            if has_lock:
                _BLAS_LOCK.release()


def _set_blas_threads(counts: dict[Any, int]) -> None:
    for library, count in counts.items():
        library.set_num_threads(count)


def thread_map[Item, Result](
    function: Callable[[Item], Result], items: Sequence[Item], work: float = _USUAL_WORK
) -> Iterator[Result]:
    """Results in order, so that sums do not depend on the number of threads."""
    pool = _POOL.get()
    if pool is None or (n_threads := min(pool.size, len(items), useful_threads(work))) < 2:
        return map(function, items)
    return pool.map(function, items, n_threads)
