import pytest

from tests.kernel.machine import APP_CODE, Machine, driver_trace
from tests.kernel.test_sample_weights import changing_interval
from tests.support.builder import TraceBuilder
from tests.support.shared import shared
from tests.symbols.conftest import driver, server, start_server
from tests.tui.driver import navigate

__all__ = ["driver", "server", "start_server"]


@pytest.fixture
def trace(tmp_path):
    machine = Machine().process(0, 200, "[bold]odd\x1b.exe").thread(0, 200, 201)
    for number, offsets in enumerate([(3, 2, 1)] * 3 + [(4, 1)], 1):
        frames = [APP_CODE + offset for offset in offsets]
        machine.sample(number * 100, frames[0], 101).stack(number * 100, frames, pid=100, tid=101)
    machine.sample(500, machine.hal, 201).event(600, "Walked", pid=100, tid=101, stack=[machine.nic])
    return machine.event(700, "Plain").write(tmp_path / "samples.etl")


def tree(ui):
    return [
        line.replace("▾", "").replace("▸", "").split()[:2]
        for line in ui.lines
        if "+0x" in line and " > " not in line
    ]


def test_the_hot_path_opens_in_both_directions(trace):
    with navigate(trace) as ui:
        ui.press("5", "M")
        assert ui.line_with("app.exe", "4", "4.00 ms", "80.0")
        assert ui.line_with("[bold]odd\\x1b.exe")
        ui.press("p")
        assert tree(ui) == [
            ["app.exe+0x1", "4"],
            ["app.exe+0x2", "3"],
            ["app.exe+0x3", "3"],
            ["app.exe+0x4", "1"],
        ]
        ui.press("v", "p")
        assert tree(ui) == [
            ["app.exe+0x3", "3"],
            ["app.exe+0x2", "3"],
            ["app.exe+0x1", "3"],
            ["app.exe+0x4", "1"],
        ]


def test_idle_stays_out_of_the_percents_until_asked_for_but_its_dpcs_count(tmp_path):
    machine = Machine().sample(100, APP_CODE, 101).dpc(150, 250, 0).sample(200, APP_CODE, 0)
    machine.isr(260, 280, machine.nic).isr(290, 295, machine.nic).sample(270, machine.nic, 0)
    for time_ns in range(300, 1200, 100):
        machine.isr(time_ns - 2, time_ns + 2, machine.hal).sample(time_ns, machine.hal, 0)
    with navigate(machine.write(tmp_path / "idle.etl")) as ui:
        ui.press("5").line_with("3 samples", "Idle, 75.0% of all, is left out")
        assert ui.line_with("app.exe", " 1 ", "33.3")
        assert ui.line_with("DPCs and ISRs on idle CPUs", " 2 ", "66.7")
        ui.press("i").line_with("12 samples", "is counted")
        assert ui.line_with("app.exe", " 1 ", "8.3")
        assert ui.line_with("▸ Idle", " 11 ", "91.7")
        ui.press("i", "&").type("module == hal.dll and name == Sample").line_with("▸ Idle", " 9 ", "100.0")
        assert ui.press("i").line_with("Every sample here is of an idle CPU")


def test_a_frame_opens_the_events_behind_it(trace):
    with navigate(trace, ascii_only=True) as ui:
        assert ui.press("5", "M", "p").text.isascii()
        assert "3 events in app.exe+0x3" in ui.press("enter").text
        ui.press("G", "enter")
        assert (ui.app.view_name, ui.app.model.timeline.time_ns[ui.app.state.row]) == ("events", 300)


def test_the_tree_follows_filter_and_window_and_says_why_it_is_empty(trace):
    with navigate(trace) as ui:
        ui.press("5", "M", "&").type("name == Walked").press("p")
        assert "1 event, top-down" in ui.text
        assert tree(ui) == [["nic.sys+0x0", "1"]]
        assert (
            "None of the filter's events"
            in ui.press("&", "ctrl+u").type("name == Plain").press("p", "v").text
        )
        ui.press("u", "u")
        ui.app.set_window((250, 650))
        assert "3 samples" in ui.press("5").text


def test_a_trace_without_samples_or_stacks_names_the_flags(tmp_path):
    with navigate(TraceBuilder().write(tmp_path / "empty.etl")) as ui:
        assert "xperf -on PROFILE" in ui.press("5", "p", "v", "enter").text
    flat = Machine().sample(10, APP_CODE, 101)
    with navigate(flat.write(tmp_path / "flat.etl")) as ui:
        assert "This trace has no stacks" in ui.press("5", "M", "p").text
        assert tree(ui) == [["app.exe+0x0", "1"]]
    with navigate(flat.stack(20, [APP_CODE]).write(tmp_path / "orphan.etl")) as ui:
        assert "Left out: 1 stack record" in ui.press("5").text


def test_names_replace_offsets_when_a_download_ends(driver, server, tmp_path, monkeypatch):
    monkeypatch.setenv("_NT_SYMBOL_PATH", f"srv*{tmp_path / 'cache'}*{server.url}")
    server.answering.clear()
    with navigate(driver_trace(driver, tmp_path / "nic.etl")) as ui:
        assert len(tree(ui.press("5", "M", "p"))) == 3
        assert "labnic.sys+0x" in ui.press("4", "v").line_with("DPC", "100 ns", "0.000000 s")
        ui.press("O").type("dpcisr_longest").line_with("labnic.sys+0x")
        server.answering.set()
        ui.app.model.addresses.wait = True
        ui.app.model.addresses.text(int(ui.app.model.graph.call_routine[0]), 0)
        assert ui.press("5").line_with("labnic.sys!nic::Ring::Reap", "2")
        assert ui.press("4").line_with("labnic.sys!NicIsr", "0.000000 s")
        ui.press("8").wait_for("labnic.sys!NicIsr")


def test_percents_go_by_weight(tmp_path):
    with navigate(changing_interval().write(tmp_path / "weights.etl")) as ui:
        ui.press("5", "M", "v").line_with("nic.sys+0x0", "250 µs", "20.0")
        assert tree(ui) == [["app.exe+0x0", "1"], ["nic.sys+0x0", "2"]]


@pytest.mark.parametrize(
    ("case", "text", "count"),
    [("deferred-user-stack", "name == Sample", "3"), ("stack-matchid", "name == Open", "1")],
)
def test_the_detail_pane_and_the_tree_show_both_halves(case, text, count):
    frames = ["app.exe+0x40", "app.exe+0x30", "ntoskrnl.exe+0x20", "ntoskrnl.exe+0x10"]
    with navigate(shared(f"cases/{case}/trace.etl"), size=(160, 60)) as ui:
        ui.press("&").type(text).press("g")
        assert [line.split()[-1] for line in ui.lines if "+0x" in line][-4:] == frames[::-1]
        assert tree(ui.press("5", "M", "p")) == [[frame, count] for frame in frames]


def at_cursor(ui):
    return ui.app.view.calls.fork.trail


def test_nameless_frames_fold_by_module_and_the_cursor_keeps_its_place(trace):
    with navigate(trace) as ui:
        assert at_cursor(ui.press("5", "p")) == ("app.exe", "app.exe")
        assert at_cursor(ui.press("M")) == ("app.exe", "app.exe+0x1", "app.exe+0x2", "app.exe+0x3")
        assert at_cursor(ui.press("k", "B")) == ("app.exe", "thread 101", "app.exe+0x1", "app.exe+0x2")
        assert at_cursor(ui.press("M")) == ("app.exe", "thread 101", "app.exe")
        assert ui.press("k", "=").app.state.filter_text == "tid == 101"


def test_named_frames_stay_until_all_are_folded():
    with navigate(shared("traces/dotnet-x64.etl.zip")) as ui:
        assert at_cursor(ui.press("5", "p"))[5:7] == ("clr.dll", "test.x64.exe!Test.Program.Main")
        assert "+0x" in at_cursor(ui.press("M"))[1]
        assert at_cursor(ui.press("M"))[5:] == ("clr.dll", "test.x64.exe", "mscorlib.dll")


def test_a_lone_thread_comes_up_with_its_whole_hot_path_on_screen():
    with navigate(shared("traces/dpc-isr-win7.etl")) as ui:
        ui.press("5").line_with("Idle, 92.2% of all")
        assert ui.line_with("POWERPNT.EXE", "8,754", "82.")
        ui.press("1", "&").type("tid == 3308")
        ui.call(ui.app.set_window, (4_851_000_000, 6_154_000_000))
        row, timeline = ui.app.state.row, ui.app.model.timeline
        samples = timeline.kernel.samples.rows
        ui.press("5").line_with(f"{ui.app.state.selected[samples].sum():,} samples, top-down")
        for name in ("POWERPNT.EXE", "thread 3308", "ppcore.dll", "oart.dll", "gdiplus.dll"):
            assert ui.line_with(f" {name}  ")
        assert ui.app.state.row == row

        ui.press("M")
        assert len(at_cursor(ui)) > 24
        assert ui.line_with("POWERPNT.EXE > thread 3308 > ntdll > kernel32 > mso > ppcore")
        assert ui.line_with(f"> {at_cursor(ui)[-1]}")
        assert ui.line_with(f" {at_cursor(ui)[-1]}  ").index(at_cursor(ui)[-1]) < 20


def test_a_way_down_that_is_too_long_keeps_its_process_and_its_end(tmp_path):
    machine = Machine()
    frames = [machine.hal, machine.nic] * 40
    machine.sample(100, frames[0], 101).stack(100, frames, pid=100, tid=101)
    with navigate(machine.write(tmp_path / "deep.etl")) as ui:
        assert ui.press("5", "p").line_with(" app.exe > … > ")
        assert ui.lines[5].endswith("nic.sys > hal.dll")
        depth = len(at_cursor(ui))
        ui.click(50, max(y for y, line in enumerate(ui.lines) if "▾" in line))
        assert len(at_cursor(ui)) == depth - 1


def test_a_key_keeps_the_stacks_that_contain_a_frame(trace):
    with navigate(trace) as ui:
        ui.press("5", "M", "p", "s", "enter")
        assert ui.app.state.filter_text == r'stack ~ "app\.exe\+0x3"'
        assert ui.line_with("3 samples")
        ui.press("u", "g", "s").type("HAL").line_with("1 sample")
        assert ui.press("s", "ctrl+u", "enter").line_with("Type a module or a function")
