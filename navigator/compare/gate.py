"""`--fail-over`: which rows of a comparison fail a nightly job."""

from __future__ import annotations

import re
from typing import TYPE_CHECKING

from decoders.base.errors import UsageError

if TYPE_CHECKING:
    import polars as pl

GATE_EXIT_CODE = 3
_THRESHOLD = re.compile(
    r"\+?\s*([0-9]{1,12}(?:[.,][0-9]{0,12})?|[.,][0-9]{1,12})\s*(%{1,2}|percent|pct|x|×)?"
)


def parse_threshold(text: str) -> float:
    """Percent, from `20%`, `20` or `20 %`. What could mean two things is a `UsageError` that names both."""
    # A Windows batch file doubles the percent sign, and cmd.exe passes single quotes on.
    match = _THRESHOLD.fullmatch(text.strip().strip("'\"").replace("％", "%").lower())
    if not match:
        raise UsageError(f"--fail-over takes a percentage of zero or more, such as 20%, not {text!r}")
    digits, unit = match.groups()
    value = float(digits.replace(",", "."))
    if re.fullmatch(r"[1-9][0-9]{0,2},[0-9]{3}", digits):
        meanings = [f"{digits.replace(',', '')}%", f"{value:g}%"]
    elif unit in ("x", "×"):
        meanings = [f"{100 * (value - 1):g}% for that many times as much"] if value >= 1 else []
        meanings.append(f"{100 * value:g}% for that many times more")
    elif not unit and 0 < value < 2 and not digits.isdecimal():
        meanings = [f"{100 * (value if value <= 1 else value - 1):g}%", f"{value:g}%"]
    else:
        return value
    raise UsageError(f"--fail-over {text.strip()} is ambiguous: write {' or '.join(meanings)}")


def failing(frame: pl.DataFrame, threshold: float) -> pl.Series:
    """A mask over a comparison's rows: those that are worse by more than `threshold` percent.

    What was zero and is now worse exceeds every threshold.
    """
    return ((frame["verdict"] == "worse") & (frame["change"] > threshold).fill_null(True)).fill_null(False)
