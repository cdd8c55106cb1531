"""Ties each EventSource event to the manifest that its own process logged.

Two versions of a program log under one GUID, with the same event numbers and different fields.
"""

from __future__ import annotations

import hashlib
from collections import defaultdict
from dataclasses import dataclass, field, replace

import numpy as np

from decoders.base.arrays import Array, groups
from decoders.etl.columns import Scan
from decoders.schemas.embedded import chunk_place, is_manifest_chunk


@dataclass
class _Sending:
    """The chunks that a process logs in one go."""

    first_row: int
    total: int
    chunks: dict[int, bytes] = field(default_factory=dict)


def with_own_manifests(scan: Scan, payload_of_row: dict[int, bytes]) -> Scan:
    """Sets `EventType.manifest`, and splits the types of a provider that has several manifests."""
    types, type_of, pids = list(scan.types), scan.events.type, scan.pid
    for guid, by_process in _sendings(scan, payload_of_row).items():
        digests = _digests(by_process)
        names = list(dict.fromkeys(name for own in digests.values() for name in own.values() if name))
        numbers = [
            number
            for number, kind in enumerate(scan.types)
            if kind.provider == guid and kind.kind == "event" and not kind.tracelogging
        ]
        if len(names) <= 1:
            for number in numbers if names else ():
                types[number] = replace(types[number], manifest=names[0])
            continue
        rows = np.flatnonzero(np.isin(type_of, numbers))
        manifest_of = _manifest_numbers(rows, pids[rows], digests, ["", *names])
        type_of = type_of.astype(np.int32)
        for number, at in groups(type_of[rows]):
            for nth, (manifest, own) in enumerate(groups(manifest_of[at])):
                kind = replace(scan.types[number], manifest=["", *names][manifest])
                if nth:
                    type_of[rows[at[own]]] = len(types)
                    types.append(kind)
                else:
                    types[number] = kind
        type_of = type_of.astype(np.promote_types(scan.events.type.dtype, np.min_scalar_type(len(types))))
    return replace(scan, types=types, events=replace(scan.events, type=type_of))


def _sendings(scan: Scan, payload_of_row: dict[int, bytes]) -> dict[str, dict[int, list[_Sending]]]:
    """By provider and process, in time order."""
    found: dict[str, dict[int, list[_Sending]]] = defaultdict(lambda: defaultdict(list))
    for row, payload in payload_of_row.items():
        kind = scan.types[scan.events.type[row]]
        if is_manifest_chunk(kind) and (place := chunk_place(payload)):
            (number, total), own = place, found[kind.provider][int(scan.pid[row])]
            if not own or own[-1].total != total or number in own[-1].chunks:
                own.append(_Sending(row, total))
            own[-1].chunks[number] = payload
    return found


def _digests(by_process: dict[int, list[_Sending]]) -> dict[int, dict[int, str]]:
    """By process and by the row at which it starts to log a manifest.

    A sending that lost chunks stands for the one whole manifest that has the rest, or else for none.
    """
    whole = {
        hashlib.blake2b(b"".join(chunk for _, chunk in sorted(one.chunks.items()))).hexdigest()[:16]: one
        for sendings in by_process.values()
        for one in sendings
        if len(one.chunks) == one.total
    }
    having: dict[bytes, set[str]] = defaultdict(set)
    for digest, one in whole.items():
        for chunk in one.chunks.values():
            having[chunk].add(digest)

    def digest_of(one: _Sending) -> str:
        fitting = set.intersection(*(having[chunk] for chunk in one.chunks.values()))
        return fitting.pop() if len(fitting) == 1 else ""

    return {pid: {one.first_row: digest_of(one) for one in sendings} for pid, sendings in by_process.items()}


def _manifest_numbers(
    rows: Array, pids: Array, digests: dict[int, dict[int, str]], names: list[str]
) -> Array:
    """The process's latest manifest, since IDs are reused. Before its first, that one."""
    found, number_of = np.zeros(len(rows), np.int64), {name: number for number, name in enumerate(names)}
    different, process_of = np.unique(pids, return_inverse=True)
    for process, at in groups(process_of):
        own = digests.get(int(different[process]), {})
        if known := {row: number_of[digest] for row, digest in own.items() if digest}:
            latest = np.searchsorted(list(known), rows[at], "right") - 1
            found[at] = np.array(list(known.values()))[latest.clip(0)]
    return found
