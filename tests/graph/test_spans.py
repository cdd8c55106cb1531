"""How Starts and Stops pair, on small traces. test_real_spans.py has the real ones."""

import random
import struct

import pytest

import navigator
from decoders.etl import encode
from tests.support.builder import TraceBuilder, guid
from tests.support.commands import etwnav

START, STOP, SEND = 1, 2, 9
LAB = "11111111-2222-3333-4444-555555555555"
DOTNET = "e13c0d23-ccbc-4e12-931b-d9cc2eee27e4"
CORRELATION, TCPIP = "83ed54f0-4d48-4e45-b16e-726ffd1fa4af", "2f07e2ee-15db-40f1-90ef-9d7ba282188a"


@pytest.fixture
def spans(tmp_path):
    def spans(builder, *columns, **options):
        path = builder.write(tmp_path / f"{len(list(tmp_path.iterdir()))}.etl")
        return navigator.open(path, **options).spans().select(columns or ("start_ns", "end_ns")).rows()

    return spans


def manifest(tmp_path, *events):
    """Events are (id, symbol, opcode), with no task."""
    lines = "".join(f'<event value="{n}" symbol="{name}" opcode="win:{code}"/>' for n, name, code in events)
    path = tmp_path / "lab.man"
    path.write_text(
        f'<instrumentationManifest><instrumentation><events><provider name="Lab" guid="{{{LAB}}}">'
        f"<events>{lines}</events></provider></events></instrumentation></instrumentationManifest>"
    )
    return path


def overlapping(seed, count, *, same_thread=False):
    """Operations as (start, stop, start's thread, stop's thread). Many are open at once."""
    rng, times = random.Random(seed), []
    for number in range(count):
        start = 1000 * (number + 1)
        thread = rng.randrange(1, 4)
        other = thread if same_thread else rng.randrange(1, 4)
        times.append((start, start + 1000 * rng.randrange(8) + number % 999 + 1, 4 * thread, 4 * other))
    return times


@pytest.mark.parametrize("seed", range(6))
@pytest.mark.parametrize("same_thread", [False, True])
def test_a_key_is_found_among_fields_whose_names_say_nothing(spans, seed, same_thread):
    rng, builder, operations = (
        random.Random(seed),
        TraceBuilder(),
        overlapping(seed, 60, same_thread=same_thread),
    )
    for number, (start, stop, first, last) in enumerate(operations):
        fields = {"A": 7, "B": rng.randrange(3), "C": 0x5000 + 16 * (number % 12)}
        builder.event(start, "Work", START, tid=first, D=rng.randrange(99), **fields)
        builder.event(stop, "Work", STOP, tid=last, D=rng.randrange(99), **fields)
    assert spans(builder, "start_ns", "end_ns", "evidence") == [(*each[:2], "assumed") for each in operations]


def test_a_key_may_take_two_fields(spans):
    builder, operations = TraceBuilder(), overlapping(1, 90)
    for number, (start, stop, first, last) in enumerate(operations):
        fields = {"Ring": number % 5, "Slot": number // 5 % 3}
        builder.event(start, "Work", START, tid=first, **fields).event(stop, "Work", STOP, tid=last, **fields)
    assert spans(builder) == [each[:2] for each in operations]


def test_a_key_is_found_in_payloads_with_no_schema(spans):
    builder, operations = TraceBuilder(), overlapping(2, 60)
    for number, (start, stop, first, last) in enumerate(operations):
        builder.manifest_event(
            start, LAB, 1, struct.pack("<II", 5, 900 + number), opcode=START, task=3, tid=first
        )
        builder.manifest_event(
            stop, LAB, 2, struct.pack("<II", 0, 900 + number), opcode=STOP, task=3, tid=last
        )
    assert spans(builder, "start_ns", "end_ns", "paired_by") == [
        (*each[:2], "payload[4:8]") for each in operations
    ]


def test_a_key_that_each_process_counts_for_itself(spans):
    builder = TraceBuilder()
    for number in range(1, 30):
        at = 1000 * number
        builder.event(at, "Job", START, pid=1, tid=4, JobId=number)
        builder.event(at + 10, "Job", START, pid=2, tid=8, JobId=number)
        builder.event(at + 100, "Job", STOP, pid=1, tid=12, JobId=number)
        builder.event(at + 510, "Job", STOP, pid=2, tid=16, JobId=number)
    assert spans(builder, "duration_ns") == [(100,), (500,)] * 29


def test_one_slow_operation_that_ends_on_another_thread_is_kept(spans):
    builder = TraceBuilder().event(5, "Job", START, tid=4, Count=0).event(9000, "Job", STOP, tid=99, Count=0)
    for number in range(1, 60):
        builder.event(100 * number, "Job", START, tid=4, Count=number)
        builder.event(100 * number + 7, "Job", STOP, tid=4, Count=number)
    assert spans(builder, "duration_ns") == [(8995,), *[(7,)] * 59]


def test_halves_that_disagree_on_the_key_are_no_span(spans):
    builder = TraceBuilder().event(1, "Job", START, JobId=100).event(2, "Job", STOP, JobId=200)
    for number in range(1, 20):
        builder.event(10 * number, "Job", START, JobId=number).event(
            10 * number + 1, "Job", STOP, JobId=number
        )
    assert spans(builder)[:3] == [(1, None), (None, 2), (10, 11)]


def test_fields_that_change_during_the_operation_are_no_key(spans):
    rng, builder = random.Random(3), TraceBuilder()
    for number in range(1, 50):
        builder.event(10 * number, "Pump", START, Pending=rng.randrange(4), Tick=2 * number)
        builder.event(10 * number + 3, "Pump", STOP, Pending=rng.randrange(4), Tick=2 * number + 1)
    assert spans(builder, "duration_ns", "paired_by") == [(3, "thread")] * 49


def test_an_activity_id_is_exact_and_a_thread_assumed(spans):
    builder = TraceBuilder().event(1, "A", START, 1).event(2, "A", STOP, 1, tid=9)
    builder.event(3, "B", START).event(4, "B", STOP)
    assert spans(builder, "evidence", "paired_by") == [("exact", "activity ID"), ("assumed", "thread")]


@pytest.mark.parametrize("first_event_at", [1, 10**6])
def test_fields_tell_apart_the_operations_that_share_an_activity(spans, first_event_at):
    builder, operations = TraceBuilder().event(first_event_at, "Connect", 0, 1), overlapping(4, 40)
    for number, (start, stop, first, last) in enumerate(operations):
        builder.event(start, "Send", START, 1, tid=first, StreamId=number + 1)
        builder.event(stop, "Send", STOP, 1, tid=last, StreamId=number + 1)
    assert spans(builder) == [each[:2] for each in operations]


@pytest.mark.parametrize("provider", [DOTNET, LAB])
def test_a_start_in_two_versions_is_one_start(spans, provider):
    builder = TraceBuilder()
    for count in range(1, 6):
        at, header = 100 * count, {"task": 1, "opcode": START}
        builder.manifest_event(at, provider, 1, struct.pack("<I", count), version=2, **header)
        builder.manifest_event(at + 1, provider, 1, struct.pack("<I", count), version=1, **header)
        builder.manifest_event(at + 50, provider, 2, struct.pack("<I", count), task=1, opcode=STOP)
    assert spans(builder, "duration_ns") == [(50,)] * 5


def test_a_background_collection_stops_on_another_thread(spans):
    builder = TraceBuilder()
    for at, event, pid, tid, count in [
        (10, START, 1, 4, 1),
        (15, START, 2, 8, 1),
        (20, START, 1, 4, 2),
        (30, STOP, 1, 4, 2),
        (900, STOP, 1, 12, 1),
        (950, STOP, 2, 16, 1),
    ]:
        builder.manifest_event(
            at, DOTNET, event, struct.pack("<I", count), opcode=event, task=1, pid=pid, tid=tid
        )
    assert spans(builder, "name", "start_ns", "end_ns", "evidence") == [
        ("GarbageCollection", *ends, "exact") for ends in [(10, 900), (15, 950), (20, 30)]
    ]


def test_events_with_no_task_pair_by_name(spans, tmp_path):
    events = [
        (1, "ReadStart", "Start"),
        (2, "FlushStart", "Start"),
        (7, "ReadStop", "Stop"),
        (8, "FlushStop", "Stop"),
    ]
    builder = TraceBuilder()
    for at, event, opcode in [(10, 1, START), (11, 2, START), (12, 7, STOP), (18, 8, STOP)]:
        builder.manifest_event(at, LAB, event, opcode=opcode)
    found = spans(builder, "name", "duration_ns", schemas=manifest(tmp_path, *events))
    assert found == [("Read", 2), ("Flush", 7)]


def test_events_with_no_task_and_no_schema_pair_with_the_next_id(spans):
    builder = TraceBuilder()
    for at, event, opcode in [(10, 1, START), (11, 3, START), (12, 2, STOP), (18, 4, STOP)]:
        builder.manifest_event(at, LAB, event, opcode=opcode)
    assert spans(builder, "duration_ns") == [(2,), (7,)]


def test_two_processes_that_make_the_same_path_id_have_an_activity_each(spans):
    words = (0x11, 0, 0)
    path_id = int.from_bytes(struct.pack("<4I", *words, sum(words) + 0x599D99AD), "little")
    builder = TraceBuilder()
    for at, opcode, pid in [(10, START, 1), (11, START, 2), (12, STOP, 1), (90, STOP, 2)]:
        builder.event(at, "Request", opcode, path_id, pid=pid, tid=4 * pid)
    (first, one), (second, other) = spans(builder, "duration_ns", "activity")
    assert (first, second, other) == (2, 79, f"{one}#2")


def test_an_ordinary_id_may_cross_processes(spans):
    builder = TraceBuilder().event(1, "Call", START, 1, pid=1, tid=4).event(5, "Call", STOP, 1, pid=2, tid=8)
    assert spans(builder) == [(1, 5)]


def test_the_only_two_halves_of_an_id_pair_whatever_their_names(spans):
    assert spans(TraceBuilder().event(1, "Open", START, 1).event(4, "Close", STOP, 1)) == [(1, 4)]
    builder = TraceBuilder().manifest_event(1, LAB, 1, opcode=START, task=1, activity=1)
    assert spans(builder.manifest_event(4, LAB, 2, opcode=STOP, task=2, activity=1)) == [(1, 4)]


def test_halves_that_have_partners_elsewhere_stay_apart(spans):
    builder = TraceBuilder().event(1, "A", START, 1).event(2, "B", STOP, 1)
    builder.event(3, "A", START, 2).event(4, "A", STOP, 2).event(5, "B", START, 3).event(6, "B", STOP, 3)
    assert spans(builder)[:2] == [(1, None), (None, 2)]


def test_correlation_events_are_named_after_the_work(tmp_path):
    builder, source = TraceBuilder(), encode.guid_bytes(TCPIP)
    for at, activity in [(10, 1), (20, 2)]:
        builder.manifest_event(at, CORRELATION, 60001, source, opcode=START, activity=activity, level=1)
        builder.manifest_event(at + 5, CORRELATION, 60002, source, opcode=STOP, activity=activity, level=1)
    trace = navigator.open(builder.event(12, "Connect", 0, 1).write(tmp_path / "netsh.etl"))
    assert trace.spans()["name"].to_list() == ["Connect", "TCPIP"]
    assert dict(trace.graph.nodes(data="name")) == {guid(1): "Connect", guid(2): "TCPIP"}
    assert "Errors: none" in trace.report()


@pytest.fixture
def mostly_unmatched(tmp_path):
    builder = TraceBuilder().event(1, "Sure", START, 1).event(3, "Sure", STOP, 1)
    for at in range(10, 100, 10):
        builder.event(at, "Submit", START)
    return builder.event(5000, "Submit", STOP).write(tmp_path / "doubt.etl")


def test_doubtful_spans_are_listed_but_not_ranked(mostly_unmatched):
    def run(*options):
        return etwnav("spans", mostly_unmatched, *options, "--format", "jsonl")

    assert [row["evidence"] for row in run("-f", "duration > 1us").rows] == ["assumed"]
    slowest = run("--slowest", "5")
    assert [row["name"] for row in slowest.rows] == ["Sure"]
    assert "Submit found no partner" in slowest.err
    assert "[[span]] rule" in slowest.err
    (row,) = run("--summary", "-f", "name == Submit").rows
    assert (row["count"], row["unmatched"], row["doubtful"], row["max_ns"]) == (1, 8, 1, None)
    assert run("-f", "name == Sure").err == ""


def test_the_report_leaves_doubtful_spans_out_and_says_so(mostly_unmatched):
    report = etwnav("report", mostly_unmatched).out
    slowest, unmatched = report.split("Slowest spans\n")[1].split("\n\n")[:2]
    assert (slowest.split()[:3], "Submit" in slowest.split("> etwnav")[0]) == (["2", "ns", "Sure"], False)
    assert "Note: most Starts and Stops of Submit" in unmatched


def irp(number):
    return 0xFFFF_A000_0000_0000 + 0x140 * number


@pytest.mark.parametrize(("of_start", "of_stop"), [("Irp", "CompletedIrp"), ("AsyncState", "AsyncState")])
def test_a_key_may_have_two_names_or_a_vague_one(spans, of_start, of_stop):
    builder, operations = TraceBuilder(), overlapping(5, 60, same_thread=True)
    for number, (start, stop, thread, _) in enumerate(operations):
        builder.event(start, "Io", START, tid=thread, Lun=number % 2, **{of_start: irp(number % 12)})
        builder.event(stop, "Io", STOP, tid=thread, Retries=number % 2, **{of_stop: irp(number % 12)})
    assert spans(builder) == [each[:2] for each in operations]


@pytest.mark.parametrize("lost_share", [0.03, 0.2])
def test_a_reused_key_survives_lost_events(spans, lost_share):
    rng, builder, whole = random.Random(6), TraceBuilder(), []
    for number, (start, stop, first, last) in enumerate(overlapping(6, 300)):
        # A Stop and the next Start of one key are never both lost, which nothing could tell from one span.
        lost = rng.choice([START, STOP]) if number // 12 % 2 and rng.random() < 4 * lost_share else None
        for at, opcode, thread in ((start, START, first), (stop, STOP, last)):
            if opcode != lost:
                builder.event(at, "Io", opcode, tid=thread, Irp=irp(number % 12))
        whole += [] if lost else [(start, stop)]
    assert [ends for ends in spans(builder) if None not in ends] == whole


def test_the_one_slow_use_of_a_single_object_may_end_on_another_thread(spans):
    builder = TraceBuilder().event(900, "Io", START, Irp=irp(1)).event(9900, "Io", STOP, tid=99, Irp=irp(1))
    for at in range(10, 800, 10):
        builder.event(at, "Io", START, Irp=irp(1)).event(at + 1, "Io", STOP, Irp=irp(1))
    assert spans(builder)[-1] == (900, 9900)


def test_a_count_of_workers_is_no_key(spans):
    builder = TraceBuilder()
    for number in range(1, 7):
        builder.event(number, "Worker", START, tid=4 * number, Workers=6 + number, InstanceID=9)
        builder.event(100 + number, "Worker", STOP, tid=400 * number, Workers=12 - number, InstanceID=9)
    assert all(None in ends for ends in spans(builder))


def test_a_small_number_that_two_halves_share_does_not_join_threads(spans):
    builder = (
        TraceBuilder().event(1, "Wait", START, InstanceID=9).event(5, "Wait", STOP, tid=99, InstanceID=9)
    )
    assert spans(builder) == [(1, None), (None, 5)]


def test_fields_overrule_the_id_that_a_thread_keeps_for_all_its_work(spans):
    builder, operations = TraceBuilder(), overlapping(7, 50)
    for number, (start, stop, first, last) in enumerate(operations):
        builder.event(start, "Io", START, first, tid=first, Irp=irp(number))
        builder.event(stop, "Io", STOP, last, tid=last, Irp=irp(number))
    assert spans(builder) == [each[:2] for each in operations]


def test_an_id_with_just_two_halves_that_disagree_makes_a_guess(spans):
    builder = TraceBuilder()
    for number in range(1, 21):
        builder.event(10 * number, "Get", START, number, Url=f"/{number}")
        builder.event(10 * number + 5, "Get", STOP, number, Url="/moved" if number == 1 else f"/{number}")
    assert spans(builder, "duration_ns", "evidence") == [(5, "assumed"), *[(5, "exact")] * 19]


def test_a_start_that_never_stops_does_not_take_anothers_stop(spans):
    builder = TraceBuilder().event(1, "Exception", START, 1).event(9, "Get", STOP, 1)
    builder.event(10, "Get", START, 2).event(11, "Get", STOP, 2)
    assert spans(builder) == [(1, None), (None, 9), (10, 11)]


def test_an_error_that_the_server_logs_as_a_stop_does_not_end_the_call(spans):
    builder = TraceBuilder()
    for at, event, opcode, thread in [(10, 5, START, 4), (20, 1, STOP, 80), (90, 7, STOP, 4)]:
        builder.manifest_event(at, LAB, event, opcode=opcode, task=1, activity=1, tid=thread, pid=thread)
    assert spans(builder) == [(10, 90), (None, 20)]


@pytest.mark.parametrize("endings", [[10], [11], [13], [14], [10, 13]])
def test_an_http_request_ends_at_the_first_of_its_endings(spans, endings):
    http = "dd5ef90a-6398-47a4-ad34-4dcecdef795f"
    builder = TraceBuilder().manifest_event(1, http, 1, activity=5, related=6)
    for at, event in enumerate(endings, 8):
        builder.manifest_event(at, http, event, activity=6)
    assert spans(builder) == [(1, 8)]
