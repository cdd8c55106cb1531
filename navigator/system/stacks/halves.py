"""One table of the stacks as Windows logged them: in stack records or extended data, in full or by key.

A *half* is one such run of frames. It may be the kernel's part of a stack, the user's, or both.
"""

from __future__ import annotations

import numpy as np

from decoders.base.arrays import Array, blocks, ranges, words_at_every_byte
from decoders.etl import layout
from decoders.etl.roles import Role
from decoders.schemas.kernel import field_places
from navigator.base.ownership import cached_on_owner
from navigator.base.progress import Progress, silent
from navigator.index.timeline import Timeline
from navigator.system.stacks.records import definitions, owners, stack_records

HALF = np.dtype(
    [
        ("event_ns", np.int64),  # the time of the event that it names
        ("match_id", np.int64),
        ("row", np.int32),  # the stack record, or the event whose extended data it is
        ("event", np.int32),  # -1 if the trace lacks it
        ("source", np.int32),  # the record that holds the frames, or -1 if a key's definition was lost
        ("frames_at", np.uint16),  # in that record
        ("count", np.uint16),
        ("width", np.uint8),
        ("extended", np.bool_),
        ("starts_in_kernel", np.bool_),  # by its innermost frame
        ("ends_in_kernel", np.bool_),
    ]
)

_EVENT_HEADER_SIZE = layout.HEADER_TYPES[0x13][1]
_RELATED_ITEM_SIZE = layout.ITEM_HEADER_SIZE + 16
_MATCH_ID_SIZE = 8
_KEY_ITEMS = (layout.EXT_STACK_KEY32, layout.EXT_STACK_KEY64)
_STACK_ITEMS = (layout.EXT_STACK32, layout.EXT_STACK64, *_KEY_ITEMS)


def recorded_halves(timeline: Timeline, which: Array | slice = slice(None)) -> Array:
    """The halves of these of `stack_records`."""
    records = stack_records(timeline)
    rows, event_ns = records.rows[which], records.event_ns[which]
    halves = np.zeros(len(rows), HALF)
    halves["row"], halves["event_ns"], halves["event"] = rows, event_ns, owners(timeline, rows, event_ns)
    in_kernel = timeline.role_of_type[timeline.type[rows]] != Role.USER_STACK_KEY
    halves["starts_in_kernel"] = halves["ends_in_kernel"] = in_kernel  # All that a lost key tells.
    _describe_sources(timeline, halves, np.arange(len(rows)), records.frames_row[which])
    return halves


def _describe_sources(timeline: Timeline, halves: Array, at: Array, sources: Array) -> None:
    """Fills in halves whose frames are in kernel records, from what the scan kept of them."""
    halves["source"][at] = sources
    at, sources = at[sources >= 0], sources[sources >= 0]
    types = timeline.type[sources]
    widths = np.array([kind.pointer_size for kind in timeline.types], np.int32)[types]
    frames_at = timeline.payload_at[sources] + _frames_offsets(timeline)[types]
    halves["frames_at"][at], halves["width"][at] = frames_at, widths
    halves["count"][at] = np.maximum(timeline.size[sources] - frames_at, 0) // widths
    is_full = timeline.role_of_type[types] == Role.STACK
    for records, own in (
        (timeline.kernel.full_stacks, is_full),
        (timeline.kernel.stack_definitions, ~is_full),
    ):
        found = records.rows.searchsorted(sources[own])
        halves["starts_in_kernel"][at[own]] = _has_top_bit(records.innermost[found], widths[own])
        halves["ends_in_kernel"][at[own]] = _has_top_bit(records.outermost[found], widths[own])


@cached_on_owner
def _frames_offsets(timeline: Timeline) -> Array:
    """By type: where the frames start in the payload of a full stack or of a key's definition."""
    offsets = np.zeros(len(timeline.types), np.int32)
    for number in np.flatnonzero(np.isin(timeline.role_of_type, (Role.STACK, Role.STACK_DEFINITION))):
        kind = timeline.types[number]
        offsets[number], _ = field_places(kind.group, kind.opcode, kind.version, kind.pointer_size)["Frames"]
    return offsets


def _has_top_bit(addresses: Array, widths: Array) -> Array:
    """Which is how the kernel's addresses differ from a process's."""
    return np.asarray(addresses >> (8 * widths - 1) & 1 == 1)


def extended_halves(timeline: Timeline, rows: Array, progress: Progress = silent) -> Array:
    """The halves in the extended data of these events, which must have EVENT_HEADERs."""
    found, keys, done = [np.zeros(0, HALF)], [np.zeros(0, np.int64)], 0
    for which, data, starts in timeline.record_chunks(rows):
        progress("Reading stacks", done / len(rows))
        left, words, done = rows[which], words_at_every_byte(data), done + len(which)
        at = np.full(len(left), _EVENT_HEADER_SIZE)
        while (more := at < timeline.payload_at[left]).any():  # The scan has checked each item's size.
            left, starts, at = left[more], starts[more], at[more]
            item = words[starts + at]
            kind, data_size = item >> 16 & 0xFFFF, item >> 48 & 0xFFFF
            widths = np.where((kind == layout.EXT_STACK32) | (kind == layout.EXT_STACK_KEY32), 4, 8)
            counts = (data_size - _MATCH_ID_SIZE) // widths
            own = np.flatnonzero(np.isin(kind, _STACK_ITEMS) & (counts > 0))
            halves = _of_items(timeline, left[own], words, starts[own], at[own], counts[own], widths[own])
            keyed = np.isin(kind[own], _KEY_ITEMS)
            halves["source"][keyed] = -1
            key = words[starts[own] + halves["frames_at"]][keyed]
            found.append(halves)
            keys.append(np.where(widths[own][keyed] == 4, key & 0xFFFFFFFF, key))
            at = at + np.maximum(item & 0xFFFF, layout.ITEM_HEADER_SIZE)
    halves = np.concatenate(found)
    if len(uses := np.flatnonzero(halves["source"] < 0)):
        # Until its definition is found, a key is taken for a kernel half, which is never lent.
        halves["starts_in_kernel"][uses] = halves["ends_in_kernel"][uses] = True
        sources = definitions(timeline, halves["row"][uses], np.concatenate(keys))
        _describe_sources(timeline, halves, uses, sources)
    return halves


def _of_items(
    timeline: Timeline, rows: Array, words: Array, starts: Array, item_at: Array, counts: Array, widths: Array
) -> Array:
    halves = np.zeros(len(rows), HALF)
    halves["row"] = halves["event"] = halves["source"] = rows
    halves["event_ns"], halves["extended"] = timeline.time_ns[rows], True
    halves["match_id"] = words[starts + item_at + layout.ITEM_HEADER_SIZE]
    frames_at = item_at + layout.ITEM_HEADER_SIZE + _MATCH_ID_SIZE
    halves["frames_at"], halves["count"], halves["width"] = frames_at, counts, widths
    # Under a 64-bit kernel, a 32-bit process may have code anywhere in its 4 GB.
    may_be_kernel = (
        widths >= np.array([file.header.pointer_size for file in timeline.files])[timeline.file[rows]]
    )
    for name, frame in (("starts_in_kernel", 0), ("ends_in_kernel", counts - 1)):
        halves[name] = may_be_kernel & _has_top_bit(words[starts + frames_at + frame * widths], widths)
    return halves


def addresses_at(data: Array, starts: Array, counts: Array, widths: Array) -> Array:
    """Runs of addresses that lie in a chunk of records, back to back."""
    width = np.repeat(widths, counts)
    at = np.repeat(starts, counts) + ranges(np.zeros_like(counts), counts) * width
    addresses = words_at_every_byte(data)[at].view(np.uint64)
    addresses[width == 4] &= np.uint64(0xFFFFFFFF)
    return addresses  # type: ignore[no-any-return]


@cached_on_owner
def rows_with_spare_items(timeline: Timeline) -> Array:
    """The events that have extended data besides a schema, traits and a related ID. That needs no reading."""
    known = [
        _EVENT_HEADER_SIZE
        + sum(
            layout.ITEM_HEADER_SIZE + (len(item) + 7 & ~7)
            for item in (kind.tracelogging, kind.traits)
            if item
        )
        if kind.kind == "event"
        else 0xFFFF
        for kind in timeline.types
    ]
    known_at, found = np.array(known, np.int32), [np.zeros(0, np.int64)]
    for block in blocks(len(timeline)) if known_at.min() < 0xFFFF else ():
        spare = timeline.payload_at[block] - known_at.take(timeline.type[block])
        own = (spare > _RELATED_ITEM_SIZE) | ((spare > 0) & (timeline.related[block] < 0))
        found.append(np.flatnonzero(own) + block.start)
    return np.concatenate(found)


def has_extended_stacks(timeline: Timeline) -> bool:
    """Judged by each type's event with the most extended data."""
    rows = rows_with_spare_items(timeline)
    most = np.zeros(len(timeline.types), timeline.payload_at.dtype)
    np.maximum.at(most, timeline.type[rows], timeline.payload_at[rows])
    rows = rows[timeline.payload_at[rows] == most[timeline.type[rows]]]
    _, firsts = np.unique(timeline.type[rows], return_index=True)
    return any(
        kind in _STACK_ITEMS for row in rows[firsts].tolist() for kind, _ in timeline.record(row).items
    )
