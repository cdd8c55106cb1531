"""Seeded mutations of traces, archives and filters. Each gives a result or a message, never a traceback.

ETWNAV_FUZZ_SEEDS=100-5000 runs those seeds in place of the few that every run takes.
"""

import gzip
import os
import random
from functools import partial

import pytest

from decoders.base.errors import EtwnavError
from decoders.etl import encode
from navigator.export import FORMATS, export
from navigator.notes.marks import Notebook
from navigator.query import FilterError, Selection, complete, select, select_activities, select_spans
from navigator.report.formats import report_text
from navigator.report.info import info
from navigator.report.overview import overview
from navigator.tables import Takes, all_tables, ask
from navigator.tables.shared.chain import chain, node_table
from tests.files.samples import zipped
from tests.support.builder import TraceBuilder
from tests.support.graphs import opened

FIRST, LAST = map(int, os.environ.get("ETWNAV_FUZZ_SEEDS", "0-11").split("-"))
SEEDS = range(FIRST, LAST + 1)
SEEDS_THAT_ONCE_FAILED = [244, 389]

DRIVER = 0xFFFF800000000000
PKTMON = "4d4f80d9-c8bd-4d73-bb5b-19c90402c5ac"
EXTREMES = [0, 1, 0x7F, 0x80, 0xFF, 0xFFFF, 2**31, 2**32 - 1, 2**62, 2**63 - 1, 2**63, 2**64 - 1]
FILTERS = [
    'keyword & 0x4 and cpu in 0..3 or name ~ "^Tx" and Length > 1000',
    "opcode == start and duration > 1.5us and not process == app.exe",
    "time in 1us..2.5ms and level in (error, 4) and pid != 4 and module == nic.sys",
    "activity == {00000001-0000-0000-0000-000000000000} or activity.high == 0xFFFFB70F3C5A1000",
    "'access denied' or message ~ 'a|b' or fields.Slots == 3 or Ratio <= 0.5 or tcp.port == 443",
    "name == TxPacket and effects(causes(index == 9, 2)) || chain(related)",
    "utc >= 2024-12-30T02:40:00.25Z && activity == dpc@12 && ip.addr == 10.0.0.1 && `Text` = x",
]


def sample(path, compress, pointer_size=8):
    """Every record type, and everything that links."""
    builder = TraceBuilder(cpus=2, pointer_size=pointer_size)
    base = DRIVER if pointer_size == 8 else 0x80000000
    builder.image(0, "nic.sys", base, 0x1000).process(0, 40, "app.exe").thread(0, 40, 8)
    for n in range(1, 4):
        at = n * 10_000
        builder.event(
            at, "TxPacket", 1, n, Length=1514, Slots=[1, 2, 3], Text="x", Ratio=0.5, stack=[base + 4]
        )
        builder.event(at + 150, "TxInterrupt", 0, 100 + n, cpu=1, level=2).isr(
            at + 100, at + 200, base + 16, cpu=1
        )
        builder.event(at + 300 * n + 20, "TxPacket", 2, n, 100 + n, cpu=1).dpc(
            at + 300, at + 999, base + 32, cpu=1
        )
        builder.ready(at + 950, 8, cpu=1, from_dpc=True).cswitch(at + 1100, 8, 0).cswitch(at + 1900, 0, 8)
        builder.sample(at + 1200, base + 64).stack(at + 1200, [base + 64, base + 128])
    builder.raw(50, 0, encode.classic_record(builder.ticks(50), 7, 1, b"abc", instance=(1, 2, 7)))
    builder.raw(60, 0, encode.wpp_record(builder.ticks(60), 10, b"abcd", guid=7, thread=(8, 40)))
    frame = bytes.fromhex("0100000000000000 0100 0100 0300 0100 0500 0100 0000 03000000 04000e00 3600 3600")
    frame += (
        bytes(12) + bytes.fromhex("0800 45000028 00000000 40060000 0a000001 0a000002 01bb1000") + bytes(16)
    )
    builder.manifest_event(70, PKTMON, 160, frame).manifest_event(80, PKTMON, 170, frame)
    return builder.write(path, compress=compress, buffer_size=2048)


def mutated(data, rng):
    data = bytearray(data)
    used = [at for at, byte in enumerate(data) if byte != 0xFF]
    for _ in range(rng.choice([1, 4, 12, 40])):
        at, width = rng.choice(used[: rng.choice([400, len(used), len(used)])]), rng.choice([1, 2, 4, 8])
        at -= at % width
        match rng.randrange(4):
            case 0:
                data[at] ^= 1 << rng.randrange(8)
            case 1:
                other = rng.choice(used) // 8 * 8
                data[at : at + width] = data[other : other + width].ljust(width)
            case _:
                data[at : at + width] = rng.choice(EXTREMES).to_bytes(8, "little")[:width]
    return data[: rng.randrange(len(data))] if rng.random() < 0.1 else data


def questions(model, rng):
    """Every table, with each of its choices; and the parameters that no declaration can suggest."""
    for table in all_tables().values():
        required = {}
        if any(parameter.takes is Takes.ACTIVITY for parameter in table.parameters):
            if not len(model.graph):
                continue
            required["activity"] = model.names.id(rng.randrange(len(model.graph)))
        yield ask(table.name, **required)
        for parameter in table.parameters:
            yield from (ask(table.name, **required, **{parameter.name: each}) for each in parameter.choices)
    for rows in ("events", "spans", "activities"):
        yield ask("group", by="name,process,module,time/1us", of="duration", rows=rows, sort="-count")
    yield ask("gaps", over=1000, longest=3)


def read_everything(model, text, rng, folder):
    """A trace that opens is not refused later on. Returns the names of the tables that had rows."""
    selection, with_rows = Selection(model, text), set()
    for question in questions(model, rng):
        rows = question.answer(
            selection if text or not question.table.needs_filter else Selection(model, "index < 25")
        )
        assert len(rows.frame(rows.columns)) == len(rows)
        for row in rng.sample(range(len(rows)), min(len(rows), 2)):
            behind = rows.events(row)
            assert not rows.event_count or rows.frame()[rows.event_count][row] == len(behind), question.words
            with_rows.add(question.table.name)
        for write in question.table.text_formats.values():
            assert any(write(selection))
    assert len(ask("events").answer(selection)) == len(selection.rows)
    assert info(model)["events"] == len(model.timeline)
    assert model.title in report_text(selection)
    assert overview(selection).failures == []
    for node in rng.sample(range(len(model.graph)), min(len(model.graph), 2)):
        assert model.names.id(node) in node_table(model, chain(model, node).nodes)["id"]
    # These may find that what they need is damaged.
    attempt(lambda: ask("events", expand="Slots").answer(selection).frame())
    attempt(lambda: export(model, selection.events, folder / f"out{rng.choice(list(FORMATS))}"))
    attempt(lambda: Notebook(model).set_mark(len(model.timeline) - 1))
    return with_rows


def attempt(work):
    try:
        return work()
    except EtwnavError as error:
        assert str(error)
        return None


def test_the_sound_sample_fills_the_tables(tmp_path):
    model = opened(sample(tmp_path / "a.etl", compress=False))
    assert len(read_everything(model, "", random.Random(0), tmp_path)) >= 17


def test_most_mutated_traces_open_with_most_of_their_events(tmp_path):
    sound = sample(tmp_path / "sound.etl", compress=False)
    counts = []
    for seed in range(40):
        (path := tmp_path / f"{seed}.etl").write_bytes(mutated(sound.read_bytes(), random.Random(seed)))
        model = attempt(partial(opened, path))
        counts.append(len(model.timeline) if model else 0)
    assert sum(count > len(opened(sound).timeline) / 2 for count in counts) >= 25


@pytest.mark.parametrize("seed", sorted({*SEEDS, *SEEDS_THAT_ONCE_FAILED}))
def test_mutated_traces(tmp_path, seed):
    rng = random.Random(seed)
    paths = [sample(tmp_path / "a.etl", compress=seed % 4 == 1, pointer_size=4 if seed % 5 == 2 else 8)]
    paths[0].write_bytes(mutated(paths[0].read_bytes(), rng))
    if seed % 4 == 3:
        paths.append(sample(tmp_path / "sound.etl", compress=False))
    if (model := attempt(lambda: opened(*paths))) is None:
        return
    time_ns = model.timeline.time_ns
    assert (time_ns[1:] >= time_ns[:-1]).all()
    text = rng.choice(["", "name == TxPacket and index < 25", *FILTERS])
    hows = (select, select_spans, select_activities)
    is_usable = attempt(lambda: [how(model, text) for how in hows])  # A field that it names may be gone.
    assert "events" in read_everything(model, "", rng, tmp_path)
    if is_usable:
        read_everything(model, text, rng, tmp_path)


@pytest.mark.parametrize(
    "pack", [gzip.compress, lambda data: zipped({"a.etl": data, "é/b.etl": data})], ids=["gzip", "zip"]
)
def test_mutated_archives(tmp_path, pack):
    packed = pack(sample(tmp_path / "a.etl", compress=False).read_bytes())
    (path := tmp_path / "sound").write_bytes(packed)
    sound_types = set(opened(path).timeline.types)
    assert len(sound_types) > 10
    for seed in SEEDS:
        rng = random.Random(seed)
        # A zip's directory is at its end.
        data = mutated(packed[::-1], rng)[::-1] if seed % 2 else mutated(packed, rng)
        (path := tmp_path / f"{seed}").write_bytes(data)
        if (model := attempt(partial(opened, path))) and not model.problems:
            assert set(model.timeline.types) == sound_types, seed


def test_mutated_filters(tmp_path):
    model = opened(sample(tmp_path / "a.etl", compress=False))
    assert all(len(select(model, text)) == len(model.timeline) for text in FILTERS if "@" not in text)
    words = [word for text in FILTERS for word in text.split()] + list("()[],\"'`~&!<>-#@\\\0²٣\ud800")
    words += ["..", "9" * 5000, "-1", "1e999", "nan", "0x", "1e-999s", "(" * 3000, "not " * 3000, str(2**64)]
    seeds, accepted = range(FIRST * 20, LAST * 20 + 20), 0
    for seed in seeds:
        rng = random.Random(seed)
        parts = rng.choice(FILTERS).split()
        for _ in range(rng.choice([1, 1, 2])):
            at, word = rng.randrange(len(parts)), rng.choice(words)
            cut = rng.randrange(len(parts[at]) + 1)
            parts[at] = rng.choice([word, word, parts[at][:cut] + word + parts[at][cut:], parts[at][:cut]])
        text = " ".join(parts)
        complete(model, text[: rng.randrange(len(text) + 1)])
        try:
            selected = select(model, text)
        except FilterError as error:
            assert 0 <= error.position <= len(text), seed
        else:
            assert (selected.dtype, len(selected)) == (bool, len(model.timeline)), seed
            accepted += 1
    assert 0.05 < accepted / len(seeds) < 0.95
