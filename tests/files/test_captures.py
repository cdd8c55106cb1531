"""Which files are of one capture, and what opening several captures as one says."""

import shutil
import warnings
from pathlib import Path

import pytest

import navigator
from decoders.etl.log_header import EVENT_TRACE_FILE_MODE_NEWFILE, EVENT_TRACE_PRIVATE_LOGGER_MODE
from navigator.base.progress import silent
from navigator.demo import simulate
from navigator.inputs.captures import captures_of
from navigator.inputs.sources import find_sources
from tests.files.samples import overwrite, ticking
from tests.support.builder import START_FILETIME, TraceBuilder
from tests.support.commands import etwnav
from tests.support.shared import shared
from tests.tui.driver import navigate

SECOND_NS = 10**9
MODE_AT = 72 + 64


def session(path, name, start_s, end_s, provider=None, *, boot_s=-1000, mode=0, **header):
    """A file with an event at each end of its time."""
    builder = TraceBuilder(
        session=name,
        start_filetime=START_FILETIME + start_s * 10**7,
        start_ticks=(start_s - boot_s) * SECOND_NS,
        boot_filetime=START_FILETIME + boot_s * 10**7,
        **header,
    )
    for time_ns in (1, (end_s - start_s) * SECOND_NS):
        builder.event(time_ns, "Tick", provider=provider or name, File=str(path))
    path.parent.mkdir(exist_ok=True)
    builder.write(path, buffer_size=1024)
    if mode:
        overwrite(path, MODE_AT, mode.to_bytes(4, "little"))
    return path


def grouped(folder):
    """Each capture as its files' names, without the folder and the suffix."""
    return [
        " ".join(Path(file.name).relative_to(folder).as_posix().removesuffix(".etl") for file in capture)
        for capture in captures_of(find_sources([folder], silent)[0])
    ]


def test_real_files_of_one_capture_stay_together_and_no_others():
    captures = grouped(shared("traces/diaghub").parent)
    assert [names for names in captures if " " in names] == [
        "diaghub/kernel diaghub/user",
        "nic-split/driver nic-split/kernel",
    ]


def test_a_split_capture_stays_together_beside_the_whole_one(tmp_path):
    for name, copy in [("nic-split/driver", "part1"), ("nic-split/kernel", "part2"), ("nic-stop", "whole")]:
        shutil.copy(shared(f"traces/{name}.etl"), tmp_path / f"{copy}.etl")
    assert grouped(tmp_path) == ["part1 part2", "whole"]


@pytest.mark.parametrize("compress", [False, True])
def test_simulated_runs_are_captures_of_their_own(tmp_path, compress):
    for seed in range(3):
        simulate(tmp_path / f"{'abc'[seed]}.etl", events=1000, seed=seed, compress=compress)
    assert grouped(tmp_path) == ["a", "b", "c"]


NEW_FILE, PRIVATE = {"mode": EVENT_TRACE_FILE_MODE_NEWFILE}, {"mode": EVENT_TRACE_PRIVATE_LOGGER_MODE}
UNCLOSED = {"end_filetime": 0}
CASES = {
    # The files, each as its name, session, start, end, provider and header, and then the captures.
    "side by side": ([("a", "k", 0, 10, "K", {}), ("b", "u", 2, 12, "K", {})], ["a b"]),
    "one after the other": ([("a", "k", 0, 10, "K", {}), ("b", "u", 11, 12, "U", {})], ["a", "b"]),
    "two boots": ([("a", "k", 0, 10, "K", {}), ("b", "u", 2, 12, "U", {"boot_s": -500})], ["a", "b"]),
    "machines that booted together": ([("a", "k", 0, 10, "K", {}), ("b", "k", 1, 11, "K", {})], ["a", "b"]),
    "pktmon beside wpr": ([("a", "Relogger", 0, 9, "K", {}), ("b", "Relogger", 2, 8, "K", {})], ["a b"]),
    "a merged file and its part": ([("a", "k", 0, 9, "K", {}), ("b", "Relogger", 0, 9, "K", {})], ["a", "b"]),
    "unclosed": (
        [("a", "k", 0, 10, "K", UNCLOSED), ("b", "u", 5, 6, "U", {}), ("c", "v", 20, 30, "V", {})],
        ["a b", "c"],
    ),
    "rolled over": (
        [
            ("a", "k", 0, 9, "K", NEW_FILE),
            ("b", "k", 10, 20, "K", NEW_FILE),
            ("c", "k", 60, 70, "K", NEW_FILE),
        ],
        ["a b", "c"],
    ),
    "a file for each process": ([("a", "p", 0, 9, "P", PRIVATE), ("b", "p", 1, 9, "P", PRIVATE)], ["a b"]),
    "a session that lasts all night": (
        [
            ("a", "Relogger", 10, 20, "K", {}),
            ("b", "u", 11, 21, "U", {}),
            ("c", "Relogger", 30, 40, "K", {}),
            ("d", "u", 31, 41, "U", {}),
            ("night", "n", 0, 99, "N", {}),
        ],
        ["a b", "c d", "night"],
    ),
    "like runs in folders": (
        [(f"{run}/{part}", part, 0, 9, part, {}) for run in "xy" for part in "ku"],
        ["x/k x/u", "y/k y/u"],
    ),
    "like runs with numbers": (
        [(f"{part}{run}", part, 0, 9, part, {}) for run in "12" for part in "ku"],
        ["k1 u1", "k2 u2"],
    ),
    "like runs with no clue": (
        [("a", "k", 0, 9, "K", {}), ("b", "k", 0, 9, "K", {}), ("c", "u", 0, 9, "U", {})],
        ["a", "b", "c"],
    ),
}


@pytest.mark.parametrize("case", CASES)
def test_files_are_sorted_into_captures(tmp_path, case):
    files, expected = CASES[case]
    for name, *facts, header in files:
        session(tmp_path / f"{name}.etl", *facts, **header)
    assert grouped(tmp_path) == expected


def test_finding_copies_among_like_files_reads_each_a_fixed_number_of_times(tmp_path, monkeypatch):
    for number in range(60):
        ticking(tmp_path / f"{number:02}.etl", 20, first_ns=number + 1)
    ticking(tmp_path / "early copy.etl", 12, first_ns=8)
    shutil.copy(tmp_path / "30.etl", tmp_path / "copy.etl")
    opened, real_open = [], Path.open
    monkeypatch.setattr(Path, "open", lambda path, *a, **k: opened.append(path) or real_open(path, *a, **k))
    sources, problems = find_sources([tmp_path], silent)
    assert [source.path.stem for source in sources] == [f"{number:02}" for number in range(60)]
    assert f"early copy.etl repeats {tmp_path / '07.etl'}" in problems[-1].detail
    assert len(opened) < 10 * 62


def test_opening_several_captures_as_one_says_so_everywhere(tmp_path):
    runs = [session(tmp_path / f"{start}.etl", "k", start, start + 5) for start in (0, 10)]
    result = etwnav("events", *runs, "--count")
    assert (result.code, result.out) == (0, "6\n")
    assert all(words in result.err for words in ("not of one capture", "etwnav batch", "etwnav compare"))
    assert result.err.rstrip().endswith(f"(2 captures: {runs[0]} and {runs[1]})")
    problems = etwnav("info", *runs, "--format", "jsonl").object["problems"]
    assert [(each["name"], each["count"]) for each in problems] == [("several_captures", 2)]
    with pytest.warns(UserWarning, match="not of one capture"):
        navigator.open(*runs).close()
    with navigate(*runs, first_view="overview") as ui:
        assert "! several captures" in ui.text
        assert "etwnav batch" in ui.text


def test_opening_one_capture_says_nothing():
    with warnings.catch_warnings(action="error"):
        assert len(navigator.open(shared("traces/diaghub"))) > 0
