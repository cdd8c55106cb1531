"""Which traces a batch finds, and what it says of those that it cannot run or judge."""

import shutil
from pathlib import Path

import pytest

from tests.batch.samples import batch, run_file
from tests.files.samples import zipped
from tests.files.test_captures import NEW_FILE, session
from tests.support.commands import etwnav
from tests.support.shared import shared

pytestmark = pytest.mark.usefixtures("in_process")
COUNT = ("--run", "spans --count")


def link(name, target):
    try:
        Path(name).symlink_to(Path(target).absolute(), target_is_directory=Path(target).is_dir())
    except OSError:
        pytest.skip("this account cannot make links")
    if not Path(name).is_symlink():
        pytest.skip("this system makes no links")


def test_each_copy_is_a_trace_of_its_own():
    whole = run_file("a.etl", 1, spans=90).read_bytes()
    for name, content in {"b.etl": whole, "c.etl": whole, "early.etl": whole[:8192]}.items():
        Path(name).write_bytes(content)
    result, rows = batch("*.etl", *COUNT)
    early = int(etwnav("spans", "early.etl", "--count").out)
    assert [tuple(row.values()) for row in rows] == [
        ("a.etl", 90),
        ("b.etl", 90),
        ("c.etl", 90),
        ("early.etl", early),
    ]
    assert (result.code, 0 < early < 90) == (0, True)
    assert "b.etl and c.etl repeat a.etl" in result.err
    assert "early.etl repeats the start of a.etl" in result.err


@pytest.mark.parametrize(
    "captures",
    [
        ["mon/driver kernel", "tue/driver kernel", "wed/driver kernel"],
        ["backup/kernel", "run/driver kernel"],
        ["run/driver-1 kernel-1", "run/driver-2 kernel-2"],
        ["run/driver-copy kernel-copy", "run/driver kernel"],
        ["run/driver kernel", "run/kernel-copy"],
    ],
)
def test_copies_of_a_capture_of_two_files_pair_up(captures):
    expected = []
    for folder, names in (capture.split("/") for capture in captures):
        Path(folder).mkdir(exist_ok=True)
        for name in names.split():
            shutil.copy(shared(f"traces/nic-split/{name[:6]}.etl"), f"{folder}/{name}.etl")
        expected.append(f"{folder}/" + " + ".join(f"{name}.etl" for name in names.split()))
    assert [row["trace"] for row in batch("*", "--run", "events --count")[1]] == expected


def test_copies_of_a_session_that_rolled_over_stay_whole():
    for part in range(3):
        session(Path(f"a/{part}.etl"), "k", 10 * part, 10 * part + 10, **NEW_FILE)
    shutil.copytree("a", "b")
    assert [row["trace"] for row in batch("a", "b", *COUNT)[1]] == [
        f"{folder}/0.etl + 1.etl + 2.etl" for folder in "ab"
    ]


def test_an_archive_or_a_folder_with_no_trace_is_named():
    log = zipped({"log.txt": b"no capture"})
    Path("runs/thu/logs").mkdir(parents=True)
    run_file("runs/.old/a.etl", 1)
    Path("runs/all.zip").write_bytes(zipped({"a.etl": run_file("a.etl", 2).read_bytes(), "in.zip": log}))
    Path("runs/night.zip").write_bytes(log)
    Path("runs/notes.docx").write_bytes(log)
    result, rows = batch("runs", *COUNT)
    assert [(row["trace"], "error" in row) for row in rows] == [
        ("runs/all.zip!a.etl", False),
        ("runs/night.zip", True),
    ]
    told = result.err.replace("\\", "/")
    assert (result.code, told.count("night.zip")) == (1, 1)
    for words in (
        "no trace in: runs/thu\n",
        "name them: runs/.old",
        "in.zip is an archive",
        "notes.docx is an",
    ):
        assert words in told


def test_a_link_to_a_folder_is_named_and_one_to_a_file_is_run():
    run_file("runs/a.etl", 1), run_file("elsewhere/b.etl", 2)
    link("runs/fri", "elsewhere"), link("runs/b.etl", "runs/a.etl")
    result, rows = batch("runs", *COUNT)
    assert ([row["count"] for row in rows], f"name them: {Path('runs/fri')}" in result.err) == ([3, 3], True)
    assert "fri is a link to a folder" in etwnav("spans", "runs").err
    assert len(batch("runs/fri", *COUNT)[1]) == 1


@pytest.mark.parametrize("command", [["batch", *COUNT], ["info"], ["compare", "a.etl"]])
@pytest.mark.parametrize(
    ("name", "hint"), [("all.zip!a.etl", "give all.zip itself"), ("a.etl + b.etl", "name each")]
)
def test_a_printed_name_that_is_no_path_gets_a_hint(command, name, hint):
    Path("all.zip").write_bytes(zipped({"a.etl": run_file("a.etl", 1).read_bytes()}))
    result = etwnav(*command, name)
    assert (result.code, hint in result.err) == (1, True)


@pytest.mark.parametrize(
    "run", ["compare absent.etl", "spans --rules absent.toml", "spans --schemas absent.man"]
)
def test_a_missing_file_that_all_traces_need_stops_the_batch(run):
    result, rows = batch(run_file("a.etl", 1), "--run", run)
    assert (result.code, rows, "absent" in result.err) == (1, [], True)


def test_a_sort_column_is_looked_for_in_each_trace():
    run_file("a.etl", 1), run_file("b.etl", 2, spans=1, Queue=5)
    result, rows = batch("a.etl", "b.etl", "--run", "spans --sort Queue")
    assert (result.code, ["error" in row for row in rows]) == (1, [True, False])
    assert "a.etl failed: there is no column" in result.err


def test_a_trace_that_the_gate_cannot_judge_is_an_error():
    gate = ("--run", "compare a.etl --fail-over 20%")
    result, rows = batch(run_file("a.etl", 1), shared("traces/winrm.etl"), *gate)
    assert (result.code, [row["trace"] for row in rows if "error" in row]) == (1, [rows[-1]["trace"]])
    assert "no row in common" in rows[-1]["error"]
    run_file("b.etl", 2)
    told = batch("a.etl", "b.etl", *gate, "-f", "name == Wrok")[0].err
    assert "did you mean Work?" in told
    assert "every trace failed: the filter leaves nothing" in told
