"""Exporting from the navigator."""

import json
import shlex
import sys

import pytest

from navigator.inputs.command_line import command_line
from navigator.inputs.request import Request
from tests.support.builder import TraceBuilder
from tests.tui.driver import navigate


@pytest.fixture
def trace(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    builder = TraceBuilder().event(1, "Cause", activity=1).event(2, "Effect", opcode=1, activity=2, related=1)
    return builder.event(3, "Other", activity=3).write(tmp_path / "t.etl").name


def exported(path):
    lines = map(json.loads, path.read_text(encoding="utf-8").splitlines())
    return [(line["name"], line.get("mark")) for line in lines]


def test_the_view_is_exported_and_overwriting_is_asked_for(trace, tmp_path):
    (tmp_path / "out.jsonl").write_text("precious", encoding="utf-8")
    with navigate(trace, filter_text="name == Other") as ui:
        quote = '"' if sys.platform == "win32" else "'"
        ui.press("e").line_with(f"etwnav t.etl -f {quote}name == Other{quote}")
        ui.press("enter", "ctrl+u").type("out.txt").line_with("cannot tell a format")
        ui.press("ctrl+u").type("out.jsonl").line_with("out.jsonl exists")
        ui.press("enter")
        assert (tmp_path / "out.jsonl").read_text(encoding="utf-8") == "precious"
        ui.press("enter", "j", "enter").line_with("Wrote 1 event to", "out.jsonl")
    assert exported(tmp_path / "out.jsonl") == [("Other", None)]


def test_a_chain_is_exported_with_its_marks(trace, tmp_path):
    with navigate(trace) as ui:
        ui.press("g", "j", "m").type("look")
        ui.press("e", "j", "enter", "ctrl+u").type("chain.jsonl")
    assert exported(tmp_path / "chain.jsonl") == [("Cause", None), ("Effect", "look")]


def test_command_lines_are_quoted_for_the_shell():
    request, text = Request(["my trace.etl"], rules=["r.toml"]), 'name ~ "^it\'s$"'
    words = ["etwnav", "my trace.etl", "--rules", "r.toml", "-f", text]
    assert shlex.split(command_line(request, text, windows=False)) == words
    assert command_line(request, text, windows=True).endswith("--rules r.toml -f 'name ~ \"^it''s$\"'")
