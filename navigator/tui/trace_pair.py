"""The two traces of the Compare view, of which the navigator has one open. No UI here."""

from __future__ import annotations

from dataclasses import dataclass, replace
from typing import TYPE_CHECKING

from navigator.base.progress import Progress
from navigator.model import Inputs, Model
from navigator.query import Selection

if TYPE_CHECKING:
    from navigator.compare.table import Comparison


@dataclass(frozen=True, eq=False)
class TracePair:
    """It holds no model, so it outlives a reload and a switch to the other trace."""

    other: Inputs
    open_side: int
    """0 if the open trace is the one before, and 1 if it is the one after."""
    filter_text: str
    comparison: Comparison
    warnings: list[str]
    """What is wrong with the other trace."""

    @classmethod
    def of(cls, model: Model, other: Inputs, open_side: int, text: str, progress: Progress) -> TracePair:
        """Opens the other trace, measures both with the same filter and rules, and closes it again."""
        from navigator.compare import measure
        from navigator.compare.table import Comparison

        own = measure(Selection(model, text, progress=progress))
        second = opened_like(model, other, progress)
        try:
            others = measure(Selection(second, text, progress=progress))
            warnings = [f"{second.title}: {warning}" for warning in second.warnings]
        finally:
            second.close()
        return cls(
            other, open_side, text, Comparison.of(*((others, own) if open_side else (own, others))), warnings
        )

    def swapped(self) -> TracePair:
        old = self.comparison
        return replace(self, open_side=1 - self.open_side, comparison=old.of(old.after, old.before))


def opened_like(model: Model, other: Inputs, progress: Progress) -> Model:
    """With the open trace's rules, saved or not."""
    return Model(replace(other, rules=model.inputs.rules), progress).link_for_browsing(progress)
