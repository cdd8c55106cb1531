"""The critical path through interrupts, disks, new threads and spans."""

from tests.kernel.test_links import enqueue, execute
from tests.support.commands import etwnav
from tests.support.tables import answer, table
from tests.threads.schedules import Box

START, STOP = 1, 2


def waiter():
    """Thread 101 waits from 200, and runs again from 900."""
    return (
        Box()
        .cswitch(100, 101, 0)
        .cswitch(200, 0, 101, wait_reason=6)
        .cswitch(900, 101, 0)
        .cswitch(1000, 0, 101)
    )


def steps(model, *columns, window=(200, 900), **subject):
    return (
        table("path", model, window=window, **(subject or {"tid": 101}))
        .select("end_ns", "state", *columns)
        .rows()
    )


def test_a_wait_leads_through_the_dpc_and_its_queue_to_the_isr(tmp_path):
    box = waiter()
    box.isr(500, 550, box.nic, cpu=1).dpc(560, 690, box.disk, cpu=1).dpc(700, 850, box.nic + 8, cpu=1)
    model = box.ready(800, 101, cpu=1, from_dpc=True).open(tmp_path)
    assert steps(model, "tid", "evidence", "what") == [
        (500, "waiting", 101, "inferred", "UserRequest; until ISR nic.sys"),
        (550, "isr", None, "inferred", "nic.sys+0x0 on CPU 1"),
        (
            700,
            "ready",
            None,
            "inferred",
            "DPC nic.sys queued; CPU 1 held by DPC disk.sys 87%, an unknown thread 13%",
        ),
        (800, "dpc", None, "exact", "nic.sys+0x8 on CPU 1"),
        (900, "ready", 101, "exact", "CPU 0 was idle"),
    ]
    assert table("waits", model).select("waker", "waker_tid").rows() == [("DPC nic.sys", None)]


def test_a_dpc_that_a_thread_queued_leads_on_to_that_thread(tmp_path):
    box = waiter().cswitch(150, 102, 0, cpu=1).cswitch(950, 0, 102, cpu=1)
    enqueue(box, 600, 1 << 60, 1)
    execute(box, 699, box.nic, 1 << 60, 2)
    model = box.dpc(700, 850, box.nic, cpu=2).ready(800, 101, cpu=2, from_dpc=True).open(tmp_path)
    assert steps(model, "tid") == [
        (600, "running", 102),
        (700, "ready", None),
        (800, "dpc", None),
        (900, "ready", 101),
    ]


def test_the_thread_that_an_unlogged_dpc_interrupted_is_not_the_waker(tmp_path):
    model = waiter().cswitch(150, 102, 0, cpu=1).ready(800, 101, cpu=1, from_dpc=True).open(tmp_path)
    assert steps(model, "tid", "what")[0] == (800, "waiting", 101, "UserRequest; until a timer or DPC")


def test_a_disk_completion_is_exact_only_in_the_dpc_that_readies_its_issuer(tmp_path):
    def first_step(name, issuer, has_dpc, end_ns=780):
        box = (
            waiter().mapping().name(1, 7, "\\Device\\HarddiskVolume2\\a.db").read(190, end_ns, 7, tid=issuer)
        )
        box = box.dpc(700, 850, box.disk) if has_dpc else box
        return steps(box.ready(800, 101, from_dpc=True).open(tmp_path, name), "evidence", "what")[0][1:]

    read = "read of C:\\a.db, 4,096 bytes"
    assert first_step("own.etl", 101, True) == ("disk", "exact", read)
    assert first_step("after.etl", 101, True, 820) == ("disk", "exact", read)
    assert first_step("other.etl", 102, True) == ("disk", "inferred", read)
    assert first_step("no-dpcs.etl", 101, False) == ("disk", "inferred", read)
    assert first_step("unrelated.etl", 102, False)[0] == "waiting"
    assert first_step("earlier.etl", 101, True, 195)[0] == "waiting"


def test_before_a_thread_began_the_path_is_its_creator_s(tmp_path):
    box = waiter().cswitch(150, 102, 0, cpu=1).thread(400, 100, 500, opcode=1).ready(420, 500, cpu=1)
    box.cswitch(450, 500, 102, cpu=1).ready(800, 101, cpu=1)
    assert steps(box.open(tmp_path), "tid") == [
        (420, "running", 102),
        (450, "ready", 500),
        (800, "running", 500),
        (900, "ready", 101),
    ]


def test_without_ready_events_a_wait_names_what_ran_meanwhile_and_prefers_its_own_process(tmp_path):
    box = waiter().process(0, 200, "other.exe").thread(0, 200, 201).cswitch(150, 201, 0, cpu=2)
    model = box.cswitch(300, 102, 0, cpu=1).cswitch(650, 0, 102, cpu=1).open(tmp_path)
    assert steps(model, "evidence", "what") == [
        (900, "waiting", "assumed", "UserRequest; meanwhile app.exe 102 ran 50%")
    ]


def test_time_outside_the_switches_is_unknown(tmp_path):
    model = waiter().event(2000, "Late").open(tmp_path)
    states = [state for _, state in steps(model, window=(50, 1500))]
    assert states == ["unknown", "running", "waiting", "running", "unknown"]
    assert "cover none of thread 101's time" in answer("path", model, window=(1200, 1500), tid=101).notes[-1]


def test_a_running_step_says_when_interrupts_took_much_of_it(tmp_path):
    box = waiter()
    model = box.dpc(120, 180, box.nic).open(tmp_path)
    assert steps(model, "what", window=(100, 200)) == [
        (200, "running", "on CPU 0, interrupted for 60 ns, most by DPC nic.sys")
    ]


def saves(slow_ones):
    """Thread 101 saves twenty times with no activity ID, and in some of them waits for the disk."""
    box = Box().name(1, 7, "\\save.db").cswitch(10, 101, 0)
    for number in range(20):
        at = 100_000 * (number + 1)
        box.event(at, "Save", opcode=START, pid=100, tid=101)
        if number in slow_ones:
            box.cswitch(at + 100, 0, 101).read(at + 90, at + 50_000, 7, tid=101)
            box.dpc(at + 49_000, at + 51_000, box.disk).ready(at + 50_100, 101, from_dpc=True)
            box.cswitch(at + 52_000, 101, 0)
        box.event(at + (52_500 if number in slow_ones else 500), "Save", opcode=STOP, pid=100, tid=101)
    return box.cswitch(3_000_000, 0, 101)


def test_a_span_with_no_activity_has_a_path_and_why_says_what_it_waited_for(tmp_path):
    trace = saves({3, 9}).write(tmp_path / "saves.etl")
    (slowest,) = etwnav("spans", trace, "--slowest", "1", "--format", "jsonl").rows
    for name in (slowest["start_index"], f"span@{slowest['end_index']}"):
        rows = etwnav("path", trace, "-a", name, "--format", "jsonl").rows
        assert [row["state"] for row in rows] == ["running", "disk", "ready", "running"]
        assert (rows[0]["start_ns"], rows[-1]["end_ns"]) == (slowest["start_ns"], slowest["end_ns"])
    (row,) = etwnav("why", trace, "-f", "name == Save and duration > 10us", "--format", "jsonl").rows
    assert row["waited_for"] == "disk 95%: read of \\save.db"


def test_a_path_says_that_it_ignores_all_of_a_filter_but_its_time(tmp_path):
    trace = waiter().write(tmp_path / "a.etl")
    assert "only the time range" in etwnav("path", trace, "--tid", "101", "-f", "cpu == 3 and time < 1us").err
    assert "only the time range" not in etwnav("path", trace, "--tid", "101", "-f", "time < 1us").err
