"""The tree of the Spans view, and the chain, steps and why of spans with no activity."""

import pytest

from tests.support.shared import shared
from tests.support.spans import builds
from tests.tui.driver import navigate


@pytest.fixture
def path(tmp_path):
    return builds(tmp_path)


def test_the_tree_leads_to_a_rows_spans_and_their_events(path):
    with navigate(path) as ui:
        ui.press("3", "v").line_with("▾ Build", "909 µs", "310 µs", " 20 ")
        ui.line_with("~Compile", "559 µs", " 60 ")
        ui.line_with("Compile, slowest first")
        assert "~Link" not in ui.press("h", "h").text
        ui.press("l", "j", "j").line_with("Link, slowest first")
        ui.press("k", "enter").line_with("~500 µs", "unit7-1")
        start_ns, end_ns = ui.app.view.extent()
        assert (end_ns - start_ns, ui.app.model.timeline.time_ns[ui.app.state.row]) == (500_000, start_ns)
        ui.press("tab", "tab", "=")
        assert ui.app.state.scope.count == 120
        assert "20" not in ui.line_with("▾ Build")
        ui.press("k").line_with("None of these is selected")
        ui.press("w").line_with("no whole span")
        ui.press("u", "v").line_with("Compile", "60", "assumed")


def test_the_tree_outlives_a_reload_and_says_why_it_is_empty(path):
    with navigate(path) as ui:
        ui.press("3", "v", "R").line_with("by path of names")
        ui.press("&").type("cpu == 3").line_with("None of the 100 spans is selected")
        ui.press("j", "enter", "w", "t", "v", "v", "U").line_with("▾ Build")


def test_a_chain_has_parents_above_and_children_and_events_below(path):
    with navigate(path) as ui:
        ui.press("3", "v", "enter", "2").line_with("◆ ~Compile")
        assert "Build" in ui.lines[ui.lines.index(ui.line_with("◆")) - 1]
        ui.press("k", "enter").line_with("◆ Build", "~505 µs")
        for label in ("· Locking", "· Locked", "~Link", "· Build stop"):
            ui.line_with(label)
        assert "Elsewhere" not in ui.text
        ui.line_with("journey of Build", "slower than 95%")
        start_ns, end_ns = ui.press("j", "j").app.view.extent()
        assert (end_ns - start_ns, ui.app.model.timeline.time_ns[ui.app.state.row]) == (500_000, start_ns)
        ui.press("w").line_with("Compile start → Compile stop", "+499 µs")
        ui.press("enter")
        assert ui.app.state.window == (start_ns, end_ns)


def test_steps_and_why_from_the_list(path):
    with navigate(path) as ui:
        ui.press("3", "j").line_with("Build, slowest first")
        ui.press("J").line_with("Locking → Locked", "20", "300 µs")
        ui.press("escape", "w").line_with("What slows the slowest Build")
        ui.line_with("worst case is Compile unit7-1")


def test_an_event_leads_to_the_span_around_it_or_the_nearest(path):
    with navigate(path, filter_text="name == Locked") as ui:
        ui.press("1", "2").line_with("◆ Build")
        ui.press("U", ":").type("0").press("2").line_with("in no activity and in no span")
        ui.press("enter").line_with("◆ Build")


@pytest.mark.parametrize("size", [(80, 24), (170, 40)])
@pytest.mark.parametrize(
    ("name", "span"),
    [
        ("msbuild-spans.etl", "Target"),
        ("dxgkrnl.etl.zip", "Task 68"),
        ("ebpf-driver.etl", "EbpfGenericMessage"),
        ("dotnet-x64.etl.zip", "GarbageCollection"),
    ],
)
def test_the_keys_work_on_real_spans_with_no_id(name, span, size):
    with navigate(shared(f"traces/{name}"), filter_text=f'name == "{span}"', size=size) as ui:
        ui.press("3", "enter", "2").line_with("◆", span)
        ui.line_with(f"journey of {span}")
        ui.press("J").line_with("The steps of")
        ui.press("escape", "w").line_with("What slows")
