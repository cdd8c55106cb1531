"""What the tables of I/O operations share."""

from __future__ import annotations

from typing import TYPE_CHECKING

import numpy as np

from decoders.base.arrays import Array
from decoders.etl.layout import NO_ID
from navigator.base.series import nullable, texts_at
from navigator.base.units import counted
from navigator.base.value_types import ValueType
from navigator.model import Model
from navigator.system.io.combined import all_io, issuing_processes
from navigator.system.io.operations import Kind
from navigator.tables import Audience, Column

if TYPE_CHECKING:
    import polars as pl

_NAME_CHARACTERS = 22
SHORT_NAME = Column(
    "short_name",
    ValueType.TEXT,
    "The file without its folder. The last column has all.",
    Audience.PEOPLE,
    "name",
)


def short_names(paths: pl.Series) -> pl.Series:
    """A narrow screen has no room for the folders. A long name loses its middle."""
    names = paths.str.extract(r"([^\\]+\\?|^\\+)$")
    head, tail = _NAME_CHARACTERS - 9, 8
    return names.str.replace(rf"(?s)^(.{{{head}}}).{{2,}}(.{{{tail}}})$", "${1}…${2}")


def process_texts(model: Model, which: Array) -> pl.Series:
    """The name of each operation's process or, where the trace has none, `pid` and its number."""
    own = all_io(model).operations
    names = texts_at(model.inventory.process_names, issuing_processes(model, own, which))
    return names.fill_null("pid " + nullable(own.pid[which], own.pid[which] == NO_ID).cast(str))


def no_operations_reason(model: Model) -> str:
    if len(all_io(model).operations):
        return "no I/O operation passes the filter"
    return (
        "this trace has no disk, hard-fault or file events: capture them with "
        "xperf -on PROC_THREAD+DISK_IO+HARD_FAULTS+FILE_IO+FILE_IO_INIT, or wpr -start DiskIO -start FileIO"
    )


def gap_remarks(model: Model, which: Array) -> list[str]:
    """What the trace leaves unknown or to a guess about these operations."""
    own = all_io(model).operations
    kind, is_untimed = own.kind[which], own.duration_ns[which] < 0
    # A disk's flush is of no one file.
    is_unnamed = (own.file[which] < 0) & (kind != Kind.FLUSH)
    found = {
        "the trace names no file for {}": is_unnamed,
        "the file of {} is a guess, since the trace does not say when its key passed to that name": (
            own.is_file_assumed[which]
        ),
        "the trace names no process for {}": own.pid[which] == NO_ID,
        "the process of {} is a guess: Kernel-Disk logs no issuer, so it is the one in the event's header": (
            own.is_thread_assumed[which]
        ),
        "the trace gives no duration for {}": is_untimed & (kind <= Kind.HARD_FAULT),
        "the trace has no end event, and so no duration, for {}": is_untimed & (kind > Kind.HARD_FAULT),
    }
    counts = {text: int(np.count_nonzero(mask)) for text, mask in found.items()}
    return [text.format(counted(count, "operation")) for text, count in counts.items() if count]


def watching(model: Model, which: Array) -> Array:
    """Those that wait for a folder to change, and so are long by design, unless nothing else is selected."""
    is_watch = all_io(model).operations.kind[which] == Kind.FILE_DIR_NOTIFY
    return np.asarray(is_watch & ~is_watch.all())


def watch_remarks(count: int, left_out_of: str) -> list[str]:
    text = f"{left_out_of} leave out {counted(count, 'file-dir-notify operation')}, which wait for a change"
    return [text] if count else []
