"""The facts of a trace, and all that is wrong with it."""

from __future__ import annotations

from collections import defaultdict
from typing import Any

import numpy as np

from decoders.base.arrays import counts_of
from decoders.schemas.values import filetime_text
from navigator.base.progress import Progress, beside, silent
from navigator.graph import kinds
from navigator.index.coverage import cpu_coverage
from navigator.model import Model
from navigator.report.problems import Audit, audit, problem_records
from navigator.system.capture import missing_capture

_MANY_GUIDS = ("Windows Kernel", "KernelTraceControl")


def info(model: Model, progress: Progress = silent) -> dict[str, Any]:
    """`activities` and `links` count what was logged or ruled; the kernel's have keys of their own.

    The first call on a trace reads every payload that could be faulty; the result is kept with the index.
    """
    # Linking keeps about one core busy, so the audit runs beside it.
    with beside(lambda report: (audit(model, report), cpu_coverage(model.timeline)), progress) as result:
        timeline, graph = model.timeline, model.graph
    audited, coverage = result()
    providers = _providers(model, audited)
    by_kind = counts_of(len(graph.flags), graph.link_kind, len(kinds.LINK_KINDS)).tolist()
    return {
        "events": len(timeline),
        "cpus": int(timeline.lane_starts[-1]),
        "events_lost": sum(file.header.events_lost for file in timeline.files),
        "start": filetime_text(timeline.start_filetime),
        "first_ns": int(timeline.time_ns[0]),
        "last_ns": int(timeline.time_ns[-1]),
        "simulated": model.simulated,
        "decoded": sum(provider["decoded"] for provider in providers),
        "activity_ids": len(timeline.ids),
        "activities": graph.activity_count,
        "links": by_kind[kinds.RELATED] + by_kind[kinds.RULE],
        "returns": int(np.count_nonzero(graph.is_return(slice(None)))),
        "spans": len(graph.spans),
        "kernel_activities": graph.kernel_count,
        "links_by_kind": dict(zip(kinds.LINK_KINDS, by_kind, strict=True)),
        "files": [
            {
                "name": file.source.name,
                "events": len(file),
                "machine": int(machine),
                "session": file.header.session,
                "os_version": file.header.os_version,
                "pointer_size": file.header.pointer_size,
                "clock": file.header.clock_name,
                "frequency": file.header.frequency,
            }
            for file, machine in zip(timeline.files, timeline.machine_of_file, strict=True)
        ],
        "providers": providers,
        "coverage": coverage,
        "not_captured": list(missing_capture(model).values()),
        "problems": problem_records(model),
    }


def _providers(model: Model, audited: Audit) -> list[dict[str, Any]]:
    timeline, schemas = model.timeline, model.payloads.schemas
    first, last, count = audited.first, audited.last, audited.count
    by_provider = defaultdict(list)
    for kind, schema in enumerate(schemas):
        # The kernel and the merge step have a GUID for each class of events, but read as one provider each.
        by_provider[
            schema.provider_name if schema.provider_name in _MANY_GUIDS else schema.provider_guid
        ].append(kind)
    providers = []
    for guid, own in by_provider.items():
        undecoded = [kind for kind in own if schemas[kind].source is None]
        providers.append(
            {
                "name": schemas[own[0]].provider_name,
                "guid": None if guid in _MANY_GUIDS else guid,
                "events": int(count[own].sum()),
                "decoded": int(count[own].sum() - count[undecoded].sum()),
                "first_ns": int(timeline.time_ns[first[own].min()]),
                "last_ns": int(timeline.time_ns[last[own].max()]),
                "source": ", ".join(sorted(filter(None, {schemas[kind].source for kind in own}))) or None,
                "advice": model.payloads.catalog.advice(timeline.types[undecoded[0]]) if undecoded else None,
            }
        )
    return sorted(providers, key=lambda provider: -provider["events"])
