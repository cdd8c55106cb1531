"""What holds for each declared table, on real traces."""

import csv
import io
import json
import shlex
import warnings

import polars as pl
import pytest

import navigator
from navigator.base.value_types import ValueType
from navigator.query import Selection, select
from navigator.tables import all_tables, parse_question
from tests.support.commands import etwnav
from tests.support.graphs import opened
from tests.support.shared import shared

HTTP, WIN7, NIC, PKTMON = "http-server.etl", "dpc-isr-win7.etl", "nic-stop.etl", "pktmon-win11.etl"
CASES = [
    # A command with its options, a trace that has rows for it, and a filter.
    ("activities", HTTP, ""),
    ("activities", WIN7, "name == ISR and time < 2s"),
    ("activities --histogram", "pktmon.etl", ""),
    ("common", HTTP, "duration > 400us"),
    ("common --at TxInterrupt", NIC, "name == TxPacket"),
    ("connections", "kernel-network.etl", ""),
    ("connections", PKTMON, "time > 10ms"),
    ("connections --ladder 2", HTTP, ""),
    ("connections --ladder 1", PKTMON, ""),
    *((f"dpcisr --by {by}", WIN7, "") for by in ("module", "routine", "cpu")),
    ("dpcisr --by routine", WIN7, "time in 1s..2s and cpu == 0"),
    ("dpcisr --distribution", WIN7, ""),
    ("dpcisr --histogram", WIN7, ""),
    ("dpcisr --interval 1s", WIN7, ""),
    ("dpcisr --longest 7", WIN7, ""),
    ("dpcisr --waits", WIN7, ""),
    ("events", "winrm.etl", ""),
    ("events", "diaghub", "index < 6000"),
    ("events --expand Arguments", "diaghub/user.etl", "Arguments.Key"),
    ("flow", "winrm.etl", ""),
    ("flow --by module", WIN7, ""),
    ("flow --causes", NIC, "name == TxPacket and duration > 1ms"),
    ("gaps --over 1ms", HTTP, ""),
    ("gaps --longest 5", WIN7, "name == ISR"),
    ("group --by provider,name", WIN7, "cpu == 1"),
    ("group --by process,module --of duration", WIN7, ""),
    ("group --by file,time/500ms", "diaghub", ""),
    ("group --by Arguments.Key", "diaghub/user.etl", ""),
    ("group --by Slot,ran_in", NIC, "cpu == 4"),
    ("group --rows spans --by Url --of duration", HTTP, ""),
    ("group --rows activities --by name,cpu", HTTP, ""),
    ("io", WIN7, ""),
    ("io --longest 9", "dotnet-x64.etl.zip", "process == MsMpEng"),
    *((f"io --by {by}", "dotnet-x64.etl.zip", "") for by in ("file", "process", "kind", "disk")),
    ("journey -a 1000", NIC, ""),
    ("journey -a 10", HTTP, ""),
    ("journey -a span@3736", "msbuild-spans.etl", ""),
    ("journey --summary", HTTP, ""),
    ("journey --summary", "msbuild-spans.etl", ""),
    ("links", "winrm.etl", ""),
    ("packets", "pktmon.etl", ""),
    ("packets --drops", PKTMON, ""),
    ("packets --hops", PKTMON, ""),
    ("path --tid 5984", WIN7, "time in 3s..4s"),
    ("path -a 1000", NIC, ""),
    ("path --summary --tid 104", "waits-compact.etl", ""),
    ("processes", WIN7, ""),
    ("processes", "diaghub", "time > 1s"),
    ("spans", "msbuild-spans.etl", ""),
    ("spans --slowest 5", HTTP, ""),
    ("spans --histogram", "msbuild-spans.etl", "name == Target"),
    ("spans --summary", "msbuild-spans.etl", ""),
    ("spans --tree", "msbuild-spans.etl", ""),
    ("spans --tree", "msbuild-spans.etl", "name == ExecuteTask and duration > 1ms"),
    *((f"stacks --by {by}", WIN7, "") for by in ("process", "module", "function")),
    ("why", "msbuild-spans.etl", "duration > 50ms"),
    ("threads", WIN7, "process == POWERPNT"),
    ("waits", NIC, ""),
    ("waits --longest 5", WIN7, "time > 2s"),
    *((f"waits --by {by}", NIC, "") for by in ("reason", "waker", "thread", "process", "stack")),
    ("why", NIC, "name == TxPacket and duration > 1ms"),
]
each_case = pytest.mark.parametrize(("words", "name", "text"), CASES)


def schemas_for(name):
    return [shared("schemas/http-server.man")] if name == HTTP else []


def answered(words, name, text):
    model = opened(shared(f"traces/{name}"), schemas=schemas_for(name))
    return model, parse_question(words).answer(Selection(model, text))


def test_every_table_has_a_case():
    assert {parse_question(words).table.name for words, _, _ in CASES} == set(all_tables())


@each_case
@pytest.mark.filterwarnings("ignore")
def test_the_command_the_api_and_sql_give_the_same_rows(words, name, text):
    path, question = shared(f"traces/{name}"), parse_question(words)
    with navigator.open(path, schemas=schemas_for(name)) as trace:
        frame = trace.table(question.table.name, text, **question.given)
        assert len(frame)
        assert trace.sql(f'SELECT * FROM "{words}"', text).equals(frame)
    objects = [column.name for column in question.table.columns if column.type is ValueType.JSON]
    expected = [row | {key: json.loads(row[key] or "null") for key in objects} for row in frame.to_dicts()]

    command, *options = shlex.split(words)
    options += ["-f", text, *(word for schema in schemas_for(name) for word in ("--schemas", schema))]
    assert etwnav(command, path, *options, "--format", "jsonl").rows == expected
    header, *lines = csv.reader(io.StringIO(etwnav(command, path, *options, "--format", "csv").out))
    assert (header, len(lines)) == (frame.columns, len(frame))
    assert len(etwnav(command, path, *options).out.splitlines()) == 1 + len(frame)
    assert etwnav(command, path, *options, "--count").out == f"{len(frame)}\n"


@each_case
def test_a_row_that_counts_events_opens_that_many(words, name, text):
    model, rows = answered(words, name, text)
    frame, opened_any = rows.frame(), False
    for row in range(0, len(rows), len(rows) // 25 + 1):
        events = rows.events(row)
        opened_any |= len(events) > 0
        assert not len(events) or 0 <= events[0] <= events[-1] < len(model.timeline)
        if rows.event_count:
            assert len(events) == frame[rows.event_count][row]
        if (clause := rows.clause(row)) and "Arguments" not in words:  # No filter names a whole array.
            assert select(model, f"({text or 'index'}) and {clause}").nonzero()[0].tolist() == events.tolist()
    assert opened_any


@each_case
def test_the_key_tells_rows_apart_and_every_column_sorts(words, name, text):
    _, rows = answered(words, name, text)
    frame = rows.frame()
    assert frame.select(rows.key).is_unique().all()
    for column in rows.for_scripts:
        if not frame[column.name].dtype.is_nested():
            expected = frame.sort(column.name, descending=True, nulls_last=True, maintain_order=True)
            assert rows.sorted_by([f"-{column.name}"]).frame(rows=slice(40)).equals(expected[:40]), (
                column.name
            )
    by_key = rows.sorted_by([f"{name}:desc" for name in rows.key])
    assert by_key.events(0).tolist() == rows.events(int(by_key.order[0])).tolist()


@pytest.mark.parametrize("name", ["classic-32bit.etl", "wpp-unfinished.etl", "gc-circular.etl"])
def test_a_table_with_nothing_to_show_keeps_its_columns_and_says_why(name):
    model = opened(shared(f"traces/{name}"))
    for table in all_tables().values():
        if not any(parameter.required for parameter in table.parameters):
            rows = parse_question(table.name).answer(Selection(model, "index < 0"))
            assert rows.notes, table.name
            declared = {key: dtype for key, dtype in table.schema.items() if key in rows.readers}
            assert dict(rows.frame().schema).items() >= declared.items()


def test_each_table_is_a_command_under_its_own_name_too():
    path = shared(f"traces/{WIN7}")
    listed = {row["name"]: row for row in etwnav("tables", "--format", "jsonl").rows}
    assert list(listed) == list(all_tables())
    assert listed["dpcisr_waits"]["command"] == "dpcisr --waits"
    rows = etwnav("dpcisr_waits", path, "--format", "jsonl").rows
    assert rows == etwnav("dpcisr", path, "--waits", "--format", "jsonl").rows
    assert list(rows[0]) == [column["name"] for column in listed["dpcisr_waits"]["columns"]]
    assert all(column["meaning"] for table in listed.values() for column in table["columns"])
    with warnings.catch_warnings(action="error"):
        assert navigator.open(path).table("dpcisr", waits=True).equals(pl.from_dicts(rows))
