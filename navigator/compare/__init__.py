"""What changed between two traces.

    before, after = measure(Selection(good)), measure(Selection(bad))
    rows = compare(before, after)
    failing(rows.frame(), parse_threshold("20%")).any()

Each trace is measured alone, so one baseline serves many comparisons, and neither trace need stay open.
"""

from navigator.compare.gate import GATE_EXIT_CODE, failing, parse_threshold
from navigator.compare.measures import Measures, events_behind, measure
from navigator.compare.table import COLUMNS, compare

__all__ = [
    "COLUMNS",
    "GATE_EXIT_CODE",
    "Measures",
    "compare",
    "events_behind",
    "failing",
    "measure",
    "parse_threshold",
]
