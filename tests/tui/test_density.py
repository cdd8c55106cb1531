"""The density strip, and its time axis."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from navigator.index.row_set import RowSet
from navigator.tui.time_axis import BREAK, TimeAxis
from tests.support.builder import TraceBuilder
from tests.support.shared import shared
from tests.tui.driver import navigate

MS, S = 10**6, 10**9
LATE = 29_520 * S


def axis_of(times_ns, cells=78, stretch=None):
    time_ns = np.array(times_ns)
    stretch = stretch or (int(time_ns[0]), int(time_ns[-1]))
    return TimeAxis.of(time_ns, RowSet(0, len(time_ns)), stretch, cells)


@given(
    st.lists(st.tuples(st.integers(0, 16), st.integers(1, 40)), min_size=1, max_size=20),
    st.integers(1, 200),
    st.sampled_from([0, 1, 10**15]),
)
def test_cells_tile_the_time_and_no_event_lies_in_a_break(runs, cells, margin_ns):
    times_ns = np.cumsum([10**power // 3 for power, count in runs for _ in range(1 if power > 6 else count)])
    stretch = int(times_ns[0]) - margin_ns, int(times_ns[-1]) + margin_ns
    axis = axis_of(times_ns, cells, stretch)
    assert len(axis.edges_ns) == cells + 1 and (np.diff(axis.edges_ns) >= 0).all()
    assert (axis.edges_ns[0], axis.edges_ns[-1]) == (stretch[0], stretch[1] + 1)
    broken = {first + at for first, text in axis.breaks.items() for at in range(len(text))}
    assert len(broken) <= cells // 3
    assert {axis.cell_at(time_ns) for time_ns in times_ns} <= set(range(cells)) - broken
    assert axis.cell_at(stretch[0] - 1) is None and axis.cell_at(stretch[1] + 1) is None


@pytest.mark.parametrize("count", [1, 2, 3, 5, 1000])
def test_a_steady_beat_has_no_break(count):
    assert not axis_of(np.arange(count) * S).breaks


def test_stray_events_hours_apart_leave_most_cells_to_the_burst():
    strays_ns = [seconds * S for seconds in (0, 90, 700, 5000, 5400, 21_000)]
    axis = axis_of([*strays_ns, *(LATE + np.arange(4000) * MS)])
    assert len(axis.breaks) == 6 and f"{BREAK}15,600 s{BREAK}" in axis.breaks.values()
    assert axis.cell_at(LATE + 3999 * MS) - axis.cell_at(LATE) > 44


@pytest.fixture
def late(tmp_path):
    """Rows 1 to 400 take 4 s, eight hours after the header. A rundown of 2,000 comes before the last."""
    builder = TraceBuilder()
    for at in range(400):
        builder.event(LATE + at * 10 * MS, "Tick", Number=at)
    for at in range(2000):
        builder.thread(LATE + 3985 * MS, 4, 8 + 4 * at, opcode=4)
    return builder.write(tmp_path / "late.etl")


def test_the_strip_spends_its_width_on_the_events_and_a_rundown_flattens_nothing(late):
    with navigate(late) as ui:
        for key in "1.":
            before, strip = ui.press(key).lines[2].split(f"{BREAK}29,520 s{BREAK}")
            assert before == (" " if key == "1" else " ▁")
            assert len(strip) > 65 and strip[0] == "█" and set(strip[1:]) <= set("▅▆▇")


def test_clicks_the_cursor_marks_and_the_window_keep_their_times(late):
    with navigate(late) as ui:
        ui.press("1")
        for x in (11, 12, 45, 78):
            ui.click(x, 2)
            time_ns = ui.app.model.timeline.time_ns[ui.app.state.row]
            assert 0 <= time_ns - (LATE + (x - 11) * 3990 * MS // 68) <= 10 * MS
            assert ui.lines[2].index("█") == x
        ui.click(45, 2)
        ui.press("m").type("here").click(5, 2)
        assert (ui.app.state.row, ui.lines[2].index("●")) == (1, 45)
        assert ui.press(":").type("0").lines[2].startswith(f" █29,520 s{BREAK}")
        ui.call(ui.app.set_window, (LATE + S, LATE + 3 * S))
        assert BREAK not in ui.lines[2] and ui.lines[2].index("●") == 40


def test_a_filter_leaves_the_axis_as_it_is(late):
    with navigate(late, filter_text="Number >= 200") as ui:
        strip = ui.press("1").lines[2]
        assert strip[:45].strip() == f"{BREAK}29,520 s{BREAK}" and " " not in strip[45:]


def test_the_pauses_of_a_real_trace_in_ascii():
    with navigate(shared("traces/ebpf-driver.etl"), ascii_only=True) as ui:
        before, busy, _ = ui.press("1").lines[2].replace("/59.4 s/", "|").replace("/66.6 s/", "|").split("|")
        assert before == " " and len(busy) > 55 and " " not in busy
