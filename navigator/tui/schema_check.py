"""Finds the faults of the schema files, once for all the models of a trace that is followed."""

from __future__ import annotations

from collections.abc import Callable
from functools import partial
from pathlib import Path

from decoders.base.problems import Problem
from navigator.model import Model
from navigator.tui.jobs import Jobs


class SchemaCheck:
    def __init__(self, jobs: Jobs, tell: Callable[[Problem], None]) -> None:
        self._jobs, self._tell = jobs, tell
        self._files: list[Path] = []
        """Those last checked. Only a reload makes a new list of them."""
        self._faults: list[str] = []

    def start(self, model: Model) -> None:
        files = model.inputs.schema_files
        if files is self._files:
            self._tell_first(self._faults)
        elif files:
            # Finding these parses every schema file, which the first screen need not wait for.
            self._jobs.start(
                "schemas",
                "Checking schemas",
                lambda _: model.payloads.catalog.problems,
                partial(self._checked, files),
                aside=True,
            )
        else:
            self._tell_first(model.payloads.catalog.problems_so_far)

    def _checked(self, files: list[Path], faults: list[str]) -> None:
        self._files, self._faults = files, faults
        self._tell_first(faults)

    def _tell_first(self, faults: list[str]) -> None:
        if faults:
            self._tell(Problem("schema_files", 1, faults[0]))
