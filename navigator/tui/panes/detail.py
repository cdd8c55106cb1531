"""Everything about one event: its fields first, then its links, its header and its stack."""

from __future__ import annotations

from collections.abc import Iterator

import numpy as np

from decoders.base.errors import EtwnavError
from decoders.etl.layout import NO_ID
from decoders.schemas.guessing import guessed_texts
from decoders.schemas.model import GUESSED_SCHEMA, UNKNOWN_VERSION, opcode_name
from navigator.graph import kinds
from navigator.graph.packets import is_assumed_packet
from navigator.model import Model
from navigator.query.columns import COLUMNS, span_at
from navigator.query.columns.activity import linked_activity
from navigator.query.columns.event_type import LEVELS
from navigator.query.columns.fields import field_text
from navigator.query.columns.lookup import field_column
from navigator.system.packets.texts import sighting_text
from navigator.system.stacks.join import stack_of
from navigator.tui import words
from navigator.tui.network.entries import connection_entries, header_entries
from navigator.tui.text import DIM, IDENTITY, KERNEL, WARNING
from navigator.tui.widgets.entry_list import Entry, EntryList

_HEX_BYTES_PER_LINE = 8
_DOUBTS = {
    GUESSED_SCHEMA: "Its process logged no manifest, and those of the others differ",
    UNKNOWN_VERSION: "It is read with the layout of another version",
}


class DetailPane(EntryList):
    def describe(self, model: Model, row: int) -> None:
        schema, (labels, label_of_type) = model.payloads.schema(row), model.payloads.labels
        label = labels[label_of_type[model.timeline.type[row]]]
        self.caption = [(label, ""), (f"  {schema.provider_name}  event {model.timeline.index_of(row)}", DIM)]
        try:
            self.show([entry for part in (_payload, _links, _header, _stack) for entry in part(model, row)])
        except EtwnavError as error:
            self.clear(str(error))


def _payload(model: Model, row: int) -> Iterator[Entry]:
    event, schema = model.payloads.event(row), model.payloads.schema(row)
    if schema.source is None:
        advice = model.payloads.catalog.advice(model.timeline.types[model.timeline.type[row]])
        yield Entry("undecoded", advice, WARNING)
    if event.fault:
        text = _DOUBTS.get(event.fault, "The payload does not fit its schema")
        yield Entry("fault", f"{text}: {event.fault}", WARNING)
    if sighting := sighting_text(model, row):
        yield Entry("packet", sighting)
        yield from header_entries(model, row)
    if event.message:
        yield Entry("message", event.message.replace("\r\n", "\n").strip())
    for path, chain in schema.paths.items():
        if chain[0].name in event.fields:
            column, text = field_column(path), field_text(model, row, path, full=True)
            yield Entry(path, text, clause=column.clause_at(model, row), column=column.spelling(model))
    for text in guessed_texts(event.rest):
        yield Entry("~text, a guess", text)
    for at in range(0, len(event.rest), _HEX_BYTES_PER_LINE):
        part = event.rest[at : at + _HEX_BYTES_PER_LINE]
        characters = "".join(chr(byte) if 32 < byte < 127 else "." for byte in part)
        label = f"+{at:#x}" if at else "rest" if schema.source else "payload"
        yield Entry(label, f"{part.hex(' '):{3 * _HEX_BYTES_PER_LINE}} {characters}")


def _entry(model: Model, row: int, name: str, text: str | None = None, style: str = "") -> Entry:
    """An entry that has a column of its own, and filters as that does."""
    column = COLUMNS[name]
    text = column.text(model, row) if text is None else text
    return Entry(name.replace("_", " "), text, style, column.clause_at(model, row), column.spelling(model))


def _links(model: Model, row: int) -> Iterator[Entry]:
    graph, timeline = model.graph, model.timeline
    if (node := int(graph.node_of[row])) >= 0:
        text = model.names.title(node)
        if graph.kind[node] == kinds.ACTIVITY:
            text += f"  {model.names.id(node)}"
        elif is_assumed_packet(graph, node):
            text += "  ~joined by content"
        yield _entry(model, row, "activity", text, IDENTITY if graph.is_logged(node) else KERNEL)
    linked, related = linked_activity(model, row), int(timeline.related[row])
    if linked and graph.id[linked[0]] != related:
        # The event opens the activity that it logs as related, and so stands in that one.
        role = "cause" if linked[1] else "effect"
        text = f"{role} {model.names.short(linked[0])}  {model.names.id(linked[0])}"
        yield Entry("logged in", text, IDENTITY, words.activity_clause(model, linked[0]))
    elif related >= 0:
        role = "no activity" if not linked else "cause" if linked[1] else "effect"
        text = f"{role} {model.names.short_id(related)}  {model.names.guid(related)}"
        yield _entry(model, row, "related", text, IDENTITY)
    yield from connection_entries(model, row)
    if duration := COLUMNS["duration"].text(model, row):
        yield _entry(model, row, "duration", duration)
    span = span_at(model, row)
    if span >= 0 and graph.spans.duration_ns[span] >= 0 and graph.spans.is_assumed(np.array([span]))[0]:
        yield Entry("paired by", f"{graph.spans.paired_by[graph.spans.way[span]]} (assumed)")
    if context := COLUMNS["ran_in"].text(model, row):
        yield _entry(model, row, "ran_in", context, KERNEL)


def _header(model: Model, row: int) -> Iterator[Entry]:
    timeline, number = model.timeline, model.timeline.type[row]
    header, schema = timeline.types[number], model.payloads.schemas[number]
    if timeline.pid[row] != NO_ID:
        name = model.inventory.process_name(row)
        yield _entry(
            model, row, "process", f"{name} ({timeline.pid[row]})" if name else str(timeline.pid[row])
        )
    if timeline.tid[row] != NO_ID:
        yield _entry(model, row, "tid", f"{timeline.tid[row]} {model.inventory.thread_name(row) or ''}")
    yield _entry(model, row, "cpu")
    keywords, level = header.keywords or schema.keywords, header.level or schema.level
    if header.kind == "event" or keywords:
        names = [name for name, bits in model.keyword_names[number].items() if bits & keywords]
        yield _entry(model, row, "keyword", " ".join([hex(keywords), *names]))
    if header.kind != "kernel":
        level_name = next((name for name, value in LEVELS.items() if value == level), "")
        yield _entry(model, row, "level", f"{level} {level_name}")
    opcode = schema.opcode_name or opcode_name(header.opcode)
    yield _entry(model, row, "opcode", opcode if opcode.isdecimal() else f"{header.opcode} {opcode}")
    yield _entry(model, row, "id", f"{header.id}, version {header.version}")
    yield _entry(model, row, "time", f"{words.time_text(model, timeline.time_ns[row])} s")
    yield _entry(model, row, "utc")
    yield _entry(
        model, row, "provider", "  ".join(dict.fromkeys([schema.provider_name, schema.provider_guid]))
    )
    if schema.source:
        yield Entry("schema", schema.source)
    if len(timeline.files) > 1:
        yield _entry(model, row, "file", COLUMNS["file"].value(model, row))
    if timeline.machines > 1:
        yield _entry(model, row, "machine")
    for name, value in timeline.record(row).extras.items():
        yield Entry(name, str(value))


def _stack(model: Model, row: int) -> Iterator[Entry]:
    if addresses := stack_of(model, row):
        for depth, text in enumerate(model.addresses.texts(addresses, row)):
            yield Entry("" if depth else "stack", text)
