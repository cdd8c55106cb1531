"""Which marks go along with a slice, as records, and what the export says about them."""

from __future__ import annotations

import hashlib
import json

import numpy as np

from decoders.base.arrays import Array
from decoders.base.errors import UsageError
from decoders.etl.clock import Clock
from navigator.base.units import counted
from navigator.export.job import Job
from navigator.system.carried_marks import MOST_MARKS, MOST_NOTE_CHARACTERS, mark_records

_WAY_OUT = "or export without marks"


def slice_mark_records(job: Job, rows: Array, last: int, clock: Clock, shift_ns: int) -> list[bytes]:
    """For a slice of these rows, its header's included. They get the time of the row that is `last`."""
    if not job.marks:
        return []
    timeline, kept = job.model.timeline, np.zeros(len(job.model.timeline), np.bool_)
    kept[rows] = True
    marks = sorted((row, note) for row, note in job.marks.items() if kept[row])
    _check_limits(marks)
    job.remarks.extend(_remarks(marks, len(job.marks) - len(marks)))
    digest = hashlib.blake2b(np.packbits(kept).tobytes() + json.dumps(marks).encode(), digest_size=8)
    last_ns = int(timeline.time_ns[last])
    # A clock may tick more than once in a nanosecond, and the marks must not come before the last event.
    own_ticks, next_ticks = clock.to_ticks(np.array([0, 1]) + (last_ns - shift_ns)).tolist()
    ticks = max(own_ticks, next_ticks - 1)
    return list(mark_records(timeline, kept, marks, int.from_bytes(digest.digest()), ticks, last_ns))


def _check_limits(marks: list[tuple[int, str]]) -> None:
    if len(marks) > MOST_MARKS:
        raise UsageError(
            f"a slice carries at most {MOST_MARKS:,} marks, and this one has {len(marks):,}; "
            f"select fewer, {_WAY_OUT}"
        )
    for row, note in marks:
        if len(note) > MOST_NOTE_CHARACTERS:
            raise UsageError(
                f"a slice carries notes of at most {MOST_NOTE_CHARACTERS:,} characters, and that of event "
                f"{row} has {len(note):,}; shorten it, {_WAY_OUT}"
            )


def _remarks(marks: list[tuple[int, str]], outside: int) -> list[str]:
    notes = sum(bool(note) for _, note in marks)
    went = f"{counted(len(marks), 'mark')} went along, with {counted(notes, 'note')}"
    stayed = f"{counted(outside, 'mark')} outside the slice stayed behind"
    return [*([went] if marks else []), *([stayed] if outside else [])]
