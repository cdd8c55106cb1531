"""The `processes` table."""

import struct

import polars as pl
import pytest

from decoders.etl import encode
from navigator.query import Selection
from navigator.tables import ask
from tests.support.builder import START_FILETIME, TraceBuilder
from tests.support.commands import etwnav
from tests.support.graphs import opened
from tests.support.shared import shared

MS, SECOND = 10**6, 10**9
START, STOP, AT_END, DEFUNCT = 1, 2, 4, 39
KERNEL_PROCESS = "22fb2cd6-0e7b-422b-a0c7-2fad1fd0e716"


def processes(model, text=""):
    return ask("processes").answer(Selection(model, text))


def cells(model, names, text=""):
    return processes(model, text).frame().select(names.split()).rows()


def tree(model, text=""):
    return ["." * depth + name for name, depth in cells(model, "name depth", text) if name]


@pytest.fixture
def built(tmp_path):
    return lambda *builders: opened(*(b.write(tmp_path / f"{n}.etl") for n, b in enumerate(builders)))


def provider_start(builder, time_ns, pid, name, parent=0, created=0, id=1):
    payload = struct.pack("<IQIII", pid, START_FILETIME + created, parent, 1, 0) + encode.utf16(
        f"\\Dir\\{name}"
    )
    rest = bytes(12) if id == 15 else b""
    builder.manifest_event(time_ns, KERNEL_PROCESS, id, payload + rest, version=int(id == 1), pid=parent)


def provider_stop(builder, time_ns, pid, name, created=0, code=0):
    payload = struct.pack("<IQQI24x", pid, START_FILETIME + created, START_FILETIME, code)
    builder.manifest_event(time_ns, KERNEL_PROCESS, 2, payload + name[:14].encode() + b"\0", pid=pid)


def test_a_real_tree_in_which_a_parents_pid_was_reused():
    model = opened(shared("traces/dpc-isr-win7.etl"))
    frame = processes(model).frame()
    explorer, point = (frame.row(by_predicate=pl.col("pid") == pid, named=True) for pid in (2640, 5100))
    assert frame.filter(pid=explorer["parent_pid"])["name"].item() == "WebcamDell2.exe"
    assert (explorer["depth"], explorer["parent_index"]) == (0, None)
    assert (point["name"], point["parent_index"], point["end_ns"]) == (
        "POWERPNT.EXE",
        explorer["index"],
        None,
    )
    assert 8339 * MS < point["cpu_ns"] < 9 * SECOND
    assert cells(model, "start_ns end_ns command_line", "pid == 6052") == [
        (152_557_901, 319_971_898, "xperf  -loggers ")
    ]
    assert "\n  POWERPNT.EXE " in etwnav("processes", shared("traces/dpc-isr-win7.etl")).out


def test_a_process_that_the_class_and_the_provider_both_log_is_one():
    model = opened(shared("traces/dotnet-x64.etl.zip"))
    ((pid, start_ns, end_ns, cpu_ns, source),) = cells(
        model, "pid start_ns end_ns cpu_ns cpu_source", "name == Test.x64"
    )
    assert (pid, source) == (3676, "samples")
    assert 0.9 < cpu_ns / (end_ns - start_ns) < 1
    assert any("estimate" in note for note in processes(model).notes)


def test_a_process_that_the_last_rundown_lacks_has_ended():
    model = opened(shared("traces/diaghub/kernel.etl"))
    assert set(cells(model, "exited end_ns cpu_ns", "name == git")) == {(True, None, None)}
    assert cells(model, "exited", "name == ScriptedSandbox64 and parent_pid == 13160")[-1] == (False,)


def test_a_process_whose_switches_were_filtered_out_has_no_cpu_time():
    model = opened(shared("traces/diskio-win11.etl"))
    assert [pid for pid, cpu_ns in cells(model, "pid cpu_ns") if cpu_ns is not None] == [11112]


@pytest.mark.parametrize("name", ["waits.etl", "waits-compact.etl"])
def test_cpu_time_is_that_of_the_threads(name):
    model = opened(shared(f"traces/{name}"))
    assert cells(model, "pid cpu_ns", "name") == [(100, 200_000), (200, 974_400), (300, 2_256_700)]


def test_each_holder_of_a_pid_has_its_own_children_time_and_events(built):
    builder = (
        TraceBuilder(cpus=1).process(1, 7, "old.exe").process(2, 5, "orphan.exe", parent=9).thread(3, 7, 70)
    )
    builder.process(10, 11, "first.exe", START, parent=7).cswitch(20, 70, 0).cswitch(30, 0, 70)
    builder.process(40, 7, "old.exe", STOP).process(45, 13, "unseen.exe", START, parent=7)
    builder.process(50, 7, "new.exe", START, parent=11).thread(51, 7, 70, START)
    builder.process(60, 9, "second.exe", START, parent=7).cswitch(70, 70, 0).cswitch(95, 0, 70)
    model = built(builder)
    assert tree(model) == ["old.exe", ".first.exe", "..new.exe", "...second.exe", "orphan.exe", "unseen.exe"]
    assert cells(model, "start_ns end_ns cpu_ns", "pid == 7") == [(None, 40, 10), (50, None, 25)]
    assert model.timeline.time_ns[processes(model, "name == old").events(0)].max() == 40
    assert cells(model, "name cpu_ns", "pid == 7 and time in 60ns..80ns") == [("new.exe", 10)]
    assert tree(model, "name in (old, new, second)") == ["old.exe", "new.exe", ".second.exe"]


def test_a_pid_passes_on_though_the_end_or_the_start_was_lost(built):
    builder = TraceBuilder().process(1, 7, "a.exe").process(5 * SECOND, 7, "a.exe", START)
    builder.process(9 * SECOND, 7, "b.exe", AT_END)
    assert cells(built(builder), "name start_ns exited", "pid == 7") == [
        ("a.exe", None, True),
        ("a.exe", 5 * SECOND, True),
        ("b.exe", None, False),
    ]


def test_a_defunct_process_is_a_parent_but_was_never_alive(built):
    model = built(TraceBuilder().process(1, 7, "gone.exe", DEFUNCT).process(2, 9, "child.exe", parent=7))
    assert tree(model) == ["gone.exe", ".child.exe"]
    assert tree(model, "time >= 0ns") == ["child.exe"]


def test_processes_that_name_each_other_are_all_listed(built):
    builder = TraceBuilder().process(1, 7, "a.exe", parent=9).process(2, 9, "b.exe", AT_END, parent=7)
    assert sorted(name.strip(".") for name in tree(built(builder.process(3, 5, "c.exe", parent=5)))) == [
        "a.exe",
        "b.exe",
        "c.exe",
    ]


def test_the_provider_alone_gives_a_tree_and_names_events(built):
    builder, name = TraceBuilder(), "a-rather-long-name.exe"
    provider_start(builder, 1, 5, "young.exe", parent=3, created=-10, id=15)
    provider_start(builder, 2, 3, "shell.exe", parent=5, created=-20, id=15)
    provider_start(builder, 10, 7, name, parent=3, created=1)
    provider_stop(builder, 30, 7, name, created=1, code=0xC0000005)
    provider_start(builder, 40, 7, "next.exe", parent=5, created=2)
    model = built(builder.event(20, "It", pid=7).event(50, "It", pid=7))
    assert tree(model) == ["shell.exe", ".young.exe", "..next.exe", f".{name}"]
    assert cells(model, "start_ns end_ns exit_code", "name ~ long") == [(10, 30, 0xC0000005)]
    events = ask("events").answer(Selection(model, "name == It")).frame()
    assert events["process"].to_list() == [name, "next.exe"]


def test_a_slice_keeps_the_names_that_only_the_provider_gives(tmp_path):
    builder = TraceBuilder().event(20, "It", pid=7)
    provider_start(builder, 10, 7, "a.exe")
    etwnav("export", builder.write(tmp_path / "t.etl"), "-f", "name == It", "-o", tmp_path / "s.etl")
    assert tree(opened(tmp_path / "s.etl")) == ["a.exe"]


def test_two_sessions_share_processes_and_two_machines_do_not(built):
    def session(**options):
        builder = TraceBuilder(**options).process(1, 7, "a.exe").process(10, 9, "b.exe", START, parent=7)
        return builder.process(20, 9, "b.exe", STOP, parent=7)

    other = session(boot_filetime=START_FILETIME - 10**12).thread(2, 7, 8).sample(15, 0x1000)
    model = built(session(), session(), other)
    assert tree(model) == ["a.exe", ".b.exe"] * 2
    assert sorted(cells(model, "cpu_ns cpu_source", "pid == 7"), key=str) == [(MS, "samples"), (None, None)]


def test_a_trace_with_no_process_records_lists_its_pids_and_says_so():
    rows = processes(opened(shared("traces/http-server.etl")))
    assert rows.frame().select("pid", "name").rows() == [(4, None), (4400, None), (4472, None)]
    assert "PROC_THREAD" in rows.notes[0]
