"""Threads, waits and paths against the known values of the shared traces."""

import json
from itertools import pairwise

import numpy as np
import pytest

from navigator.system.scheduling.cpu_runs import IDLE, UNKNOWN, cpu_runs
from navigator.system.scheduling.states import schedule
from tests.support.commands import etwnav
from tests.support.graphs import opened
from tests.support.shared import nic_truth, shared
from tests.support.tables import answer, table
from tests.threads.schedules import Box


@pytest.mark.parametrize("name", ["waits.etl", "waits-compact.etl"])
def test_the_path_and_the_running_times_are_the_truth(name):
    trace, truth = shared(f"traces/{name}"), json.loads(shared("traces/waits.truth.json").read_bytes())
    window = f"time in {truth['start_ns']}ns..{truth['end_ns']}ns"
    rows = etwnav("path", trace, "--tid", truth["tid"], "-f", window, "--format", "jsonl").rows
    assert [{key: row[key] for key in truth["path"][0]} for row in rows] == truth["path"]
    assert {row["evidence"] for row in rows} == {"exact"}
    assert "index.db" in rows[2]["what"]
    assert rows[3]["what"] == "CPU 1 held by hog.exe 304"
    threads = etwnav("threads", trace, "--format", "jsonl").rows
    assert {str(row["tid"]): row["running_ns"] for row in threads} == truth["running_ns"]


def test_compact_switches_give_the_same_tables():
    full, compact = (opened(shared(f"traces/{name}.etl")) for name in ("waits", "waits-compact"))
    for name, options in [("threads", {}), ("waits", {}), ("waits", {"by": "waker"}), ("processes", {})]:
        first, second = (
            table(name, model, **options).drop("index", strict=False) for model in (full, compact)
        )
        assert len(first)
        assert first.equals(second), name
    assert table("waits", full)["waker"].to_list() == ["service.exe 204", "disk", None]


def test_the_hang_leads_the_waits_of_a_real_trace(win7):
    first, second = table("waits", win7, longest=2).to_dicts()
    assert {(row["tid"], row["process"], row["waker"]) for row in (first, second)} == {
        (5984, "POWERPNT.EXE", None)
    }
    assert first["duration_ns"] == pytest.approx(1_303_523_179, abs=1)
    assert second["duration_ns"] == pytest.approx(1_107_686_860, abs=1)
    assert [round(row["start_ns"] / 1e9, 3) for row in (first, second)] == [4.851, 3.502]
    assert table("waits", win7)[:2].to_dicts() == [first, second]

    (step,) = table("path", win7, tid=5984, window=(first["start_ns"], first["end_ns"])).to_dicts()
    assert (step["state"], step["evidence"]) == ("waiting", "assumed")
    assert "POWERPNT.EXE 3308 ran 100%" in step["what"]


def test_running_times_of_a_real_trace_add_up_and_agree_with_its_samples(win7):
    threads, runs = table("threads", win7), cpu_runs(win7)
    busiest = threads.row(0, named=True)
    assert (busiest["tid"], round(busiest["running_ns"] / 1e6)) == (3308, 8339)
    assert busiest["sampled_ns"] == pytest.approx(busiest["running_ns"], rel=0.01)
    ((start_ns, end_ns),) = schedule(win7).covered_ns
    lengths_ns = (runs.end_ns - runs.start_ns) * (runs.thread != UNKNOWN)
    assert set(np.bincount(runs.lane, lengths_ns)) == {end_ns - start_ns}
    assert threads["running_ns"].sum() + lengths_ns[runs.thread == IDLE].sum() == 8 * (end_ns - start_ns)
    assert sum(busiest[f"{state}_ns"] for state in ("running", "ready", "waiting")) == end_ns - start_ns
    assert threads["unknown_ns"].sum() == 0


def test_a_real_schedule_reads_the_same_from_compact_batches(win7, tmp_path):
    switches, timeline = win7.timeline.kernel.switches, win7.timeline
    box = Box(cpus=8)
    for cpu in range(8):
        at = np.flatnonzero(timeline.cpu[switches.rows] == cpu)
        columns = timeline.time_ns[switches.rows], switches.old_tid, switches.old_state, switches.wait_reason
        own = list(zip(*(column[at].tolist() for column in columns), strict=True))
        # A batch names 16 threads at most, and a step has 30 bits.
        pauses = np.flatnonzero(np.diff(columns[0][at]) >= 1 << 30) + 1
        for first, stop in pairwise(sorted({*range(0, len(own), 16), *pauses.tolist(), len(own)})):
            box.batch(own[stop - 1][0], cpu, own[first][0] - 1, own[first:stop])
    compact = table("threads", box.open(tmp_path))
    for tid in (3308, 5984, 2888):
        (expected,), (found,) = (
            rows.filter(tid=tid).to_dicts() for rows in (table("threads", win7), compact)
        )
        assert [found[key] for key in ("running_ns", "ready_ns", "switches")] == [
            expected[key] for key in ("running_ns", "ready_ns", "switches")
        ]


def test_a_real_capture_of_one_process_has_only_that_one_running():
    rows = answer("threads", opened(shared("traces/diskio-win11.etl")))
    frame = rows.frame()
    assert frame.filter(frame["running_ns"] > 0)["pid"].unique().to_list() == [11112]
    assert frame.filter(pid=11112)["unknown_ns"].sum() == 0
    assert "some processes" in rows.remarks[0]


def test_with_no_switches_threads_have_only_their_samples():
    trace = shared("traces/dotnet-x64.etl.zip")
    result = etwnav("threads", trace, "--limit", "1", "--format", "jsonl")
    assert [(row["process"], row["running_ns"], row["sampled_ns"] > 5e9) for row in result.rows] == [
        ("Test.x64.exe", None, True)
    ]
    for words in (["threads"], ["waits"], ["path", "--tid", "3680"]):
        assert "no context switches" in etwnav(*words, trace).err


def test_every_packet_s_path_tiles_its_span():
    model = opened(nic_truth()[0])
    for span in table("spans", model).filter(name="TxPacket", status="ok")[::25].to_dicts():
        rows = table("path", model, activity=span["activity"])
        assert (rows["start_ns"][0], rows["duration_ns"].sum()) == (span["start_ns"], span["duration_ns"])
        assert "dpc" in rows["state"]


@pytest.mark.parametrize("text", ["time in 5s..6s", "tid == 5984", "cpu in (0, 1)"])
def test_a_real_slice_gives_no_thread_more_time_in_a_state_than_it_had(text, tmp_path):
    trace, states = shared("traces/dpc-isr-win7.etl"), ["running_ns", "ready_ns", "waiting_ns"]
    assert etwnav("export", trace, "-f", text, "-o", tmp_path / "slice.etl").code == 0
    whole, part = (
        table("threads", opened(path)).select("tid", *states).group_by("tid").sum().sort("tid").to_numpy()
        for path in (trace, tmp_path / "slice.etl")
    )
    assert (part <= whole).all()
    assert part[:, 1].sum() > 400_000_000
    assert "this slice has only some" in etwnav("threads", tmp_path / "slice.etl").err
    assert "This is a slice" in etwnav("report", tmp_path / "slice.etl").out
    if "tid" in text:
        assert part[part[:, 0] == 5984, :3].tolist() == whole[whole[:, 0] == 5984, :3].tolist()


def test_a_slice_keeps_the_batches_of_compact_switches_that_its_events_need(tmp_path):
    etwnav("export", shared("traces/waits-compact.etl"), "-f", "time < 13ms", "-o", tmp_path / "slice.etl")
    assert "disk" in table("path", opened(tmp_path / "slice.etl"), tid=204)["state"]


def test_filters_take_the_columns_on_screen_and_say_what_they_cannot_cut():
    trace = shared("traces/waits.etl")
    for command, text, tids in [
        ("threads", "running > 500us", [304, 204]),
        ("threads", "ready_ns < 1ms and switches == 2", [104]),
        ("waits", "waker == disk", [204]),
        ("waits", "ready > 1ms", [204]),
    ]:
        assert [row["tid"] for row in etwnav(command, trace, "-f", text, "--format", "jsonl").rows] == tids
    assert "only one time range" in etwnav("threads", trace, "-f", "time < 1ms or time > 2ms").err
    assert "of all CPUs" in etwnav("threads", trace, "--cpu", "0").err
    for words in (["threads"], ["path", "--tid", "104"], ["path", "--to", "20"]):
        result = etwnav(*words, trace, "-f", "time in 20s..21s", "--format", "jsonl")
        assert (result.rows, "which ends at 15.2 ms" in result.err) == ([], True)


def test_the_path_to_an_interrupt_invents_no_wait():
    path = table("path", opened(shared("traces/dpc-isr-win7.etl")), to=200_000)
    assert "waiting" not in path["state"]


def test_waits_read_in_parallel_are_the_same(monkeypatch):
    model = opened(shared("traces/nic-stop.etl"))
    expected = table("waits", model)
    monkeypatch.setattr("navigator.tables.core.rows._BATCH_ROWS", 5)
    monkeypatch.setenv("ETWNAV_THREADS", "3")
    assert len(expected) > 20
    assert table("waits", model).equals(expected)
