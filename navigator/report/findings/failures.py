"""Operations that ended with a failure status, though their events have no error level."""

from __future__ import annotations

import re
from collections import defaultdict
from collections.abc import Iterator

import numpy as np

from decoders.base.arrays import Array, distinct
from decoders.schemas.model import EventSchema
from decoders.schemas.status import STATUS_NAMES
from navigator.query.syntax import quote, quote_name
from navigator.report.finding import Evidence, Finding, Kind, NotCaptured, Subject
from navigator.report.findings.errors import error_types
from navigator.report.phrases import listed, times

_FIRST_FAILURE = {"ntstatus": 0xC000_0000, "ndis_status": 0xC000_0000, "hresult": 0x8000_0000}
_HTTP = "http"
_ROUTINE = re.compile(
    r"CANCEL|ABORT|PENDING|BUFFER|MORE_|NOT_FOUND|NO_SUCH|NOT_SUPPORTED|NOTIMPL|NOT_IMPLEMENTED|NOINTERFACE"
    r"|END_OF_FILE|EOF|COLLISION|ALREADY_EXISTS"
)
"""Codes with which working software answers a probe, or ends what is no longer wanted."""
_FILTERED_CODES = 20


def status_fields(schema: EventSchema) -> Iterator[tuple[str, str]]:
    """Paths, each with its list of codes. Windows' own providers log failures as a matter of course."""
    if schema.provider_name == "Microsoft-Windows-HttpService":
        # Several events repeat a response's status, but only the application's answer has its request too.
        if {"StatusCode", "RequestId"} <= schema.paths.keys():
            yield "StatusCode", _HTTP
    elif not schema.is_kernel and not schema.provider_name.startswith(
        ("Microsoft-Windows-", "Microsoft.Windows.")
    ):
        for path, chain in schema.paths.items():
            if len(chain) == 1 and chain[0].can_count and chain[0].size == 4:
                yield from ((path, hint) for hint in _FIRST_FAILURE if chain[0].names is STATUS_NAMES[hint])


def find(subject: Subject) -> list[Finding]:
    """One for each field of each event name."""
    model, schemas, is_error = subject.model, subject.model.payloads.schemas, error_types(subject.model)
    types: dict[tuple[str, str, str, str], list[int]] = defaultdict(list)
    for number, schema in enumerate(schemas):
        for path, hint in () if is_error[number] else status_fields(schema):
            types[schema.provider_guid, schema.name, path, hint].append(number)
    if not types:
        raise NotCaptured("status fields")
    if not subject.is_only_a_window:
        has_status = np.isin(np.arange(len(schemas)), [number for each in types.values() for number in each])
        subject.need_selected(model.timeline.rows_of_types(has_status), "status fields")
    found = []
    for (guid, name, path, hint), numbers in types.items():
        candidates = model.timeline.rows_of_types(np.isin(np.arange(len(schemas)), numbers))
        rows = candidates[subject.keeps(candidates)]
        values = model.payloads.values(path, rows, subject.selection.progress)
        logged = values.fill_null(0).cast(int).to_numpy() if len(rows) else rows
        if not len(failed := failed_positions(logged, hint)):
            continue
        codes, counts = np.unique(logged[failed], return_counts=True)
        codes = codes[np.argsort(-counts, kind="stable")].tolist()
        names = [code_text(code, hint) for code in codes]
        words = [each if each.isidentifier() else str(code) for code, each in zip(codes, names, strict=True)]
        field = quote_name(f"fields.{path}")
        text = f"provider_guid == {guid} and name == {quote(name)} and {field}"
        text += f" in ({', '.join(words[:_FILTERED_CODES])})"
        what = "HTTP requests" if hint == _HTTP else name
        found.append(
            Finding(
                KIND.name,
                f"{what} failed {times(len(failed))} in {len(rows):,}, with {listed(names, 2)}.",
                "",
                Evidence(
                    ["events"], subject.without_profiler(text, candidates), "events", row=int(rows[failed[0]])
                ),
                count=len(failed),
            )
        )
    return sorted(found, key=lambda finding: -finding.count)


def failed_positions(logged: Array, hint: str) -> Array:
    """The positions of the failures."""
    if hint == _HTTP:
        return np.flatnonzero((logged >= 500) & (logged < 600))
    at = np.flatnonzero(logged & 0xFFFF_FFFF >= _FIRST_FAILURE[hint])
    routine = [code for code in distinct(logged[at]).tolist() if _ROUTINE.search(code_text(code, hint))]
    return at[~np.isin(logged[at], routine)]


def code_text(code: int, hint: str) -> str:
    return f"status {code}" if hint == _HTTP else STATUS_NAMES[hint].reading(code, 4) or str(code)


KIND = Kind("failure", "failure statuses", find, order=42)
