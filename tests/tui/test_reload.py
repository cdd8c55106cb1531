"""A reload or a change of scope leaves nothing of what went before: on screen, in the cursor or in memory."""

import gc
import sys
import threading
import weakref
from collections import Counter
from pathlib import Path

import pytest

from navigator.notes.marks import Notebook
from navigator.tui import registry
from navigator.tui.views import stacks
from tests.support.builder import TraceBuilder
from tests.support.graphs import opened
from tests.support.shared import shared
from tests.tui.driver import navigate

VIEW_KEYS = [tab.key for tab in registry.TABS]


@pytest.fixture
def paired(tmp_path):
    """A trace, and the rule to which it owes all its spans but one."""
    builder = TraceBuilder().event(1, "Own", 1, 99).event(2, "Own", 2, 99)
    for number in range(1, 9):
        builder.event(1000 * number, "Ask", Id=number).event(1010 * number, "Done", Id=number)
    path = builder.write(tmp_path / "t.etl")
    with navigate(path) as ui:
        ui.press(":").type("3").press("P").type("Done").type("Id").press("enter", "ctrl+u")
        ui.type(str(tmp_path / "rules.toml")).line_with("Saved")
    return path, tmp_path / "rules.toml"


@pytest.mark.parametrize("meanwhile", [[], ["1"], ["tab"], ["2", "tab"]])
def test_a_reload_that_leaves_fewer_spans_keeps_the_cursor(paired, meanwhile):
    path, rules = paired
    with navigate(path, rules=[rules]) as ui:
        ui.press("3", "enter", "j", *meanwhile)
        row = ui.app.state.row
        assert ui.app.model.timeline.time_ns[row] == 7000
        rules.write_text("version = 1\n", encoding="utf-8")
        ui.press("R", "3").line_with("Own, slowest first")
        assert "Ask" not in ui.text
        assert ui.app.state.row == row


def test_showing_a_view_after_a_change_of_filter_does_not_move_the_cursor(demo):
    with navigate(demo.path) as ui:
        for key in VIEW_KEYS:
            ui.press(key, "escape", "tab", "j")
        ui.press("1", "&").type("cpu == 1").press("G")
        cursor = ui.app.state.row, ui.app.state.node
        for key in VIEW_KEYS:
            ui.press(key, "escape")
            assert (ui.app.state.row, ui.app.state.node) == cursor, key


def test_a_hidden_view_drops_the_work_for_a_scope_that_is_gone(demo, monkeypatch):
    go_on, paths_of = threading.Event(), stacks.count_stacks
    monkeypatch.setattr(stacks, "count_stacks", lambda *given: go_on.wait(60) and paths_of(*given))
    with navigate(demo.path) as ui:
        ui.send("5").wait_for("Reading stacks")
        ui.send("1").wait_for("details")
        assert ui.app.jobs.running
        ui.call(ui.app.set_window, (0, 1))
        assert not ui.app.jobs.running
        go_on.set()
        ui.press("5").line_with("No sample or stack falls in this time window")


def test_the_views_keep_their_settings(demo):
    with navigate(demo.path) as ui:
        ui.press("a").type("Length").press("7", "B").type("cpu").press("5", "v", "4", "v", "3", "j", "R")
        ui.line_with("TxDpc, slowest first")
        ui.press("4").line_with("[longest]")
        ui.press("5").line_with("bottom-up")
        ui.press("7").line_with("cpu 1 ")
        ui.press("1").line_with("time", "name", "Length")


def most_descriptors_of_one_file():
    """Which layers of the index are open depends on the keys, so a plain count would vary."""
    if sys.platform != "linux":
        return 0  # Only Linux lists them. Elsewhere the test checks the models alone.
    files = Counter(path.resolve() for path in Path("/proc/self/fd").glob("*") if path.is_file())
    return max(files.values(), default=0)


@pytest.mark.parametrize("name", ["nic-stop.etl", "diaghub/kernel.etl"])
def test_twenty_reloads_leave_no_model_and_no_descriptor(name):
    with navigate(shared(f"traces/{name}"), size=(160, 40)) as ui:
        gc.collect()
        models, before = [], most_descriptors_of_one_file()
        for turn in range(20):
            if turn in (0, 10, 19):
                for key in VIEW_KEYS:
                    ui.press(key, "escape", "j", "tab", "tab")
                ui.press("O").type("events").press(
                    "s", "5", "enter", "T", "escape", "e", "escape", "m", "escape", "2", "J", "escape"
                )
            models.append(weakref.ref(ui.app.model))
            ui.press(VIEW_KEYS[turn % len(VIEW_KEYS)], "escape", "R").line_with("Reloaded")
            if turn in (0, 19):
                ui.press("1")
                ui.wait_until(lambda: gc.collect() >= 0 and not any(model() for model in models))
                assert most_descriptors_of_one_file() <= before


@pytest.mark.parametrize(
    ("stored", "name"),
    [
        *zip("1234567", ["events", "chain", "spans", "cpus", "stacks", "info", "group"], strict=True),
        ("cpus", "cpus"),
        ("table", "events"),
        ("flames", "events"),
        ("", "events"),
    ],
)
def test_a_stored_position_opens_on_its_view_and_is_stored_again_by_name(tmp_path, stored, name):
    path = TraceBuilder().event(1, "A").event(2, "B").write(tmp_path / "t.etl")
    Notebook(opened(path)).save_position(2, stored, "")
    with navigate(path) as ui:
        assert (ui.app.view_name, ui.app.state.row) == (name, 2)
        ui.press("q")
    assert Notebook(opened(path)).position == (2, name, "")
