"""Threads for array work, which releases the GIL."""

from __future__ import annotations

import contextlib
import os
import sys
import threading
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from numbers import Integral
from typing import Any, TypeVar

from decoders.base.errors import UsageError

T = TypeVar("T")
R = TypeVar("R")

_DEFAULT_THREADS = 4
_MOST_THREADS = 1024
_NAME = "etwnav-worker"

_threads: int | None = None
_polars_limit: str | None = None
"""What this module last put in POLARS_MAX_THREADS. Any other value there is the user's."""


def set_threads(count: int | None = None) -> None:
    """Sets the size of every pool of workers in this process. None takes ETWNAV_THREADS, if that is set.

    polars gets the same limit, unless it is imported already or the user has set POLARS_MAX_THREADS.
    """
    global _threads, _polars_limit
    if count is not None and not _is_thread_count(count):
        raise UsageError(f"threads must be a whole number from 1 to {_MOST_THREADS}, not {count!r}")
    _threads = count
    limit = _chosen_threads()
    if (
        limit
        and "polars" not in sys.modules
        and os.environ.get("POLARS_MAX_THREADS") in (None, _polars_limit)
    ):
        _polars_limit = os.environ["POLARS_MAX_THREADS"] = str(limit)


def apply_thread_limit() -> None:
    """Checks ETWNAV_THREADS and passes it on to polars, unless `set_threads` was given a number."""
    set_threads(_threads)


def thread_count() -> int:
    return _chosen_threads() or min(_DEFAULT_THREADS, os.cpu_count() or 1)


def _chosen_threads() -> int | None:
    text = os.environ.get("ETWNAV_THREADS", "").strip()
    if _threads or not text:
        return _threads
    with contextlib.suppress(ValueError):
        if _is_thread_count(count := int(text)):
            return count
    raise UsageError(f"ETWNAV_THREADS must be a whole number from 1 to {_MOST_THREADS}, not {text!r}")


def _is_thread_count(count: object) -> bool:
    return isinstance(count, Integral) and not isinstance(count, bool) and 1 <= int(count) <= _MOST_THREADS


def on_worker() -> bool:
    """Whether the caller is itself a part of some parallel work."""
    return threading.current_thread().name.startswith(_NAME)


def in_parallel(work: Callable[[T], R], items: Iterable[T]) -> Iterator[R]:
    """Like `map`, in order, and never more than a few results ahead of the consumer."""
    pending: deque[Future[R]] = deque()
    threads = thread_count()
    if threads == 1:  # A thread would only be waited for.
        yield from (work(item) for item in items)
        return
    # Each call has its own pool, so work that starts more work cannot wait for its own thread.
    with ThreadPoolExecutor(threads, _NAME) as pool:
        try:
            for item in items:
                pending.append(pool.submit(work, item))
                if len(pending) > threads:
                    yield pending.popleft().result()
            while pending:
                yield pending.popleft().result()
        finally:
            for future in pending:
                future.cancel()


def together(*jobs: Callable[[], Any]) -> list[Any]:
    """Runs jobs that do not depend on each other, and returns their results."""
    return list(in_parallel(lambda job: job(), jobs))


@contextlib.contextmanager
def meanwhile(job: Callable[[], R]) -> Iterator[Callable[[], R]]:
    """Runs a job beside the block, whose end waits for it. Gives a function that returns the job's result.

    Unlike in `together`, the block stays on the caller's thread, and so can report progress and be cancelled.
    """
    if thread_count() == 1:
        result = job()
        yield lambda: result
        return
    with ThreadPoolExecutor(1, _NAME) as pool:
        future = pool.submit(job)
        yield future.result
        future.result()
