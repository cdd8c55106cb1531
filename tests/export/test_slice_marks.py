"""Marks and notes travel inside a slice."""

import struct
import zlib

import pytest

import navigator
from decoders.etl import encode
from navigator.export import export
from navigator.notes.marks import Notebook
from navigator.query import select
from navigator.system import carried_marks
from navigator.system.scheduling.left_out import gap_rows
from tests.files.samples import ticking
from tests.support.builder import TraceBuilder
from tests.support.commands import etwnav
from tests.support.graphs import opened
from tests.support.shared import shared
from tests.support.tables import table
from tests.tui.driver import navigate

pytestmark = pytest.mark.filterwarnings("ignore:.*(went along|stayed behind)")
ODD_NOTE = "später 😀 \x00\x1b\n\ud800"


@pytest.fixture(autouse=True)
def other_user(tmp_path, monkeypatch):
    """Calling it switches to a named user's data folder, which starts empty."""

    def become(name):
        monkeypatch.setenv("ETWNAV_DATA_DIR", str(tmp_path / name))

    monkeypatch.chdir(tmp_path)
    become("sender")
    return become


@pytest.fixture
def source(tmp_path):
    """Event N has the Number N - 1."""
    path = ticking(tmp_path / "whole.etl", cpus=2)
    with navigator.open(path) as trace:
        for index, note in {3: "too early", 12: "look here", 14: "", 15: "and here"}.items():
            trace.set_mark(index, note)
    return path


@pytest.fixture
def part(source):
    assert etwnav("export", source, "-f", "Number in 10..19", "-o", "part.etl").code == 0
    return source.with_name("part.etl")


def notes(*paths):
    """By the marked event's Number."""
    model = opened(*paths)
    notebook = Notebook(model)
    assert notebook.problems == []
    return {model.payloads.event(row).fields["Number"]: note for row, note in notebook.marks}


def test_a_colleague_sees_the_marks_everywhere(part, other_user):
    other_user("colleague")
    assert notes(part) == {11: "look here", 13: "", 14: "and here"}
    with navigator.open(part) as trace:
        assert trace.marks().rows()[0] == (2, 12_000, "Tick", "look here")
        assert trace.info()["problems"].to_list() == [[]]
    for format in ("text", "json", "markdown", "html"):
        assert "look here" in etwnav("report", part, "--format", format).out
    with navigate(part) as ui:
        assert "Mark" not in ui.text, "the events that carry them are folded away"
        ui.press("'").line_with("Tick", "look here")


def test_the_export_says_what_went_and_what_stayed(source):
    said = etwnav("export", source, "-f", "Number in 10..19", "-o", "a.etl").err
    assert "3 marks went along, with 2 notes; 1 mark outside the slice stayed behind. --no-marks" in said
    with navigator.open(source) as trace, pytest.warns(UserWarning, match="4 marks went along, with 3 notes"):
        trace.export("b.etl")
    with navigate(source, size=(120, 24)) as ui:
        ui.press("e", "enter").type("").line_with("whole-part.etl; 4 marks went along")


def test_a_slice_with_its_marks_left_out_is_that_of_an_unmarked_trace(source, part, tmp_path, other_user):
    assert "mark" not in etwnav("export", source, "-o", "command.etl", "--no-marks").err
    navigator.open(source).export("api.etl", marks=False)
    with navigate(source) as ui:
        ui.press("e", "j", "enter").line_with("[ ] Marks")
        ui.press("enter", "ctrl+u").type("keys.etl")
    for name in ("again.etl", "again.jsonl", "again.json"):
        assert etwnav("export", part, "-o", name, "--no-marks").code == 0
        data = (tmp_path / name).read_bytes()
        assert b"look here" not in data
        assert "look here".encode("utf-16-le") not in data
    other_user("nobody")
    etwnav("export", source, "-o", "plain.etl")
    assert len({(tmp_path / f"{name}.etl").read_bytes() for name in ("command", "api", "keys", "plain")}) == 1


@pytest.mark.parametrize("user", ["sender", "colleague"])
def test_changes_last_and_leave_the_source_alone(source, part, other_user, user):
    other_user(user)
    before = part.read_bytes()
    with navigator.open(part) as trace:
        trace.set_mark(2, "seen it")
        trace.set_mark(1, "new")
        trace.remove_mark(5)
    with navigate(part) as ui:
        ui.press("'", "j", "j", "d")
    assert notes(part) == {10: "new", 11: "seen it"}
    Notebook(opened(part)).set_mark(5, "back")
    assert notes(part) == {10: "new", 11: "seen it", 14: "back"}
    assert part.read_bytes() == before
    other_user("sender")
    assert notes(source) == {2: "too early", 11: "look here", 13: "", 14: "and here"}


def test_a_slice_of_a_slice_has_the_marks_as_they_are_then(part, other_user):
    other_user("colleague")
    notebook = Notebook(opened(part))
    notebook.set_mark(2, ODD_NOTE)
    notebook.remove_mark(5)
    said = etwnav("export", part, "-f", "not Number == 13", "-o", "less.etl").err
    assert "1 mark went along, with 1 note; 1 mark outside" in said
    other_user("third")
    assert notes("less.etl") == {11: ODD_NOTE}
    assert navigator.open("less.etl").count("name == Mark") == 1
    assert navigator.open("less.etl").marks()["note"][0].endswith("\\ud800")
    assert etwnav("export", "less.etl", "-o", "less.csv").code == 0


def test_marks_find_their_own_file_among_others(source, part, tmp_path, other_user):
    other_user("colleague")
    model = opened(ticking(tmp_path / "other.etl", session="other", first_ns=500), source, part)
    marks = Notebook(model).marks
    assert [(model.timeline.file[row], note) for row, note in marks] == [
        (2, "look here"),
        (2, ""),
        (2, "and here"),
    ]


def test_a_mark_that_an_older_version_stored_on_the_slice_shows(part, other_user, monkeypatch):
    other_user("colleague")
    with monkeypatch.context() as older:
        older.setattr(carried_marks, "PROVIDER", "unknown")
        Notebook(opened(part)).set_mark(1, "from before")
    assert notes(part)[10] == "from before"
    Notebook(opened(part)).remove_mark(1)
    assert 10 not in notes(part)


@pytest.mark.parametrize("frequency", [3_579_545, 10**9, 3 * 10**9])
def test_each_of_equal_events_and_the_header_keep_their_own_marks(tmp_path, frequency):
    builder = TraceBuilder(clock=encode.CLOCK_CYCLES if frequency > 10**9 else 1, frequency=frequency)
    for cpu in (3, 0, 0, 0, 2):
        builder.event(7001, "Same", cpu=cpu)
    builder.raw(7001, 1, encode.event_record(builder.ticks(7001) + 2, 9))
    model = opened(builder.write(tmp_path / "same.etl"))
    export(model, None, "all.etl", marks=[(0, "header"), (2, "second"), (6, "last")])
    assert Notebook(opened("all.etl")).marks == [(0, "header"), (2, "second"), (6, "last")]
    export(model, select(model, "index in (2, 3)"), "two.etl", marks=[(3, "third")])
    assert Notebook(opened("two.etl")).marks == [(2, "third")]


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("http-server.etl", "index in 100..300"),
        ("wpp-unfinished.etl", "index > 5"),
        ("nic-split", "time in 2ms..3ms"),
        ("waits-compact.etl", "index > 20"),
    ],
)
def test_on_shared_traces_marks_keep_their_events_and_change_nothing_else(name, text):
    model = opened(shared(f"traces/{name}"))
    selected = select(model, text)
    marks = [(row, f"note {row}") for row in selected.nonzero()[0][:200].tolist()]
    assert export(model, selected, "plain.etl") + len(marks) == export(
        model, selected, "marked.etl", marks=marks
    )
    plain, marked = opened("plain.etl"), opened("marked.etl")
    found = {note: marked.timeline.raw(row) for row, note in Notebook(marked).marks}
    assert found == {note: model.timeline.raw(row) for row, note in marks}
    # The header counts the buffers.
    assert table("events", marked)[1 : len(plain.timeline)].equals(table("events", plain)[1:])
    for each in ("links", "spans", "threads"):
        assert table(each, marked).equals(table(each, plain))
    assert gap_rows(marked.timeline).tolist() == gap_rows(plain.timeline).tolist()


def payload(note, version=1, before_ns=0, crc=0):
    text = note.encode("utf-16-le")
    body = struct.pack("<IQqIIIH", version, 7, before_ns, 0, crc, 0, len(text)) + text
    return struct.pack("<I", zlib.crc32(body)) + body


@pytest.mark.parametrize(
    ("bad", "cause"),
    [
        (b"", "is damaged"),
        (payload("note")[:-1], "is damaged"),
        (payload("note").replace(b"n\0o", b"N\0o"), "is damaged"),
        (payload("note", version=2), "has format 2, and this etwnav reads format 1"),
        (payload("x" * 10_001), "over 10,000 characters"),
        (payload("note", crc=5), "event is missing or has changed"),
        (payload("note", before_ns=-(2**63)), "event is missing or has changed"),
    ],
    ids=range(7),
)
def test_an_unreadable_mark_is_reported_and_the_others_show(tmp_path, bad, cause):
    """The payloads follow the table in docs/export.md."""
    builder = TraceBuilder()
    for each in (bad, payload("sound", before_ns=50)):
        builder.manifest_event(50, carried_marks.PROVIDER, 0, each)
    path = builder.write(tmp_path / "t.etl")
    notebook = Notebook(opened(path))
    assert notebook.marks == [(0, "sound")]
    assert [cause in problem.message for problem in notebook.problems] == [True]
    assert "carried_marks" in [
        each["name"] for each in etwnav("info", path, "--format", "json").object["problems"]
    ]


def test_too_much_is_refused_with_its_limit(source, part, tmp_path, monkeypatch):
    Notebook(opened(source)).set_mark(3, "x" * 10_001)
    result = etwnav("export", source, "-o", "long.etl")
    assert (result.code, (tmp_path / "long.etl").exists()) == (2, False)
    assert "at most 10,000 characters, and that of event 3 has 10,001" in result.err
    Notebook(opened(source)).set_mark(3, "😀" * 10_000)
    assert etwnav("export", source, "-o", "long.etl").code == 0
    assert notes("long.etl")[2] == "😀" * 10_000

    with pytest.raises(navigator.UsageError, match="at most 10,000 marks"):
        export(
            opened(ticking(tmp_path / "many.etl", 10_001)),
            None,
            "m.etl",
            marks=[(n, "") for n in range(10_001)],
        )
    monkeypatch.setattr(carried_marks, "MOST_MARKS", 2)
    notebook = Notebook(opened(part))
    assert len(notebook.marks) == 2
    assert "only the first 2 are read" in notebook.problems[0].message
