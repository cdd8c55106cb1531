"""The `io` table: disk operations, hard faults and file operations."""

import random
import re

import polars as pl
import pytest

from benchmarks.scheduling import write_schedule
from decoders.base.errors import UsageError
from decoders.etl import encode
from navigator.query import Selection, select
from navigator.system.io.disk import disk_operations
from navigator.system.io.paths import disk_file_names
from navigator.system.scheduling.states import schedule
from navigator.tables import ask
from tests.support.builder import START_FILETIME
from tests.support.commands import etwnav
from tests.support.graphs import opened
from tests.support.io_events import (
    DIR_NOTIFY,
    KERNEL_DISK,
    NAME_CREATE,
    NAME_DELETE,
    VOLUME,
    WRITE,
    IoBuilder,
)
from tests.support.shared import shared
from tests.tui.driver import column, navigate

MS = 1_000_000
WIN7, DOTNET, WIN11 = "traces/dpc-isr-win7.etl", "traces/dotnet-x64.etl.zip", "traces/diskio-win11.etl"
CLR = "C:\\Windows\\Microsoft.NET\\Framework64\\v4.0.30319\\clr.dll"
ON_DISK = "kind in (read, write)"


def io(model, text="", **parameters):
    return ask("io", **parameters).answer(Selection(model, text))


def cells(model, names, text="", **parameters):
    return io(model, text, **parameters).frame().select(names.split()).rows()


@pytest.fixture
def built(tmp_path):
    return lambda *builders: opened(*(b.write(tmp_path / f"{n}.etl") for n, b in enumerate(builders)))


def machine(**options):
    return (
        IoBuilder(**options)
        .process(1, 7, "app.exe")
        .thread(2, 7, 8)
        .process(3, 9, "other.exe")
        .thread(4, 9, 12)
    )


# Real traces


def test_windows_7_has_no_start_events_and_no_issuer_in_the_payload():
    frame = io(opened(shared(WIN7)), ON_DISK).frame()
    assert (len(frame), frame["bytes"].sum()) == (353, 26_327_040)
    assert frame["file"].str.starts_with("C:\\").sum() == 353
    assert round(frame["duration_ns"].max() / MS, 1) == 74.3
    assert frame.filter(file="C:\\user.etl").row(0, named=True)["process"] == "xperf.exe"
    assert frame["process"].null_count() == 1, "one names the idle thread, which issues nothing"


def test_the_slow_read_names_its_file_and_process():
    (row,) = etwnav("io", shared(DOTNET), "--longest", 1, "--format", "jsonl").rows
    assert (row["kind"], row["file"], row["process"], row["tid"]) == ("read", CLR, "MsMpEng.exe", 3960)
    assert (round(row["duration_ns"] / MS), row["evidence"]) == (405, "exact")
    assert row["logged_file"] == CLR.replace("C:\\", VOLUME)


def test_bytes_by_file():
    model = opened(shared(DOTNET))
    frame = io(model, ON_DISK).frame()
    assert (len(frame), frame["bytes"].sum(), frame["file"].null_count()) == (1229, 19_851_264, 0)
    assert frame.filter(file=CLR)["bytes"].sum() == 10_977_280
    assert cells(model, "level file bytes", by="file")[0] == ("disk", CLR, 10_977_280)
    assert cells(model, "disk count bytes", by="disk") == [(0, 1231, 19_851_264)]
    assert (disk_operations(model).other_row >= 0).all()


@pytest.mark.parametrize("by", ["file", "process", "kind"])
def test_a_summary_agrees_with_the_rows(by):
    model = opened(shared(DOTNET))
    key, ns = {"process": "pid"}.get(by, by), pl.col("duration_ns")
    expected = io(model, ON_DISK).frame().group_by(key).agg(pl.len(), pl.sum("bytes"), ns.sort())
    assert {
        row[0]: row[1:] for row in cells(model, f"{key} count bytes total_ns p50_ns max_ns", ON_DISK, by=by)
    } == {
        name: (count, size, sum(times), times[(len(times) - 1) // 2], times[-1])
        for name, count, size, times in expected.rows()
    }


def test_disk_operations_agree_with_traceevent():
    text = shared("traces/dotnet-x64.baseline.txt").read_text(encoding="utf-8-sig")
    pattern = (
        r"DiskIO/(Read|Write) PID=(\d+); TID=(\d+);.*? ByteOffset=([\d,]+);.*? ElapsedTimeMSec=([\d.]+);"
    )
    theirs = re.findall(pattern, text)
    ours = {
        (kind, pid, tid, offset, round(ns / MS, 3))
        for kind, pid, tid, offset, ns in cells(
            opened(shared(DOTNET)), "kind pid tid offset duration_ns", ON_DISK
        )
    }
    assert len(theirs) == 10
    for kind, pid, tid, offset, ms in theirs:
        assert (kind.lower(), int(pid), int(tid), int(offset.replace(",", "")), float(ms)) in ours


def test_a_trace_that_was_not_merged_has_its_drive_letter_from_the_partitions():
    model = opened(shared(WIN11))
    blocks = cells(model, "file bytes", 'file ~ "block-"', by="file")
    folder = "C:\\Users\\jerem\\AppData\\Local\\Temp\\filtrace-io-11112\\"
    assert sorted(blocks) == [(f"{folder}block-{n}.bin", 524_288) for n in range(4)]
    assert set(cells(model, "process", 'file ~ "block-"')) == {("pid 11112",)}
    assert "the trace names no file for 2 operations" in io(model).notes


def test_a_create_with_no_end():
    rows = io(opened(shared("cases/fileio-no-process/trace.etl")))
    assert rows.frame().select("kind", "file", "process", "tid", "duration_ns").rows() == [
        ("file-create", VOLUME + "a.txt", "writer.exe", 504, None)
    ]
    assert rows.notes == ["the trace has no end event, and so no duration, for 1 operation"]


def test_labels_have_the_known_path_and_fields_the_logged_one():
    model = opened(shared(DOTNET))
    spans = ask("spans").answer(Selection(model, "name == Process"))
    about = spans.frame([column for column in spans.columns if column.name == "about"]).item()
    assert about == "\\\\clrmain\\public\\PerfInvestigations\\20-07-28.TestTraces\\Test.x64.exe"
    assert model.payloads.event(int(spans.events(0)[0])).fields["ImageName"].startswith("\\Device\\Mup\\")
    assert not io(model).frame()["file"].str.contains(";Z:").any()


def test_the_navigator_filters_by_path_and_opens_an_operation():
    with navigate(shared(DOTNET)) as ui:
        ui.press("&", *"path==clr.dll", "enter", "O", *"io", "enter")
        assert set(column(ui, "file")) == {CLR}
        assert "clr.dll" in ui.text.splitlines()[6], "the name is on an 80-column screen"
        first = column(ui, "index")[0]
        ui.press("enter")
        assert f"index == {first}" in ui.text


def test_a_slice_names_its_files_as_the_whole_does(tmp_path):
    text, names = "time in 2.7s..3.3s", "start_ns duration_ns kind file process evidence"
    assert etwnav("export", shared(DOTNET), "-f", text, "-o", tmp_path / "s.etl").code == 0
    text = "time in 2.71s..2.78s"
    part, whole = (cells(opened(path), names, text) for path in (tmp_path / "s.etl", shared(DOTNET)))
    assert len(whole) > 45
    assert str(part).lower() == str(whole).lower(), "a path's letter case is that of its first spelling"
    assert cells(opened(tmp_path / "s.etl"), "file", longest=1) == [(CLR,)]


def test_a_slice_keeps_the_open_that_names_a_read(tmp_path):
    builder = machine().mapping().create(10, 1, 0x70, VOLUME + "a").create(20, 1, 0x80, VOLUME + "b")
    path = builder.read(30, 1, 0x70, 0x50).end(45, 1).write(tmp_path / "t.etl")
    assert etwnav("export", path, "-f", "name == FileIO/Read", "-o", tmp_path / "s.etl").code == 0
    assert cells(opened(tmp_path / "s.etl"), "file duration_ns") == [("C:\\a", None), ("C:\\a", 15)]


# Layouts


@pytest.mark.parametrize("pointer_size", [4, 8])
@pytest.mark.parametrize("version", [2, 3])
def test_every_layout_gives_the_same_rows(built, version, pointer_size):
    builder = machine(pointer_size=pointer_size).mapping().name(900, 0x50, VOLUME + "a.txt")
    builder.create(100, 1, 0x70, VOLUME + "A.TXT", version=version).end(110, 1)
    builder.read(120, 1, 0x70, 0x50, size=5000, version=version).end(400, 1, done=4321)
    builder.hard_fault(130, 390, 0x50).disk(140, 380, 0x50, version=version, pid=7, size=8192)
    assert cells(built(builder), "kind file process tid bytes start_ns duration_ns") == [
        ("file-create", "C:\\a.txt", "app.exe", 8, None, 100, 10),
        ("file-read", "C:\\a.txt", "app.exe", 8, 4321, 120, 280),
        ("hard-fault", "C:\\a.txt", "app.exe", 8, 4096, 130, 260),
        ("read", "C:\\a.txt", "app.exe", 8, 8192, 140, 240),
    ]


@pytest.mark.parametrize("version", [2, 3])
def test_the_providers_give_rows_too(built, version):
    how = {"provider": True, "version": version, "pid": 7, "tid": 8}
    builder = machine().create(100, 1, 0x70, "\\x", number=12, **how).end(110, 1, provider=True)
    builder.request(120, 16, 1, [0x70, 0x50], 12, b"\x09" + bytes(7), bytes(8), version, provider=True, pid=7)
    builder.manifest_event(
        125, "edd08927-9cc4-4e65-b970-c2560fb5c289", 10, builder.pointers(0x50) + encode.utf16("\\x")
    )
    builder.manifest_event(300, KERNEL_DISK, 11, builder.transfer(100, 0x50), pid=7, tid=8)
    assert cells(built(builder), "kind file process tid bytes duration_ns evidence") == [
        ("file-create", "\\x", "app.exe", 8, None, 10, "exact"),
        ("file-write", "\\x", "other.exe", 12, 9, None, "exact"),
        ("write", "\\x", "app.exe", 8, 4096, 100, "assumed"),
    ]


def test_before_windows_8_a_start_event_names_the_issuer(built):
    builder = machine().disk_start(100, 1, tid=12, pid=9, version=2).disk(100, 200, 0, tid=0, version=2)
    builder.disk(300, 400, 0, tid=0, version=2)
    rows = io(built(builder))
    assert rows.frame().select("process", "tid").rows() == [("other.exe", 12), (None, None)]
    assert [len(rows.events(row)) for row in (0, 1)] == [2, 1]


def test_a_cut_event_is_still_listed(built):
    model = built(machine().kernel(100, 0x01, 10, bytes(8), version=3).kernel(200, 0x04, 67, b"", version=3))
    assert cells(model, "kind bytes duration_ns file") == [
        ("read", None, None, None),
        ("file-read", None, None, None),
    ]


# Reuse


@pytest.mark.parametrize("seed", range(5))
def test_a_file_is_named_as_of_its_time_while_keys_and_irps_are_reused(built, seed):
    rng, builder, expected = random.Random(seed), machine(), []
    names = {key: f"\\first{key}" for key in (0x10, 0x20)}
    for step in range(1, 200):
        time_ns, key, irp = step * 10 * MS, rng.choice((0x10, 0x20, 0x30)), rng.choice((1, 2))
        if key not in names:
            names[key] = f"\\file{step}"
            builder.name(time_ns, key, names[key], NAME_CREATE)
        elif (chance := rng.random()) < 0.3:
            builder.name(time_ns, key, names.pop(key), NAME_DELETE)
        elif chance < 0.6:
            builder.disk(time_ns, time_ns + step, key, irp=irp)
            expected.append((names[key], step, "exact"))
        else:
            builder.read(time_ns, irp, 0x70, key)
            if has_end := rng.random() < 0.7:
                builder.end(time_ns + step, irp)
            expected.append((names[key], step if has_end else None, "exact"))
    for key, name in names.items():
        builder.name(3000 * MS, key, name)
    assert cells(built(builder), "file duration_ns evidence") == expected


def test_a_name_that_the_records_leave_open_is_a_guess_or_unknown(built):
    builder = machine().name(10, 1, "\\old", NAME_CREATE).disk(20, 30, 1).name(900 * MS, 1, "\\new")
    builder.disk(40, 50, 2).name(60, 2, "\\just-opened", NAME_CREATE)
    builder.disk(70, 80, 3).name(800 * MS, 3, "\\much-later", NAME_CREATE)
    builder.name(95, 4, "\\deleted", NAME_DELETE).disk(90, 100, 4).disk(110, 120, 4)
    assert cells(built(builder), "file evidence") == [
        ("\\old", "assumed"),
        ("\\just-opened", "assumed"),
        (None, "exact"),
        ("\\deleted", "exact"),
        (None, "exact"),
    ]


def test_a_file_object_names_a_file_from_its_create_to_its_close(built):
    builder = (
        machine().read(10, 1, 0x70, 0x50).create(20, 1, 0x70, "\\a").read(30, 1, 0x70, 0x50, number=WRITE)
    )
    builder.close(40, 1, 0x70).read(50, 1, 0x70, 0x60).create(60, 1, 0x70, "\\b").read(70, 1, 0x70, 0x60)
    assert [file for (file,) in cells(built(builder), "file")] == [
        None,
        "\\a",
        "\\a",
        "\\a",
        None,
        "\\b",
        "\\b",
    ]


def test_a_failed_read_moves_nothing(built):
    model = built(machine().read(10, 1, 1, 1).end(20, 1, 100, 0xC0000011).read(30, 1, 1, 1).end(40, 1, 60))
    assert cells(model, "bytes status") == [(0, "STATUS_END_OF_FILE"), (60, "STATUS_SUCCESS")]
    assert (
        cells(model, "start_ns", "status == STATUS_END_OF_FILE")
        == cells(model, "start_ns", "status != 0")
        == [(10,)]
    )


def test_a_notice_of_a_request_is_no_second_operation(built):
    builder = machine().create(10, 1, 0x70, "\\a").create(15, 1, 0x70, "\\a", number=78).end(20, 1)
    builder.create(30, 1, 0x80, "\\b", number=78).end(40, 1)
    assert cells(built(builder), "file duration_ns") == [("\\a", 10), ("\\b", None)]


def test_what_two_sources_log_counts_once(built):
    def session():
        builder = machine().disk(100, 200, 1).disk(200, 300, 1).hard_fault(90, 210, 1)
        return builder.read(50, 5, 1, 1).end(400, 5)

    both = session()
    for end_ns in (201, 301):
        both.manifest_event(end_ns, KERNEL_DISK, 10, both.transfer(100, 1))
    expected = cells(built(session()), "kind start_ns duration_ns evidence")
    assert len(expected) == 4
    assert cells(built(both, session()), "kind start_ns duration_ns evidence") == expected


def test_machines_share_no_keys_and_no_volumes(built):
    first = machine().mapping().name(5, 1, VOLUME + "a").disk(10, 20, 1)
    second = machine(boot_filetime=START_FILETIME - 10**12).mapping(shown="D:\\")
    model = built(first, second.name(5, 1, VOLUME + "b").disk(10, 20, 1).disk(30, 40, 1))
    assert sorted(cells(model, "file count", by="file")) == [("C:\\a", 1), ("D:\\b", 2)]
    assert sorted(disk_file_names(model, disk_operations(model).rows.argsort())) == [
        "C:\\a",
        "D:\\b",
        "D:\\b",
    ]


# Paths


@pytest.mark.parametrize(
    ("logged", "shown"),
    [
        ("\\DEVICE\\HARDDISKVOLUME2\\Dir\\a", "C:\\Dir\\a"),
        ("\\Device\\HarddiskVolume2", "C:"),
        ("\\Device\\HarddiskVolume21\\a", "\\Device\\HarddiskVolume21\\a"),
        ("\\Device\\Mup\\;LanmanRedirector\\;Z:00000000000a1b2c\\host\\share\\a", "\\\\host\\share\\a"),
        ("\\??\\E:\\a", "E:\\a"),
    ],
)
def test_a_mapped_path(built, logged, shown):
    builder = machine().mapping().mapping("\\Device\\Mup\\", "\\\\").mapping("\\??\\", "")
    assert cells(built(builder.create(10, 1, 1, logged)), "file logged_file") == [(shown, logged)]


def test_a_volume_gets_no_letter_from_a_partition_that_holds_only_some_of_it(built):
    builder = machine().drive("C:", 0, 0, 1000).drive("D:", 0, 1000, 1000)
    builder.name(5, 1, VOLUME + "a").name(5, 2, "\\Device\\HarddiskVolume3\\b")
    builder.disk(10, 20, 1, offset=1500).disk(30, 40, 2, offset=10).disk(50, 60, 2, offset=10, disk=1)
    assert cells(built(builder), "file")[:2] == [("D:\\a",), ("\\Device\\HarddiskVolume3\\b",)]


# Filters and rankings


@pytest.mark.parametrize(
    ("text", "starts"),
    [
        ("time in 150ns..160ns", [100]),
        ("time > 150ns and time < 310ns", [100, 300]),
        ("file == A.DLL", [100]),
        ("path == 'C:\\dir\\a.dll'", [100]),
        (f"file == '{VOLUME}dir\\a.dll'", [100]),
        ("file != a.dll", [300]),
        ("not file", [500]),
        ('"c:\\dir"', [100, 300]),
        ("process == other", [300]),
        ("tid != 12", [100, 500]),
        ("duration > 60ns", [100]),
        ("kind == write or bytes > 5000", [300, 500]),
        ("name == DiskIO/ReadInit and TransferSize == 4096", [100]),
    ],
)
def test_a_filter_tests_the_operation(built, text, starts):
    builder = machine().mapping().name(5, 1, VOLUME + "dir\\a.dll").name(5, 2, VOLUME + "dir\\b.dll")
    builder.disk_start(100, 1).disk(100, 200, 1).disk(300, 350, 2, tid=12, opcode=11).disk(
        500, 510, 3, size=9999
    )
    assert cells(built(builder), "start_ns", text) == [(start,) for start in starts]


def test_both_events_of_an_operation_have_its_path(built):
    model = built(machine().name(5, 1, "\\a").disk_start(100, 1).disk(100, 200, 1).disk(300, 400, 2))
    assert model.timeline.time_ns[select(model, "path == a")].tolist() == [100, 200]


def test_mistakes_are_pointed_out(built):
    model = built(machine().name(5, 1, "\\clr.dll").disk(100, 200, 1))
    with pytest.raises(UsageError, match="did you mean read"):
        io(model, "kind == raed")
    assert "did you mean clr.dll" in io(model, "file == crl.dll").notes[0]
    assert "FILE_IO" in io(built(machine(), machine())).notes[0]


def test_watching_a_folder_is_not_slow_io(built):
    builder = machine().request(10, DIR_NOTIFY, 1, [1, 1], 8, bytes(14)).end(900 * MS, 1)
    model = built(builder.read(20, 2, 1, 1).end(30, 2))
    assert cells(model, "kind", longest=5) == [("file-read",)]
    assert cells(model, "count total_ns", by="process") == [(2, 10)]
    assert cells(model, "kind", "kind == file-dir-notify", longest=5) == [("file-dir-notify",)]


def test_the_benchmarks_trace_is_consistent(tmp_path):
    model = opened(write_schedule(tmp_path / "t.etl", 20_000))
    frame = io(model).frame()
    assert abs(len(model.timeline) - 20_000) < 1000
    assert schedule(model).breaks == 0
    assert set(frame["kind"]) == {"read", "file-read", "file-create"}
    assert frame["file"].str.contains(r"^C:\\lab\\data\\\d{5}\.bin$").sum() == len(frame)
    assert frame.select("duration_ns", "process").null_count().row(0) == (0, 0)


@pytest.mark.parametrize("seed", range(4))
def test_payloads_of_random_bytes_give_rows_and_no_error(built, seed):
    rng, builder = random.Random(seed), machine().mapping()
    kinds = [(0x01, 10), (0x01, 12), (0x01, 14), (0x02, 32), (0x0B, 12), (0x03, 1), (0x03, 2), (0x03, 4)]
    kinds += [(0x04, opcode) for opcode in (32, 35, 36, 64, 66, 67, 76, 79)]
    for time_ns in range(10, 400):
        payload = bytes(rng.choices((0, 0, 0, 0, 0, 1, 255), k=rng.randrange(120)))
        builder.kernel(time_ns, *rng.choice(kinds), payload, version=rng.choice((1, 2, 3, 9)))
    model = built(builder)
    operations = 'name ~ "^(DiskIO/(Read|FlushBuffers)|Memory/HardFault|FileIO/(Create|Close|Read))$"'
    frame = io(model, operations).frame()
    assert len(frame) == select(model, operations).sum()
    assert io(model, operations, by="file").frame()["count"].sum() == len(frame)
    assert ask("processes").answer(Selection(model)).frame()["pid"].is_in([7, 9]).sum() == 2
