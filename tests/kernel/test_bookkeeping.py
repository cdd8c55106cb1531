from collections import Counter

import pytest

from navigator.inputs.request import Request
from navigator.model import Inputs, Model
from navigator.system.bookkeeping import Bookkeeping, bookkeeping_kind, ordinary_events, ordinary_stretch
from tests.support.builder import TraceBuilder, guid
from tests.support.shared import shared

HEADER, RUNDOWN, SCHEMA, STACK = Bookkeeping


def opened(path):
    return Model(Inputs.of(Request([path])))


@pytest.mark.parametrize(
    ("trace", "expected"),
    [
        (
            "dotnet-x64.etl.zip",
            {
                HEADER: ["EventTrace", "EventTrace/Extension"],
                RUNDOWN: [
                    *("Process/DCStart", "Thread/DCStop", "Image/DCStop", "FileIO/FileRundown", "ImageID"),
                    *("SystemConfig/CPU", "SysConfig/VolumeMapping", "CLRMethodRundown/MethodDCEndVerbose"),
                ],
                SCHEMA: ["MetaData/EventInfo", "ManifestData"],
                STACK: ["Stack", "Stack/KeyUser", "Stack/KeyDelete", "CLRStack/CLRStackWalk"],
                None: [
                    "Process/Start",
                    "Thread/Stop",
                    "Image/Load",
                    "Sample",
                    "DiskIO/Read",
                    "CLRMethod/MethodLoadVerbose",
                ],
            },
        ),
        ("pktmon.etl", {RUNDOWN: ["Component", "Component/Property"], None: ["Packet", "Counters/Drops"]}),
        ("waits-compact.etl", {None: ["Thread/CompactCSwitch", "ReadyThread"]}),
    ],
)
def test_the_kinds_of_event_in_real_traces(trace, expected):
    model = opened(shared(f"traces/{trace}"))
    kinds = {
        schema.name: bookkeeping_kind(header, schema)
        for header, schema in zip(model.timeline.types, model.payloads.schemas, strict=True)
    }
    for kind, names in expected.items():
        assert Counter(kinds[name] for name in names) == {kind: len(names)}, names


def test_a_manifests_rundown_opcode_counts_but_not_a_drivers_own_names(tmp_path):
    builder = TraceBuilder().manifest_event(100, guid(7), 26, opcode=3).manifest_event(200, guid(7), 82)
    builder.event(300, "Stack").event(400, "Queue/DCStart", 3).process(900, 4, "System", opcode=4)
    model = opened(builder.write(tmp_path / "own.etl"))
    assert [row for row in range(6) if row in ordinary_events(model)] == [2, 3, 4]
    assert ordinary_stretch(model) == (200, 400)


@pytest.mark.parametrize("ordinary", [0, 1])
def test_the_stretch_is_the_whole_trace_unless_two_ordinary_events_are_apart(tmp_path, ordinary):
    builder = TraceBuilder().process(900, 4, "System")
    if ordinary:
        builder.event(300, "Tick")
    assert ordinary_stretch(opened(builder.write(tmp_path / "bare.etl"))) == (0, 900)
