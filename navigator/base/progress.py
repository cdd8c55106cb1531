"""How long work reports on itself, and how it is stopped."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import TypeAlias, TypeVar

from decoders.base.workers import meanwhile

R = TypeVar("R")

Progress: TypeAlias = Callable[[str, float], None]
"""Gets what is being done and the share of it that is finished. It cancels the work by raising."""


class Cancelled(Exception):
    """Raised by a Progress whose result is no longer wanted."""


def silent(stage: str, done: float) -> None:
    """The Progress that shows nothing."""


@contextmanager
def beside(job: Callable[[Progress], R], progress: Progress) -> Iterator[Callable[[], R]]:
    """As `meanwhile`, for a long job. It reports once the block has ended, and stops if the block fails."""
    current: Progress = silent

    def stop(stage: str, done: float) -> None:
        raise Cancelled

    with meanwhile(lambda: job(lambda stage, done: current(stage, done))) as result:
        try:
            yield result
            current = progress
            result()
        finally:
            current = stop
