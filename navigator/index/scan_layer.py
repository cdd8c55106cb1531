"""The first layer of the index: one file's scan."""

from __future__ import annotations

from dataclasses import replace
from functools import partial
from pathlib import PureWindowsPath

import numpy as np

from decoders.base.arrays import Array
from decoders.base.problems import Problem
from decoders.base.tables import array_record
from decoders.etl.event_type import EventType
from decoders.etl.kernel_tables import KernelTables
from decoders.etl.log_header import LogHeader
from decoders.etl.reader import RecordReader
from decoders.etl.scan import EventColumns, Scan, scan_file
from decoders.schemas.catalog import carries_schema
from navigator.base.folders import cache_dir
from navigator.base.progress import Progress
from navigator.index.network_owners import fill_in_socket_owners
from navigator.index.own_manifests import with_own_manifests
from navigator.index.store import Input, Layer, LayerStore, read_only
from navigator.index.threads import fill_in_threads
from navigator.inputs.sources import Source


@array_record
class ScanLayer(Layer):
    suffix = "scan"
    needs = (Input.FILE,)

    scan: Scan
    """Few events have a related ID, so its `related` column holds only the IDs of those that do."""
    has_related: Array
    """A bit for each event."""
    schema_types: Array
    """With the next two: the type and payload of each event that describes other events."""
    schema_ends: Array
    schema_bytes: Array


@array_record
class TraceFile:
    source: Source
    header: LogHeader
    types: list[EventType]
    problems: list[Problem]
    events: EventColumns
    ids: Array
    kernel: KernelTables
    reader: RecordReader
    _layer: ScanLayer

    def __len__(self) -> int:
        return len(self.events.type)

    @property
    def short_name(self) -> str:
        if self.source.path.parent == cache_dir().absolute() / "demo":
            return "demo"
        return PureWindowsPath(self.source.name.partition("!")[0]).name

    def embedded_schemas(self) -> list[tuple[EventType, bytes]]:
        """The events that describe other events."""
        payloads = np.split(self._layer.schema_bytes, self._layer.schema_ends)
        numbers = self._layer.schema_types.tolist()
        return [(self.types[number], data.tobytes()) for number, data in zip(numbers, payloads, strict=False)]


def open_file(source: Source, progress: Progress) -> TraceFile:
    store = LayerStore({Input.FILE: source.fingerprint})
    layer = store.get(ScanLayer, partial(_scan, source, progress), source.unchanged)
    reader = RecordReader(source.path, layer.scan.buffers)
    return _file_of(source, layer, reader, [store.unsaved] if store.unsaved else [])


def file_of_scan(source: Source, scan: Scan, reader: RecordReader) -> TraceFile:
    """For a scan that is not to be stored. It changes the scan's columns."""
    return _file_of(source, read_only(_layer_of(scan, reader)), reader, [])


def _file_of(
    source: Source, layer: ScanLayer, reader: RecordReader, more_problems: list[Problem]
) -> TraceFile:
    scan = layer.scan
    related = np.full(len(scan.events.type), -1, np.int32)
    related[np.flatnonzero(np.unpackbits(layer.has_related).view(np.bool_))] = scan.events.related
    events, problems = replace(scan.events, related=related), [*scan.problems, *more_problems]
    return TraceFile(source, scan.header, scan.types, problems, events, scan.ids, scan.kernel, reader, layer)


def narrow(values: Array) -> Array:
    """Non-negative integers in the smallest type that holds them. Not for arrays that kernels read, since
    each type would compile anew."""
    most = int(values.max(initial=0))
    return values.astype(
        next(kind for kind in (np.uint8, np.uint16, np.uint32, np.int64) if most < np.iinfo(kind).max)
    )


def _scan(source: Source, progress: Progress) -> ScanLayer:
    progress("Reading", 0.0)
    scan = scan_file(source.path, source.name, partial(progress, "Reading"))
    return _layer_of(scan, RecordReader(source.path, scan.buffers))


def _layer_of(scan: Scan, reader: RecordReader) -> ScanLayer:
    fill_in_threads(scan)
    events = scan.events

    carriers = np.array([carries_schema(kind) for kind in scan.types])
    rows = np.flatnonzero(carriers[events.type] if carriers.any() else [])
    fill_in_socket_owners(scan, reader)
    places = zip(
        *(column[rows].tolist() for column in (events.position, events.size, events.payload_at)), strict=True
    )
    payloads = [reader.read(position, size)[payload_at:] for position, size, payload_at in places]
    scan = with_own_manifests(scan, dict(zip(rows.tolist(), payloads, strict=True)))
    events = scan.events

    has_related = events.related >= 0
    events = replace(
        events,
        size=narrow(events.size),
        payload_at=narrow(events.payload_at),
        cpu=narrow(events.cpu),
        related=events.related.compress(has_related),
    )
    return ScanLayer(
        replace(scan, events=events),
        has_related=np.packbits(has_related),
        schema_types=events.type[rows],
        schema_ends=np.cumsum([len(payload) for payload in payloads], dtype=np.int64),
        schema_bytes=np.frombuffer(b"".join(payloads), np.uint8),
    )
