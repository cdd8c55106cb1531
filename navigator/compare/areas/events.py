"""How often events came, and errors, failures and drops among them."""

from __future__ import annotations

from collections.abc import Callable

import numpy as np

from decoders.base.arrays import Array, groups
from navigator.compare.area import FAILURE_RATE, RATE, Area, Key, Samples
from navigator.compare.recording import context_types, measured_stretch, type_settings
from navigator.model import Model
from navigator.query import Selection
from navigator.report.findings.drops import STACK_DROPS, dropped_packets
from navigator.report.findings.errors import error_types
from navigator.report.findings.failures import code_text, failed_positions, status_fields
from navigator.system.bookkeeping import bookkeeping_types
from navigator.system.packets import frames
from navigator.tables import events, group, packets_drops
from navigator.tables.shared.packet_paths import Packets


def _selected_rows(selection: Selection, types: Array) -> Array:
    model, timeline = selection.model, selection.model.timeline
    mask = timeline.of_types(types & ~bookkeeping_types(model))
    inside = timeline.rows_between(*measured_stretch(selection))
    for outside in (slice(inside.start), slice(inside.stop, None)):
        mask[outside] &= ~context_types(model)[timeline.type[outside]]
    return np.flatnonzero(mask if selection.events is None else mask & selection.events)


def _of_events(
    model: Model,
    rows: Array,
    keys: list[Key],
    key: Array,
    needs: Callable[[Key], list[str]],
    amount: Array | None = None,
) -> Samples:
    return Samples(keys, key, model.timeline.time_ns[rows], lambda at: rows[at], amount=amount, needs=needs)


def _provider(model: Model, number: int) -> str:
    schema = model.payloads.schemas[number]
    return "kernel" if schema.is_kernel else schema.provider_name or schema.provider_guid


def _by_type(selection: Selection, types: Array) -> Samples:
    model = selection.model
    rows, (labels, label_of_type) = _selected_rows(selection, types), model.payloads.labels
    keys: list[Key] = [
        (_provider(model, number), labels[label]) for number, label in enumerate(label_of_type)
    ]
    needs = dict(zip(keys, type_settings(model), strict=True))
    return _of_events(model, rows, keys, model.timeline.type[rows], needs.__getitem__)


def _events(selection: Selection) -> Samples:
    return _by_type(selection, ~error_types(selection.model))


def _errors(selection: Selection) -> Samples:
    return _by_type(selection, error_types(selection.model))


def _providers(selection: Selection) -> Samples:
    """One that only one trace has is new or gone, where its events are merely not recorded."""
    model = selection.model
    rows = _selected_rows(selection, np.array([not schema.is_kernel for schema in model.payloads.schemas]))
    keys: list[Key] = [(_provider(model, number),) for number in range(len(model.payloads.schemas))]
    return _of_events(model, rows, keys, model.timeline.type[rows], lambda _: [])


def _failures(selection: Selection) -> Samples | None:
    """The failure statuses that the overview reports, by event and code."""
    model, is_error = selection.model, error_types(selection.model)
    numbers: dict[Key, int] = {}
    sources: dict[Key, str] = {}
    rows, key = [np.zeros(0, np.int64)], [np.zeros(0, np.int64)]
    fields = [
        [] if is_error[at] else list(status_fields(schema))
        for at, schema in enumerate(model.payloads.schemas)
    ]
    if not any(fields):
        return None
    selected = _selected_rows(selection, np.array(list(map(bool, fields))))
    for number, at in groups(model.timeline.type[selected]):
        schema, own = model.payloads.schemas[number], selected[at]
        for path, hint in fields[number]:
            logged = model.payloads.values(path, own, selection.progress).fill_null(0).cast(int).to_numpy()
            failed = failed_positions(logged, hint)
            codes, code = np.unique(logged[failed], return_inverse=True)
            keys = [(schema.name, code_text(each, hint)) for each in codes.tolist()]
            sources |= dict.fromkeys(keys, schema.provider_guid)
            rows.append(own[failed])
            key.append(np.array([numbers.setdefault(each, len(numbers)) for each in keys], np.int64)[code])
    return _of_events(
        model, np.concatenate(rows), list(numbers), np.concatenate(key), lambda key: [sources[key]]
    )


def _pktmon_drops(selection: Selection) -> Samples | None:
    model, types = selection.model, selection.model.timeline.types
    if not any(kind.provider == frames.PKTMON and frames.carries_frame(kind) for kind in types):
        return None
    is_drop = model.timeline.of_types(np.array(list(map(frames.is_drop, types))))
    packets = Packets(model, is_drop if selection.events is None else is_drop & selection.events)
    drops = packets.drops(np.arange(len(packets)))
    return Samples(
        [(place or "", reason or "") for place, reason in drops.select("place", "reason").rows()],
        np.arange(len(drops)),
        model.timeline.time_ns[packets.row],
        lambda at: drops["rows"][at].explode().drop_nulls().to_numpy(),
        is_assumed=packets.is_assumed,
    )


def _stack_drops(selection: Selection) -> Samples:
    model, types = selection.model, selection.model.timeline.types
    names = {
        number: STACK_DROPS[kind.provider][0]
        for number, kind in enumerate(types)
        if kind.provider in STACK_DROPS and kind.id in STACK_DROPS[kind.provider][1]
    }
    rows = _selected_rows(selection, np.isin(np.arange(len(types)), list(names)))
    keys: list[Key] = [(names.get(number, ""),) for number in range(len(types))]
    providers = {name: provider for provider, (name, _) in STACK_DROPS.items()}
    return _of_events(
        model,
        rows,
        keys,
        model.timeline.type[rows],
        lambda key: [providers[key[0]]],
        dropped_packets(model, rows),
    )


AREAS = [
    Area("provider", "providers", group.TABLE, _providers, [RATE], by=("provider",), weight=2),
    Area("event", "events", events.TABLE, _events, [RATE], by=("provider", "name"), label="{1} ({0})"),
    Area(
        "error",
        "errors",
        events.TABLE,
        _errors,
        [FAILURE_RATE],
        by=("provider", "name"),
        label="{1} ({0})",
        weight=0.2,
    ),
    Area(
        "failure",
        "failure statuses",
        events.TABLE,
        _failures,
        [FAILURE_RATE],
        by=("name", "status"),
        weight=0.5,
    ),
    Area(
        "drop",
        "pktmon's drops",
        packets_drops.TABLE,
        _pktmon_drops,
        [FAILURE_RATE],
        label="{}: {}",
        has_total=True,
    ),
    Area(
        "net-drop",
        "the network stack's drops",
        events.TABLE,
        _stack_drops,
        [FAILURE_RATE],
        by=("provider",),
        weight=0.5,
    ),
]
