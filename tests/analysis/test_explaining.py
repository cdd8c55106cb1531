"""Journeys, why, common and group."""

import json

import numpy as np
import pytest

import navigator
from navigator.demo import simulate
from tests.support.builder import TraceBuilder, guid
from tests.support.shared import shared

SLOW = "name == TxPacket and duration > 3ms"
SEND = 9


def slowest_percent(trace):
    durations = trace.spans().filter(name="TxPacket")["duration_ns"].drop_nulls().sort()
    return f"name == TxPacket and duration >= {durations[-len(durations) // 200]}ns"


def test_a_journey_takes_each_cause_up_to_its_link_and_folds_repeats(tmp_path):
    builder = TraceBuilder().event(5, "TooEarly", 0, 2).event(10, "Packet", 1, 1).event(20, "Interrupt", 0, 2)
    for time in (30, 40, 50):
        builder.event(time, "Read", 0, 2).event(time + 1, "Write", 0, 2)
    builder.event(55, "Unrelated", 0, 3).event(60, "Packet", 2, 1, 2).event(70, "TooLate", 0, 2)
    journey = navigator.open(builder.write(tmp_path / "t.etl")).journey(guid(1))
    assert journey.select("label", "delta_ns", "count").rows() == [
        ("Packet start", 0, 1),
        ("Interrupt", 10, 1),
        ("Read", 10, 3),
        ("Write", 1, 3),
        ("Packet stop", 29, 1),
    ]


def test_a_journey_too_long_for_plain_python_gives_the_same_rows(tmp_path):
    builder = TraceBuilder().event(1, "Packet", 1, 1).event(9000, "Packet", 2, 1, 2)
    for time in range(10, 5010):
        builder.event(time, "Poll", 0, 2)
    journey = navigator.open(builder.write(tmp_path / "t.etl")).journey(guid(1))
    assert journey.select("name", "count").rows() == [("Packet", 1), ("Poll", 5000), ("Packet", 1)]


@pytest.mark.parametrize("name", ["nic-stop", "nic-reverse", "nic-reuse"])
def test_a_packets_steps_add_up_to_its_duration(name):
    trace = navigator.open(shared(f"traces/{name}.etl"))
    for span in trace.spans("name == TxPacket").gather_every(7).to_dicts():
        assert trace.journey(span["activity"])["delta_ns"].sum() == span["duration_ns"]


def test_the_summary_gives_the_percentiles_of_the_single_journeys():
    trace = navigator.open(shared("traces/nic-stop.etl"))
    delays = {}
    for activity in trace.spans("name == TxPacket and time < 1ms")["activity"]:
        rows = trace.journey(activity).select("label", "delta_ns").rows()
        for (before, _), (label, delta_ns) in zip(rows, rows[1:], strict=False):  # noqa: RUF007
            delays.setdefault(f"{before} → {label}", []).append(delta_ns)
    expected = [
        (step, len(values), *np.percentile(values, [50, 99, 100], method="inverted_cdf"))
        for step, values in delays.items()
    ]
    assert sorted(trace.journey(filter="name == TxPacket and time < 1ms", summary=True).rows()) == sorted(
        expected
    )


@pytest.mark.parametrize("name", ["nic-stop", "nic-reverse", "nic-reuse"])
def test_the_slow_packets_waited_for_the_dpc_of_two_interrupts(name):
    trace = navigator.open(shared(f"traces/{name}.etl"))
    interrupts = json.loads(shared(f"traces/{name}.truth.json").read_text(encoding="utf-8"))["interrupts"]
    worst = trace.why(SLOW).row(0, named=True)
    assert worst["step"] == "TxInterrupt → DPC"
    assert 3_900_000 < worst["extra_ns"] < 4_100_000
    slow = {(interrupt["id"], len(interrupt["packets"])) for interrupt in interrupts if interrupt["slow"]}
    assert set(trace.common(SLOW).select("activity", "covers").rows()) == slow


@pytest.mark.parametrize(
    ("cause", "step_end", "holder"),
    [
        ("dpc-wait", "→ DPC", "labgpu.sys"),
        ("late-interrupt", "TxMailbox → ISR", ""),
        ("thread-wait", "→ CSwitch", "indexer.exe"),
    ],
)
def test_planted_causes_are_found(tmp_path, cause, step_end, holder):
    truth = simulate(tmp_path / "t.etl", events=60_000, cause=cause)
    trace, packets = navigator.open(truth.path), truth.packets
    least_ns = (packets["end_ns"] - packets["start_ns"])[packets["slow"]].min()
    slow = f"name == TxPacket and duration >= {least_ns}ns"
    worst = trace.why(slow).row(0, named=True)
    assert worst["step"].endswith(step_end)
    assert holder in worst["held_by"].split(",")[0]
    # Where only the worker's packets are late, the worker is the nearer and the purer cause.
    culprits = set(truth.guids(truth.slow_interrupts, "worker" if cause == "thread-wait" else "id"))
    assert set(trace.common(slow)["activity"][: len(culprits)]) == culprits


@pytest.mark.parametrize("seed", [1, 2, 3])
def test_with_nothing_planted_why_claims_nothing(tmp_path, seed):
    trace = navigator.open(simulate(tmp_path / "t.etl", events=60_000, cause="none", seed=seed).path)
    assert trace.count(slowest_percent(trace)) > 100
    with pytest.warns(UserWarning, match="stands out"):
        assert trace.why(slowest_percent(trace)).is_empty()


def test_a_hub_behind_everything_does_not_win(tmp_path):
    builder, hub = TraceBuilder(), 1
    for batch in range(10, 110, 10):
        builder.event(batch, "Hub", SEND, hub, batch)
        for item in range(batch + 1, batch + 5):
            builder.event(item, "Batch", SEND, batch, item).event(
                item + 1000, "Item", 0, item, Bad=batch in (30, 70)
            )
    found = navigator.open(builder.write(tmp_path / "t.etl")).common("Bad == true")
    assert found.select("activity", "covers").rows() == [(guid(30), 4), (guid(70), 4)]


def test_question_three_is_one_filter():
    trace = navigator.open(shared("traces/nic-stop.etl"))
    first = json.loads(shared("traces/nic-stop.truth.json").read_text(encoding="utf-8"))["interrupts"][0]
    index = trace.events(f"activity == {first['packets'][-1]['id']}")["index"][0]
    found = trace.events(f"name == TxPacket and opcode == stop and effects(causes(index == {index}))")
    assert set(found["activity"]) == {packet["id"] for packet in first["packets"]}


def test_group_is_exact_and_counts_a_span_once(tmp_path):
    builder = TraceBuilder()
    for number, queue in enumerate("aab", 1):
        builder.event(number, "Io", 1, number, Queue=queue, Big=2**64 - number).event(
            number * 100, "Io", 2, number
        )
    trace = navigator.open(builder.write(tmp_path / "t.etl"))
    assert trace.group("Queue,opcode", "name == Io").rows() == [(None, 2, 3), ("a", 1, 2), ("b", 1, 1)]
    assert trace.group("name", "name == Io", of="duration").rows() == [("Io", 6, 594, 99, 198, 297, 297, 297)]
    assert trace.group("name", "name == Io", of="Big").select("sum", "min", "p50").row(0) == (
        3 * 2**64 - 6,
        2**64 - 3,
        2**64 - 2,
    )
    assert trace.group("name", "index == 0", of="duration")["sum_ns"].to_list() == [None]
    with pytest.raises(navigator.UsageError, match="did you mean Queue"):
        trace.group("Qeue")
    with pytest.raises(navigator.UsageError, match="not a number"):
        trace.group("name", of="Queue")


def test_the_steps_of_captured_packets_are_named_by_component():
    summary = navigator.open(shared("traces/pktmon.etl")).journey(summary=True)
    assert summary["count"].sum() == 114 - 38
    assert summary.filter(summary["step"].str.contains("^netvsc.sys.* → xdp.sys"))["count"].to_list() == [19]


def test_a_journey_that_ends_in_repeats_keeps_its_end(tmp_path):
    builder = (
        TraceBuilder()
        .event(1, "Init", 0, 1)
        .event(2, "Poll", 0, 1)
        .event(3, "Poll", 0, 1)
        .event(900, "Poll", 0, 1)
    )
    journey = navigator.open(builder.write(tmp_path / "t.etl")).journey(1)
    assert journey.select("time_ns", "count").rows() == [(1, 1), (2, 2), (900, 1)]


def test_durations_group_by_a_field_of_the_stop():
    table = navigator.open(shared("traces/nic-stop.etl")).group("Status", "name == TxPacket", of="duration")
    assert table["max_ns"][0] == table["max_ns"][1] > 4_000_000


def test_dpc_percents_are_of_the_filtered_time(tmp_path):
    path = TraceBuilder(cpus=2).dpc(100, 200, 1).dpc(9000, 10_000, 1).write(tmp_path / "t.etl")
    assert navigator.open(path).dpcisr("time in 0..1us and cpu == 0", by="cpu")["percent"].to_list() == [10]


def test_a_trace_from_another_machine_and_year_does_not_dilute_dpc_percents():
    alone = navigator.open(shared("traces/nic-stop.etl")).dpcisr()
    with pytest.warns(UserWarning, match="not of one capture"):
        both = navigator.open(shared("traces/nic-stop.etl"), shared("traces/winrm.etl"))
    assert both.dpcisr().equals(alone)


@pytest.mark.parametrize("text", [None, "cpu == 1", "index < 0"])
def test_counting_by_type_equals_counting_event_by_event(monkeypatch, text):
    trace, by = navigator.open(shared("traces/diskio-win11.etl")), "provider,name,opcode,level"
    monkeypatch.setattr("navigator.tables.shared.grouping._BLOCK_ROWS", 1000)
    by_type = trace.group(by, text)
    assert by_type.equals(trace.group(by, text, of="cpu").select(by_type.columns))
    assert by_type["count"].sum() == trace.count(text)
