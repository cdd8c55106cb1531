"""Large columns live in files of their own, which are as safe as the layer that names them."""

import errno
import gc
import os
import sys
import time

import pytest

from decoders.etl import scan
from navigator.base import cache as cache_folder
from navigator.base.progress import Cancelled
from navigator.demo import simulate
from navigator.index import column_files, layer_file, scan_layer
from navigator.inputs.request import Request
from navigator.model import Inputs, Model
from navigator.report.info import info
from tests.support.graphs import opened

HOUR_S = 3600


@pytest.fixture(scope="module")
def trace(tmp_path_factory):
    return simulate(tmp_path_factory.mktemp("columns") / "a.etl", events=6000, requests=20).path


@pytest.fixture
def index(tmp_path, monkeypatch):
    """An empty index folder, in which every column of a few kilobytes gets a file."""
    monkeypatch.setenv("ETWNAV_CACHE_DIR", os.fspath(tmp_path / "cache"))
    monkeypatch.setattr(column_files, "_LEAST_BYTES", 2000)
    monkeypatch.setattr(scan, "_STRETCH_ROWS", 512)
    return tmp_path / "cache" / "index"


def answers(*paths):
    """Leaves nothing mapped, so that Windows lets the files be changed."""
    model = opened(*paths)
    graph, facts = model.graph, info(model)
    columns = (model.timeline.time_ns, model.timeline.related[:], graph.node_of, graph.source, graph.members)
    found = [column.tolist() for column in (*columns, graph.spans.stop)], facts["links_by_kind"]
    problems = [problem.name for problem in model.problems]
    model.close()
    del model, graph, columns
    gc.collect()
    return found, problems


@pytest.fixture(scope="module")
def expected(trace):
    return answers(trace)


def test_a_reopen_maps_the_same_columns_and_scans_nothing(trace, expected, index, monkeypatch):
    assert answers(trace) == expected
    columns = sorted(index.glob("*.column"))
    assert len(columns) > 10
    assert sys.platform == "win32" or {path.stat().st_mode & 0o777 for path in columns} == {0o600}
    monkeypatch.setattr(scan_layer, "scan_file", lambda *_: pytest.fail("the index was not reused"))
    assert answers(trace) == expected
    assert sorted(index.glob("*.column")) == columns


def test_several_files_merge_into_column_files(trace, tmp_path, monkeypatch, request):
    other = simulate(tmp_path / "b.etl", events=3000, seed=5).path
    in_one_file = answers(trace, other)
    index = request.getfixturevalue("index")
    assert answers(trace, other) == answers(trace, other) == in_one_file
    [merged] = index.glob("*.merge")
    assert list(index.glob(f"{merged.stem}.*.column"))


def flip_a_bit(path):
    data = bytearray(path.read_bytes())
    data[len(data) // 2] ^= 1
    path.write_bytes(data)


@pytest.mark.parametrize("layer", ["scan", "links"])
@pytest.mark.parametrize(
    "damage", [flip_a_bit, os.remove, lambda path: os.truncate(path, 800), lambda path: os.truncate(path, 0)]
)
def test_a_damaged_column_is_built_again(trace, expected, index, layer, damage):
    answers(trace)
    [stored] = index.glob(f"*.{layer}")
    before = stored.read_bytes()
    damage(next(path for path in index.glob("*.column") if path.name.encode() in before))
    assert answers(trace) == expected
    assert stored.read_bytes() != before
    assert all(path.name.encode() in stored.read_bytes() for path in index.glob(f"{stored.stem}.*.column"))


def test_of_two_processes_that_index_at_once_one_result_stays(trace, expected, index, monkeypatch):
    def scan_and_be_overtaken(*arguments):
        found = scan.scan_file(*arguments)
        monkeypatch.setattr(scan_layer, "scan_file", scan.scan_file)
        assert answers(trace) == expected
        return found

    monkeypatch.setattr(scan_layer, "scan_file", scan_and_be_overtaken)
    assert answers(trace) == expected
    [stored] = index.glob("*.scan")
    named = [path.name.encode() in stored.read_bytes() for path in index.glob(f"{stored.stem}.*.column")]
    assert all(named) or sys.platform == "win32"
    monkeypatch.setattr(scan_layer, "scan_file", lambda *_: pytest.fail("the index was not reused"))
    assert answers(trace) == expected


def test_too_many_open_files_is_said_and_spares_the_stored_index(trace, expected, index, monkeypatch):
    def too_many(_):
        raise OSError(errno.EMFILE, "Too many open files")

    answers(trace)
    before = sorted(index.glob("*.column"))
    monkeypatch.setattr(layer_file, "_column_map", too_many)
    assert answers(trace) == (expected[0], ["cache"])
    assert sorted(index.glob("*.column")) == before


@pytest.mark.parametrize("files_that_fit", [0, 5, 14])
def test_with_a_full_disk_the_index_lives_in_memory(trace, expected, index, monkeypatch, files_that_fit):
    room, new_file = iter(range(files_that_fit)), column_files.ColumnFiles.new_file

    def until_full(files):
        if (opened_file := new_file(files)) and next(room, None) is None:
            raise OSError(errno.ENOSPC, "No space left on device")
        return opened_file

    monkeypatch.setattr(column_files.ColumnFiles, "new_file", until_full)
    assert answers(trace) == (expected[0], ["cache"])


def test_a_cancelled_index_leaves_no_columns(trace, index):
    def progress(stage, done):
        if stage == "Linking" and done > 0.5:
            raise Cancelled

    model = Model(Inputs.of(Request([trace])))
    before = set(index.glob("*.column"))
    with pytest.raises(Cancelled):
        model.link(progress)
    # Windows keeps the finished ones, which are mapped, for the cache to drop later.
    assert sys.platform == "win32" or set(index.glob("*.column")) == before
    assert not list(index.glob("*.links"))


def test_the_cache_drops_old_columns_that_no_layer_uses(trace, expected, index):
    answers(trace)
    [stored] = index.glob("*.scan")
    used = [path for path in index.glob("*.column") if path.name.encode() in stored.read_bytes()]
    strays = {"killed.1.column": 2 * HOUR_S, f"{stored.stem}.2.column": 9 * HOUR_S, "running.3.column": 60}
    for name, age_s in strays.items():
        path = index / name
        path.touch()
        os.utime(path, (time.time() - age_s,) * 2)
    for path in (stored, *used):
        os.utime(path, (time.time() - 5 * HOUR_S,) * 2)
    (index.parent / "size").unlink()
    cache_folder.trim(stored)
    assert [name for name in strays if (index / name).exists()] == ["running.3.column"]
    assert all(path.exists() for path in used)


def test_the_newest_layer_keeps_its_columns_whatever_the_cap(trace, expected, index, monkeypatch):
    monkeypatch.setenv("ETWNAV_CACHE_GB", "0")
    Model(Inputs.of(Request([trace]))).close()
    monkeypatch.setattr(scan_layer, "scan_file", lambda *_: pytest.fail("the index was not reused"))
    assert answers(trace) == expected
