"""What a batch answers, and how it is written."""

import csv
import gzip
import io
import json
import random
import shlex
from decimal import Decimal
from pathlib import Path

import polars as pl
import pytest

import navigator
from navigator.base import cache
from navigator.batch import formats
from navigator.batch.words import split_words
from navigator.demo import simulate
from navigator.index import scan_layer
from navigator.inputs import sources, unpacking
from navigator.tables import Question, all_tables
from tests.batch.samples import batch, run_file
from tests.files.samples import zipped
from tests.support.commands import etwnav
from tests.support.shared import shared

pytestmark = pytest.mark.usefixtures("in_process")
FUZZED_FILES = 30
SUMMARY = ("--run", "spans --summary")


@pytest.fixture
def runs():
    for number in (1, 2):
        run_file(f"runs/{number}.etl", number)
    return "runs"


@pytest.fixture(scope="module")
def lab(tmp_path_factory):
    return simulate(tmp_path_factory.mktemp("batch") / "lab.etl", events=5000, requests=3).path


def without_trace(rows):
    return [{key: value for key, value in row.items() if key != "trace"} for row in rows]


@pytest.mark.parametrize("name", all_tables())
def test_every_table_gives_what_its_command_does(lab, name):
    needs = {"gaps": "--over 1us", "group": "--by name", "journey": "-a 1000", "path": "-a 1000"}
    needs["path_summary"] = needs["path"]
    words = [*Question(all_tables()[name], {}).words, *needs.get(name, "").split(), "--limit", "20"]
    words += ["-f", "name == TxPacket and duration > 50us"] * all_tables()[name].needs_filter
    own = etwnav(*words, lab, "--format", "jsonl")
    result, rows = batch(lab, "--run", shlex.join(words))
    assert (result.code, without_trace(rows)) == (0, own.rows)
    assert rows or result.err


def test_real_captures_give_what_each_gives_alone():
    names = [shared(f"traces/{name}") for name in ("nic-split", "nic-stop.etl", "diaghub", "http-server.etl")]
    _, rows = batch(*names, *SUMMARY)
    assert without_trace(rows) == [
        row for name in names for row in etwnav("spans", name, "--summary", "--format", "jsonl").rows
    ]
    assert [name.rpartition("traces/")[2] for name in dict.fromkeys(row["trace"] for row in rows)] == [
        "nic-split/driver.etl + kernel.etl",
        "nic-stop.etl",
        "diaghub/kernel.etl + user.etl",
        "http-server.etl",
    ]


@pytest.mark.parametrize(
    ("arguments", "key", "values"),
    [
        (["--run", "etwnav spans --summary"], "p50_ns", [1000, 2000]),
        (["--run", "spans -f 'duration > 1us' --count"], "count", [0, 3]),
        (["--run", 'events --filter="name == \\"Work\\"" --count', "-f", "index < 3"], "count", [2, 2]),
        (["--run", "events --sort -index --limit=1"], "index", [6, 6]),
        (["--run", "events --cpu 1 --count"], "count", [0, 0]),
        (["--run", "events", "--limit", "8"], "index", [0, 1, 2, 3, 4, 5, 6, 0]),
        (["--run", "sql \"SELECT max(duration_ns) AS n FROM spans WHERE name = 'Work'\""], "n", [1000, 2000]),
        (["--run", "sql 'SELECT count(*) AS trace FROM spans'"], "trace_", [3, 3]),
        (["--run", "info"], "events", [7, 7]),
    ],
)
def test_run_takes_a_command_as_it_is_typed(runs, arguments, key, values):
    result, rows = batch(runs, *arguments)
    assert (result.code, [row[key] for row in rows]) == (0, values)
    assert next(iter(rows[0])) == "trace"


@pytest.mark.parametrize(
    ("text", "words"),
    [
        (r"compare C:\lab\new\base.etl", ["compare", r"C:\lab\new\base.etl"]),
        (r'C:\bin\etwnav.exe compare "\\lab\my runs\" --all', ["compare", "\\\\lab\\my runs\\", "--all"]),
        (r"""events -f 'Path == "a\"#b"'""", ["events", "-f", r'Path == "a\"#b"']),
    ],
)
def test_backslashes_survive(text, words):
    assert split_words(text) == words


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (["--run", "span"], "did you mean"),
        (["--run", ""], "starts with a table"),
        (["--run", "export -o a.etl"], "not 'export'"),
        (["--run", "spans lab.etl"], "traces go outside"),
        (["--run", "spans -f name == Work"], "quotes of its own"),
        (["--run", "spans -f 'name =='"], "^"),
        (["--run", "spans -f"], "needs a value"),
        (["--run", "spans -f 'name"], "not closed"),
        (["--run", "spans --format csv"], "outside the quotes"),
        (["--run", "spans --limit many"], "whole number"),
        (["--run", "sql SELECT 1"], "one query"),
        (["--run", "why"], "filter"),
        (["--run", "compare"], "the baseline"),
        (["--run", "compare a.etl --fail-over lots"], "percentage"),
        ([*SUMMARY, "--jobs", "0"], "1 or more"),
        ([*SUMMARY, "--memory", "0"], "above 0"),
        ([*SUMMARY, "--scheduler", ""], "HOST:PORT"),
        ([*SUMMARY, "--scheduler", "inproc://a/1/1"], "HOST:PORT"),
        ([*SUMMARY, "-o", "a.xlsx"], ".parquet"),
        ([*SUMMARY, "-o", "a.csv", "--format", "jsonl"], "does not go with"),
    ],
)
def test_a_wrong_call_is_refused_before_any_trace_is_read(arguments, cause):
    result = etwnav("batch", "absent", *arguments)
    assert (result.code, result.out, cause in result.err) == (2, "", True), result.err


def test_what_is_no_trace_costs_one_row_and_nothing_is_lost_in_silence(runs):
    whole = run_file("whole.etl", 3, spans=60).read_bytes()
    Path("runs/0.etl").write_text("<html>")
    Path("runs/3 cut.etl").write_bytes(whole[:-5000])
    Path("runs/4.zip").write_bytes(
        zipped({"a.etl": run_file("4.etl", 4).read_bytes(), "b.etl": b"", "c.txt": b""})
    )
    Path("runs/5.zip").write_bytes(zipped({"a.etl": whole})[:-30])
    run_file("runs/6.etl", 6, spans=0)
    Path("runs/7.etl").write_bytes(Path("runs/1.etl").read_bytes())
    Path("runs/notes.txt").write_text("notes")
    result, rows = batch(runs, "runs/1.etl", "absent.etl", *SUMMARY)
    assert [(row["trace"], row.get("p50_ns"), "error" in row) for row in rows] == [
        ("runs/0.etl", None, True),
        ("runs/1.etl", 1000, False),
        ("runs/2.etl", 2000, False),
        ("runs/3 cut.etl", 3000, False),
        ("runs/4.zip!a.etl", 4000, False),
        ("runs/4.zip!b.etl", None, True),
        ("runs/5.zip", None, True),
        ("runs/7.etl", 1000, False),
        ("absent.etl", None, True),
    ]
    assert result.code == 1
    for told in (
        "3 cut.etl: warning: The file ends early",
        "6.etl: this trace has no Start",
        "7.etl repeats",
        "notes.txt is not an ETL trace",
        "failed: 4 of 10 traces",
    ):
        assert told in result.err


def test_a_filter_that_one_trace_cannot_answer_costs_its_row():
    run_file("a.etl", 1), run_file("b.etl", 2, Queue=5)
    result, rows = batch("a.etl", "b.etl", "--run", "group --by Queue -f 'opcode == 1'")
    assert (result.code, "Queue" in rows[0]["error"], rows[1]["Queue"]) == (1, True, 5)


def test_columns_and_types_that_differ_lose_nothing():
    run_file("runs/a.etl", 1, 1, Size=-1, Tag=7)
    run_file("runs/b.etl", 2, 1, Size=2**64 - 1, Tag="=seven")
    Path("runs/c.etl").write_bytes(b"")
    run = ("--run", "sql 'SELECT Size, Tag FROM spans'")
    for name in ("out.parquet", "out.csv", "out.jsonl"):
        result = etwnav("batch", "runs", *run, "-o", name)
        assert (result.code, "wrote 3 rows of 3 traces" in result.err) == (1, True)
    table = pl.read_parquet("out.parquet")
    assert table.columns == ["trace", "Size", "Tag", "error"]
    assert table.select("Size", "Tag").rows() == [
        (Decimal(-1), "7"),
        (Decimal(2**64 - 1), "=seven"),
        (None, None),
    ]
    assert [row[1:3] for row in csv.reader(Path("out.csv").read_text().splitlines())] == [
        ["Size", "Tag"],
        ["-1", "7"],
        [str(2**64 - 1), "'=seven"],
        ["", ""],
    ]
    assert [json.loads(line).get("Tag") for line in Path("out.jsonl").read_text().splitlines()] == [
        7,
        "=seven",
        None,
    ]
    with pytest.warns(UserWarning, match="failed: runs.c.etl is not"):
        assert navigator.run_batch("runs", run=run[1]).equals(table)
    assert "exists already" in etwnav("batch", "runs", *run, "-o", "out.csv").err


@pytest.mark.parametrize("wait_rows", [1, 10**6])
def test_a_column_that_only_a_later_trace_has_is_printed(runs, lab, monkeypatch, wait_rows):
    monkeypatch.setattr(formats, "CSV_WAIT_ROWS", wait_rows)
    monkeypatch.setattr(formats, "PAGE_ROWS", wait_rows)
    arguments = ("batch", runs, shared("traces/nic-split"), "--run", "events --limit 7")
    rows = list(csv.DictReader(io.StringIO(etwnav(*arguments, "--format", "csv").out)))
    assert (len(rows), rows[0]["file"], rows[-1]["file"].endswith(".etl")) == (21, "", True)
    lines = etwnav("batch", shared("traces/pktmon.etl"), lab, "--run", "packets --limit 1").out.splitlines()
    headers = [line.split() for line in lines if line.startswith("trace ")]
    assert ["connection" in header for header in headers] == ([False, True] if wait_rows == 1 else [True])
    assert len(lines) - len(headers) == 2


def test_the_api_writes_a_file_and_gives_each_trace_its_count(runs):
    counts = navigator.run_batch(
        Path(runs).glob("*.etl"), run="spans", filter="duration > 0", output="out.parquet"
    )
    assert (counts["rows"].to_list(), len(pl.read_parquet("out.parquet"))) == ([3, 3], 6)


@pytest.fixture
def nights():
    for name, seed, cause in [("base", 1, "none"), ("runs/good", 2, "none"), ("runs/slow", 3, "dpc-wait")]:
        Path("runs").mkdir(exist_ok=True)
        simulate(f"{name}.etl", events=40_000, seed=seed, cause=cause)


def test_compare_and_report_tell_the_bad_run(nights):
    result, rows = batch("runs", "--run", "compare base.etl --fail-over 20%")
    assert (result.code, {row["trace"] for row in rows if row.pop("fails")}) == (3, {"runs/slow.etl"})
    alone = etwnav("compare", "base.etl", "runs/slow.etl", "--format", "jsonl").rows
    assert without_trace(row for row in rows if "slow" in row["trace"]) == alone
    shown = etwnav("batch", "runs", "--run", "compare base.etl --limit 1")
    assert (shown.code, "slow.etl  worse" in shown.out) == (0, True)
    assert "good.etl: Nothing is clearly worse" in shown.err
    assert batch("runs/good.etl", "--run", "compare base.etl --fail-over 20%")[0].code == 0
    assert batch("runs", "--run", "compare base.etl --fail-over 20% -f 'index < 0'")[0].code == 1
    assert batch("runs", "absent", "--run", "compare base.etl --fail-over 20% --count")[0].code == 1

    findings = etwnav("report", Path("runs/slow.etl"), "--format", "json").object["findings"]
    rows = without_trace(batch("runs/slow.etl", "--run", "report")[1])
    assert rows == [{key: finding[key] for key in rows[0]} for finding in findings]


def test_a_second_run_reuses_indexes_and_unpacked_archives(runs, monkeypatch):
    Path("runs/3.etl.gz").write_bytes(gzip.compress(run_file("3.etl", 3).read_bytes()))
    Path("runs/4.zip").write_bytes(zipped({"in.zip": zipped({"a.etl": run_file("4.etl", 4).read_bytes()})}))
    monkeypatch.setattr(sources, "MAX_TRACES", 1)
    monkeypatch.setattr(sources, "MAX_FOLDER_FILES", 1)
    _, first = batch(runs, *SUMMARY)
    monkeypatch.setattr(scan_layer, "scan_file", None)
    monkeypatch.setattr(unpacking, "_write", lambda *_: pytest.fail("it was unpacked again"))
    assert batch(runs, *SUMMARY)[1] == first
    assert [row["p50_ns"] for row in first] == [1000, 2000, 3000, 4000]


def test_an_archive_of_many_runs_stays_within_the_cap(monkeypatch, tmp_path):
    members = {f"{number}.etl": run_file("a.etl", number, spans=100).read_bytes() for number in range(1, 9)}
    Path("night.zip").write_bytes(zipped(members))
    monkeypatch.setenv("ETWNAV_CACHE_DIR", str(tmp_path / "cache"))
    monkeypatch.setenv("ETWNAV_CACHE_GB", str(3 * len(members["1.etl"]) / 2**30))
    result, rows = batch("night.zip", *SUMMARY)
    assert ([row["count"] for row in rows], "over its cap" in result.err) == ([100] * 8, True)
    assert sum(entry.size for entry in cache.entries()) <= cache.cap_bytes()


def test_files_of_one_capture_stay_together_when_each_is_packed():
    for name in ("driver", "kernel"):
        Path(f"{name}.gz").write_bytes(gzip.compress(shared(f"traces/nic-split/{name}.etl").read_bytes()))
    assert [row["trace"] for row in batch("*.gz", "--run", "events --count")[1]] == ["driver.gz + kernel.gz"]


def test_no_damage_to_one_file_costs_another_its_rows(runs):
    rng, whole = random.Random(1), run_file("whole.etl", 3, spans=30).read_bytes()
    for number in range(FUZZED_FILES):
        data = bytearray(whole)
        for _ in range(rng.randrange(1, 20)):
            at = rng.choice([rng.randrange(450), 4096 + rng.randrange(300), rng.randrange(len(data))])
            data[at] = rng.choice([0, 255, rng.randrange(256)])
        packed = gzip.compress(data) if number % 3 == 0 else data
        Path(f"runs/x{number}.etl").write_bytes(packed[: rng.choice([None, rng.randrange(len(packed))])])
    result, rows = batch(runs, "--run", "events --count")
    assert [row["count"] for row in rows[:2]] == [7, 7]
    assert "etwnav failed" not in result.err
    assert all(f"x{number}.etl" in result.out + result.err for number in range(FUZZED_FILES))
