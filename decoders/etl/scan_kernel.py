"""Walks the records of a chunk of buffers into rows. `record.py` is the plain version of the same."""

from __future__ import annotations

import numpy as np

from decoders.base.arrays import Array
from decoders.base.intern import MIX
from decoders.base.jit import kernel
from decoders.etl import layout
from decoders.etl.packing import DESTINATION, OFFSET, TO_PID, WIDTH, WORDS

ROW = np.dtype(
    [
        ("position", np.int32),  # from the chunk's first buffer
        ("kept", np.int32),  # its row of packed fields, if it has a table
        ("size", np.uint16),
        ("payload_at", np.uint16),
        ("cpu", np.uint16),
        ("table", np.int16),  # a kernel record's place in `table_types()`, or -1
        # The next four are numbers of keys. An ID that is zero has -1.
        ("type", np.int32),
        ("thread", np.int32),
        ("activity", np.int32),
        ("related", np.int32),
    ]
)

# The kinds of key. A type's is a 128-bit digest of all that makes an EventType. A thread's has the PID in
# the high half of its low word, and the TID in the low half.
TYPES, THREADS, IDS = range(3)
KINDS = 3
LOW, HIGH, FIRST_ROW = range(3)
"""What is kept of each key."""

# What the kernel is told of each buffer, and what it reports.
AT, LENGTH, POSITION, CPU, STAMP = range(5)
RECORDS, WITH_TABLE, DAMAGED, BAD_ITEMS, CHECKSUM = range(5)
REPORTED = 5

OUT_OF_ROOM = -1

HEADER_TABLE = np.array([layout.HEADER_TYPES.get(code, (0, 0, 0)) for code in range(256)], np.int64)

_RESYNC_TICKS = 1 << 34
"""After damage, bytes pass for a record only with a time this close to the last good one."""
_MIX2 = 0x2545F4914F6CDD1D


@kernel
def _load(words: Array, at: int) -> int:
    """An unsigned index spares the test for a negative one."""
    return words[np.uint64(at)]  # type: ignore[no-any-return]


@kernel
def _number(slots: Array, keys: Array, counts: Array, kind: int, low: int, high: int, row: int) -> int:
    """Numbers the keys of a kind as they first appear. Open addressing: a slot holds its number + 1."""
    mask = slots.shape[1] - 1
    mixed = low + high * _MIX2
    at = ((mixed ^ (mixed >> 32)) * MIX >> 36) & mask
    while True:
        number = int(slots[kind, at]) - 1
        if number < 0:
            number = int(counts[kind])
            slots[kind, at] = counts[kind] = number + 1
            keys[kind, number, LOW], keys[kind, number, HIGH], keys[kind, number, FIRST_ROW] = low, high, row
            return number
        if keys[kind, number, LOW] == low and keys[kind, number, HIGH] == high:
            return number
        at = (at + 1) & mask


@kernel
def _id_number(word: Array, at: int, slots: Array, keys: Array, counts: Array, row: int) -> int:
    """-1 for an ID of zeros, and where `at` is 0 because the record has none."""
    if not at:
        return -1
    low, high = _load(word, at), _load(word, at + 8)
    return _number(slots, keys, counts, IDS, low, high, row) if low | high else -1


@kernel
def _message_header(word: Array, at: int, end: int, ticks: int) -> tuple[int, int, int, int, int]:
    """Of a WPP record: where its payload starts, past `end` if the header does not fit, and then its time,
    its thread and its type's key. `ticks` stands in for a time that it lacks."""
    first = _load(word, at)
    flags = (first >> 48) & 0xFFFF
    at += layout.MESSAGE_HEADER_SIZE + (4 if flags & layout.TRACE_MESSAGE_SEQUENCE else 0)
    source_at = at
    if flags & layout.TRACE_MESSAGE_GUID:
        at += 16
    elif flags & layout.TRACE_MESSAGE_COMPONENTID:
        at += 4
    time_at = at
    at += 8 if flags & layout.TRACE_MESSAGE_TIMESTAMPS else 0
    thread_at = at
    at += 8 if flags & layout.TRACE_MESSAGE_SYSTEMINFO else 0
    low, high, thread = 0, 0, -1
    if at > end:
        return at, ticks, thread, low, high
    if flags & layout.TRACE_MESSAGE_GUID:
        low, high = _load(word, source_at), _load(word, source_at + 8)
    elif flags & layout.TRACE_MESSAGE_COMPONENTID:
        low = _load(word, source_at) & 0xFFFFFFFF
    if thread_at > time_at:
        ticks = _load(word, time_at)
    if at > thread_at:
        thread = _load(word, thread_at)
    return at, ticks, thread, low ^ ((first >> 24) * MIX), high ^ ((first >> 24) * _MIX2)


@kernel
def _keep_fields(
    word: Array, payload: int, end: int, copies: Array, first_copy: int, kept: Array, row: int, thread: int
) -> int:
    """Packs a kernel record's fields into `kept[row]`. Returns its thread, with what the payload adds."""
    for column in range(WORDS):
        kept[row, column] = 0
    copy = first_copy
    while copies[copy, WIDTH]:
        offset, width, to = copies[copy, OFFSET], copies[copy, WIDTH], copies[copy, DESTINATION]
        copy += 1
        offset += payload if offset >= 0 else end
        if offset < payload or offset + width > end:
            continue
        value = _load(word, offset) if width == 8 else _load(word, offset) & ((1 << 8 * width) - 1)
        shift = 32 if to == TO_PID else 0
        if to >= 0:
            kept[row, to >> 3] |= value << 8 * (to & 7)
        elif (thread >> shift) & layout.NO_ID == layout.NO_ID:
            thread ^= (value ^ layout.NO_ID) << shift
    return thread


@kernel
def _extended_items(word: Array, at: int, end: int, low: int, high: int) -> tuple[int, int, int, int, bool]:
    """Returns where they end, the type's key with their schemas mixed in, where the related ID is or 0,
    and whether they are all sound."""
    related_at, more = 0, True
    while more:
        item = _load(word, at)
        item_size, item_type, data_size = item & 0xFFFF, (item >> 16) & 0xFFFF, (item >> 48) & 0xFFFF
        data = at + layout.ITEM_HEADER_SIZE
        if item_size < layout.ITEM_HEADER_SIZE + data_size or at + item_size > end:
            return at, low, high, related_at, False
        if item_type == layout.EXT_RELATED_ACTIVITY and data_size >= 16:
            related_at = data
        elif item_type in (layout.EXT_TRACELOGGING_SCHEMA, layout.EXT_PROVIDER_TRAITS):
            high += item_type << 16 | data_size
            for done in range(0, data_size, 8):
                value = _load(word, data + done)
                if data_size - done < 8:
                    value &= (1 << 8 * (data_size - done)) - 1
                low = (low ^ (low >> 32) ^ value) * MIX
                high = (high ^ (high >> 29)) * _MIX2 + low
        at += item_size
        more = (item >> 32) & 1 != 0
    return at, low, high, related_at, True


@kernel
def scan_records(
    word: Array,
    aligned: Array,
    buffers: Array,
    table_of_hook: Array,
    first_copies: Array,
    copies: Array,
    times: Array,
    rows: Array,
    kept: Array,
    slots: Array,
    keys: Array,
    counts: Array,
    report: Array,
) -> int:
    """Returns the number of rows, or OUT_OF_ROOM if there are more keys of a kind than `keys` holds.

    `word` has a word at every byte of the chunk, and `aligned` one at every eighth. The three arrays after
    `buffers` are those of `scan_plan()`. `times` gets each row's ticks, and `kept` the packed fields of each
    row that has a table. `slots`, `counts` and `report` start as zeros.
    """
    n = kept_count = 0
    for buffer in range(len(buffers)):
        start, last_ticks = buffers[buffer, AT], buffers[buffer, STAMP]
        at, stop = start + layout.BUFFER_HEADER_SIZE, start + buffers[buffer, LENGTH]
        to_position, cpu = buffers[buffer, POSITION] - start, buffers[buffer, CPU]
        # This also draws the buffer into the processor's cache, ahead of the walk's short steps.
        report[buffer, CHECKSUM] = aligned[start >> 3 : (stop + 7) >> 3].sum()
        first_row, first_kept, lost = n, kept_count, False
        while at + 8 <= stop:
            first = _load(word, at)
            if first & layout.PADDING == layout.PADDING:
                at += 8
                continue
            marker, header_type = (first >> 24) & 0xFF, (first >> 16) & 0xFF
            family = HEADER_TABLE[header_type, 0] if marker == layout.MARKER_HEADER else 0
            end = at + ((first >> 32 if family == layout.KERNEL else first) & 0xFFFF)
            payload = at + HEADER_TABLE[header_type, 1]
            ticks, thread, low, high = last_ticks, -1, 0, 0

            if end > stop or (family == 0 and (marker != layout.MARKER_MESSAGE or end == at)):
                payload = end + 1
            elif family == 0:
                payload, ticks, thread, low, high = _message_header(word, at, end, ticks)
            elif payload == at + layout.PERFINFO_HEADER_SIZE and payload <= end:
                ticks = _load(word, at + layout.THREAD)
            elif payload <= end:
                ticks, thread = _load(word, at + layout.TIME), _load(word, at + layout.THREAD)
            if family == layout.KERNEL:
                payload += 8 * (((first >> 8) & 7) + ((first >> 15) & 1))
            timed = family != 0 or ticks != last_ticks
            if payload > end or (lost and not (timed and abs(ticks - last_ticks) < _RESYNC_TICKS)):
                report[buffer, DAMAGED] += 0 if lost else 1
                lost = True
                at += 8
                continue
            lost = False

            table, activity_at, related_at = -1, 0, 0
            if family == layout.KERNEL:
                hook, wide = (first >> 48) & 0xFFFF, HEADER_TABLE[header_type, 2] >> 3
                low = hook << 16 | header_type << 8 | first & 0xFF
                table = table_of_hook[hook]
                first_copy = first_copies[hook, min(first & 0xFF, first_copies.shape[1] - 1), wide]
                thread = _keep_fields(word, payload, end, copies, first_copy, kept, kept_count, thread)
            elif family:
                # Each half is mixed on its own, so that no two descriptors of one provider collide.
                low, high = (
                    _load(word, at + layout.PROVIDER) * MIX,
                    _load(word, at + layout.PROVIDER + 8) * _MIX2,
                )
                if family == layout.CLASSIC:
                    low ^= first >> 16
                else:
                    flags, activity_at = first >> 32, at + layout.ACTIVITY
                    low ^= _load(word, at + layout.DESCRIPTOR)
                    high += (header_type << 8 | flags & layout.EVENT_HEADER_FLAG_STRING_ONLY) * MIX
                    high ^= _load(word, at + layout.KEYWORD)
                    if flags & layout.EVENT_HEADER_FLAG_EXTENDED_INFO:
                        payload, low, high, related_at, sound = _extended_items(word, payload, end, low, high)
                        report[buffer, BAD_ITEMS] += 0 if sound else 1

            if max(counts[TYPES], counts[THREADS], counts[IDS]) + 2 > keys.shape[1]:
                return OUT_OF_ROOM
            row = rows[n]
            row["position"], row["size"], row["payload_at"] = at + to_position, end - at, payload - at
            row["cpu"], row["table"], row["kept"] = cpu, table, kept_count
            high = high if low else high | 1  # The file's table of types takes no key of zero.
            row["type"] = _number(slots, keys, counts, TYPES, low, high, n)
            row["thread"] = _number(slots, keys, counts, THREADS, thread, 0, n)
            row["activity"] = _id_number(word, activity_at, slots, keys, counts, n)
            row["related"] = _id_number(word, related_at, slots, keys, counts, n)
            times[n] = last_ticks = ticks
            n += 1
            kept_count += 1 if table >= 0 else 0
            at += (end - at + 7) & ~7
        report[buffer, RECORDS], report[buffer, WITH_TABLE] = n - first_row, kept_count - first_kept
    return n
