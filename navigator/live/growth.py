"""Whether the files of a trace that is not being followed have changed since they were read."""

from __future__ import annotations

from collections.abc import Sequence

from navigator.inputs.sources import Source


def growth_text(sources: Sequence[Source]) -> str:
    """Such as `grown by 3.2 MB`, or nothing."""
    try:
        added = [source.path.stat().st_size - source.size for source in sources]
    except OSError:
        return ""  # A file that is gone says so when it is read.
    if min(added) < 0:
        return "changed"
    if total := sum(added):
        return f"grown by {total / 1e6:,.1f} MB" if total >= 100_000 else f"grown by {total:,} bytes"
    # A circular or preallocated log fills while its size stands still.
    return "" if all(source.header.is_closed or source.unchanged() for source in sources) else "grown"
