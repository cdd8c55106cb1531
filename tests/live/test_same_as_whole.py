"""A trace that is written in random pieces, and followed, against the same trace opened whole."""

import json
import random
from collections import Counter

import pytest

from navigator.demo import simulate
from navigator.inputs.request import Request
from navigator.live import context
from navigator.live import file as live_file
from navigator.model import Inputs, Model
from navigator.query import Selection
from navigator.tables import ask
from tests.support.live import Capture, Following
from tests.support.shared import shared

REAL = [
    "http-server.etl",
    "winrm.etl",
    "msbuild-spans.etl",
    "pktmon.etl",
    "diskio-win11.etl",
    "kernel-network.etl",
    "gc-circular.etl",
    "wpp-messages.etl",
    "nic-reuse.etl",
    "waits-compact.etl",
]
LOOKS = 8


@pytest.fixture(autouse=True)
def few_newest(monkeypatch):
    """So that these small traces outgrow what is linked at each look."""
    monkeypatch.setattr(context, "NEWEST_EVENTS", 400)


@pytest.fixture(scope="module")
def simulated(tmp_path_factory):
    return simulate(tmp_path_factory.mktemp("live") / "reuse.etl", events=8000, style="reuse").path


def whole(*paths):
    return Model(Inputs.of(Request(paths)))


def table(model, name, text=""):
    return ask(name).answer(Selection(model, text)).frame()


def followed(captures, seed, filter=""):
    chance, following = random.Random(seed), Following(*(each.path for each in captures), filter=filter)
    while not all(capture.is_done for capture in captures):
        for capture in captures:
            capture.write(chance.randint(1, 2 * sum(map(len, capture.buffers)) // LOOKS))
        following.look()
    for capture in captures:
        capture.close()
    following.to_the_end()
    return following


def assert_same_model(following, *paths):
    ours, theirs = following.live.whole(following.inputs), whole(*paths)
    for name in ("events", "links", "spans", "activities"):
        assert table(ours, name).equals(table(theirs, name)), name
    assert ours.timeline.problems == theirs.timeline.problems


def counted(rows, *keys):
    # The log header is printed before it has its end time.
    return Counter(json.dumps([row[key] for key in keys]) for row in rows if row["name"] != "EventTrace")


@pytest.mark.parametrize("name", REAL)
def test_a_real_trace_gives_the_same_events_links_and_spans(name, tmp_path):
    capture = Capture(shared(f"traces/{name}"), tmp_path / name, preallocated=REAL.index(name) % 2)
    following = followed([capture], seed=name)
    assert_same_model(following, capture.path)
    rows, keys = table(whole(capture.path), "events").to_dicts(), ("time_ns", "cpu", "provider_guid", "id")
    assert counted(following.rows, *keys, "activity", "related") == counted(
        rows, *keys, "activity", "related"
    )
    assert sorted(row["index"] for row in following.rows) == list(range(len(rows)))


def test_two_files_of_one_capture_grow_apart(tmp_path):
    captures = [
        Capture(shared(f"traces/nic-split/{name}"), tmp_path / name) for name in ("driver.etl", "kernel.etl")
    ]
    following = followed(captures, seed=1)
    assert_same_model(following, *(capture.path for capture in captures))
    assert len(following.rows) == len(following.live)


@pytest.mark.parametrize("seed", range(3))
def test_a_simulated_trace_and_no_buffer_is_scanned_twice(simulated, seed, tmp_path, monkeypatch):
    scanned, scan_buffers = [], live_file.scan_buffers

    def spy(path, name, header, buffers, *others):
        scanned.extend(buffers["offset"][buffers["offset"] > 0].tolist())
        return scan_buffers(path, name, header, buffers, *others)

    monkeypatch.setattr(live_file, "scan_buffers", spy)
    capture = Capture(simulated, tmp_path / "live.etl", preallocated=seed == 1, in_time_order=seed == 2)
    following = followed([capture], seed)
    assert_same_model(following, capture.path)
    assert len(scanned) == len(set(scanned)) == len(capture.buffers)
    keys = ("time_ns", "cpu", "name", "fields", "activity", "related")
    assert counted(following.rows, *keys) == counted(table(whole(simulated), "events").to_dicts(), *keys)


@pytest.mark.parametrize(
    "text",
    ["duration > 50us", "name == TxPacket and Length > 1000", "effects(name == TxDpc, 1)", "ran_in ~ DPC"],
)
def test_a_filter_gives_each_of_its_events_once_and_no_other(simulated, text, tmp_path):
    """The packets' IDs are recycled, so a Start would find a wrong Stop while some CPU is behind."""
    capture = Capture(simulated, tmp_path / "live.etl", in_time_order=True)
    following, keys = followed([capture], 4, text), ("time_ns", "cpu", "name", "activity")
    expected = counted(table(whole(simulated), "events", text).to_dicts(), *keys)
    assert expected
    assert counted(following.rows, *keys) == expected


def test_the_two_sessions_of_a_real_capture_are_one_while_they_run(tmp_path):
    captures = [
        Capture(shared(f"traces/diaghub/{name}"), tmp_path / name) for name in ("user.etl", "kernel.etl")
    ]
    following = Following(*(capture.path for capture in captures))
    for capture in captures:
        capture.flush(2)
    assert len({row["file"] for row in following.look()}) == 2
    assert not following.told("warning")
