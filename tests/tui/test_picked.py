"""A row opens exactly the events that it counts, by a filter where one says so and else as picked events."""

import json

import numpy as np
import pytest

from tests.kernel.machine import APP_CODE, Machine
from tests.support.builder import START_FILETIME, TraceBuilder
from tests.support.shared import shared
from tests.tui.driver import navigate


@pytest.fixture
def samples(tmp_path):
    """Four samples of app.exe, three of them in one function, and two of a thread that nothing names."""
    machine = Machine()
    for number, offset in enumerate([3, 3, 3, 4], 1):
        frames = [APP_CODE + offset, APP_CODE + 1]
        machine.sample(100 * number, frames[0], 101, cpu=number % 2)
        machine.stack(100 * number, frames, pid=100, tid=101, cpu=number % 2)
    machine.sample(500, machine.hal, 777).sample(600, machine.hal, 777)
    return machine.event(700, "Plain", pid=100, tid=101).write(tmp_path / "samples.etl")


def times(ui):
    return ui.app.model.timeline.time_ns[ui.app.state.scope.rows()].tolist()


def pick_the_function(ui):
    ui.press("5", "M", "p", "enter").line_with("picked", "3 events in app.exe+0x3", " 3 (")
    assert (ui.app.view_name, times(ui)) == ("events", [100, 200, 300])
    return ui


def test_picked_events_narrow_further_and_are_taken_back(samples):
    with navigate(samples) as ui:
        pick_the_function(ui).press("&").type("cpu == 1").line_with("picked", "app.exe+0x3", "& cpu == 1")
        assert times(ui) == [100, 300]
        assert times(ui.press("&", "ctrl+u", "enter")) == [100, 200, 300]
        assert times(ui.press("g", "h", "!")) == [200]
        assert times(ui.press("u", "g", "=")) == [100, 300]
        assert times(ui.press("u")) == [100, 200, 300]
        assert not ui.press("U").app.state.scope.is_narrowed
        assert times(ui.press("u")) == [100, 200, 300]
        assert "picked" not in ui.press("u", "u", "u").text


def test_views_and_exports_respect_picked_events(samples, tmp_path):
    with navigate(samples) as ui:
        pick_the_function(ui).press("5").line_with("3 samples")
        ui.press("7").line_with("Sample", " 3 ")
        ui.press("T").line_with("2 gaps")
        ui.press("escape", "S").line_with("No filter names the picked events")
        ui.press("1", "e").line_with("cannot carry the picked events")
        ui.press("enter", "ctrl+u").type(str(tmp_path / "out.jsonl"))
    lines = (tmp_path / "out.jsonl").read_text(encoding="utf-8").splitlines()
    assert [json.loads(line)["time_ns"] for line in lines] == [100, 200, 300]


def test_a_reload_drops_picked_events_and_keeps_the_filter(samples):
    with navigate(samples) as ui:
        pick_the_function(ui).press("&").type("cpu == 1 and name == Sample").press("R")
        ui.line_with("The picked events were dropped: 3 events in app.exe+0x3")
        assert (ui.app.state.scope.picked, ui.app.state.filter_text) == (None, "cpu == 1 and name == Sample")


def test_the_unknown_process_is_kept_and_dropped_like_any_other(samples):
    with navigate(samples) as ui:
        ui.press("5", "G", "=").line_with("unknown", " 2 ", "100.0")
        assert times(ui) == [500, 600]
        assert "unknown" not in "".join(ui.press("u", "G", "!").lines[4:])
        assert ui.press("u", "g", "=").app.state.filter_text == "process == app.exe"
        assert times(ui.press("u", "g", "enter")) == [100, 200, 300, 400]


def test_a_row_of_info_counts_the_whole_trace_whatever_the_scope():
    with navigate(shared("traces/diaghub/kernel.etl"), shared("traces/diaghub/user.etl")) as ui:
        ui.press("&").type("cpu == 1").call(ui.app.set_window, (10**9, 2 * 10**9))
        entries = ui.press("6").app.view.entries
        checked = 0
        for at, (entry, _) in enumerate(entries._rows):
            counts = [word.strip(";").replace(",", "") for word in (entry.text or "").split()]
            counts = [int(word) for word in counts if word.isdecimal()]
            if entry.events and counts and (at == 0 or entries._rows[at - 1][0] is not entry):
                ui.call(entries.place, at)
                assert ui.press("enter").app.state.scope.count == counts[0], entry
                ui.press("u", "6")
                checked += 1
        assert checked > 10


def test_a_cpu_of_one_machine_leaves_out_the_others(tmp_path):
    one = Machine(cpus=1).event(10, "Here").write(tmp_path / "one.etl")
    other = Machine(cpus=1, boot_filetime=START_FILETIME - 10**12).event(20, "There")
    with navigate(one, other.write(tmp_path / "other.etl")) as ui:
        timeline = ui.press("4", "G", "=").app.model.timeline
        assert np.array_equal(ui.app.state.selected, timeline.machine(np.arange(len(timeline))) == 1)


def test_spans_that_no_single_event_selects_are_kept_and_dropped_whole(tmp_path):
    builder = TraceBuilder()
    for number in range(1, 5):
        at = 1000 * number
        builder.event(at, "Outer", 1, number, Queue=number % 2).event(at + 1, "Inner", 1, number)
        builder.event(at + 2, "Inner", 2, number).event(at + 9, "Outer", 2, number, Status=1)
    with navigate(builder.write(tmp_path / "t.etl"), filter_text="Queue == 0 and Status == 1") as ui:
        ui.press("3", "=").line_with("Outer", " 2 ", "9 ns")
        assert times(ui) == [2000, 2009, 4000, 4009]
        ui.press("U", "g").line_with("Inner, slowest first")
        ui.press("!").line_with("Outer", " 4 ")
        assert "Inner, slowest" not in ui.text
