"""What is called a change, and what must not be."""

import struct

import pytest

from navigator.compare import failing
from navigator.compare.areas.io import stable_path
from navigator.system.network.sockets import TCPIP
from navigator.system.scheduler import wait_reason_names
from tests.compare.runs import MS, US, requests
from tests.support.builder import TraceBuilder
from tests.support.io_events import IoBuilder
from tests.support.sockets import LOCAL, REMOTE, sockaddr


@pytest.mark.parametrize("ids", [True, False])
def test_a_step_that_is_a_third_slower_comes_first_and_explains_its_span(compared, ids):
    found = compared(requests(ids=ids), requests(seed=1, queue=1.3, ids=ids))
    step, span = found.rows[:2]
    assert (step["table"], step["name"], step["explains"]) == ("journey", "Request start → Taken", "Request")
    assert (span["table"], span["name"], span["step"]) == ("spans", "Request", step["name"])
    assert found.changed == found.names("worse") == {("step", step["name"]), ("span", "Request")}
    assert (step["change"], span["change"]) == (pytest.approx(30, abs=4), pytest.approx(15, abs=3))
    assert failing(found.frame, 20)[:2].to_list() == [True, False]
    assert not failing(found.frame, 50).any()
    assert {step["evidence"], span["evidence"]} == {"exact" if ids else "assumed"}


def test_a_faster_step_is_better(compared):
    found = compared(requests(queue=2), requests(seed=1))
    assert (found.rows[0]["name"], found.rows[0]["verdict"]) == ("Request start → Taken", "better")
    assert not failing(found.frame, 0).any()


def test_too_few_samples_give_no_verdict_but_a_remark(compared):
    found = compared(requests(3), requests(3, queue=7))
    assert not found.changed
    assert found.row("span", "Request", "p50_ns")["support"] == "too few"
    assert "too few samples" in found.remarks


def test_a_longer_run_is_no_change_and_a_busier_one_is_not_worse(compared):
    longer = compared(requests(150), requests(600, seed=1))
    assert not longer.changed
    assert longer.row("span", "Request", "per_second")["change"] == pytest.approx(0, abs=1)
    busier = compared(requests(), requests(seed=1, every_ns=MS // 2))
    rate = busier.row("event", "Taken (Test)", "per_second")
    assert (round(rate["change"]), rate["verdict"], rate["support"]) == (100, "same", "clear")
    assert not busier.changed


def test_a_late_rundown_does_not_dilute_the_rates(compared):
    late = (
        requests()
        .process(9000 * MS, 4, "System", opcode=4)
        .image(9000 * MS, "a.sys", 0x1000, 0x1000, opcode=4)
    )
    assert set(compared(requests(), late).frame["change"]) == {0}


def test_a_span_that_one_trace_lacks_is_new_or_gone(compared):
    found = compared(requests(name="Old"), requests(name="Fresh"))
    assert (
        found.row("span", "Old", "p50_ns")["verdict"],
        found.row("span", "Fresh", "p50_ns")["verdict"],
    ) == ("gone", "new")
    assert not failing(found.frame, 0).any()


@pytest.mark.parametrize(("occasions", "at_once", "is_called"), [(5, 1, False), (3, 4, False), (12, 1, True)])
def test_a_rare_thing_that_one_trace_lacks_is_too_few(compared, occasions, at_once, is_called):
    builder = requests()
    for number in range(occasions * at_once):
        start_ns = (number // at_once + 1) * 20 * MS + 1
        builder.event(start_ns, "Rare", 1, 1000 + number).event(start_ns + 500, "Rare", 2, 1000 + number)
    for both, verdict in [((builder, requests()), "gone"), ((requests(), builder), "new")]:
        row = compared(*both).row("span", "Rare", "p50_ns")
        assert (row["verdict"], row["support"]) == ((verdict, "clear") if is_called else ("same", "too few"))


def test_errors_where_there_were_none_fail_any_threshold_but_one_error_does_not(compared):
    def with_errors(count):
        builder = requests()
        for number in range(count):
            builder.event((number * 10 + 5) * MS + 1, "Timeout", level=2)
        return builder

    many = compared(requests(), with_errors(29))
    assert [many.rows[0][key] for key in ("name", "before", "change", "verdict")] == [
        "Timeout (Test)",
        0,
        None,
        "worse",
    ]
    assert failing(many.frame, 1000)[0]
    assert compared(requests(), with_errors(1)).names("new", "worse") == {("error", "Timeout (Test)")}
    assert not failing(compared(requests(), with_errors(1)).frame, 0).any()
    assert compared(with_errors(29), requests()).names("better") == {("error", "Timeout (Test)")}


def machine(
    *, pids=(100,), name="app.exe", driver="nic.sys", base=0x10000, run_us=200, dpc_us=10, every=1, **header
):
    """The processes take turns on CPU 0, and a driver runs DPCs on CPU 1. A name may be None."""
    builder, base = TraceBuilder(**header), 0xFFFFF800_00000000 + base
    if driver:
        builder.image(0, rf"\SystemRoot\{driver}", base, 0x1000)
    for pid in pids:
        builder.thread(0, pid, pid + 4)
        if name:
            builder.process(0, pid, name)
    for number in range(1, 200):
        time_ns, tid = number * MS, pids[number % len(pids)] + 4
        builder.cswitch(time_ns, tid, 0).cswitch(time_ns + run_us * US + number % 7 * 100, 0, tid)
        if number % every == 0:
            builder.dpc(time_ns, time_ns + dpc_us * US + number % 5 * 100, base + 0x10, cpu=1)
    return builder


def test_processes_and_drivers_match_by_name_whatever_their_case_pids_and_addresses(compared):
    other = {"pids": (700, 800), "name": "APP.EXE", "driver": "NIC.SYS", "base": 0x90000}
    assert not {key for key in compared(machine(), machine(**other)).changed if key[0] != "wait"}
    found = compared(machine(), machine(run_us=400, dpc_us=20, **other))
    assert {("cpu", "APP.EXE"), ("cpu", "(all)"), ("call", "(all)")} <= found.names("worse")
    assert ("call", "dpc nic.sys") in {(area, name.lower()) for area, name in found.names("worse")}
    assert found.row("cpu", "APP.EXE", "ns_per_second")["after"] == pytest.approx(400 * MS, rel=0.01)


def test_what_has_no_name_is_one_row_and_only_the_total_is_judged(compared):
    found = compared(
        machine(name=None, driver=None), machine(name=None, driver=None, pids=(900,), run_us=400)
    )
    assert not [row for row in found.rows if "pid" in row["name"]]
    assert found.row("cpu", "(unnamed)", "ns_per_second")["verdict"] == "same"
    assert found.names("worse") == {("cpu", "(all)")}


def test_names_that_one_trace_did_not_record_make_nothing_new_or_gone(compared):
    found = compared(machine(), machine(name=None, driver=None))
    assert not found.changed
    assert "recorded different events" in found.remarks


def test_a_new_process_that_takes_the_cpu_makes_the_total_worse(compared):
    found = compared(machine(), machine(name="hog.exe", run_us=900))
    assert ("cpu", "hog.exe") in found.names("new")
    assert ("cpu", "(all)") in found.names("worse")


@pytest.mark.parametrize("order", [1, -1])
def test_an_area_that_one_trace_did_not_record_is_not_compared(compared, order):
    found = compared(*[machine(), machine(every=1000)][::order])
    assert not found.changed
    assert "dpcisr" not in set(found.frame["table"])
    assert (
        f"not recorded {'after' if order > 0 else 'before'}, so not compared: DPCs and ISRs" in found.remarks
    )


def test_a_keyword_that_was_off_makes_no_event_gone(compared):
    chatty = requests()
    for number in range(1, 100):
        chatty.event(number * MS, "Detail", keywords=8)
    assert not compared(chatty, requests()).changed


def test_lost_events_explain_a_lower_rate_only_if_there_are_enough_of_them(compared):
    def dpc_time(**header):
        found = compared(machine(every=4, **header), machine())
        return tuple(found.row("call", "dpc nic.sys", "ns_per_second")[key] for key in ("verdict", "support"))

    assert dpc_time() == dpc_time(events_lost=3) == ("worse", "clear")
    assert dpc_time(events_lost=200) == ("same", "lost events")


def test_doubtful_spans_stay_out_and_are_not_gone(compared):
    doubtful = TraceBuilder()
    for number in range(1, 300):
        doubtful.event(number * MS, "Request", 1, tid=number)
        doubtful.event(
            number * MS + 900 * US, "Request", 2, tid=number if number % 10 == 0 else 1000 + number
        )
    found = compared(requests(), doubtful)
    assert "spans" not in set(found.frame["table"])
    assert "after: most Starts and Stops of Request found no partner" in found.remarks


def test_a_step_is_not_slower_because_the_quick_journeys_now_go_another_way(compared):
    def run(cached):
        builder = TraceBuilder()
        for number in range(1, 600):
            work_ns = (10 + number * 37 % 90) * US
            builder.event(number * MS, "Read", 1, number).event(number * MS + work_ns, "Read", 2, number)
            builder.event(number * MS + US, "Hit" if work_ns < cached * US else "Miss", 0, number)
        return builder

    found = compared(run(0), run(60))
    assert found.row("step", "Miss → Read stop", "p50_ns")["support"] == "other mix"
    assert not found.names("worse")


def test_a_path_is_the_same_on_any_volume():
    spellings = (r"C:\db\a.log", r"\Device\HarddiskVolume12\db\a.log", r"\??\d:\db\a.log")
    assert set(map(stable_path, spellings)) == {r"\db\a.log"}
    assert stable_path(r"\\server\c:\x") == r"\\server\c:\x"


def test_a_slower_disk_shows_by_kind_and_by_file_on_any_volume(compared):
    def run(volume, read_us):
        builder = IoBuilder()
        builder.name(0, 0x50, rf"\Device\HarddiskVolume{volume}\db\a.log")
        for number in range(1, 200):
            builder.disk(number * MS, number * MS + (read_us + number % 9) * US, 0x50)
        return builder

    found = compared(run(2, 100), run(5, 400))
    assert {("io", "read"), ("file", r"\db\a.log (disk)")} <= found.names("worse") == found.changed
    assert found.row("io", "read", "bytes_per_second")["verdict"] == "same"


def test_the_stacks_drops_count_their_packets(compared):
    def run(packets):
        builder, ends = TraceBuilder(), sockaddr(LOCAL) + sockaddr(REMOTE)
        for number in range(1, 102):
            payload = struct.pack("<II", 17, 2) + ends + struct.pack("<II", 4, packets)
            builder.manifest_event(number * 10 * MS, TCPIP, 1214, payload)
        return builder

    row = compared(run(1), run(5)).rows[0]
    assert [row[key] for key in ("area", "name", "before", "after", "verdict")] == [
        "net-drop",
        "TCP/IP",
        101,
        505,
        "worse",
    ]


def test_a_longer_wait_for_a_lock_is_worse_and_a_longer_sleep_is_not(compared):
    def run(reason, wait_us):
        builder = TraceBuilder().process(0, 100, "app.exe").thread(0, 100, 104).cswitch(MS // 2, 104, 0)
        for number in range(1, 300):
            builder.cswitch(number * MS, 0, 104, wait_reason=wait_reason_names().index(reason))
            builder.cswitch(number * MS + wait_us * US, 104, 0)
        return builder

    assert compared(run("WrPushLock", 100), run("WrPushLock", 500)).names("worse") == {
        ("wait", "app.exe WrPushLock")
    }
    assert not compared(run("DelayExecution", 100), run("DelayExecution", 500)).names("worse")


def test_a_thread_that_waits_more_because_it_is_done_sooner_is_not_worse(compared):
    found = compared(machine(run_us=600), machine(run_us=200))
    assert found.row("wait", "app.exe Executive", "ns_per_second")["change"] > 90
    assert found.changed == found.names("better") == {("cpu", "app.exe"), ("cpu", "(all)")}
