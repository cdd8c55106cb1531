"""Every kind of record, through the scan kernel and through `parse_record`."""

import struct

import numpy as np
import pytest

from decoders.etl import encode, layout
from decoders.etl.reader import RecordReader
from decoders.etl.record import parse_record
from decoders.etl.scan import scan_file
from tests.support.builder import TraceBuilder, guid
from tests.support.records import scan_columns
from tests.support.shared import shared

GUID = "11223344-5566-7788-99aa-bbccddeeff00"
PARENT = "00000001-0002-0003-0405-060708090a0b"
PAYLOAD = b"thirteen byte"
TICKS = TraceBuilder().ticks(500)
THREAD = {"pid": 44, "tid": 88}

both_pointer_sizes = pytest.mark.parametrize("pointer_size", [4, 8])


def scanned(path):
    """Each event's columns and its parsed record, having checked that the two agree."""
    scan = scan_file(path, path.name)
    reader = RecordReader(path, scan.buffers)
    ids = [low % 2**64 | high % 2**64 << 64 for low, high in scan.ids.tolist()] + [0]
    columns = scan_columns(scan)
    events = []
    for values in zip(*(column.tolist() for column in columns.values()), strict=True):
        row = dict(zip(columns, values, strict=True))
        row |= {name: ids[row[name]] for name in ("activity", "related")}
        raw = reader.read(row["position"], row["size"])
        record = parse_record(raw, scan.header.pointer_size)
        assert (record.type, record.payload) == (scan.types[row["type"]], raw[row["payload_at"] :])
        related = dict(record.items).get(layout.EXT_RELATED_ACTIVITY, b"")
        assert row["related"] == int.from_bytes(related, "little")
        events.append((row, record))
    return events, {problem.name: problem.count for problem in scan.problems}


def written(tmp_path, *records, **header):
    builder = TraceBuilder(**header)
    for record in records:
        builder.raw(500, 2, record)
    events, problems = scanned(builder.write(tmp_path / "a.etl"))
    return events[1:], problems


def only(tmp_path, record):
    [(row, parsed)], problems = written(tmp_path, record)
    assert (row["time_ns"], row["cpu"], parsed.payload, problems) == (500, 2, PAYLOAD, {})
    return row, parsed


@both_pointer_sizes
@pytest.mark.parametrize("header", ["system", "compact", "perfinfo"])
@pytest.mark.parametrize("counters", [(), (5,), (1, 2, 3, 4, 5, 6, 2**64 - 1)])
def test_kernel_headers(tmp_path, header, pointer_size, counters):
    details = {"header": header, "version": 3, "pointer_size": pointer_size, "counters": counters}
    row, record = only(tmp_path, encode.kernel_record(TICKS, 0x09, 70, PAYLOAD, **details, **THREAD))
    kind = record.type
    assert (kind.group, kind.opcode, kind.version, kind.pointer_size) == (0x09, 70, 3, pointer_size)
    assert (row["pid"], row["tid"]) == ((layout.NO_ID,) * 2 if header == "perfinfo" else (44, 88))
    assert tuple(record.extras.values()) == counters


def test_the_top_bit_of_the_counter_byte_adds_a_slot(tmp_path):
    raw = bytearray(encode.kernel_record(TICKS, 0x09, 70, PAYLOAD, counters=(7, 9)))
    raw[1] = 0x81
    assert only(tmp_path, bytes(raw))[1].extras == {"counter0": 7, "counter1": 9}


@both_pointer_sizes
@pytest.mark.parametrize("instance", [None, (7, 6, PARENT)])
def test_classic_and_instance_headers(tmp_path, pointer_size, instance):
    details = {"version": 300, "level": 3, "pointer_size": pointer_size, "instance": instance}
    row, record = only(tmp_path, encode.classic_record(TICKS, GUID, 12, PAYLOAD, **details, **THREAD))
    kind = record.type
    assert (kind.provider, kind.opcode, kind.version, kind.level) == (GUID, 12, 300, 3)
    assert (kind.pointer_size, row["pid"], row["tid"]) == (pointer_size, 44, 88)
    assert tuple(record.extras.values()) == (instance or ())


@both_pointer_sizes
def test_event_header_with_extended_data(tmp_path, pointer_size):
    descriptor = {"version": 2, "channel": 16, "level": 5, "opcode": 9, "task": 700, "keywords": 2**63 + 1}
    items = [
        (encode.ITEM_SID, b"odd length"),
        encode.stack_item([0x1000, 0xF0002000], pointer_size),
        (99, b""),
    ]
    details = {"activity": 2**127 + 5, "related": 2**64, "items": items, "pointer_size": pointer_size}
    row, record = only(tmp_path, encode.event_record(TICKS, GUID, 65534, PAYLOAD, **descriptor, **details))
    assert {name: getattr(record.type, name) for name in descriptor} == descriptor
    assert (record.type.provider, record.type.id, record.type.pointer_size) == (GUID, 65534, pointer_size)
    assert (row["activity"], row["related"]) == (2**127 + 5, 2**64)
    assert (record.items[1:], record.stack) == (items, [0x1000, 0xF0002000])


def test_an_item_that_overruns_its_record_becomes_payload(tmp_path):
    raw = bytearray(encode.event_record(TICKS, GUID, 1, PAYLOAD, related=5))
    struct.pack_into("<H", raw, 80, 4000)
    [(row, record)], problems = written(tmp_path, bytes(raw))
    assert (row["related"], record.payload, problems) == (0, raw[80:], {"bad_extended_data": 1})


@both_pointer_sizes
def test_every_combination_of_wpp_flags(tmp_path, pointer_size):
    cases = [
        (ticks, source | {"sequence": sequence, "thread": thread})
        for ticks in (TICKS, None)
        for source in ({"guid": GUID}, {"component": 77}, {})
        for sequence in (None, 5)
        for thread in (None, (88, 44))
    ]
    records = [
        encode.wpp_record(ticks, 12, PAYLOAD, pointer_size=pointer_size, **rest) for ticks, rest in cases
    ]
    events, problems = written(tmp_path, *records)
    assert not problems
    for (_, parts), (row, record) in zip(cases, events, strict=True):
        # A message with no time of its own takes that of the record before it.
        assert (row["time_ns"], record.payload, record.type.id) == (500, PAYLOAD, 12)
        assert (record.type.provider, record.type.group) == (
            parts.get("guid", guid(0)),
            parts.get("component", 0),
        )
        assert (row["tid"], row["pid"]) == (parts["thread"] or (layout.NO_ID,) * 2)
        assert (record.extras.get("sequence"), record.type.pointer_size) == (parts["sequence"], pointer_size)


def test_types_that_differ_in_one_detail_stay_apart(tmp_path):
    changes = [{name: 1} for name in ("id", "version", "channel", "level", "opcode", "task", "keywords")]
    changes += [{}, {"pointer_size": 4}, {"flags": layout.EVENT_HEADER_FLAG_STRING_ONLY}]
    changes += [{"items": [(kind, data)]} for kind in (11, 12) for data in (b"a", b"a\0", b"abcdefghi")]
    events, _ = written(tmp_path, *(encode.event_record(TICKS, GUID, **change) for change in changes * 2))
    assert [row["type"] for row, _ in events] == [*range(1, len(changes) + 1)] * 2


def test_events_are_ordered_by_time_and_then_by_place_in_the_file(tmp_path):
    builder = TraceBuilder(cpus=300)
    for time_ns, cpu, number in [(9, 0, 4), (5, 299, 3), (5, 1, 1), (5, 1, 2), (-7, 3, 9)]:
        builder.manifest_event(time_ns, GUID, number, cpu=cpu)
    events, _ = scanned(builder.write(tmp_path / "a.etl"))
    seen = [(row["time_ns"], row["cpu"], record.type.id) for row, record in events]
    assert seen == [(-7, 3, 9), (0, 0, 0), (5, 1, 1), (5, 1, 2), (5, 299, 3), (9, 0, 4)]


@pytest.mark.parametrize(
    ("clock", "frequency"),
    [
        (encode.CLOCK_COUNTER, 10_000_000),
        (encode.CLOCK_COUNTER, 2_337_949),
        (encode.CLOCK_SYSTEM_TIME, 10_000_000),
        (encode.CLOCK_CYCLES, 3_793_000_000),
    ],
)
@both_pointer_sizes
def test_clocks_stay_exact_over_years(tmp_path, clock, frequency, pointer_size):
    header = {"clock": clock, "frequency": frequency, "pointer_size": pointer_size}
    start = TraceBuilder(**header).start_ticks
    elapsed = [1, frequency - 1, 600 * frequency + 7, 3 * 365 * 86400 * frequency + 1]
    events, problems = written(tmp_path, *(encode.event_record(start + n, GUID) for n in elapsed), **header)
    assert [row["time_ns"] for row, _ in events] == [n * 10**9 // frequency for n in elapsed]
    assert not problems


def test_absurd_timestamps_keep_the_order(tmp_path):
    events, _ = written(tmp_path, *(encode.event_record(n, GUID) for n in (-(2**63), TICKS, 2**63 - 1)))
    times = [row["time_ns"] for row, _ in events]
    assert times == sorted(times)
    assert np.diff(times).min() >= 0


def test_an_unknown_clock_is_reported(tmp_path):
    assert written(tmp_path, clock=7)[1] == {"unknown_clock": 1}


@pytest.mark.parametrize(
    "name", ["classic-32bit", "diskio-win11", "http-server", "pktmon", "winrm", "wpp-types", "wpp-unfinished"]
)
def test_the_kernel_agrees_with_the_plain_parser_on_real_traces(name):
    events, problems = scanned(shared(f"traces/{name}.etl"))
    assert len(events) > 1
    assert problems.keys() <= {"not_closed"}
