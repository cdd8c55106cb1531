"""`events --follow`. The capture moves on whenever the command would sleep."""

import csv
import io

import pytest

from navigator import model
from navigator.inputs.capture_profile import live_lines
from navigator.live import start, stream
from tests.support.builder import TraceBuilder
from tests.support.commands import etwnav
from tests.support.live import Capture
from tests.support.shared import shared


@pytest.fixture
def done(tmp_path):
    builder = TraceBuilder()
    for number in range(60):
        builder.event(1000 * (number + 1), "Tick", Number=number, Slots=[1, 2])
    return builder.write(tmp_path / "done.etl", buffer_size=2048)


class Pauses:
    """Stands in for the module `time`."""

    def __init__(self, then):
        self.count, self._then = 0, then

    def monotonic(self):
        return 0.0

    def sleep(self, _):
        self.count += 1
        assert self.count < 100, "the command does not end"
        self._then()


@pytest.fixture
def capture(done, tmp_path, monkeypatch):
    running = Capture(done, tmp_path / "live.etl")
    monkeypatch.setattr(
        stream, "time", Pauses(lambda: running.close() if running.is_done else running.flush())
    )
    return running


def test_it_prints_what_events_does_and_ends_with_the_capture(capture, done):
    result = etwnav("events", capture.path, "--follow", "--format", "jsonl")
    assert result.rows[1:] == etwnav("events", done, "--format", "jsonl").rows[1:]
    assert result.err == "etwnav: following until the capture closes; Ctrl+C stops\n"


def test_csv_has_one_heading(capture):
    out = etwnav("events", capture.path, "--follow", "--format", "csv", "-f", "Number >= 30").out
    assert [row["index"] for row in csv.DictReader(io.StringIO(out))] == [str(n) for n in range(31, 61)]


def test_the_table_has_one_heading(capture):
    lines = etwnav(
        "events", capture.path, "--follow", "--expand", "Slots", "-f", "name == Tick"
    ).out.splitlines()
    assert lines[0].split()[0] == "index"
    assert len(lines) == 121 and all("Tick" in line for line in lines[1:])


def test_a_limit_ends_it_early(capture):
    assert len(etwnav("events", capture.path, "--follow", "--format", "jsonl", "--limit", 20).rows) == 20
    assert not capture.is_done


def test_a_field_that_never_came_is_an_error_at_the_end(capture):
    result = etwnav("events", capture.path, "--follow", "-f", "Numbr == 1")
    assert result.code == 2 and "did you mean Number" in result.err and capture.is_done


@pytest.mark.parametrize("option", [["--count"], ["--sort", "cpu"]])
def test_options_that_need_a_last_row_are_refused(done, option):
    result = etwnav("events", done, "--follow", *option)
    assert result.code == 2 and f"{option[0]} does not go with --follow" in result.err


def test_it_waits_for_the_header_of_a_new_file(done, tmp_path, monkeypatch):
    path, data = tmp_path / "new.etl", done.read_bytes()
    pieces = [data, data[:200], data[:50], bytes(4096)]
    path.write_bytes(b"")
    monkeypatch.setattr(start, "time", Pauses(lambda: path.write_bytes(pieces.pop())))
    result = etwnav("events", path, "--follow", "--format", "jsonl")
    assert len(result.rows) == 61 and "has no trace header yet" in result.err


@pytest.mark.parametrize("content", [None, b"hello", b"hello " * 100])
def test_a_wrong_file_is_refused_at_once(tmp_path, content):
    if content:
        (tmp_path / "x.etl").write_bytes(content)
    assert (
        etwnav("events", tmp_path / "x.etl", "--follow").code
        == etwnav("events", tmp_path / "x.etl").code
        != 0
    )


@pytest.mark.parametrize("name", ["msbuild-spans.etl", "gc-circular.etl", "nic-split"])
def test_a_finished_trace_prints_as_without_the_flag(name):
    arguments = ("events", shared(f"traces/{name}"), "--format", "jsonl")
    assert etwnav(*arguments, "--follow") == etwnav(*arguments)


def test_the_navigator_cannot_follow_without_a_terminal(done):
    result = etwnav(done, "--follow")
    assert result.code == 2 and "events --follow" in result.err


def test_profile_prints_a_capture_that_flushes_every_second(tmp_path):
    out = etwnav("profile", "Lab.Nic", "-o", tmp_path / "lab.wprp").out.splitlines()
    start_line, follow, stop = live_lines(["Lab.Nic"])
    assert out[-3:] == [start_line, follow, stop]
    assert start_line.count("-FlushTimer 1 ") == 2
    assert follow == "etwnav --follow kernel.etl etwnav.etl"
    assert "-f kernel.etl" in start_line and "-f etwnav.etl" in start_line


@pytest.mark.parametrize("text", ["duration > 5", 'name ~ "("', "cpu == banana"])
def test_a_filter_that_can_never_be_right_fails_at_once(capture, text):
    assert etwnav("events", capture.path, "--follow", "-f", text).code == 2
    assert capture.flushed == 0


def test_it_waits_for_the_first_file_of_a_folder(done, tmp_path, monkeypatch):
    (path := tmp_path / "run" / "new.etl").parent.mkdir()
    path.write_bytes(b"")
    monkeypatch.setattr(start, "time", Pauses(lambda: path.write_bytes(done.read_bytes())))
    assert len(etwnav("events", path.parent, "--follow", "--format", "jsonl").rows) == 61


def test_without_the_flag_a_command_says_that_the_file_grew_meanwhile(capture, monkeypatch):
    open_file = model.open_file

    def open_and_grow(source, progress):
        opened = open_file(source, progress)
        capture.flush(2)
        return opened

    monkeypatch.setattr(model, "open_file", open_and_grow)
    result = etwnav("events", capture.path, "--count")
    assert result.out == "1\n" and "has grown by 4,096 bytes since it was opened" in result.err
