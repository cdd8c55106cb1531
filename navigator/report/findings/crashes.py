"""Processes whose exit status is that of a fatal exception."""

from __future__ import annotations

from collections import defaultdict

from decoders.schemas.status import STATUS_NAMES
from navigator.report.finding import Evidence, Finding, Kind, NotCaptured, Subject
from navigator.report.phrases import moment, times

_FATAL = (
    *("ACCESS_VIOLATION", "IN_PAGE_ERROR", "ILLEGAL_INSTRUCTION", "PRIVILEGED_INSTRUCTION"),
    *("INTEGER_DIVIDE_BY_ZERO", "STACK_OVERFLOW", "STACK_BUFFER_OVERRUN", "HEAP_CORRUPTION"),
    *("FAIL_FAST_EXCEPTION", "FATAL_USER_CALLBACK_EXCEPTION", "BREAKPOINT", "ASSERTION_FAILURE"),
    *("DLL_NOT_FOUND", "DLL_INIT_FAILED", "ENTRYPOINT_NOT_FOUND"),
)
"""Any other status may be a program's own answer, or come from Ctrl+C or from being ended."""
_FILTERED_EVENTS = 20


def find(subject: Subject) -> list[Finding]:
    """One for each program and status."""
    payloads = subject.model.payloads
    records = payloads.types_where(lambda schema: schema.is_kernel and "ExitStatus" in schema.paths)
    if not records.any():
        raise NotCaptured("process events")
    stops = payloads.types_where(lambda schema: schema.is_kernel and schema.name == "Process/Stop")
    subject.need_selected(
        subject.model.timeline.rows_of_types(stops if stops.any() else records), "process exits"
    )
    crashes: dict[tuple[str, str], list[int]] = defaultdict(list)
    for row in subject.rows_of_types(stops).tolist():
        fields = payloads.event(row).fields
        status = STATUS_NAMES["ntstatus"].reading(fields.get("ExitStatus", 0), 4) or ""
        if status.removeprefix("STATUS_") in _FATAL:
            crashes[fields.get("ImageFileName") or "A process", status].append(row)
    time_ns = subject.model.timeline.time_ns
    return [
        Finding(
            KIND.name,
            f"{name} crashed{f' {times(len(rows))}' if rows[1:] else ''} with {status}.",
            f"That is its exit status{', first' if rows[1:] else ''} at {moment(int(time_ns[rows[0]]))}.",
            Evidence(
                ["events"],
                f"index in ({', '.join(map(str, rows[:_FILTERED_EVENTS]))})",
                "events",
                row=rows[0],
            ),
            count=len(rows),
        )
        for (name, status), rows in sorted(crashes.items(), key=lambda crash: -len(crash[1]))
    ]


KIND = Kind("crash", "crashes", find, order=40)
