"""The records of a trace, one by one, straight from the decoder."""

import tempfile
import zipfile
from pathlib import Path

from decoders.etl.reader import RecordReader
from decoders.etl.record import parse_record
from decoders.etl.scan import scan_file


def scan_columns(scan):
    """By name, as plain arrays."""
    return vars(scan.events) | {"pid": scan.pid[:], "tid": scan.tid[:], "related": scan.related[:]}


def records(path):
    """Yields (EventType, payload, time_ns, pid, tid, cpu) in time order. A missing ID is 0xFFFFFFFF."""
    if path.suffix == ".zip":
        with zipfile.ZipFile(path) as archive, tempfile.TemporaryDirectory() as folder:
            member = next(name for name in archive.namelist() if name.endswith(".etl"))
            yield from records(Path(archive.extract(member, folder)))
        return
    scan = scan_file(path, path.name)
    reader = RecordReader(path, scan.buffers)
    events = scan.events
    columns = (events.position, events.size, events.time_ns, scan.pid[:], scan.tid[:], events.cpu)
    for position, size, *rest in zip(*(column.tolist() for column in columns), strict=True):
        record = parse_record(reader.read(position, size), scan.header.pointer_size)
        yield record.type, record.payload, *rest
