"""What passes between the caller and a worker process. Between a Task and its Outcome come the rows."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, TypeAlias

if TYPE_CHECKING:
    from navigator.batch.run import Run
    from navigator.inputs.survey import Found
    from navigator.model import Inputs
    from navigator.tables import Column


@dataclass(frozen=True)
class Setup:
    """What is the same for every trace. A worker gets it once, and reads no config file."""

    run: Run
    inputs: Inputs
    """With no traces."""
    for_people: bool
    """Whether the rows are for `--format table`."""
    most_rows: int | None = None
    """Of the whole table. No trace need send more, though its Outcome counts them all."""


@dataclass(frozen=True)
class Task:
    """The files of one capture."""

    name: str
    files: Sequence[Found]


@dataclass(frozen=True)
class Outcome:
    columns: Sequence[Column] = ()
    hidden: frozenset[str] = frozenset()
    """Those that would tell people nothing about this trace."""
    count: int = 0
    notes: Sequence[str] = ()
    error: str | None = None
    """If there is one, the rows that came before do not count."""
    gate_failure: str = ""
    """What is worse than `compare --fail-over` allows."""


Reply: TypeAlias = bytes | Outcome
"""Bytes are some of the rows, in Arrow's file format."""


class WorkerLost(Exception):
    """The worker died or ran out of memory, which need not be the fault of its trace."""
