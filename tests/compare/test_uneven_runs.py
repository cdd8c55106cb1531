"""Runs with phases, tails, stalls and lost completions, and slices of them."""

import numpy as np
import pytest

import navigator
from navigator.compare import failing, phrases
from navigator.compare.table import Comparison
from navigator.demo import DEMO_REQUESTS, simulate
from tests.compare.runs import MS, US, Compared, measured, requests
from tests.kernel.test_processes import provider_start, provider_stop
from tests.support.builder import TraceBuilder


def work(duration_ms=lambda _: 1, count=400, *, seed=0, every_ms=20, stops=lambda _: True, **header):
    builder, rng = TraceBuilder(**header), np.random.default_rng(seed)
    for number in range(count):
        start_ns = (1 + number * every_ms) * MS
        builder.event(start_ns, "Work", 1, number + 1)
        if stops(number):
            builder.event(
                start_ns + int(duration_ms(number) * MS * rng.uniform(0.95, 1.05)), "Work", 2, number + 1
            )
    return builder


@pytest.fixture
def comparison(tmp_path):
    return lambda *builders: Comparison.of(
        *(measured(each.write(tmp_path / f"{at}.etl")) for at, each in enumerate(builders))
    )


@pytest.mark.parametrize(
    "shape", [lambda at: 1 if at < 200 else 3, lambda at: 1 + at / 400], ids=["phases", "ramp"]
)
def test_a_run_with_the_same_phases_is_worse_only_if_they_are_slower(compared, shape):
    found = compared(work(shape), work(lambda at: 1.5 * shape(at), seed=1))
    row = found.row("span", "Work", "p50_ns")
    assert (row["verdict"], row["change"]) == ("worse", pytest.approx(50, abs=5))
    assert not compared(work(shape), work(shape, seed=1)).changed


@pytest.mark.parametrize(
    ("count", "slow", "metric"),
    [
        (400, lambda at: 5 if at >= 280 else 1, "p99_ns"),
        (400, lambda at: 15 if 160 <= at < 200 else 1, "p99_ns"),
        (50, lambda at: 15 if at % 3 == 1 else 1, "mean_ns"),
        (1000, lambda at: 500 if at % 125 == 60 else 1, "mean_ns"),
    ],
    ids=["a slow end", "a slow stretch", "a tail of few samples", "a tail under one percent"],
)
def test_samples_beyond_a_steady_baseline_are_worse(compared, count, slow, metric):
    found = compared(work(count=count), work(slow, count, seed=1))
    assert {row["metric"] for row in found.rows if row["verdict"] == "worse"} == {metric}
    assert failing(found.frame, 100)[0]


def test_one_outlier_of_the_baseline_does_not_hide_a_slow_stretch(compared):
    found = compared(work(lambda at: 9 if at == 7 else 1), work(lambda at: 5 if at >= 280 else 1, seed=1))
    assert found.row("span", "Work", "p99_ns")["verdict"] == "worse"


def test_one_stall_is_not_called_for_holding_up_many_but_is_named(comparison):
    def stalled(at):
        return 2 * (260 - at) + 1 if 200 <= at < 260 else 1

    found = comparison(work(every_ms=2), work(stalled, every_ms=2, seed=1))
    assert not failing(found.rows().frame(), 0).any()
    assert phrases.headline(found.changes).startswith("Nothing is clearly worse, but this may be: span Work")
    assert "may be worse" in found.remarks[0]
    large = [change for change in found.changes if (change.percent or 0) > 100]
    assert large
    assert "unchanged" not in phrases.tally(large)
    assert not any("explains the difference" in phrases.details(change) for change in large)


def test_cpu_time_that_surges_in_one_stretch_is_worse(compared):
    def run(late_us):
        builder = TraceBuilder().process(0, 100, "app.exe").thread(0, 100, 104)
        for number in range(1, 400):
            builder.cswitch(number * MS, 104, 0)
            builder.cswitch(number * MS + (late_us if number > 300 else 100) * US, 0, 104)
        return builder

    assert ("cpu", "app.exe") in compared(run(100), run(900)).names("worse")


def test_errors_from_none_are_worse_though_they_come_in_one_stretch(compared):
    failed = requests()
    for number in range(240, 300):
        failed.event(number * MS + 1, "Timeout", level=2)
    assert compared(requests(), failed).names("worse") == {("error", "Timeout (Test)")}


def test_a_difference_of_two_ticks_is_small(compared):
    def run(ticks):
        builder = TraceBuilder(frequency=10**7)
        for number in range(1, 200):
            builder.event(number * MS, "Work", 1, number).event(number * MS + ticks * 100, "Work", 2, number)
        return builder

    assert compared(run(10), run(12)).row("span", "Work", "p50_ns")["support"] == "small"
    assert compared(run(10), run(13)).row("span", "Work", "p50_ns")["verdict"] == "worse"


def test_a_tiny_fall_is_not_printed_as_minus_zero(comparison):
    found = comparison(work(), work(lambda _: 0.9998))
    assert any(-0.05 < change.percent < 0 for change in found.changes)
    assert not [change for change in found.changes if "0.0%" in phrases.change_text(change)]


@pytest.mark.parametrize(
    "stops",
    [lambda at: at % 2, lambda at: at < 300, lambda at: at % 40 != 5],
    ids=["half", "at last", "a few"],
)
def test_spans_that_never_finish_are_worse(compared, stops):
    found = compared(work(), work(stops=stops, seed=1))
    assert found.names("worse") == {("unfinished", "Work")}
    assert failing(found.frame, 1000)[0]
    assert compared(work(stops=stops), work(seed=1)).names("better") == {("unfinished", "Work")}


def test_more_unfinished_spans_than_a_few_are_worse_but_not_for_more_work(compared):
    few = work(stops=lambda at: at != 9)
    assert compared(few, work(stops=lambda at: at < 300)).names("worse") == {("unfinished", "Work")}
    idle, busy = (work(count=200 * pace, every_ms=20 // pace, stops=lambda at: at % 4) for pace in (1, 4))
    assert not compared(idle, busy).names("worse")


def test_halves_that_the_ends_of_a_trace_leave_open_are_no_change(compared):
    """The kernel's session outlasts the provider's."""
    cut = work(lambda _: 100, every_ms=2, stops=lambda at: at < 350)
    for number in range(1, 50):
        cut.event(number * MS, "Work", 2, 5000 + number)
    for number in range(300):
        cut.dpc(number * 10 * MS, number * 10 * MS + US, 0x1000)
    found = compared(work(lambda _: 100, every_ms=2), cut)
    assert "unfinished" not in set(found.frame["area"])


def test_lost_events_may_be_the_missing_stops(compared):
    found = compared(work(), work(stops=lambda at: at % 10, events_lost=100))
    assert found.row("unfinished", "Work", "per_second")["support"] == "lost events"
    assert not found.names("worse")


def test_a_slice_has_the_rates_of_its_stretch(tmp_path):
    demo, text = simulate(tmp_path / "lab.etl", events=30_000, requests=DEMO_REQUESTS), "time in 40ms..60ms"
    with navigator.open(demo.path) as trace:
        trace.export(tmp_path / "slice.etl", text)
    part = measured(tmp_path / "slice.etl")
    found = Compared(measured(demo.path, text), part)
    assert abs(found.row("span", "TxPacket", "per_second")["change"]) < 10
    assert not found.names("worse", "better")
    whole = Comparison.of(measured(demo.path), part)
    assert "lost events" not in phrases.tally(whole.changes)


def test_strays_do_not_stretch_a_slice_that_does_not_say_it_is_one(compared):
    strayed = requests(seed=1).event(9000 * MS, "Counters").event(9001 * MS, "Counters")
    found = compared(requests(), strayed)
    assert found.row("span", "Request", "per_second")["change"] == pytest.approx(0, abs=1)
    assert "after: rates are of 0.001 s to 0.300 s" in found.remarks


@pytest.mark.parametrize(
    "record",
    [
        lambda builder, time_ns, number: builder.thread(time_ns, 4, number, opcode=1),
        lambda builder, time_ns, number: builder.thread(time_ns, 4, number, opcode=2),
        lambda builder, time_ns, number: builder.process(time_ns, number, "a.exe", opcode=2),
        lambda builder, time_ns, number: provider_start(builder, time_ns, number, "a.exe"),
        lambda builder, time_ns, number: provider_stop(builder, time_ns, number, "a.exe"),
    ],
    ids=["thread start", "thread stop", "process stop", "Kernel-Process start", "Kernel-Process stop"],
)
def test_the_records_of_threads_and_processes_that_a_slice_keeps_do_not_stretch_it(compared, record):
    sliced = requests(seed=1)
    for number in range(1, 201):
        record(sliced, (300 + 10 * number) * MS, 4 * number)
    found = compared(requests(), sliced)
    assert found.row("span", "Request", "per_second")["change"] == pytest.approx(0, abs=1)
