"""All that is wrong with a trace: the one list that `info`, `report` and the Info view show."""

from __future__ import annotations

from collections import Counter
from typing import Any

from decoders.base.arrays import Array, first_and_last
from decoders.base.problems import Problem
from decoders.base.tables import array_record
from navigator.base.progress import Progress, silent
from navigator.index.faults import payload_faults
from navigator.index.scan_layer import ScanLayer
from navigator.index.store import Input, Layer
from navigator.model import Model
from navigator.system.carried_marks import carried_marks
from navigator.system.packets.texts import no_packets_reason
from navigator.system.stacks.join import unjoined_records

_LISTED = 4


@array_record
class Audit(Layer):
    suffix = "audit"
    needs = (ScanLayer, Input.SCHEMAS)

    first: Array
    """Like `last`, a row for each type."""
    last: Array
    count: Array
    faults: list[tuple[int, str, int]]
    """A type, what is wrong with its payloads, and with how many."""
    unjoined_stacks: int


def audit(model: Model, progress: Progress = silent) -> Audit:
    return model.payloads.layers.get(Audit, lambda: _audit(model, progress))


def _audit(model: Model, progress: Progress) -> Audit:
    timeline = model.timeline
    first, last = first_and_last(len(timeline), timeline.type.__getitem__, timeline.type_counts > 0)
    faults = [
        (kind, fault, count)
        for kind, counts in payload_faults(model.payloads, progress).items()
        for fault, count in counts.items()
    ]
    return Audit(first.clip(0), last.clip(0), timeline.type_counts, faults, unjoined_records(timeline))


def all_problems(model: Model, audited: Audit) -> list[Problem]:
    schemas = model.payloads.schemas
    undecoded: Counter[str] = Counter()
    for schema, count in zip(schemas, audited.count.tolist(), strict=True):
        if schema.source is None:
            undecoded[schema.provider_name] += count
    faults: Counter[str] = Counter()
    for kind, fault, count in audited.faults:
        faults[f"{schemas[kind].name}: {fault}"] += count
    no_packets = no_packets_reason(model)
    found = [
        *model.link().problems,
        *(Problem("schema_files", 1, text) for text in model.payloads.catalog.problems),
        Problem("undecoded", undecoded.total(), _most_common(undecoded, "providers")),
        Problem("bad_payloads", faults.total(), _most_common(faults, "kinds")),
        Problem("unjoined_stacks", audited.unjoined_stacks),
        Problem("no_packets", int(no_packets is not None), no_packets or ""),
        *carried_marks(model.timeline).problems,
    ]
    return [problem for problem in found if problem.count]


def problem_records(model: Model, progress: Progress = silent) -> list[dict[str, Any]]:
    """As JSON gives them."""
    problems = all_problems(model, audit(model, progress))
    return [{"name": item.name, "count": item.count, "message": item.message} for item in problems]


def _most_common(counts: Counter[str], what: str) -> str:
    listed = [f"{name} ×{count:,}" for name, count in counts.most_common(_LISTED)]
    if len(counts) > _LISTED:
        listed.append(f"and {len(counts) - _LISTED} more {what}")
    return "; ".join(listed)
