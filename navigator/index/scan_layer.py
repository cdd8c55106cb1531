"""The first layer of the index: one file's scan."""

from __future__ import annotations

from functools import partial
from pathlib import PureWindowsPath

import numpy as np

from decoders.base.arrays import Array, is_among
from decoders.base.problems import Problem
from decoders.base.tables import array_record
from decoders.etl.columns import Scan
from decoders.etl.event_type import EventType
from decoders.etl.log_header import LogHeader
from decoders.etl.reader import RecordReader
from decoders.etl.scan import scan_file
from decoders.schemas.catalog import carries_schema
from navigator.base.folders import cache_dir
from navigator.base.progress import Progress
from navigator.index.column_files import ColumnFiles
from navigator.index.network_owners import with_socket_owners
from navigator.index.own_manifests import with_own_manifests
from navigator.index.store import Input, Layer, LayerStore, read_only
from navigator.index.threads import with_threads
from navigator.inputs.sources import Source


@array_record
class ScanLayer(Layer):
    suffix = "scan"
    needs = (Input.FILE,)

    scan: Scan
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
    reader: RecordReader
    _layer: ScanLayer

    def __len__(self) -> int:
        return len(self.scan.events.type)

    @property
    def scan(self) -> Scan:
        return self._layer.scan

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
    layer = store.get_in_columns(ScanLayer, partial(_scan, source, progress), source.unchanged)
    reader = RecordReader(source.path, layer.scan.buffers)
    return _file_of(source, layer, reader, [store.unsaved] if store.unsaved else [])


def file_of_scan(source: Source, scan: Scan, reader: RecordReader) -> TraceFile:
    """For a scan that is not to be stored. It changes the scan's columns."""
    return _file_of(source, read_only(_layer_of(scan, reader)), reader, [])


def _file_of(
    source: Source, layer: ScanLayer, reader: RecordReader, more_problems: list[Problem]
) -> TraceFile:
    scan = layer.scan
    return TraceFile(source, scan.header, scan.types, [*scan.problems, *more_problems], reader, layer)


def _scan(source: Source, progress: Progress, files: ColumnFiles) -> ScanLayer:
    progress("Reading", 0.0)
    scan = scan_file(source.path, source.name, partial(progress, "Reading"), files.new_column)
    return _layer_of(scan, RecordReader(source.path, scan.buffers))


def _layer_of(scan: Scan, reader: RecordReader) -> ScanLayer:
    scan = with_socket_owners(with_threads(scan), reader)
    events = scan.events
    rows = np.flatnonzero(is_among(events.type, np.array([carries_schema(kind) for kind in scan.types])))
    places = zip(
        *(column[rows].tolist() for column in (events.position, events.size, events.payload_at)), strict=True
    )
    payloads = [reader.read(position, size)[payload_at:] for position, size, payload_at in places]
    scan = with_own_manifests(scan, dict(zip(rows.tolist(), payloads, strict=True)))
    return ScanLayer(
        scan,
        schema_types=scan.events.type[rows],
        schema_ends=np.cumsum([len(payload) for payload in payloads], dtype=np.int64),
        schema_bytes=np.frombuffer(b"".join(payloads), np.uint8),
    )
