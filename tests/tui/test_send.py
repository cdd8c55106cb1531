"""`@` writes the view as a report, and the command line makes the same one."""

import json
from dataclasses import replace
from pathlib import Path
from threading import Event

import pytest

import navigator
from navigator.tui import background
from navigator.tui.state import Picked
from tests.support.builder import TraceBuilder
from tests.support.documents import assert_reproduces, part_of
from tests.tui.driver import navigate


def sent(ui, name="s.json"):
    Path(name).unlink(missing_ok=True)
    ui.press("@", "ctrl+u").type(name).line_with("Wrote", name)
    return json.loads(Path(name).read_bytes())


@pytest.fixture
def lab(demo, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("lab.etl").hardlink_to(demo.path)
    return "lab.etl"


def test_each_view_is_sent_with_its_options_and_reproduces(lab):
    """The keys add up. Each step names a part, and words of its command."""
    steps = [
        ("E", "spans_histogram", "name == TxPacket"),
        ("3 l s", "spans_summary", "--summary --sort count:desc"),
        ("enter enter", "chain", "--links all"),
        ("K enter escape", "chain", "--links rule,"),
        ("Y", "flow", "--links rule,"),
        ("4 v l l l s", "dpcisr_longest", "--sort start_ns:desc"),
        ("3 t 1 G", "events", " and index >= "),
        ("Z", "waits", "time in "),
        ("U 5", "stacks", "--by process"),
        ("7", "group", "--by provider,name"),
        ("9", "connections", "connections lab.etl"),
    ]
    with navigate(lab) as ui:
        reports = [sent(ui.press(*keys.split())) for keys, _, _ in steps]
    for report, (keys, kind, words) in zip(reports, steps, strict=True):
        assert words in part_of(report, kind)["command"].replace('"', ""), keys
        assert_reproduces(report)


def test_a_table_keeps_its_sort_and_the_marks(jobs):
    with navigate(jobs, filter_text="Queue != 0") as ui:
        ui.press("m").type("my words")
        ui.press("Q").type("SELECT name, duration_ns FROM spans").press("l", "s")
        shown = ui.app.view.sheet.rows.frame().to_dicts()
        report = sent(ui)
        ui.line_with("Wrote this table to s.json, with 1 mark")
    assert [row["duration_ns"] for row in shown] == [50_000, 40_000, 20_000, 10_000]
    assert part_of(report, "sql")["rows"] == shown
    assert (report["marks"][0]["note"], report["cautions"]) == ("my words", [])
    assert_reproduces(report)


def test_a_critical_path_is_drawn(lab):
    with navigate(lab) as ui:
        ui.press("3", "enter", "enter", "y")
        shown = ui.app.view.sheet.rows.frame().to_dicts()
        report = sent(ui)
    path = part_of(report, "path")
    assert [step["length_ns"] for step in path["picture"]["steps"]] == [row["duration_ns"] for row in shown]
    assert_reproduces(report)


def test_what_no_command_can_carry_is_said(jobs):
    with navigate(jobs) as ui:
        scope = ui.app.state.scope
        mask = scope.filtered("index in (3, 8)").matched
        ui.call(ui.app.set_scope, replace(scope, matched=mask, picked=Picked.of("two of them", mask)))
        report = sent(ui)
        assert [row["index"] for row in part_of(report, "events")["rows"]] == [3, 8]
        assert "picked in the navigator: two of them. No command can carry those" in report["cautions"][0]
        ui.press("U", "E")
        ui.press("1", "g", "P").type("Job").type("activity").press("enter", "escape")
        assert "1 rule made in the navigator and not saved" in sent(ui)["cautions"][0]


def test_a_call_that_outlasts_the_window_is_sent_as_it_is_shown(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    path = TraceBuilder().dpc(100, 200, 0x1000).dpc(300, 9000, 0x2000).write(tmp_path / "t.etl")
    with navigate(path) as ui:
        ui.call(ui.app.set_window, (0, 1000))
        report = sent(ui.press("4", "v"))
    assert [row["inclusive_ns"] for row in part_of(report, "dpcisr_longest")["rows"]] == [8700, 100]
    assert "1 DPC or ISR call that ended after the time window" in report["cautions"][0]


def test_a_comparison_is_sent_either_way_round(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for night, length_ns in {"good": 10_000, "bad": 90_000}.items():
        builder = TraceBuilder()
        for number in range(1, 300):
            builder.event(10**6 * number, "Job", 1, number).event(
                10**6 * number + length_ns + number, "Job", 2, number
            )
        Path(night).mkdir()
        builder.write(Path(night, "t.etl"))
    with navigate(tmp_path / "bad" / "t.etl") as ui:
        ui.press("%").type(str(tmp_path / "good" / "t.etl"))
        worse, better = sent(ui), sent(ui.press("s", "a"))
    assert (worse["title"], better["title"]) == (
        "From good/t.etl to bad/t.etl",
        "From bad/t.etl to good/t.etl",
    )
    for report, verdict in ((worse, "worse"), (better, "better")):
        assert part_of(report, "compare")["rows"][0]["verdict"] == verdict
        assert_reproduces(report)
    page = navigator.open("bad/t.etl").report(before=navigator.open("good/t.etl"), format="json")
    assert json.loads(page)["parts"] == worse["parts"]


def test_the_file_is_asked_for_as_in_an_export(jobs):
    Path("jobs-events.html").write_text("precious", encoding="utf-8")
    with navigate(jobs) as ui:
        ui.press("@").line_with("write these events to", "jobs-events.html")
        ui.press("ctrl+u").type("a.etl").line_with("cannot tell a format", ".html, .md")
        ui.press("ctrl+u").type("jobs-events.html").line_with("jobs-events.html exists")
        assert Path("jobs-events.html").read_text(encoding="utf-8") == "precious"
        ui.press("j", "enter").line_with("Wrote these events")
    assert Path("jobs-events.html").read_text(encoding="utf-8").startswith("<!DOCTYPE html>")


def test_the_keys_work_meanwhile_and_escape_writes_nothing(jobs, monkeypatch):
    started, may_end = Event(), Event()

    def slow(*arguments):
        started.set()
        may_end.wait(60)
        return "page"

    monkeypatch.setattr("navigator.report.writing.report_page", slow)
    with navigate(jobs) as ui:
        ui.press("@").send("enter").wait_until(started.is_set)
        row = ui.app.state.row
        ui.send("j").wait_until(lambda: ui.app.state.row != row)
        ui.press("escape")
        may_end.set()
        ui.wait_until(lambda: not background._unfinished)
    assert not Path("jobs-events.html").exists()
