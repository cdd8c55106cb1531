"""What a view gives `@`: a report's topic and selection, as a command would ask them. No UI here."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import partial

from navigator.base.progress import Progress
from navigator.query import Selection
from navigator.report.topic import Topic
from navigator.tables import Question
from navigator.tables.core.asking import SqlQuery
from navigator.tui.state import Scope


@dataclass(frozen=True)
class Sending:
    what: str
    """A few words for the prompt."""
    topic: Topic
    select: Callable[[Progress], Selection]
    cautions: Sequence[str] = ()
    """Where the commands would not give the same."""

    @classmethod
    def of(cls, scope: Scope, what: str, topic: Topic, command: str = "") -> Sending:
        """The scope's filter on the columns of `command` counts too."""
        sending = cls(what, topic, partial(scope.selection, command=command))
        if not scope.picked or not (topic.tables or topic.is_whole):
            return sending
        return sending.with_caution(
            f"This report is of events that were picked in the navigator: {scope.picked.title}. "
            "No command can carry those, so the commands select more."
        )

    @classmethod
    def of_table(cls, scope: Scope, asked: Question | SqlQuery, *, with_own_filter: bool = False) -> Sending:
        return cls.of(scope, "this table", Topic(tables=[asked]), asked.words[0] if with_own_filter else "")

    def with_caution(self, text: str) -> Sending:
        return replace(self, cautions=[*self.cautions, text])
