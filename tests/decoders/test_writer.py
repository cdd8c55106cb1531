import random
import struct

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from decoders.base.errors import FileError, UsageError
from decoders.etl import encode
from decoders.etl.compress import compress
from decoders.etl.reader import RecordReader
from decoders.etl.record import parse_record
from decoders.etl.scan import scan_file
from decoders.etl.writer import EtlWriter
from decoders.etl.xpress import decompress
from tests.support.builder import TraceBuilder, guid
from tests.support.records import scan_columns
from tests.support.shared import shared

HEADER = encode.log_header_record(start_ticks=0, start_filetime=10**17, boot_filetime=0, end_filetime=10**17)


def read_back(path):
    """The scan, and the bytes of every record in time order."""
    scan = scan_file(path, path.name)
    reader = RecordReader(path, scan.buffers)
    places = zip(scan.events.position.tolist(), scan.events.size.tolist(), strict=True)
    return scan, [reader.read(position, size) for position, size in places]


@pytest.mark.parametrize(
    ("plain", "packed"),
    [  # The two examples in MS-XCA, section 3.1.
        (b"abcdefghijklmnopqrstuvwxyz", b"\x3f\0\0\0abcdefghijklmnopqrstuvwxyz"),
        (b"abc" * 100, b"\xff\xff\xff\x1fabc\x17\x00\x0f\xff\x26\x01"),
    ],
)
def test_compression_matches_the_specification(plain, packed):
    assert compress(plain) == packed


@given(st.lists(st.tuples(st.binary(max_size=40), st.sampled_from([1, 2, 9, 25, 280, 9000])), max_size=6))
def test_compression_round_trips(runs):
    plain = b"".join(piece * repeats for piece, repeats in runs)
    assert decompress(compress(plain), len(plain) + 1) == plain


def test_compression_at_every_match_length_and_at_the_window_edge():
    noise = random.Random(1).randbytes(8300)
    cases = [bytes(n) + b"x" + b"y" * n for n in range(300)] + [
        noise[:n] + noise[:50] for n in (8191, 8192, 8193)
    ]
    for plain in cases:
        assert decompress(compress(plain), len(plain) + 1) == plain


@pytest.mark.parametrize("pointer_size", [4, 8])
@pytest.mark.parametrize("compressed", [False, True])
def test_every_kind_of_record_reads_back(tmp_path, pointer_size, compressed):
    b = TraceBuilder(pointer_size=pointer_size)
    width, thread = {"pointer_size": pointer_size}, {"pid": 44, "tid": 48}
    items = [encode.stack_item([0x1000, 0x2000], pointer_size)]
    records = [
        encode.kernel_record(b.ticks(1), 9, 1, b"system", header="system", **thread, **width),
        encode.kernel_record(b.ticks(2), 9, 2, b"compact", header="compact", **thread, **width),
        encode.kernel_record(b.ticks(3), 9, 3, b"perfinfo", counters=[5, 6], **width),
        encode.classic_record(b.ticks(4), 7, 4, b"classic", **thread, **width),
        encode.classic_record(b.ticks(5), 7, 5, b"instance", instance=(1, 2, 3), **thread, **width),
        encode.event_record(
            b.ticks(6), 7, 6, b"event", activity=8, related=9, items=items, **thread, **width
        ),
        encode.wpp_record(b.ticks(7), 7, b"wpp", guid=7, sequence=3, thread=(48, 44), **width),
    ]
    for number, record in enumerate(records, 1):
        b.raw(number, number % 4, record)
    scan, raw = read_back(b.write(tmp_path / "t.etl", compress=compressed))

    assert raw[1:] == records
    assert scan.problems == []
    columns = {name: scan_columns(scan)[name][1:].tolist() for name in ("time_ns", "cpu", "pid", "tid")}
    assert columns["time_ns"] == [1, 2, 3, 4, 5, 6, 7]
    assert columns["cpu"] == [1, 2, 3, 0, 1, 2, 3]
    assert list(zip(columns["pid"], columns["tid"], strict=True)).count((44, 48)) == 6
    parsed = [parse_record(record, 8) for record in records]
    assert b" ".join(r.payload for r in parsed) == b"system compact perfinfo classic instance event wpp"
    assert {r.type.pointer_size for r in parsed} == {pointer_size}
    assert {r.type.provider for r in parsed[3:]} == {guid(7)}
    assert parsed[2].extras == {"counter0": 5, "counter1": 6}
    assert parsed[4].extras == {"instance": 1, "parent_instance": 2, "parent_guid": guid(3)}
    assert parsed[5].stack == [0x1000, 0x2000]
    assert scan.ids[[scan.events.activity[6], scan.related[6]]].tolist() == [
        [8, 0],
        [9, 0],
    ]


@pytest.mark.parametrize(("clock", "frequency"), [(1, 2_500_000), (2, None), (3, 2_400_000_000)])
def test_each_clock_gives_the_same_times(tmp_path, clock, frequency):
    b = TraceBuilder(clock=clock, frequency=frequency).event(4000, "A").event(3 * 10**12, "B")
    scan, _ = read_back(b.write(tmp_path / "t.etl"))
    assert scan.events.time_ns.tolist() == [0, 4000, 3 * 10**12]


def test_a_driver_event_is_encoded_as_in_a_real_trace():
    _, raw = read_back(shared("traces/tracelogging-driver.etl"))
    events = [record for record in raw if record[2] == 0x13]
    assert events
    for record in events:
        parsed = parse_record(record, 8)
        flags, tid, pid, ticks = struct.unpack_from("<H2xIIq", record, 4)
        names = ("version", "channel", "level", "opcode", "task", "keywords")
        header = {name: getattr(parsed.type, name) for name in names} | {
            "flags": flags,
            "pid": pid,
            "tid": tid,
        }
        ours = encode.event_record(
            ticks, parsed.type.provider, parsed.type.id, parsed.payload, items=parsed.items, **header
        )
        # Bytes 56 to 64 are the thread's CPU time, which the encoder leaves at zero.
        assert ours == record[:56] + bytes(8) + record[64:]


@pytest.mark.parametrize("name", ["pktmon.etl", "gc-circular.etl", "classic-32bit.etl", "wpp-messages.etl"])
@pytest.mark.parametrize("compressed", [False, True])
def test_a_real_trace_survives_being_copied_record_by_record(tmp_path, name, compressed):
    scan, raw = read_back(shared(f"traces/{name}"))
    header = int(scan.events.position.argmin())
    with EtlWriter(tmp_path / name, raw[header], compress=compressed) as writer:
        for row, (cpu, record) in enumerate(zip(scan.events.cpu.tolist(), raw, strict=True)):
            if row != header:
                writer.add(cpu, record)
    copy, copied = read_back(tmp_path / name)

    def events(scan, raw):
        rows = zip(scan.events.time_ns.tolist(), scan.events.cpu.tolist(), raw, strict=True)
        return sorted(row for row in rows if row[2][2:4] + row[2][6:8] not in (b"\1\xc0\0\0", b"\2\xc0\0\0"))

    assert len(copied) == len(raw)
    assert events(copy, copied) == events(scan, raw)
    assert copy.header.buffers_written == len(copy.buffers)
    assert not copy.header.circular


@given(st.lists(st.integers(0, 54), max_size=60), st.integers(0, 60))
def test_adding_many_records_equals_adding_each(tmp_path_factory, words, split):
    folder = tmp_path_factory.mktemp("many")
    records = [encode.kernel_record(n, 9, 1, bytes([n]) * 8 * size) for n, size in enumerate(words[:split])]
    later = [encode.kernel_record(n, 9, 1, bytes([n]) * 8 * size) for n, size in enumerate(words[split:])]
    with EtlWriter(folder / "each", HEADER, buffer_size=520) as each:
        for group in (records, later):
            for ticks, record in enumerate(group):
                each.add(300, record, ticks)
    with EtlWriter(folder / "many", HEADER, buffer_size=520) as many:
        for group in (records, later):
            ends = np.cumsum([len(record) for record in group], dtype=np.int64)
            many.add_many(300, np.frombuffer(b"".join(group), np.uint8), ends, np.arange(len(group)))
    assert (folder / "many").read_bytes() == (folder / "each").read_bytes()


def test_a_failed_write_leaves_the_old_file_and_no_other(tmp_path):
    path = tmp_path / "t.etl"
    path.write_bytes(b"old")
    with pytest.raises(UsageError, match="does not fit"), EtlWriter(path, HEADER, buffer_size=512) as writer:
        writer.add(0, encode.kernel_record(0, 9, 1, bytes(500)))
    assert list(tmp_path.iterdir()) == [path]
    assert path.read_bytes() == b"old"


def test_a_path_that_cannot_be_written_is_named(tmp_path):
    (tmp_path / "folder.etl").mkdir()
    for path in (tmp_path / "missing" / "t.etl", tmp_path / "folder.etl"):
        with pytest.raises(FileError, match=f"cannot write .*{path.name}"), EtlWriter(path, HEADER):
            pass
    assert [entry.name for entry in tmp_path.iterdir()] == ["folder.etl"]


def test_a_record_over_64_kb_is_refused():
    with pytest.raises(UsageError, match="at most 65,535 bytes"):
        encode.event_record(0, 1, payload=bytes(65_500))
