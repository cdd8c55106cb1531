"""Events of level critical or error."""

from __future__ import annotations

from collections import Counter

import numpy as np

from decoders.base.arrays import Array, groups, spread
from navigator.base.units import counted
from navigator.graph.activity_names import CORRELATION
from navigator.model import Model
from navigator.query.columns.fields import field_text
from navigator.query.headlines import paths_by_rank
from navigator.report.finding import Evidence, Finding, Kind, NotCaptured, Subject
from navigator.report.phrases import quoted

ERRORS = "level in critical..error"
_LEVELS = (1, 2)
_SAMPLED_EVENTS = 200
_SHOWN_FIELDS = 3
_SHORT_CHARACTERS = 80


def error_types(model: Model) -> Array:
    """Networking-Correlation logs its Starts, Stops and transfers as critical, though they are no errors."""
    return np.array(
        [
            (kind.level or schema.level) in _LEVELS and kind.provider != CORRELATION
            for kind, schema in zip(model.timeline.types, model.payloads.schemas, strict=True)
        ]
    )


def find(subject: Subject) -> list[Finding]:
    """One for each provider."""
    model, timeline, schemas = subject.model, subject.model.timeline, subject.model.payloads.schemas
    has_level = np.array(
        [
            bool(kind.level or schema.level) and not schema.is_kernel
            for kind, schema in zip(timeline.types, schemas, strict=True)
        ]
    )
    if not has_level.any():
        raise NotCaptured("events with a level")
    if not subject.is_only_a_window:
        subject.need_selected(timeline.rows_of_types(has_level | error_types(model)), "events with a level")
    rows = timeline.rows_of_types(error_types(model))
    guids, provider_of_type = np.unique([schema.provider_guid for schema in schemas], return_inverse=True)
    found = []
    for provider, at in groups(provider_of_type[timeline.type[rows]]):
        if len(own := rows[at][subject.keeps(rows[at])]):
            text = subject.without_profiler(f"provider_guid == {guids[provider]} and {ERRORS}", rows[at])
            found.append(_finding(model, own, text))
    return sorted(found, key=lambda finding: -finding.count)


def _finding(model: Model, rows: Array, text: str) -> Finding:
    schema, count = model.payloads.schema(int(rows[0])), len(rows)
    sample = rows[spread(count, _SAMPLED_EVENTS)].tolist()
    gists = [(model.payloads.schema(row).name, _gist(model, row)) for row in sample]
    (name, gist), repeats = Counter(gists).most_common(1)[0]
    # .NET logs every exception at this level, as it is thrown.
    are_exceptions = "DotNETRuntime" in schema.provider_name and name.startswith("Exception")
    lead = (
        "It is"
        if count == 1
        else "All are"
        if repeats == count
        else "Most often"
        if repeats > 1
        else "The first is"
    )
    return Finding(
        KIND.name,
        f"{schema.provider_name or schema.provider_guid} logged {counted(count, 'error')}.",
        f"{lead} {name}{f': {quoted(gist)}' if gist else '.'}"
        + (" An exception is logged even if it is then caught." if are_exceptions else ""),
        Evidence(["events"], text, view="events", row=sample[gists.index((name, gist))]),
        count=count,
    )


def _gist(model: Model, row: int) -> str:
    """The event's message, or a field that holds one, or its most telling fields."""
    event = model.payloads.event(row)
    texts = [
        text for name, text in event.fields.items() if isinstance(text, str) and "message" in name.lower()
    ]
    if message := event.message or next(filter(None, texts), ""):
        return message
    paths = [
        path for path in paths_by_rank(model.payloads, int(model.timeline.type[row])) if path in event.fields
    ]
    values = [(path, field_text(model, row, path)) for path in paths]
    short = [(path, value) for path, value in values if 0 < len(value) <= _SHORT_CHARACTERS]
    return " ".join(f"{path}={value}" for path, value in (short or values)[:_SHOWN_FIELDS])


KIND = Kind("error", "error events", find, order=43)
