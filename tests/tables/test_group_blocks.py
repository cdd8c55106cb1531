"""`group` reads events in blocks and folds what it finds. The rows must not depend on where blocks end."""

import errno
import mmap
import os
import random
import tempfile
from collections import defaultdict

import numpy as np
import pytest

from navigator.base import scratch
from navigator.query import Selection
from navigator.query.columns import column_named, span_starts
from navigator.tables import ask
from navigator.tables.shared import group_numbers, group_statistics, grouping
from tests.support.builder import TraceBuilder
from tests.support.graphs import opened


@pytest.fixture(scope="module")
def model(tmp_path_factory):
    """`Wide` needs 65 bits, `Late` is text in the last event alone, and many spans are long."""
    rng, builder = random.Random(1), TraceBuilder()
    for number in range(1, 81):
        time_ns = 1000 * number
        fields = {
            "Queue": rng.randrange(3),
            "Size": rng.choice((-5, 0, 7, rng.getrandbits(62))),
            "Share": rng.randrange(-40, 40) / 8,
            "Wide": rng.choice((-1, -(2**63), 2**64 - 1, 2**63 + number, number)),
            "Slots": [rng.randrange(9) for _ in range(rng.randrange(4))],
            "Late": number % 2,
        }
        builder.event(time_ns, "Job", 1, number, cpu=rng.randrange(2), **fields)
        builder.event(time_ns + rng.choice((100, 300, 40_100)), "Job", 2, number, cpu=rng.randrange(2))
    builder.event(200_000, "Note", Late="one")
    return opened(builder.write(tmp_path_factory.mktemp("group") / "t.etl"))


@pytest.fixture(params=[False, True], ids=["whole", "in blocks"])
def blocks(request, monkeypatch):
    if request.param:
        monkeypatch.setattr(grouping, "_BLOCK_ROWS", 56)
        monkeypatch.setattr(grouping, "_ROWS_PER_TYPE", 0)
        monkeypatch.setattr(group_numbers, "_FOLDED_KEYS", 2)
        monkeypatch.setattr(group_statistics, "_BATCH_VALUES", 16)
        monkeypatch.setattr(scratch, "_LEAST_FILE_BYTES", 64)


def plain_groups(model, rows, by, of):
    """By keys: the events, and the values to sum."""
    keys = zip(*(column_named(model, name).values(model, rows).to_list() for name in by), strict=True)
    values = column_named(model, of).values(model, rows).to_list()
    owners = span_starts(model, rows) if of == "duration" else rows
    events, by_owner = defaultdict(list), defaultdict(dict)
    for row, key, owner, value in zip(rows.tolist(), keys, owners.tolist(), values, strict=True):
        events[key].append(row)
        by_owner[key].setdefault(
            owner, [] if value is None else value if isinstance(value, list) else [value]
        )
    return {
        key: (own, [item for items in by_owner[key].values() for item in items])
        for key, own in events.items()
    }


def plain_statistics(values):
    if not values:
        return (None,) * 6
    ordered = sorted(values)
    ranked = [ordered[-(-len(values) * percent // 100) - 1] for percent in (50, 90, 99)]
    return (sum(values), ordered[0], *ranked, ordered[-1])


@pytest.mark.usefixtures("blocks")
@pytest.mark.parametrize("text", ["", "name == Job and index != 30", "index < 0"])
@pytest.mark.parametrize(
    ("by", "of"),
    [
        ("cpu", "duration"),
        ("Queue,cpu", "duration"),
        ("cpu", "Wide"),
        ("Wide", "Size"),
        ("Late,name", "Share"),
        ("Queue", "Slots"),
        ("Size,cpu", "time"),
    ],
)
def test_groups_are_those_of_plain_python(model, text, by, of):
    selection = Selection(model, text)
    expected = plain_groups(model, selection.rows, by.split(","), of)
    table = ask("group", by=by, of=of).answer(selection)
    rows, width = table.frame().rows(), by.count(",") + 1
    found = {row[:width]: (row[width:], table.events(at).tolist()) for at, row in enumerate(rows)}
    assert len(rows) == len(expected)
    assert found == {
        key: ((len(events), *plain_statistics(values)), events) for key, (events, values) in expected.items()
    }
    assert [row[width] for row in rows] == sorted((row[width] for row in rows), reverse=True)


@pytest.mark.usefixtures("blocks")
def test_numbers_that_become_text_are_noted_once(model):
    selection = Selection(model)
    keys = ask("group", by="Late").answer(selection).frame()["Late"].to_list()
    assert keys == [None, "0", "1", "one"]
    assert [note.partition(",")[0] for note in selection.notes] == [
        "Late differs in type from one event to another"
    ]


def is_mapped(array):
    return isinstance(getattr(array.base, "obj", array.base), mmap.mmap)


@pytest.mark.parametrize("can_allocate", [True, False])
def test_a_large_scratch_array_is_a_file_with_no_name(tmp_path, monkeypatch, can_allocate):
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path))
    if not can_allocate:
        monkeypatch.delattr(os, "posix_fallocate", raising=False)
    array = scratch.scratch_array(1_000_001, np.int32)
    array[:] = 3
    assert is_mapped(array)
    assert array.sum() == 3_000_003
    del array
    assert not list(tmp_path.iterdir())


def test_a_scratch_array_lives_in_memory_when_the_disk_is_full(monkeypatch):
    def full(*_):
        raise OSError(errno.ENOSPC, "No space left on device")

    monkeypatch.setattr(os, "posix_fallocate", full, raising=False)
    array = scratch.scratch_array(1_000_000, np.int32)
    assert (len(array), is_mapped(array)) == (1_000_000, False)
