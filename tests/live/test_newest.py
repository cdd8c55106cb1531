"""The newest events are linked alone, with what they need of the older ones."""

import pytest

from navigator.live import context
from navigator.live.ranks import Ranks
from navigator.query import Selection
from navigator.tables import ask
from tests.support.builder import TraceBuilder
from tests.support.live import Capture, Following

START, STOP = 1, 2
NEWEST = 30


@pytest.fixture
def watch(tmp_path, monkeypatch):
    """Follows a builder's events among 600 others, and gives the size of each look's model too."""
    monkeypatch.setattr(context, "NEWEST_EVENTS", NEWEST)

    def run(builder, filter=""):
        for number in range(600):
            builder.event(1000 * number + 500, "Filler")
        capture = Capture(builder.write(tmp_path / "done.etl", buffer_size=4096), tmp_path / "live.etl")
        following = Following(capture.path, filter=filter)
        while not capture.is_done:
            capture.flush()
            following.look(1)
        following.look(2)
        assert not following.stream.is_over
        return following

    return run


def newest(following, table, text=""):
    model = following.stream._model
    assert len(model.timeline) < 4 * NEWEST < len(following.live)
    return ask(table).answer(Selection(model, text)).frame().to_dicts()


@pytest.mark.parametrize("activity", [7, 0])
def test_a_span_completes_long_after_its_start(watch, activity):
    builder = TraceBuilder().event(10, "Long", START, activity).event(599_010, "Long", STOP, activity)
    following = watch(builder, "duration > 500us")
    assert [(row["opcode"], row["index"]) for row in following.rows] == [(START, 1), (STOP, 601)]
    assert [span["duration_ns"] for span in newest(following, "spans")] == [599_000]


def test_a_link_reaches_an_activity_that_ended_long_ago(watch):
    builder = TraceBuilder().event(10, "Parent", START, 1).event(20, "Parent", STOP, 1)
    following = watch(builder.event(599_010, "Child", START, 2, related=1))
    names = {row["id"]: row["name"] for row in newest(following, "activities")}
    assert [(names[row["source"]], names[row["target"]]) for row in newest(following, "links")] == [
        ("Parent", "Child")
    ]


def test_a_recycled_id_goes_on_counting_its_lifetimes(watch):
    builder = TraceBuilder()
    for number in range(6):
        builder.event(100_000 * number, "Job", START, 5).event(100_000 * number + 9000, "Job", STOP, 5)
        builder.event(100_000 * number + 9500, "After", 0, 5)
    starts = [row for row in watch(builder).rows if row["opcode"] == START]
    assert [row["node"].partition("#")[2] for row in starts] == ["", "2", "3", "4", "5", "6"]


def test_old_rundown_still_names_processes_and_modules(watch):
    builder = (
        TraceBuilder()
        .process(1, 4, "old.exe")
        .thread(2, 4, 8)
        .image(3, "old.sys", 0xFFFF800000000000, 0x9000)
    )
    following = watch(builder.cswitch(4, 8, 0).dpc(599_000, 599_100, 0xFFFF800000000100))
    assert [row["process"] for row in following.rows[-3:]] == ["old.exe"] * 3
    assert [row["module"] for row in newest(following, "dpcisr")] == ["old.sys"]


def test_a_filter_may_name_a_field_that_is_yet_to_come(watch):
    following = watch(TraceBuilder().event(400_000, "Late", Code=3), "Code == 3")
    assert [row["name"] for row in following.rows] == ["Late"]
    assert following.told("so far: unknown column or field 'Code'")


@pytest.mark.parametrize("unseen", ["Code != 0", "activity == ..abc", "keyword & Rare"])
def test_a_name_that_has_not_come_does_not_hold_up_the_rest_of_a_filter(watch, unseen):
    assert len(watch(TraceBuilder(), f"name == Filler or {unseen}").rows) == 600


def test_the_navigator_numbers_the_newest_as_the_whole_trace_does(tmp_path, monkeypatch):
    monkeypatch.setattr(context, "NEWEST_EVENTS", NEWEST)
    builder = TraceBuilder()
    for number in range(400):
        builder.event(1000 * (number + 1), "Tick", cpu=number % 40 == 0, Number=number + 1)
    capture = Capture(builder.write(tmp_path / "done.etl", buffer_size=4096), tmp_path / "live.etl")
    following, ranks = Following(capture.path), Ranks()
    while not capture.is_done:
        capture.flush()
        following.live.read_more()
        model = following.live.newest(following.inputs)
        ranks.give_indexes(model.timeline)
    rows = ask("events").answer(Selection(model, "name == Tick")).frame().to_dicts()
    assert 10 < len(rows) < 200
    assert [row["index"] for row in rows] == [row["time_ns"] // 1000 for row in rows]
