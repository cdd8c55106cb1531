"""A file that streams through the scan in many chunks gives what a plain sort of all its records gives."""

import random
import zipfile

import numpy as np
import pytest

from decoders.base.tables import columns_of
from decoders.etl import encode, scan, time_order
from decoders.etl.layout import BUFFER_HEADER_SIZE, TIME
from decoders.etl.scan import scan_file
from tests.support.builder import TraceBuilder, provider_guid
from tests.support.shared import shared

REAL = [
    "dpc-isr-win7.etl",
    "dotnet-x64.etl.zip",
    "diskio-win11.etl",
    "dxgkrnl.etl.zip",
    "http-server.etl",
    "msbuild-spans.etl",
    "gc-circular.etl",
]


class Streamed:
    """Scans in chunks of a few buffers, and tells how it went."""

    def __init__(self, path, chunk_bytes):
        self.passes = self.most_waiting = 0
        waiting = []

        def new_runs():
            self.passes += 1
            waiting[:] = [time_order.WaitingRuns()]
            return waiting[0]

        def progress(_):
            self.most_waiting = max(self.most_waiting, waiting[0].count_before(2**63 - 1))

        with pytest.MonkeyPatch.context() as patch:
            for name in ("_LEAST_CHUNK_BYTES", "_MOST_CHUNK_BYTES", "_FEW_BYTES"):
                patch.setattr(scan, name, chunk_bytes)
            patch.setattr(scan, "_STRETCH_ROWS", chunk_bytes // 128)
            patch.setattr(scan, "WaitingRuns", new_runs)
            self.scan = scan_file(path, path.name, progress)


def contents(found):
    """All that a scan says, whatever numbers it gave to threads and IDs."""
    events, ids = found.events, np.r_[found.ids, [[0, 0]]].astype(np.uint64)
    columns = [events.time_ns, events.position, events.size, events.payload_at, events.type, events.cpu]
    columns += [found.pid[:], found.tid[:], ids[events.activity], ids[found.related[:]]]
    columns += [column for table in found.kernel for column in columns_of(table)]
    return [column.tolist() for column in (*columns, found.buffers)], found.types, found.problems


def random_trace(path, seed, **options):
    """Each event's number is its TID. CPU 3 is nearly idle, and many times tie."""
    rng, builder, times = random.Random(seed), TraceBuilder(), {}
    for number in range(100, 1600):
        time_ns, cpu = 10 * rng.randrange(1, 700), rng.choices(range(4), [60, 30, 9, 1])[0]
        times[number] = time_ns
        if rng.random() < 0.4:
            builder.sample(time_ns, 0x1000 + number, tid=number, cpu=cpu)
        else:
            ids = {"activity": rng.randrange(300), "related": rng.choice([0, 0, rng.randrange(300)])}
            builder.event(time_ns, f"Step{rng.randrange(20)}", cpu=cpu, tid=number, **ids)
    return builder.write(path, buffer_size=1024, **options), times


@pytest.mark.parametrize("compress", [False, True])
@pytest.mark.parametrize("seed", range(4))
def test_events_come_by_time_and_then_by_place_in_one_pass(tmp_path, seed, compress):
    path, times = random_trace(tmp_path / "a.etl", seed, compress=compress)
    streamed = Streamed(path, 2048)
    found = streamed.scan
    order = list(zip(found.events.time_ns.tolist(), found.events.position.tolist(), strict=True))
    assert order == sorted(order)
    assert dict(zip(found.tid[1:].tolist(), found.events.time_ns[1:].tolist(), strict=True)) == times
    samples = found.kernel.samples
    assert (samples.address - 0x1000).tolist() == found.tid[samples.rows].tolist() != []
    assert contents(found) == contents(scan_file(path, path.name))
    assert streamed.passes == 1
    assert streamed.most_waiting < len(times) // 4


def test_a_time_far_out_of_order_costs_a_second_pass_and_nothing_else(tmp_path):
    builder = TraceBuilder()
    for number in range(1, 400):
        builder.event(1000 * number, "Step", tid=number)
    path = builder.write(tmp_path / "a.etl", buffer_size=1024)
    whole, data = scan_file(path, "a"), bytearray(path.read_bytes())
    late = whole.buffers[-2]
    second = int(late["offset"]) + BUFFER_HEADER_SIZE + (int(whole.events.size[-1]) + 7 & ~7)
    data[second + TIME : second + TIME + 8] = builder.ticks(1500).to_bytes(8, "little")
    path.write_bytes(data)

    streamed = Streamed(path, 2048)
    assert streamed.passes == 2
    assert streamed.scan.events.time_ns[:4].tolist() == [0, 1000, 1500, 2000]
    assert contents(streamed.scan) == contents(scan_file(path, path.name))


@pytest.mark.parametrize("sequence", [None, 7])
def test_the_time_of_a_buffers_first_wpp_message_is_found(tmp_path, sequence):
    builder = TraceBuilder()
    for number in range(1, 1500):
        record = encode.wpp_record(builder.ticks(number), 1, guid=provider_guid("Wpp"), sequence=sequence)
        builder.raw(number, 1 if number % 100 == 1 else 0, record)
    streamed = Streamed(builder.write(tmp_path / "a.etl", buffer_size=1024), 2048)
    assert streamed.scan.events.time_ns.tolist() == list(range(1500))
    assert streamed.passes == 1
    assert streamed.most_waiting < 400


def test_more_types_threads_and_ids_than_a_chunks_tables_start_with(tmp_path):
    builder, numbers = TraceBuilder(), range(1, 5001)
    for number in numbers:
        builder.manifest_event(number, provider_guid("Many"), number, tid=number, activity=number)
    found = scan_file(builder.write(tmp_path / "a.etl"), "a")
    assert [found.types[number].id for number in found.events.type[1:].tolist()] == list(numbers)
    assert found.tid[1:].tolist() == list(numbers)
    assert len(found.ids) == len(set(found.events.activity[1:].tolist())) == len(numbers)


@pytest.mark.parametrize("name", REAL)
def test_real_traces_stream_in_one_pass(tmp_path, name):
    path = shared(f"traces/{name}")
    if path.suffix == ".zip":
        with zipfile.ZipFile(path) as archive:
            member = next(item for item in archive.namelist() if item.endswith(".etl"))
            archive.extract(member, tmp_path)
        path = tmp_path / member
    whole = scan_file(path, path.name)
    streamed = Streamed(path, int(whole.buffers["filled"].sum()) // 32)
    assert contents(streamed.scan) == contents(whole)
    assert streamed.passes == 1
