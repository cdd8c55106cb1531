"""The work of the tool that captured a trace, which says nothing about what was traced."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from decoders.base.arrays import Array, distinct
from decoders.etl.layout import NO_ID
from navigator.base.ownership import cached_on_owner
from navigator.model import Model
from navigator.query import select
from navigator.query.syntax import quote

_PROGRAMS = (
    *("xperf", "wpr", "wprui", "uiforetw", "tracelog", "logman", "pktmon", "standardcollector.service"),
    *("perfview", "perfview64", "perfviewcollect"),
)
_SIGNATURES = ("PerfView", "Microsoft-Windows-Performance-Recorder-Control")
"""Providers that only a profiler's process logs."""
_RUNDOWN = "Microsoft-Windows-DotNETRuntimeRundown"
"""The traced processes log this when a profiler asks them to."""
PROFILER_PROVIDERS = (*_SIGNATURES, _RUNDOWN)


@dataclass(frozen=True)
class Profiler:
    names: list[str]
    """Of its programs and providers that the trace has."""
    others: str
    """The filter for all events but the profiler's. Empty if there are none."""
    events: Array | None
    """The mask of its events, or None for none."""
    rundown_rows: Array


def is_profiler(process_name: str) -> bool:
    return process_name.casefold().removesuffix(".exe") in _PROGRAMS


def is_trace_file(path: str) -> bool:
    return path.casefold().endswith((".etl", ".etl.zip", ".etlx"))


@cached_on_owner
def profiler_of(model: Model) -> Profiler:
    timeline, payloads = model.timeline, model.payloads
    programs = list(filter(is_profiler, model.inventory.process_names))
    providers = sorted({schema.provider_name for schema in payloads.schemas} & set(PROFILER_PROVIDERS))
    signed = timeline.rows_of_types(payloads.types_where(lambda schema: schema.provider_name in _SIGNATURES))
    # Without process records, only its own events tell which process the profiler is.
    pids = distinct(timeline.pid[signed[model.inventory.process(signed) < 0]])
    values = {"process": programs, "provider": providers, "pid": pids[(pids > 4) & (pids != NO_ID)].tolist()}
    own = " or ".join(f"{name} in ({', '.join(map(quote, each))})" for name, each in values.items() if each)
    return Profiler(
        programs or [name for name in providers if name != _RUNDOWN],
        f"not ({own})" if own else "",
        select(model, own) if own else None,
        timeline.rows_of_types(payloads.types_where(lambda schema: schema.provider_name == _RUNDOWN)).astype(
            np.int32
        ),
    )
