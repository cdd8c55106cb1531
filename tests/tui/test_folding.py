"""Bookkeeping events fold away in the list, and nowhere else."""

import json

import pytest

from tests.support.builder import TraceBuilder
from tests.support.shared import shared
from tests.tui.driver import navigate

US = 1000
ORDINARY, EVERYTHING = [3, 5, 7, 8], list(range(10))


@pytest.fixture
def trace(tmp_path, monkeypatch):
    """A header and two rundown events; two samples, each with a stack; two batches; one more of rundown."""
    monkeypatch.chdir(tmp_path)
    builder = TraceBuilder().process(1 * US, 4, "app.exe").thread(2 * US, 4, 8)
    for time_ns, cpu in ((10 * US, 0), (20 * US, 1)):
        builder.sample(time_ns, 0x1000, cpu=cpu).stack(time_ns, [0x1000], cpu=cpu)
    builder.event(30 * US, "Batch", Slots=[7, 8]).event(40 * US, "Batch", cpu=1, Slots=[9])
    return builder.process(50 * US, 4, "app.exe", opcode=4).write(tmp_path / "kernel.etl")


def listed(ui):
    """The rows that the cursor passes from the top of the event list to its end."""
    rows = [ui.press("g").app.state.row]
    return rows + [ui.press("j").app.state.row for _ in range(ui.app.view.table.count - 1)]


def test_the_list_folds_bookkeeping_says_how_much_and_unfolds_it(trace):
    with navigate(trace) as ui:
        ui.press("1").line_with("time", "name", ". 6 folded")
        assert "10 events" in ui.lines[0] and "DCStart" not in ui.text
        assert ui.app.state.row == 3
        assert listed(ui) == ORDINARY
        ui.press(".").line_with(". 6 unfolded")
        assert ui.app.state.row == 8
        assert listed(ui) == EVERYTHING
        assert ui.press("g", "j", ".").app.state.row == 3
        assert "(folded)" not in ui.text
        assert listed(ui) == ORDINARY


def test_the_choice_outlives_a_filter_and_a_reload(trace):
    with navigate(trace) as ui:
        ui.press("1", ".", "&").type("cpu == 1")
        assert listed(ui.press("R")) == [5, 6, 8]
        assert listed(ui.press("U")) == EVERYTHING


@pytest.mark.parametrize(
    ("text", "rows", "remark"),
    [
        ("name == Stack", [4, 6], None),
        ("name ~ DCStart", [1, 2], None),
        ("name == Batch", [7, 8], None),
        ("cpu == 1", [5, 8], ". 1 folded"),
    ],
)
def test_a_filter_for_bookkeeping_shows_it_and_a_mixed_one_counts_it(trace, text, rows, remark):
    with navigate(trace, filter_text=text) as ui:
        assert listed(ui.press("1")) == rows
        assert remark in ui.text if remark else "folded" not in ui.text


def test_a_trace_or_a_window_of_nothing_but_bookkeeping_is_listed(trace, tmp_path):
    with navigate(TraceBuilder().process(US, 4, "System").write(tmp_path / "bare.etl")) as ui:
        assert listed(ui.press("1")) == [0, 1]
        assert "only bookkeeping events" in ui.press(".").text
    with navigate(trace) as ui:
        ui.press("1").call(ui.app.set_window, (0, 5 * US))
        assert listed(ui) == [0, 1, 2]


def test_a_row_opens_every_event_that_it_counts(trace):
    with navigate(trace) as ui:
        ui.press("7", "B").type("cpu").press("g", "enter")
        assert ui.app.state.filter_text == "cpu == 0"
        assert listed(ui) == [0, 1, 2, 3, 4, 7, 9]
        assert listed(ui.press(".")) == [3, 7]
        assert listed(ui.press("u")) == ORDINARY
        assert listed(ui.press("7", "g", "j", "enter")) == [5, 6, 8]
        assert listed(ui.press("&").type("and time < 30us")) == [5, 6]
        assert listed(ui.press("R")) == [5, 6]
        assert listed(ui.press("&", "ctrl+u").type("cpu == 0")) == [3, 7]
        assert listed(ui.press("U", "7", "g", "!", "1")) == [5, 8]


def test_a_jump_a_search_a_mark_and_the_last_position_show_a_folded_event(trace):
    with navigate(trace) as ui:
        ui.press("1", ":").type("4").line_with("Stack", "(folded)")
        ui.press("m").type("deep")
        assert "folded event" not in ui.press("/").type("Batch").text
        ui.press("/").type("DCStop").line_with("match 1 of 1, a folded event")
        ui.line_with("Process/DCStop", "(folded)")
        ui.press("'", "enter").line_with("Stack", "(folded) ● deep")
        assert ui.press("j").app.state.row == 5
        ui.press("k", "q")
    with navigate(trace) as ui:
        ui.press("1").line_with("Stack", "(folded) ● deep")
        assert ui.app.state.row == 4


def test_an_expanded_array_keeps_its_lines_as_folding_changes(trace):
    with navigate(trace) as ui:
        assert listed(ui.press("1", "G", "x")) == [3, 5, 7, 7, 8]
        assert listed(ui.press(".")) == sorted([*EVERYTHING, 7])


def test_an_export_has_the_folded_events_as_the_command_does(trace, tmp_path):
    with navigate(trace, filter_text="cpu == 1") as ui:
        ui.press("1", "e").line_with("The 2 events shown and the 1 folded")
        ui.press("enter", "ctrl+u").type("part.jsonl").line_with("Wrote 3 events")
    exported = [
        json.loads(line)["index"] for line in (tmp_path / "part.jsonl").read_text("utf-8").splitlines()
    ]
    assert exported == [5, 6, 8]


def test_a_real_kernel_trace_opens_past_its_rundown():
    with navigate(shared("traces/dpc-isr-win7.etl")) as ui:
        ui.press("1").line_with("details", ". 183,316 folded")
        assert "505,715 events" in ui.lines[0]
        assert ui.app.view.table.count == 505_715 - 183_316
        assert not any(name in ui.text for name in ("DCStart", "EventTrace", "ImageID", " Stack "))
