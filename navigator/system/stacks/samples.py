"""Where the CPU was: samples, or any events with stacks, by process, module, function and call path."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import pairwise

import numpy as np

from decoders.base.arrays import Array, distinct, find, first_positions, ranges
from decoders.etl.roles import Role
from navigator.base.printable import printable
from navigator.base.progress import Progress, silent
from navigator.system.labels import frame_module_labels, process_labels
from navigator.system.stacks.reading import read_stacks
from navigator.system.system import System

FRAME_SEPARATOR = ";"
_DEFAULT_INTERVAL_NS = 1_000_000
_INTERVAL_EVENTS = ("PerfInfo/SetInterval", "PerfInfo/CollectionStart", "PerfInfo/CollectionEnd")
_TIMER_SOURCE = 0
_USER_STACK_EVENT = ("b675ec37-bdb6-4648-bc92-f3fdc74d3ca2", 18)
"""Microsoft-Windows-Kernel-EventTracing logs this only to carry another event's user half."""


@dataclass(frozen=True)
class CallPaths:
    """Event `rows[i]` took path `number[i]`. Path `n` is the frames `frames[offsets[n]:offsets[n + 1]]`,
    innermost first, in the process `process[n]`. Both are indexes into `names`. `example[n]` is its first
    event."""

    rows: Array
    number: Array
    example: Array
    count: Array
    weight_ns: Array
    process: Array
    offsets: Array
    frames: Array
    depth: Array
    """By frame: how far it is from the innermost of its stack as logged, however frames are folded."""
    names: list[str]
    module: Array
    """By name, as is the next, for those of frames: the name of its module."""
    is_function: Array
    """False for a mere offset or address."""
    thread: Array | None = None
    """Like `process`, once the paths are split by thread."""

    @property
    def owners(self) -> list[Array]:
        """The levels above the frames."""
        return [self.process] if self.thread is None else [self.process, self.thread]

    @cached_property
    def load(self) -> Array:
        """What each path counts for in a percent or a ranking."""
        return load_of(self.count, self.weight_ns)


def stack_texts(offsets: Array, frames: Array, names: Sequence[str]) -> list[str]:
    """Each stack as `outermost;...;innermost`."""
    plain = np.array([name.replace(FRAME_SEPARATOR, ":") for name in names], object)[frames]
    return [FRAME_SEPARATOR.join(plain[start:stop][::-1]) for start, stop in pairwise(offsets.tolist())]


def path_texts(paths: CallPaths) -> list[str]:
    """The same after the process and, if the paths are split so, the thread."""
    owners = np.column_stack(paths.owners[::-1])
    above = stack_texts(np.arange(len(owners) + 1) * owners.shape[1], owners.ravel(), paths.names)
    below = stack_texts(paths.offsets, paths.frames, paths.names)
    return [FRAME_SEPARATOR.join(parts) for parts in zip(above, below, strict=True)]


def folded(system: System, selected: Array | None = None, paths: CallPaths | None = None) -> Iterator[str]:
    """Lines of `process;outermost;...;innermost count`, as flame-graph tools read them.

    Where samples differ in weight, the count is of `folded_unit_ns`, so that widths stay true to CPU time.
    `paths` are those of the selected events, regrouped.
    """
    paths, unit_ns = paths or call_paths(system, selected), folded_unit_ns(system, selected)
    widths = paths.weight_ns // unit_ns if unit_ns else paths.count
    counts: Counter[str] = Counter()
    for text, count in zip(path_texts(paths), widths.tolist(), strict=True):
        counts[printable(text)] += count
    return (f"{path} {count}" for path, count in sorted(counts.items()))


def folded_unit_ns(system: System, selected: Array | None = None) -> int | None:
    """The longest time that divides the weight of every sample counted. None if they all weigh the same."""
    rows = system.timeline.kernel.samples.rows
    weights_ns = distinct(sample_weights_ns(system, rows if selected is None else rows[selected[rows]]))
    return int(np.gcd.reduce(weights_ns)) if len(weights_ns) > 1 else None


def call_paths(system: System, selected: Array | None = None, progress: Progress = silent) -> CallPaths:
    """The distinct stacks of the events that `stacks` counts, with their frames named."""
    found = read_stacks(system, _counted(system, selected), progress)
    progress("Naming frames", 0.0)
    frames, names = system.addresses.frames(found.addresses, found.frame_rows, offsets=False)
    first = first_positions(frames, len(names))
    module, module_names = frame_module_labels(system, found.addresses[first], found.frame_rows[first])
    process, process_names = process_labels(system, found.example)
    return CallPaths(
        found.rows,
        found.number,
        found.example,
        np.bincount(found.number, minlength=len(found.example)),
        sums_by_label(found.number, sample_weights_ns(system, found.rows), len(found.example)),
        process + len(names) + len(module_names),
        found.offsets,
        frames.astype(np.int32),
        ranges(np.zeros_like(found.offsets[1:]), np.diff(found.offsets)).astype(np.int32),
        names + module_names + process_names,
        (module + len(names)).astype(np.int32),
        np.array(["!" in name for name in names], np.bool_),
    )


def sample_mask(system: System) -> Array:
    return system.timeline.of_types(system.timeline.role_of_type == Role.SAMPLE)


def _counted(system: System, selected: Array | None) -> Array:
    """Other events' stacks would distort the share of CPU time that samples stand for."""
    samples = sample_mask(system) if selected is None else sample_mask(system) & selected
    if selected is None or samples.any():
        return samples
    carries = np.array([(kind.provider, kind.id) == _USER_STACK_EVENT for kind in system.timeline.types])
    others = selected & ~system.timeline.of_types(carries)
    return others if others.any() else selected


def load_of(counts: Array, weights_ns: Array) -> Array:
    return weights_ns if weights_ns.any() else counts


def innermost_frames(system: System, selected: Array | None) -> tuple[Array, Array]:
    """The events to count, and the address at which each was. A sample's needs no reading."""
    counted, samples = _counted(system, selected), system.timeline.kernel.samples
    if (kept := counted[samples.rows]).any():
        return samples.rows[kept], samples.address[kept]
    others = read_stacks(system, counted)
    return others.rows, others.addresses[others.offsets[others.number]]


def sample_weights_ns(system: System, rows: Array) -> Array:
    """For a sample, its count times the interval that was then in force. Zero for other events."""
    timeline, payloads = system.timeline, system.payloads
    sample_rows, counts = timeline.kernel.samples.rows, timeline.kernel.samples.count
    interval_ns = np.full(len(sample_rows), _DEFAULT_INTERVAL_NS)
    changes = timeline.rows_of_types(payloads.types_where(lambda schema: schema.name in _INTERVAL_EVENTS))
    machines, announced = timeline.machine(sample_rows), set()
    for row, machine in zip(changes.tolist(), timeline.machine(changes).tolist(), strict=True):
        fields, opcode = payloads.event(row).fields, payloads.schema(row).opcode_name
        if fields.get("SampleSource") != _TIMER_SOURCE or not fields.get("NewInterval"):
            continue
        own, new_ns = machines == machine, fields["NewInterval"] * 100
        if machine not in announced:
            # Sampling may have begun earlier, as in a circular log. The end's record says how it had run.
            old_ns = 0 if opcode == "CollectionStart" else fields.get("OldInterval", 0) * 100
            interval_ns[own] = old_ns or new_ns
            announced.add(machine)
        if opcode != "CollectionEnd":
            interval_ns[own & (sample_rows > row)] = new_ns
    return np.r_[interval_ns * np.maximum(counts, 1), 0][find(sample_rows, rows)]  # type: ignore[no-any-return]


def sums_by_label(labels: Array, values: Array, count: int) -> Array:
    sums = np.zeros(count, np.int64)
    np.add.at(sums, labels, values)
    return sums
