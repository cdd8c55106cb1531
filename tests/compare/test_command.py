"""`etwnav compare`, and the same in the API."""

import csv
import io
import json
import os
import subprocess
import sys
import zipfile
from pathlib import Path

import pytest
from rich.cells import cell_len

import navigator
from decoders.base.errors import UsageError
from navigator.compare import parse_threshold
from navigator.demo import simulate
from tests.compare.runs import MS, requests
from tests.support.commands import etwnav
from tests.support.shared import shared

STEP = "Request start → Taken"


@pytest.fixture(scope="module")
def pair(tmp_path_factory):
    folder = tmp_path_factory.mktemp("runs")
    return requests().write(folder / "good.etl"), requests(seed=1, queue=1.3).write(folder / "bad.etl")


@pytest.mark.parametrize("text", ["20%", "20", "20 %", " +20.0% ", "20,0%", "20%%", "'20%'", "20 percent"])
def test_a_threshold_as_people_type_it(text):
    assert parse_threshold(text) == 20


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("0.2", "ambiguous: write 20% or 0.2%"),
        ("1.2", "ambiguous: write 20% or 1.2%"),
        ("1,000%", "ambiguous: write 1000% or 1%"),
        ("2x", "ambiguous: write 100% for"),
        *((text, "takes a percentage") for text in ("", "-5%", "nan", "20ms")),
    ],
)
def test_a_threshold_that_is_wrong_or_ambiguous(pair, text, message):
    result = etwnav("compare", *pair, f"--fail-over={text}")
    assert (result.code, result.out) == (2, "")
    assert message in result.err


def test_the_gate_exits_with_3_and_names_the_rows_that_fail(pair):
    result = etwnav("compare", *pair, "--fail-over", "20", "%")
    assert result.code == 3
    assert result.out.startswith(f"{STEP} makes Request slower: p50 from ")
    assert f"step {STEP}: p50 from" in result.err
    assert "span Request" not in result.err
    assert etwnav("compare", *pair).code == etwnav("compare", *pair, "--fail-over", "90%").code == 0
    assert etwnav("compare", *pair[::-1], "--fail-over", "20%").code == 0


@pytest.mark.parametrize("options", ["--limit 0", "--count", "--sort name --limit 1 --format csv"])
def test_the_gate_sees_the_rows_that_are_not_printed(pair, options):
    assert etwnav("compare", *pair, "--fail-over", "20%", *options.split()).code == 3


def test_a_gate_whose_filter_leaves_nothing_does_not_pass(pair):
    result = etwnav("compare", *pair, "--fail-over", "20%", "-f", "name == Reqest")
    assert result.code == 2
    assert "leaves nothing to compare" in result.err


def test_a_gate_refuses_traces_with_no_row_in_common(pair, tmp_path):
    other = shared("traces/winrm.etl")
    plain, gated = etwnav("compare", pair[0], other), etwnav("compare", pair[0], other, "--fail-over", "20%")
    assert (plain.code, gated.code, "no row in common" in gated.err) == (0, 2, True)
    assert plain.out.startswith("Nothing could be judged")
    assert "span Request" in plain.out
    with pytest.warns(UserWarning, match="recorded"), pytest.raises(UsageError, match="no row in common"):
        navigator.open(pair[0]).compare(navigator.open(other), fail_over=20)
    few = requests(2).write(tmp_path / "few.etl")
    result = etwnav("compare", few, few, "--fail-over", "20%")
    assert (result.code, result.out.startswith("Too little to tell")) == (0, True)


def test_a_gate_on_errors_alone_judges_a_trace_that_has_none(pair, tmp_path):
    builder = requests()
    for number in range(29):
        builder.event((number * 10 + 5) * MS + 1, "Timeout", level=2)
    both = pair[0], builder.write(tmp_path / "errors.etl")
    gate = ("--fail-over", "20%", "-f", "level == 2")
    assert (etwnav("compare", *both, *gate).code, etwnav("compare", *both[::-1], *gate).code) == (3, 0)


def test_the_stump_of_a_run_is_never_called_unchanged(tmp_path):
    whole, cut = simulate(tmp_path / "whole.etl", events=20_000, cause="none").path, tmp_path / "cut.etl"
    cut.write_bytes(whole.read_bytes()[:140_000])
    out = " ".join(etwnav("compare", whole, cut).out.split())
    assert out.startswith("Too little to tell")
    assert "The trace after is cut short." in out


def test_scripts_get_every_row_and_people_the_changes(pair):
    rows = etwnav("compare", *pair, "--format", "jsonl").rows
    assert list(rows[0])[:7] == ["table", "name", "metric", "before", "after", "change", "verdict"]
    assert (rows[0]["name"], {row["verdict"] for row in rows}) == (STEP, {"worse", "same"})
    table = list(csv.DictReader(io.StringIO(etwnav("compare", *pair, "--format", "csv").out)))
    assert len(table) == len(rows) == int(etwnav("compare", *pair, "--count").out)
    assert "Taken (Test)" not in etwnav("compare", *pair).out
    assert "Taken (Test)" in etwnav("compare", *pair, "--all").out
    ascending = [
        row["change"] for row in etwnav("compare", *pair, "--format", "jsonl", "--sort", "change").rows
    ]
    assert ascending == sorted(row["change"] for row in rows)


@pytest.mark.parametrize("encoding", ["utf-8", "ascii"])
def test_any_name_stays_text_within_80_columns(tmp_path, encoding):
    name = "\x1b[31m{0}要求" + "VeryLong" * 12
    paths = [requests(50, queue=queue, name=name).write(tmp_path / f"{queue}.etl") for queue in (1, 3)]
    out = etwnav("compare", *paths, "--all", encoding=encoding).out
    assert "\x1b" not in out
    assert "worse" in out
    assert max(map(cell_len, out.splitlines())) <= 80


def test_a_side_may_be_a_folder_or_an_archive(pair, tmp_path):
    (tmp_path / "good").mkdir()
    (tmp_path / "good" / "run.etl").write_bytes(pair[0].read_bytes())
    with zipfile.ZipFile(tmp_path / "bad.zip", "w") as archive:
        archive.write(pair[1], "run.etl")
    plain = etwnav("compare", *pair, "--format", "jsonl").rows
    assert etwnav("compare", tmp_path / "good", tmp_path / "bad.zip", "--format", "jsonl").rows == plain


def test_wrong_calls_name_their_cause(pair):
    for arguments, code, message in (
        (pair[:1], 2, "takes two traces"),
        ((*pair, pair[0]), 2, "use batch"),
        ((pair[0], "absent.etl"), 1, "absent.etl"),
        ((*pair, "--sort", "chnge"), 2, "did you mean change"),
        ((*pair, "-f", "Queue == 1"), 2, "the trace before, good.etl"),
    ):
        result = etwnav("compare", *arguments)
        assert (result.code, message in result.err) == (code, True), result.err


def test_the_api_gives_the_commands_rows(pair):
    with navigator.open(pair[0]) as before, navigator.open(pair[1]) as after:
        frame = before.compare(after, "name == Request", fail_over=20)
        with pytest.raises(navigator.UsageError, match="takes a trace"):
            before.compare(pair[1])
    printed = etwnav("compare", *pair, "-f", "name == Request", "--format", "jsonl").out
    assert frame.drop("fails").to_dicts() == list(map(json.loads, printed.splitlines()))
    assert set(frame.filter("fails")["name"]) == {STEP}


@pytest.mark.parametrize(("command", "with_errors"), [("compare", False), ("compare", True), ("batch", True)])
def test_the_gates_exit_code_survives_a_closed_pipe(pair, command, with_errors):
    words = [*pair, "--fail-over", "20%"]
    if command == "batch":
        words = [*pair, "--run", "compare good.etl --fail-over 20%", "-j", "1", "--format", "jsonl"]
    reading, writing = os.pipe()
    os.close(reading)
    done = subprocess.run(
        [sys.executable, "-m", "navigator", command, *words],
        cwd=pair[0].parent,
        env={**os.environ, "PYTHONPATH": str(Path(navigator.__file__).parents[1])},
        stdin=subprocess.DEVNULL,
        stdout=writing,
        stderr=writing if with_errors else subprocess.PIPE,
        timeout=120,
        check=False,
    )
    os.close(writing)
    assert done.returncode == 3
    assert with_errors or b"worse by more than 20%" in done.stderr


def test_a_report_has_only_the_changes_and_the_findings_of_the_trace_after(pair):
    report = json.loads(etwnav("report", pair[0], "--after", pair[1], "--format", "json").out)
    assert {row["verdict"] for row in report["parts"][0]["rows"]} == {"worse"}
    assert [part["title"] for part in report["parts"] if part["kind"] == "findings"] == [
        "Findings in all of bad.etl",
        "Findings in all of good.etl",
    ]
