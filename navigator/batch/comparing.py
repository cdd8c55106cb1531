"""`compare BASELINE` in a batch. The baseline is measured once, and each trace is the side after."""

from __future__ import annotations

from collections.abc import Sequence
from contextlib import closing
from dataclasses import dataclass, replace

from decoders.base.errors import UsageError
from navigator.base.progress import Progress
from navigator.base.value_types import ValueType
from navigator.batch.words import take_options
from navigator.compare import Measures, failing, measure, parse_threshold, phrases
from navigator.compare.ranking import is_notable
from navigator.compare.table import Comparison
from navigator.inputs.sources import find_sources
from navigator.model import Inputs, Model
from navigator.query import Selection
from navigator.tables import Audience, Column, Rows
from navigator.tables.core.rows import no_events

_FAILS = Column("fails", ValueType.BOOLEAN, "Whether it is worse by more than --fail-over.", Audience.SCRIPTS)


@dataclass(frozen=True)
class Baseline:
    path: str
    threshold: float | None
    shows_all: bool
    measures: Measures | None = None

    @classmethod
    def parse(cls, words: list[str]) -> Baseline:
        options, others = take_options(words, ["--fail-over"], ["--all"])
        threshold = parse_threshold(options["--fail-over"][-1]) if options["--fail-over"] else None
        paths = [word for word in others if threshold is None or word != "%"]  # As in `20 %`.
        if unknown := [word for word in paths if word.startswith("-")]:
            raise UsageError(f"compare has no option {unknown[0]}")
        if len(paths) != 1:
            raise UsageError(
                f"compare in --run takes one trace, the baseline, not {len(paths)}. "
                "A path or a filter with spaces needs quotes of its own"
            )
        return cls(paths[0], threshold, bool(options["--all"]))

    def measured(self, settings: Inputs, filter_text: str, progress: Progress) -> tuple[Baseline, list[str]]:
        """Also the baseline's warnings."""
        sources, skipped = find_sources([self.path], progress)
        request = replace(settings.request, paths=[self.path])
        inputs = replace(settings, request=request, sources=sources, skipped=skipped)
        with closing(Model(inputs, progress)) as model:
            model.progress = progress
            measures = measure(Selection(model, filter_text, progress=progress))
            return replace(self, measures=measures), [
                f"warning: the baseline: {text}" for text in model.warnings
            ]

    def rows(self, selection: Selection, sort: Sequence[str], *, for_people: bool) -> tuple[Rows, str]:
        """Also why the trace fails the gate, if it does."""
        assert self.measures
        comparison = Comparison.of(self.measures, measure(selection))
        rows, reason = comparison.rows(), ""
        if self.threshold is not None:
            comparison.check_for_gate(is_filtered=bool(selection.text))
            fails = failing(rows.frame(), self.threshold)
            rows = rows.with_column(_FAILS, fails.gather)
            if failed := fails.arg_true().to_list():
                first, more = comparison.changes[failed[0]], len(failed) - 1
                reason = f"worse by more than {self.threshold:g}%: "
                reason += f"{phrases.full_name(first)}, {phrases.figure_text(first)}"
                reason += f", and {more:,} more" if more else ""
        rows = rows.sorted_by(sort) if sort else rows
        return self._for_people(comparison, rows) if for_people else rows, reason

    def _for_people(self, comparison: Comparison, rows: Rows) -> Rows:
        """As the command shows them: what changed, in words and units."""
        import polars as pl

        changes = comparison.in_order_of(rows)
        cells = [phrases.cells(change) for change in changes if self.shows_all or is_notable(change)]
        return Rows.of_frame(
            pl.DataFrame(cells, dict.fromkeys(phrases.TITLES, pl.String), orient="row"),
            no_events,
            columns=[Column(title, ValueType.TEXT) for title in phrases.TITLES],
            empty=phrases.headline(comparison.changes),
            remarks=rows.remarks,
        )
