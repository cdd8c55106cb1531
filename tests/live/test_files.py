"""What can happen to a file while it is followed."""

import json
import random
import struct

import pytest

from decoders.base.errors import FileError
from decoders.etl.live import ring
from navigator.compare import measure
from navigator.live.file import PATIENCE_S
from navigator.query import Selection
from navigator.report.overview import overview
from navigator.tables import ask
from tests.support.builder import START_FILETIME, TraceBuilder
from tests.support.live import Capture, Following, split_buffers

SIZE = 2048


def ticks(path, count=150, name="Tick", **header):
    builder = TraceBuilder(**header)
    for number in range(count):
        builder.event(1000 * (number + 1), name, Number=number, Text=f"text {number}")
    return builder.write(path, buffer_size=SIZE)


def numbers(rows):
    fields = [json.loads(row["fields"]) for row in rows if row["name"] == "Tick"]
    assert all(each["Text"] == f"text {each['Number']}" for each in fields)
    return [each["Number"] for each in fields]


@pytest.fixture
def done(tmp_path):
    return ticks(tmp_path / "done.etl")


@pytest.fixture
def path(tmp_path):
    return tmp_path / "live.etl"


@pytest.mark.parametrize(
    "how", [{}, {"preallocated": True}, {"slots": 3}, {"slots": 3, "preallocated": True}]
)
def test_no_part_of_a_half_written_buffer_shows(done, path, how):
    capture = Capture(done, path, **how)
    following = Following(path)
    capture.flush(3)
    following.look()
    capture.flush(1)
    following.look(), following.look(1)
    shown = len(following.rows)
    for size in (10, 40, 30, 500, 800):
        capture.write(size)
        assert following.look() == following.look(60) == []
    capture.flush()
    following.look(), following.look(1)
    assert len(following.rows) > shown
    assert numbers(following.rows) == list(range(len(following.rows) - 1))


def test_a_cpu_that_flushes_late_completes_what_came_after_it(tmp_path, path):
    builder = TraceBuilder().event(1000, "Job", 1, 7, cpu=1).event(5000, "Job", 2, 7, cpu=0)
    capture = Capture(builder.write(tmp_path / "done.etl"), path)
    following = Following(path)
    capture.flush()
    assert [row["opcode"] for row in following.look()[1:]] == [2]
    capture.flush()
    assert [(row["opcode"], row["index"]) for row in following.look()] == [(1, 2)]
    assert following.told("CPUs flush at different times")
    spans = ask("spans").answer(Selection(following.live.whole(following.inputs))).frame()
    assert spans["duration_ns"].to_list() == [4000]


@pytest.mark.parametrize("piece", [300, 1100, SIZE, 2 * SIZE + 7])
def test_a_circular_log_loses_nothing_as_it_wraps(done, path, piece):
    capture = Capture(done, path, slots=4)
    following = Following(path)
    while not capture.is_done:
        capture.write(piece)
        following.look()
    capture.close()
    assert len(capture.buffers) > 8
    assert numbers(following.to_the_end()) == list(range(150))
    assert not following.told("warning")
    # Overwritten events can still be read.
    model = following.live.whole(following.inputs)
    assert numbers(ask("events").answer(Selection(model)).frame().to_dicts()) == list(range(150))


@pytest.mark.parametrize("ahead", [5, 6])
def test_a_circular_log_that_outruns_the_reader_says_so(done, path, ahead):
    capture = Capture(done, path, slots=3)
    following = Following(path)
    capture.flush(1)
    following.look(), following.look(1)
    capture.flush(ahead)
    following.look(), following.look(1)
    assert following.told("overwrote buffers before they were read. Make it larger. (perhaps")
    capture.close()
    found = numbers(following.to_the_end())
    assert len(found) == len(set(found)) < 150
    assert following.told(f"({len(capture.buffers) - 7} of {len(capture.buffers) + 1})")


def test_what_a_circular_log_overwrote_unread_is_a_loss_to_the_overview_and_to_compare(done, path):
    capture = Capture(done, path, slots=3)
    following = Following(path)
    capture.flush(1)
    following.look(), following.look(1)
    capture.flush(5)
    following.look(), following.look(1)
    capture.close()
    missing = 150 - len(numbers(following.to_the_end()))
    selection = Selection(following.live.whole(following.inputs))
    (loss,) = (finding for finding in overview(selection).findings if finding.kind == "loss")
    assert loss.headline.startswith("The circular log overwrote buffers before they were read")
    assert loss.count == len(capture.buffers) - 7 > 1
    assert measure(selection).lost_events == pytest.approx(missing, rel=0.3)


def test_a_circular_log_is_joined_after_it_wrapped(done, path):
    capture = Capture(done, path, slots=4)
    capture.flush(6)
    following = Following(path)
    while not capture.is_done:
        following.look()
        capture.flush()
    capture.close()
    found = numbers(following.to_the_end())
    assert found == list(range(found[0], 150))
    assert following.told("wrapped") and not following.told("before they were read")


def test_the_copy_of_a_circular_log_is_bounded(done, path, monkeypatch):
    monkeypatch.setattr(ring, "MOST_COPIED_BYTES", 3 * SIZE)
    capture = Capture(done, path, slots=2)
    following = Following(path)
    while not capture.is_done:
        capture.flush()
        following.look(), following.look(1)
    capture.close()
    rows = following.to_the_end()
    assert numbers(rows) == list(range(150))
    assert [row["index"] for row in rows] == list(range(151))
    assert len(following.live) < 100


@pytest.mark.parametrize("header", [{"start_filetime": START_FILETIME + 10**9}, {}])
def test_a_replaced_file_is_followed_from_its_start(done, path, tmp_path, header):
    """Even under the same log header."""
    Capture(done, path).flush(3)
    following = Following(path)
    assert set(following.names()) == {"EventTrace", "Tick"}
    path.unlink()
    assert following.names() == []
    path.write_bytes(b"")
    assert following.names() == []
    ticks(path, 5, "Other", **header)
    assert [(row["index"], row["name"]) for row in following.look()][:2] == [(0, "EventTrace"), (1, "Other")]
    assert following.told("was replaced by another capture") and following.stream.is_over


def test_a_longer_copy_of_the_same_capture_repeats_nothing(done, path):
    Capture(done, path).flush(4)
    following = Following(path)
    following.look()
    again = Capture(done, path)
    while not again.is_done:
        again.write(3000)
        following.look()
    again.close()
    assert numbers(following.to_the_end()) == list(range(150))
    assert not following.told("replaced")


def test_a_file_that_becomes_something_else_is_an_error(done, path):
    Capture(done, path).flush(2)
    following = Following(path)
    following.look()
    path.write_text("no trace " * 100, encoding="utf-8")
    with pytest.raises(FileError, match="not an ETL trace"):
        following.look()


def test_a_closed_capture_that_is_being_copied_ends_with_its_last_buffer(done, path):
    data = done.read_bytes()
    path.write_bytes(data[: 3 * SIZE])
    following = Following(path)
    following.look(), following.look(5)
    assert following.told("ends early; waiting") and not following.stream.is_over
    path.write_bytes(data)
    following.look()
    assert following.stream.is_over and numbers(following.rows) == list(range(150))


def test_a_closed_capture_that_stays_cut_gives_what_it_has(done, path):
    path.write_bytes(done.read_bytes()[: 3 * SIZE + 1000])
    following = Following(path)
    following.look()
    assert following.names(PATIENCE_S + 1)
    assert following.stream.is_over and following.told("The file ends early")


@pytest.mark.parametrize("preallocated", [False, True])
def test_following_goes_on_after_a_damaged_buffer(done, path, preallocated):
    capture = Capture(done, path, preallocated=preallocated)
    capture.buffers[2] = b"\xa5" * SIZE
    following = Following(path)
    while not capture.is_done:
        capture.flush()
        following.look()
    assert numbers(following.rows)[-1] == 149
    assert following.told(f"unreadable header were skipped. (at byte {3 * SIZE:,})")
    capture.close()
    assert len(set(found := numbers(following.to_the_end()))) == len(found) > 130


def test_a_record_that_is_added_to_the_first_buffer_shows_once(done, path):
    capture = Capture(done, path)
    following = Following(path)
    capture.flush(2)
    following.look()
    first, second = split_buffers(path)[:2]
    (filled,), (size,) = struct.unpack_from("<I", first, 48), struct.unpack_from("<H", second, 72)
    with path.open("r+b") as file:
        file.seek(filled)
        file.write(second[72 : 72 + size])
        file.seek(48)
        file.write(struct.pack("<I", filled + (size + 7 & ~7)))
    assert numbers(following.look()) == [0]
    assert following.look() == []


def recycled_on_two_cpus(tmp_path, path):
    """CPU 0 has the first Start and the second Stop. Both spans last 1 µs."""
    builder = TraceBuilder().event(1000, "Job", 1, 7, cpu=0).event(2000, "Job", 2, 7, cpu=1)
    builder.event(8000, "Job", 1, 7, cpu=1).event(9000, "Job", 2, 7, cpu=0)
    return Capture(builder.write(tmp_path / "done.etl"), path)


def test_a_filter_on_links_waits_for_the_cpus_that_flush_a_second_later(tmp_path, path):
    capture = recycled_on_two_cpus(tmp_path, path)
    following = Following(path, filter="duration > 5us")
    capture.flush()
    following.look(), following.look(1)
    capture.close()
    assert following.to_the_end() == [] and not following.told("warning")


def test_a_cpu_that_flushes_later_still_is_warned_of(tmp_path, path):
    capture = recycled_on_two_cpus(tmp_path, path)
    following = Following(path, filter="duration > 5us")
    capture.flush()
    following.look(), following.look(10)
    capture.close()
    assert len(following.to_the_end()) == 2 and following.told("may have passed on incomplete links")
    assert following.told("2 of the printed events do not pass in the finished trace")


def test_a_filter_on_the_process_waits_for_its_name(tmp_path, path):
    builder = TraceBuilder().process(1, 4, "late.exe", cpu=1).event(1000, "Job", cpu=0)
    capture = Capture(builder.write(tmp_path / "done.etl"), path)
    following = Following(path, filter="name == Job and not process == late.exe")
    capture.flush()
    following.look(), following.look(1)
    capture.close()
    assert following.to_the_end() == []


def test_a_file_that_is_gone_is_said_to_be(done, path):
    Capture(done, path).flush(2)
    following = Following(path)
    following.look()
    path.unlink()
    following.look()
    assert not following.told("gone")
    following.look(5)
    assert following.told("is gone; waiting")


@pytest.mark.parametrize("seed", range(6))
def test_a_reader_that_is_lapped_never_gives_a_torn_buffer(tmp_path, path, seed):
    """The stamps and sequence numbers say nothing of the order of writing here."""
    chance, capture = random.Random(seed), Capture(ticks(tmp_path / "done.etl", 900), path, slots=4)
    for number, buffer in enumerate(capture.buffers):
        capture.buffers[number] = buffer[:16] + chance.randbytes(16) + buffer[32:]
    capture.write(9 * SIZE + 700)
    following = Following(path)
    while not capture.is_done:
        following.look(), following.look(1)
        # It stops anywhere but in a buffer's last record, which nothing could tell from a whole one.
        capture.flush(chance.choice([1, 2, 5, 9]))
        capture.write(chance.randrange(SIZE - 400))
    capture.close()
    rows = following.to_the_end()
    assert {row["name"] for row in rows} == {"EventTrace", "Tick"}
    assert len(found := numbers(rows)) == len(set(found)) > 300
    assert all(row["time_ns"] == 1000 * (number + 1) for row, number in zip(rows[1:], found, strict=True))
