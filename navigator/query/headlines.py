"""What a span is about: the URL, file or address that one of its events gives."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

import numpy as np

from decoders.base.arrays import Array, ranges
from decoders.schemas.model import Field, Form
from decoders.schemas.telling import Telling, ranked_paths
from navigator.base.ownership import cached_on_owner
from navigator.graph import kinds
from navigator.index.payloads import Payloads
from navigator.model import Model
from navigator.query.columns.fields import field_text
from navigator.query.row_events import RowEvents
from navigator.system.io.paths import shown_path

_SEARCHED_EVENTS = 32


@cached_on_owner
def _ranked(_: Payloads) -> dict[int, dict[str, Telling]]:
    return {}


def paths_by_rank(payloads: Payloads, type_number: int) -> dict[str, Telling]:
    known = _ranked(payloads)
    if type_number not in known:
        known[type_number] = ranked_paths(payloads.schemas[type_number])
    return known[type_number]


def merged_summary(payloads: Payloads, values: Mapping[str, Any]) -> str:
    """The fields of several events in one line: the telling ones first, and values by their names."""
    known, texts = _by_field_name(payloads), []
    for name in sorted(values, key=lambda name: known.get(name, (Telling.ORDINARY, None))[0]):
        field, value = known.get(name, (None, None))[1], values[name]
        reading = field and field.names and type(value) is int and field.names.reading(value, field.size)
        texts.append(f"{name}={reading or value}")
    return " ".join(texts)


@cached_on_owner
def _by_field_name(payloads: Payloads) -> dict[str, tuple[Telling, Field | None]]:
    """Each name's best rank, and its field unless event types name its values in different ways."""
    known: dict[str, tuple[Telling, Field | None]] = {}
    for number, schema in enumerate(payloads.schemas):
        for path, rank in paths_by_rank(payloads, number).items():
            field = schema.paths[path][-1]
            best, other = known.get(path, (rank, field))
            is_alike = other is not None and _value_names(other) == _value_names(field)
            known[path] = min(best, rank), field if is_alike else None
    return known


def _value_names(field: Field) -> Mapping[int, str] | None:
    return field.names.names if field.names else None


def headline(model: Model, row: int) -> tuple[str, str] | None:
    """The name and value of an event's URL, file, host, method or remote address and port."""
    fields, schema = model.payloads.event(row).fields, model.payloads.schema(row)
    ranks = paths_by_rank(model.payloads, int(model.timeline.type[row]))
    forms = {
        path: schema.paths[path][-1].form
        for path, rank in ranks.items()
        if rank <= Telling.REMOTE_END and path in fields
    }
    ports = [path for path, form in forms.items() if form is Form.PORT]
    for path, form in forms.items():
        if form is not Form.PORT and (text := field_text(model, row, path)):
            # With several addresses or ports, nothing says which go together.
            if form is Form.IP and len(ports) == 1 and list(forms.values()).count(Form.IP) == 1:
                text = f"{f'[{text}]' if ':' in text else text}:{fields[ports[0]]}"
            if path == "MethodName" and fields.get("MethodNamespace"):
                text = f"{fields['MethodNamespace']}.{text}"
            return path, shown_path(model, row, text)
    return None


def headline_events(model: Model, rows: RowEvents) -> Array:
    """For each span, the event that says what it is about, or -1.

    Its own Start and Stop come first. An event between them counts only if it is surely part of the span.
    """
    timeline, numbers = model.timeline, np.arange(len(rows))
    is_whole = (rows.start >= 0) & (rows.stop >= 0)
    end = np.where(is_whole, np.minimum(rows.end, rows.first + _SEARCHED_EVENTS), rows.first)
    around, inner = np.repeat(numbers, end - rows.first), model.graph.members[ranges(rows.first, end)]
    providers = np.unique([kind.provider for kind in timeline.types], return_inverse=True)[1]
    is_half = np.isin([kind.opcode for kind in timeline.types], (kinds.START, kinds.STOP))
    inner_type = timeline.type[inner]
    belongs = (providers[inner_type] == providers[timeline.type[rows.start[around]]]) & ~is_half[inner_type]

    owners, events = np.r_[numbers, numbers, around[belongs]], np.r_[rows.start, rows.stop, inner[belongs]]
    is_inner = np.arange(len(events)) >= 2 * len(rows)
    owners, events, is_inner = (each[events >= 0] for each in (owners, events, is_inner))
    types, at = np.unique(timeline.type[events], return_inverse=True)
    best = [
        min(paths_by_rank(model.payloads, kind).values(), default=Telling.OPAQUE) for kind in types.tolist()
    ]
    ranks = np.array(best, np.int64)[at]
    # An address says less than any URL or file. Of repeated assignments the last stays.
    order = np.lexsort((events, ranks, is_inner, ranks == Telling.REMOTE_END))[::-1]
    order = order[ranks[order] <= Telling.REMOTE_END]
    found = np.full(len(rows), -1)
    found[owners[order]] = events[order]
    return found


def headlines(model: Model, rows: RowEvents) -> list[tuple[str, str] | None]:
    return [headline(model, row) if row >= 0 else None for row in headline_events(model, rows).tolist()]
