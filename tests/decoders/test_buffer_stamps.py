"""Buffers are stamped in ticks or, in merged traces, in FILETIME. A slice does as its source does."""

import struct

import numpy as np
import pytest

from decoders.etl import encode
from decoders.etl.writer import EtlWriter
from navigator.export import export
from tests.support.builder import START_FILETIME, TraceBuilder
from tests.support.graphs import opened
from tests.support.shared import shared

RELOGGED = 0x10001
HOUR = 3600 * 10**7


def stamps_of(model):
    """Those of the buffers after the header's, read from the file, and the time of each one's last event."""
    timeline, file = model.timeline, model.timeline.files[0]
    data = file.source.path.read_bytes()
    stamps = [struct.unpack_from("<q", data, offset + 16)[0] for offset in file.reader.buffers["offset"]]
    last_ns = np.zeros(len(stamps), np.int64)
    np.maximum.at(last_ns, file.reader.buffer_of(timeline.position), timeline.time_ns)
    return np.array(stamps[1:]), last_ns[1:]


def slice_of(model, folder):
    export(model, None, folder / "slice.etl", overwrite=True)
    return opened(folder / "slice.etl")


def merged_file(path, record, start_ns=0, stamp_ns=5000):
    header = encode.log_header_record(
        start_ticks=10**12 + start_ns,
        start_filetime=START_FILETIME + start_ns // 100,
        boot_filetime=START_FILETIME - 10**10,
        frequency=10**9,
        cpus=4,
        log_mode=RELOGGED,
    )
    with EtlWriter(path, header) as writer:
        writer.add(0, record, START_FILETIME + stamp_ns // 100)
    return path


@pytest.mark.parametrize(
    ("name", "merged"),
    [
        *((name, True) for name in ("diskio-win11.etl", "pktmon.etl", "ebpf-driver.etl", "diaghub")),
        *((name, False) for name in ("http-server.etl", "gc-circular.etl", "classic-32bit.etl")),
    ],
)
def test_a_slice_of_a_real_trace_is_stamped_as_its_source(name, merged, tmp_path):
    model = opened(shared(f"traces/{name}"))
    source = model.timeline.files[0].header
    assert set(abs(stamps_of(model)[0] - source.start_filetime) < HOUR) == {merged} == {source.relogged}
    part = slice_of(model, tmp_path)
    header, (stamps, last_ns) = part.timeline.files[0].header, stamps_of(part)
    if merged:
        assert set(stamps - header.start_filetime - last_ns // 100) <= {0, 1}
    else:
        assert np.array_equal(header.clock.to_ns(stamps), last_ns)


@pytest.mark.parametrize(("start_ns", "stamp"), [(-1000, START_FILETIME + 21), (1000, 10**12 + 2050)])
def test_files_of_one_boot_are_stamped_as_the_earliest(tmp_path, start_ns, stamp):
    merged = merged_file(tmp_path / "a.etl", encode.event_record(10**12 + 2050, 1), start_ns)
    model = opened(merged, TraceBuilder().event(2000, "Live").write(tmp_path / "b.etl"))
    assert stamps_of(slice_of(model, tmp_path))[0].tolist() == [stamp]


def test_a_file_with_a_merged_header_and_stamps_in_ticks_opens_and_keeps_them(tmp_path):
    model = opened(TraceBuilder(log_mode=RELOGGED).event(2000, "Old").write(tmp_path / "old.etl"))
    assert stamps_of(slice_of(model, tmp_path))[0].tolist() == [10**12 + 2000]


def test_a_message_with_no_time_takes_its_buffers_filetime(tmp_path):
    model = opened(merged_file(tmp_path / "a.etl", encode.wpp_record(None, 10, guid=1)))
    assert model.timeline.time_ns.tolist() == [0, 5000]
    assert slice_of(model, tmp_path).timeline.time_ns.tolist() == [0, 5000]
