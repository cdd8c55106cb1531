"""The navigator on a file that is still being written."""

import pytest

from navigator.live import context
from navigator.tui import following, growth_watch, live_models
from tests.support.builder import START_FILETIME, TraceBuilder
from tests.support.live import Capture
from tests.tui.driver import navigate

START, STOP = 1, 2
JOBS = 200


@pytest.fixture
def capture(tmp_path, monkeypatch):
    """`Long` spans it all. Every 50th job is `Rare`. Only 40 events count as the newest."""
    monkeypatch.setattr(context, "NEWEST_EVENTS", 40)
    monkeypatch.setattr(live_models, "_LAST_LINES", 20)
    monkeypatch.setattr(following, "_QUIET_S", 3600)
    monkeypatch.setattr(following, "_LEAST_GAP_S", 0)
    monkeypatch.setattr(growth_watch, "LOOK_EVERY_S", 0.02)
    builder = TraceBuilder().event(10, "Long", START, 9999).event(10**6, "Long", STOP, 9999, Last="yes")
    for number in range(1, JOBS + 1):
        name = "Job" if number % 50 else "Rare"
        builder.event(1000 * number, name, START, number, Number=number)
        builder.event(1000 * number + 500, name, STOP, number, Ended=f"job {number}")
    running = Capture(builder.write(tmp_path / "done.etl", buffer_size=4096), tmp_path / "live.etl")
    running.flush(3)
    return running


def flush(ui, capture, count):
    """Waits until the navigator has read them."""
    capture.flush(count)
    trace = ui.app.follower.models.trace
    ui.wait_until(lambda: trace.files[0]._tail.count == capture.flushed + 1)
    ui.app.follower.models.read_more()  # It returns once a scan that is under way has ended.
    if ui.app.follower.is_stuck:
        ui.wait_until(lambda: ui.app.model.timeline.whole_count == len(trace))
    ui.settle()
    return len(trace)


def cursor(ui):
    return int(ui.app.model.timeline.index_of(ui.app.state.row))


def test_it_sticks_to_the_end_and_spans_complete(capture):
    with navigate(capture.path, follow=True) as ui:
        assert "following" in ui.lines[0] and "not closed" not in ui.lines[0]
        for _ in range(2):
            count = flush(ui, capture, 3)
            assert cursor(ui) == count - 1
            assert f"{count} events" in ui.lines[0] and f"event {count - 1}" in ui.text
        assert "Only the newest events" in ui.lines[2]
        flush(ui, capture, 99)
        assert ui.app.model.timeline.is_partial
        ui.line_with("duration", "1.00 ms")
        capture.close()
        ui.wait_for("The capture has closed")
        ui.wait_until(lambda: "following" not in ui.lines[0] and "Only the newest" not in ui.text)
        assert len(ui.app.model.timeline) == 2 * JOBS + 3


@pytest.mark.parametrize("resume", ["$", "G"])
def test_moving_pauses_on_the_same_event_with_the_whole_trace(capture, resume):
    with navigate(capture.path, follow=True) as ui:
        flush(ui, capture, 3)
        count = flush(ui, capture, 3)
        listed = [line.split()[0] for line in ui.lines[4:15]]
        ui.burst("k", "k")
        assert cursor(ui) == count - 3 and len(ui.app.model.timeline) == count
        assert [line.split()[0] for line in ui.lines[4:15]] == listed
        more = flush(ui, capture, 2)
        ui.wait_for(f"paused, +{more - count}: $")
        assert cursor(ui) == count - 3
        ui.press(resume)
        ui.wait_for(f"event {more - 1}")
        assert "following" in ui.lines[0]


def test_keys_that_need_the_whole_trace_wait_for_it(capture):
    with navigate(capture.path, follow=True) as ui:
        flush(ui, capture, 4)
        flush(ui, capture, 4)
        assert ui.app.model.timeline.is_partial
        ui.burst("g", "/", *"job 2", "enter")
        ui.wait_until(lambda: cursor(ui) == 5)


def test_a_filter_keeps_its_old_events_in_the_list(capture):
    with navigate(capture.path, follow=True) as ui:
        flush(ui, capture, 3)
        ui.press("&").type("name == Rare and duration > 1ns")
        while not capture.is_done:
            flush(ui, capture, 4)
        assert "following" in ui.lines[0] and ui.app.model.timeline.is_partial
        assert sum("Rare" in line for line in ui.lines[5:16]) == 8
        assert cursor(ui) == 2 * JOBS + 1


def test_a_filter_may_name_a_field_that_is_yet_to_come(capture):
    with navigate(capture.path, follow=True, filter_text="Last == yes") as ui:
        assert "So far: unknown column or field" in ui.text
        flush(ui, capture, 99)
        ui.line_with("Long", "Last=yes")
        assert "So far" not in ui.text


def test_another_view_follows_with_all_events(capture):
    with navigate(capture.path, follow=True) as ui:
        flush(ui, capture, 3)
        ui.press("3")
        flush(ui, capture, 99)
        assert ui.line_with("Job", "500 ns").split()[1] == str(JOBS - 4)
        assert "following" in ui.lines[0]


def test_a_mark_outlasts_updates_and_the_log_wrapping(capture, tmp_path):
    capture = Capture(tmp_path / "done.etl", capture.path, slots=3)
    capture.flush(1)
    with navigate(capture.path, follow=True) as ui:
        flush(ui, capture, 1)
        ui.press("g", "m").type("first")
        for _ in range(4):
            flush(ui, capture, 1)
        ui.press("R")
        assert "Reloaded: +" in ui.text
        assert ui.app.saved.notes == {1: "first"}


def test_a_replaced_file_starts_over(capture):
    with navigate(capture.path, follow=True) as ui:
        flush(ui, capture, 4)
        TraceBuilder(start_filetime=START_FILETIME + 10**9).event(5, "Fresh").write(capture.path)
        ui.wait_for("Fresh")
        assert "2 events" in ui.lines[0] and "replaced by another capture" in ui.app.message[0][0]


def test_without_the_flag_it_shows_growth_and_a_key_follows(capture):
    with navigate(capture.path) as ui:
        assert "not closed" in ui.lines[0]
        capture.flush(2)
        ui.wait_for("grown by 8,192 bytes: R or $")
        ui.press("R")
        assert "grown" not in ui.lines[0]
        ui.press("$")
        assert flush(ui, capture, 2) - 1 == cursor(ui)
