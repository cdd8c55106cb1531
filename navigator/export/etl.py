"""A slice of a trace as an ETL file. But for its gaps and marks, the records are the trace's own."""

from __future__ import annotations

from pathlib import Path

import numpy as np

from decoders.base.arrays import Array, distinct, groups, ranges
from decoders.base.errors import UsageError
from decoders.etl.buffer_stamps import filetime_stamps, stamps_in_filetime
from decoders.etl.layout import BUFFER_HEADER_SIZE
from decoders.etl.writer import DEFAULT_BUFFER_BYTES, EtlWriter
from navigator.export.job import Job
from navigator.export.slice_marks import slice_mark_records
from navigator.export.slicing import with_context
from navigator.export.switch_gaps import switch_gaps
from navigator.index.merge import clocks_of
from navigator.index.timeline import Timeline
from navigator.system.carried_marks import carrier_types, header_types
from navigator.system.scheduling.left_out import gap_records


def write(job: Job, path: Path) -> int:
    timeline = job.model.timeline
    clocks = clocks_of([file.header for file in timeline.files])
    bases = [(int(machine), clock) for machine, clock in zip(timeline.machine_of_file, clocks, strict=True)]
    used = {bases[number] for number in distinct(timeline.file[job.rows]).tolist()} or {bases[0]}
    if len(used) > 1:
        raise UsageError(
            "an .etl file has one clock, and these events come from several machines, boots or clocks; "
            "export those of each apart, or choose another format"
        )
    files = [number for number, base in enumerate(bases) if base in used]
    # Times count from the start of the earliest file, so its header, and its kind of stamp, are kept.
    anchor = min(files, key=lambda number: timeline.files[number].header.start_filetime)
    is_header = header_types(timeline)
    headers = timeline.rows_of_types(is_header)
    own = headers[timeline.file[headers] == anchor]
    if not len(own):
        raise UsageError("the buffer that holds the trace header is damaged; choose another format than .etl")

    rows = (
        job.rows
        if job.selected is None
        else np.flatnonzero(with_context(job.model, job.selected, job.progress))
    )
    is_written_anew = is_header | carrier_types(timeline)
    rows = rows[np.isin(timeline.file[rows], files) & ~is_written_anew[timeline.type[rows]]]
    header_row = int(own[np.argmin(timeline.position[own])])
    header = timeline.raw(header_row)
    largest = max(int(timeline.size[rows].max(initial=0)), len(header)) + BUFFER_HEADER_SIZE + 8
    buffer_size = 2 * DEFAULT_BUFFER_BYTES if largest > DEFAULT_BUFFER_BYTES else DEFAULT_BUFFER_BYTES
    clock, shift_ns = clocks[anchor]
    source = timeline.files[anchor]
    in_filetime = stamps_in_filetime(source.header, source.reader)

    def stamps(time_ns: Array) -> Array:
        own_ns = time_ns - shift_ns
        return filetime_stamps(source.header, own_ns) if in_filetime else clock.to_ticks(own_ns)

    notes, first_ns = [], timeline.time_ns[rows[:1]]
    if job.selected is not None and len(rows):
        ticks = int(clock.to_ticks(first_ns - shift_ns)[0])
        notes = list(gap_records(ticks, switch_gaps(job.model, rows, int(first_ns[0]))))
    last = int(rows.max(initial=header_row))
    marks = slice_mark_records(job, np.r_[header_row, rows], last, clock, shift_ns)
    with EtlWriter(path, header, buffer_size=buffer_size) as writer:
        writer.end_filetime = max(timeline.files[number].header.end_filetime for number in files)
        for note in notes:
            writer.add(int(timeline.cpu[rows[0]]), note, int(stamps(first_ns)[0]))
        for batch in job.batches(rows):
            words, starts, lengths = _records(timeline, batch)
            for cpu, at in groups(timeline.cpu[batch]):
                data = words[ranges(starts[at], starts[at] + lengths[at])].view(np.uint8)
                writer.add_many(cpu, data, np.cumsum(lengths[at]) * 8, stamps(timeline.time_ns[batch[at]]))
        writer.end_buffers()
        for mark in marks:
            writer.add(int(timeline.cpu[last]), mark, int(stamps(timeline.time_ns[last : last + 1])[0]))
    return 1 + len(notes) + len(rows) + len(marks)


def _records(timeline: Timeline, rows: Array) -> tuple[Array, Array, Array]:
    """The records as 8-byte words, and the first word and the number of words of each."""
    lengths = (timeline.size[rows].astype(np.int64) + 7) // 8
    starts = np.cumsum(lengths) - lengths
    words = np.empty(int(lengths.sum()), np.uint64)
    for which, data, at in timeline.record_chunks(rows):
        source = ranges(at // 8, at // 8 + lengths[which])
        words[ranges(starts[which], starts[which] + lengths[which])] = data.view(np.uint64)[source]
    return words, starts, lengths
