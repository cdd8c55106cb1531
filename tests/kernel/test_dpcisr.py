from collections import Counter

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from decoders.base.errors import UsageError
from navigator.graph.cpu_time import cpu_holders
from navigator.system.capture import missing_capture
from tests.kernel.machine import MODULES, Machine, named
from tests.support.builder import TraceBuilder
from tests.support.graphs import opened
from tests.support.tables import table

US = 1000


@pytest.fixture
def nested(machine, tmp_path):
    """On CPU 0 for 1 ms: a 400 µs DPC, around a 100 µs ISR, around a 10 µs ISR. On CPU 1, a 100 µs DPC."""
    machine.dpc(100 * US, 500 * US, machine.nic + 0x10).isr(200 * US, 300 * US, machine.disk)
    machine.isr(250 * US, 260 * US, machine.hal).dpc(600 * US, 700 * US, machine.nic + 0x20, cpu=1)
    return machine.event(1000 * US, "End").open(tmp_path)


def test_every_module_of_a_real_trace_has_the_totals_of_another_reader(win7, expected):
    found = {(row["kind"], row["module"]): row for row in table("dpcisr", win7).to_dicts()}
    wanted = {(row["kind"], row["module"]): row for row in expected["dpc-isr-win7.etl"]["dpcisr"]}
    assert found.keys() == wanted.keys()
    for key, row in wanted.items():
        assert found[key]["count"] == row["count"]
        for name, slack in (("inclusive_ns", row["count"]), ("exclusive_ns", row["count"]), ("max_ns", 1)):
            assert abs(found[key][name] - row[name]) <= slack, (key, name)


@pytest.mark.parametrize("window", [None, (464_200_000, 14_354_830_000)])
def test_the_tables_of_a_real_trace_agree(win7, window):
    totals = table("dpcisr", win7, window=window)
    for by in ("routine", "cpu"):
        assert (
            table("dpcisr", win7, by=by, window=window)["exclusive_ns"].sum() == totals["exclusive_ns"].sum()
        )
    intervals = table("dpcisr_intervals", win7, window=window)
    assert intervals["dpc_ns"].sum() + intervals["isr_ns"].sum() == totals["exclusive_ns"].sum()
    assert table("dpcisr_distribution", win7, window=window)["combined_intervals"].sum() == len(intervals)
    assert table("dpcisr_histogram", win7, window=window)["count"].sum() == 2 * totals["count"].sum()
    assert table("dpcisr_longest", win7, window=window)["inclusive_ns"][0] == totals["max_ns"].max()


def test_exclusive_time_leaves_out_direct_children_once(nested):
    assert table("dpcisr", nested).rows() == [
        ("dpc", "nic.sys", 2, 500 * US, 400 * US, 400 * US, 10.0, 100 * US, 400 * US, 1),
        ("isr", "disk.sys", 1, 100 * US, 90 * US, 100 * US, 2.25, 100 * US, 100 * US, 1),
        ("isr", "hal.dll", 1, 10 * US, 10 * US, 10 * US, 0.25, 10 * US, 10 * US, 0),
    ]
    assert table("dpcisr", nested, by="cpu").select("module", "cpu", "percent").rows()[:2] == [
        ("nic.sys", 0, 30.0),
        ("nic.sys", 1, 10.0),
    ]
    assert table("dpcisr", nested, by="routine")["routine"].to_list()[:2] == ["nic.sys+0x10", "nic.sys+0x20"]


def test_a_window_cuts_sums_but_not_maxima(nested):
    found = table("dpcisr", nested, named(nested, "DPC"), by="cpu", window=(150 * US, 255 * US))
    assert found.select("inclusive_ns", "exclusive_ns", "max_ns").rows() == [(105 * US, 50 * US, 400 * US)]


def test_histograms_count_in_powers_of_two_overall_and_by_module(machine, tmp_path):
    for number, length_ns in enumerate((0, 1000, 1001, 8000)):
        machine.dpc(number * 10 * US, number * 10 * US + length_ns, machine.nic if number else machine.hal)
    rows = table("dpcisr_histogram", machine.open(tmp_path)).drop("kind").rows()
    assert rows[:5] == [
        (None, 0, 1000, 2),
        (None, 1000, 2000, 1),
        (None, 2000, 4000, 0),
        (None, 4000, 8000, 1),
        ("hal.dll", 0, 1000, 1),
    ]


def test_a_call_is_shared_among_the_intervals_that_it_crosses(nested):
    found = table("dpcisr_intervals", nested, interval=280 * US).filter(cpu=0)
    assert found.select("end_ns", "dpc_ns", "isr_ns").rows() == [
        (280 * US, 100 * US, 80 * US),
        (560 * US, 200 * US, 20 * US),
        (840 * US, 0, 0),
        (1000 * US, 0, 0),
    ]
    assert table("dpcisr_intervals", nested, named(nested, "ISR"))["dpc_ns"].sum() == 0
    usage = table("dpcisr_distribution", nested, interval=500 * US).filter(cpu=0).drop("cpu", "from_percent")
    assert [row for row in usage.rows() if any(row[1:])] == [
        (1, 1, 1, 1),
        (20, 0, 1, 0),
        (60, 1, 0, 0),
        (80, 0, 0, 1),
    ]


def test_the_longest_calls_name_their_records(nested):
    found = table("dpcisr_longest", nested, longest=3)
    assert found.select("routine", "start_ns", "over_limit").rows() == [
        ("nic.sys+0x10", 100 * US, True),
        ("disk.sys+0x0", 200 * US, True),
        ("nic.sys+0x20", 600 * US, False),
    ]
    assert nested.timeline.time_ns[found["index"].to_numpy()].tolist() == found["end_ns"].to_list()


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"by": "colour"}, "one of module"),
        ({"window": (5, 1)}, "ends before"),
        ({"interval": 0}, "longer than zero"),
        ({"interval": 1, "window": (0, 10**9)}, "choose a longer one"),
        ({"longest": -1}, "negative"),
    ],
)
def test_a_wrong_option_is_named(win7, options, message):
    with pytest.raises(UsageError, match=message):
        table("dpcisr", win7, **options)


def test_a_trace_of_only_its_header_gives_empty_tables_and_says_what_to_capture(tmp_path):
    model = opened(TraceBuilder().write(tmp_path / "empty.etl"))
    assert [len(table(name, model)) for name in ("dpcisr", "dpcisr_histogram", "dpcisr_longest")] == [0, 0, 0]
    assert table("dpcisr_intervals", model)["percent"].to_list() == [0] * 4
    assert cpu_holders(model.graph, model, [0], [0], [10]) == []
    missing = missing_capture(model)
    assert list(missing) == ["dpc", "isr", "switches", "ready", "samples", "stacks", "images"]
    assert "xperf -on DISPATCHER" in missing["ready"]
    assert "WPR keyword ReadyThread" in missing["ready"]


def test_what_a_trace_has_is_not_missing(win7, tmp_path):
    assert list(missing_capture(win7)) == ["ready"]
    machine = Machine().kernel(10, 0x05, 37, bytes(96)).event(20, "Plain", related=1)
    assert "stacks" in missing_capture(machine.open(tmp_path, "plain.etl"))
    missing = missing_capture(machine.event(30, "Walked", stack=[1]).open(tmp_path))
    assert "switches" not in missing
    assert "stacks" not in missing


def test_gaps_lie_between_selected_events(tmp_path):
    trace = TraceBuilder().event(35, "Noise")
    for time_ns in (10, 25, 45, 60):
        trace.event(time_ns, "Tick")
    model = opened(trace.write(tmp_path / "ticks.etl"))
    assert table("gaps", model, named(model, "Tick"), over=15).rows() == [(25, 45, 20, 2, 4)]
    assert table("gaps", model, None, over=14)["start_ns"].to_list() == [10, 45]
    assert table("gaps", model, named(model, "Absent"), over=0).is_empty()


@settings(max_examples=25)
@given(
    st.lists(
        st.tuples(st.sampled_from(["enter", "exit", "switch"]), st.integers(0, 3), st.integers(0, 4)),
        max_size=30,
    ),
    st.lists(st.tuples(st.integers(-5, 130), st.integers(0, 60)), min_size=1, max_size=4),
)
def test_cpu_holders_agree_with_a_count_of_each_nanosecond(tmp_path_factory, steps, windows):
    machine, open_calls, thread, holders = Machine().cswitch(0, 0, 101, cpu=1), [], 0, []
    for what, which, wait_ns in [*steps, *[("exit", 0, 1)] * len(steps), ("exit", 0, 1)]:
        running = "Thread app.exe" if thread else "Idle"
        holders += [f"ISR {MODULES[open_calls[-1][1]]}" if open_calls else running] * wait_ns
        if what == "enter":
            open_calls.append((len(holders), which))
        elif what == "exit" and open_calls:
            entry_ns, module = open_calls.pop()
            machine.isr(entry_ns, len(holders), machine.nic + (module << 20), cpu=1)
        elif what == "switch" and not open_calls:
            machine.cswitch(len(holders), which and 100 + which, thread, cpu=1)
            thread = which and 100 + which
    model = machine.event(len(holders), "End").open(tmp_path_factory.mktemp("holders"))
    wanted = Counter(
        name for start, length in windows for name in holders[max(start, 0) : max(start + length, 0)]
    )
    starts, lengths = np.array(windows).T
    found = cpu_holders(model.graph, model, np.ones(len(windows), int), starts, starts + lengths)
    assert found == sorted(wanted.items(), key=lambda entry: (-entry[1], entry[0]))
