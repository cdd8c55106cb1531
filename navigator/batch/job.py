"""A whole batch: from names and the text of `--run` to a result for each trace."""

from __future__ import annotations

import os
import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, closing, contextmanager
from dataclasses import dataclass, replace
from numbers import Integral, Real

from decoders.base.errors import UsageError
from navigator.base.cache import cap_bytes
from navigator.base.progress import Progress
from navigator.base.units import counted
from navigator.batch.dask_client import checked_address
from navigator.batch.dispatch import Dispatcher
from navigator.batch.messages import Outcome, Setup, Task
from navigator.batch.pool import LocalPool, Pool
from navigator.batch.results import Result, Spool
from navigator.batch.run import parse_run
from navigator.inputs.captures import captures_of
from navigator.inputs.copies import without_copies
from navigator.inputs.request import Request
from navigator.inputs.sources import skipped_files
from navigator.inputs.survey import Found, Unreadable, survey
from navigator.model import Inputs
from navigator.report.phrases import listed

_FILES_NAMED, _COPIES_NAMED = 4, 20
_INDEX_SHARE = 0.6
"""Of a trace's size, roughly."""


@dataclass(frozen=True)
class Workers:
    """Where and how widely to run. What is None follows from the machines."""

    jobs: int | None = None
    scheduler: str | None = None
    memory_gb: float | None = None

    def __post_init__(self) -> None:
        if self.jobs is not None and not (isinstance(self.jobs, Integral) and self.jobs >= 1):
            raise UsageError(f"--jobs takes a whole number of 1 or more, not {self.jobs!r}")
        if self.memory_gb is not None and not (isinstance(self.memory_gb, Real) and 0 < self.memory_gb < 1e9):
            raise UsageError(f"--memory takes a number of gigabytes above 0, not {self.memory_gb!r}")
        if self.scheduler is not None:
            checked_address(self.scheduler)


class Batch:
    """Making one checks the call and lists the traces. It runs once."""

    def __init__(
        self, request: Request, run_text: str, filter_text: str, workers: Workers, progress: Progress
    ) -> None:
        if not request.paths:
            raise UsageError("name the traces to run")
        self.run, request = parse_run(run_text, request, filter_text)
        self._inputs, self._workers = Inputs.without_traces(request), workers
        self._cache_bytes = cap_bytes()
        self._own_notes: list[str] = []
        self._items = self._listed(request, progress)
        self._tasks = [item for item in self._items if isinstance(item, Task)]
        self.finished: list[Result] = []
        """The results so far."""

    def _listed(self, request: Request, progress: Progress) -> list[Task | Unreadable]:
        """A capture has the place of its first file."""
        found = survey(request.paths, progress)
        files = [item for item in found.items if isinstance(item, Found)]
        _, copies = without_copies(files)
        self._own_notes += [f"warning: {problem.message}" for problem in skipped_files(found.left_out)]
        self._own_notes += [f"warning: {text}" for text in (*found.folder_warnings, *_copy_warnings(copies))]
        captures = captures_of(files, copies)
        tasks = {id(capture[0]): Task(self._name_of(capture), capture) for capture in captures}
        return [
            item if isinstance(item, Unreadable) else tasks[id(item)]
            for item in found.items
            if isinstance(item, Unreadable) or id(item) in tasks
        ]

    def _name_of(self, capture: Sequence[Found]) -> str:
        """Such as `run7/kernel.etl + user.etl`."""
        first = capture[0].name
        folder = first[: max(map(first.rfind, ("/", os.sep, "!"))) + 1]
        others = [file.name for file in capture[1:]]
        if all(name.startswith(folder) for name in others):
            others = [name.removeprefix(folder) for name in others]
        if len(capture) <= _FILES_NAMED:
            return " + ".join([first, *others])
        name = f"{first} + {len(others):,} more"
        self._own_notes.append(f"{name}: the others are {', '.join(others)}")
        return name

    @contextmanager
    def running(
        self, progress: Progress, *, for_people: bool = False, limit: int | None = None
    ) -> Iterator[Iterator[Result]]:
        """The results, in the order of the names. Their rows can be read until the block ends.

        `limit` is on the rows of all. The traces past it still run, since they may fail.
        """
        run = self.run
        if run.baseline:
            baseline, warnings = run.baseline.measured(self._inputs, run.filter, progress)
            run, self._own_notes = replace(run, baseline=baseline), self._own_notes + warnings
        with closing(Spool()) as spool, ExitStack() as workers:
            results = self._results(Setup(run, self._inputs, for_people, limit), spool, workers, progress)
            yield results if limit is None else _limited(results, limit)

    def _results(
        self, setup: Setup, spool: Spool, workers: ExitStack, progress: Progress
    ) -> Iterator[Result]:
        total, results = len(self._tasks), iter(list[Result]())
        if total:
            pool = workers.enter_context(closing(self._pool(setup)))
            results = Dispatcher(pool, self._tasks, spool, self._workers.jobs).results(
                lambda done: progress(f"{done:,} of {counted(total, 'trace')}", done / total)
            )
        for item in self._items:
            result = (
                next(results) if isinstance(item, Task) else Result(item.name, Outcome(error=item.reason))
            )
            self.finished.append(result)
            yield result
        workers.close()

    def _pool(self, setup: Setup) -> Pool:
        workers = self._workers
        memory_bytes = workers.memory_gb and workers.memory_gb * 2**30
        if workers.scheduler is not None:
            from navigator.batch.cluster import ClusterPool

            address = checked_address(workers.scheduler)
            return ClusterPool(address, setup, self._tasks, memory_bytes, self._own_notes)
        files = [file for task in self._tasks for file in task.files]
        needed = sum(_INDEX_SHARE * file.expanded_size + (file.size if file.members else 0) for file in files)
        if needed > self._cache_bytes:
            self._own_notes.append(
                f"these traces may need {needed / 2**30:,.1f} GB of cache, which is over its cap, "
                "so another run would index them again; ETWNAV_CACHE_GB raises the cap"
            )
        return LocalPool(setup, len(self._tasks), workers.jobs, memory_bytes)

    @property
    def failed(self) -> list[Result]:
        return [result for result in self.finished if result.outcome.error]

    @property
    def over_the_gate(self) -> list[Result]:
        return [result for result in self.finished if result.outcome.gate_failure]

    @property
    def notes(self) -> list[str]:
        """All that there is to say beside the rows. What several traces share is said once."""
        names = defaultdict(list)
        for result in self.finished:
            for note in result.outcome.notes:
                names[note].append(result.name)
        for result in self.over_the_gate:
            names[result.outcome.gate_failure].append(result.name)
        failures = defaultdict(list)
        for result in self.failed:
            failures[result.outcome.error or ""].append(result.name)
        return [
            *self._own_notes,
            *(self._note_of(those, note) for note, those in names.items()),
            *(self._failure_of(those, error) for error, those in failures.items()),
        ]

    def _note_of(self, names: list[str], note: str, verb: str = "") -> str:
        if len(names) == 1:
            return f"{names[0]}{verb}: {note}"
        if len(names) == len(self.finished):
            return f"every trace{verb}: {note}"
        return f"{len(names):,} traces{verb}: {note} ({', '.join(names)})"

    def _failure_of(self, names: list[str], error: str) -> str:
        is_named = len(names) == 1 and re.search(rf"(?<!\S){re.escape(names[0])}(?![^\s:;,])", error)
        return f"failed: {error}" if is_named else self._note_of(names, error, " failed")


def _copy_warnings(copies: Sequence[tuple[Found, Found]]) -> Iterator[str]:
    names = defaultdict(list)
    for copy, original in copies:
        names[original.name, copy.size < original.size].append(copy.name)
    for (name, is_shorter), those in names.items():
        verb = "repeat" if those[1:] else "repeats"
        yield f"{listed(those, _COPIES_NAMED)} {verb} {'the start of ' if is_shorter else ''}{name}"


def _limited(results: Iterator[Result], limit: int) -> Iterator[Result]:
    for result in results:
        if limit > 0:
            yield result.head(limit)
        limit -= result.row_count
