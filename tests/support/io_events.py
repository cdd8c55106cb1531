"""Adds I/O events to a `TraceBuilder`, laid out by hand from Microsoft's descriptions."""

import struct

from decoders.etl import encode
from tests.support.builder import TraceBuilder

KERNEL_DISK, KERNEL_FILE = "c7bde69a-e1e0-4177-b6ef-283ad1525271", "edd08927-9cc4-4e65-b970-c2560fb5c289"
NAME_CREATE, NAME_DELETE, NAME_RUNDOWN = 32, 35, 36
CLEANUP, CLOSE, READ, WRITE, DIR_NOTIFY = 65, 66, 67, 68, 77
VOLUME = "\\Device\\HarddiskVolume2\\"


class IoBuilder(TraceBuilder):
    """Version 2 is Windows 7's, and has its thread in the header."""

    def pointers(self, *values):
        return encode.pointers(values, self.pointer_size)

    def name(self, time_ns, key, path, opcode=NAME_RUNDOWN):
        return self.kernel(time_ns, 0x04, opcode, self.pointers(key) + encode.utf16(path))

    def mapping(self, logged=VOLUME, shown="C:\\"):
        payload = encode.utf16(logged) + encode.utf16(shown)
        provider = "9b79ee91-b5fd-41c0-a243-4248e266e9d0"
        return self.raw(1, 0, encode.classic_record(self.ticks(1), provider, 35, payload))

    def drive(self, letter, disk, start, size):
        head = struct.pack("<QQIII", start, size, disk, 112, 1) + letter.encode("utf-16-le").ljust(8, b"\0")
        return self.kernel(1, 0x0B, 12, head.ljust(112, b"\0"))

    def transfer(self, elapsed_ns, key, irp=1, size=4096, disk=0, offset=0):
        elapsed = struct.pack("<Q", elapsed_ns * self.frequency // 10**9)
        return struct.pack("<III4xq", disk, 0, size, offset) + self.pointers(key, irp) + elapsed

    def _by_thread(self, time_ns, opcode, payload, tid, version, **header):
        if version == 2:
            return self.kernel(time_ns, 0x01, opcode, payload, tid=tid, **header)
        return self.kernel(time_ns, 0x01, opcode, payload + struct.pack("<I", tid), version=3)

    def disk(self, start_ns, end_ns, key, tid=8, opcode=10, version=3, pid=0, **details):
        payload = self.transfer(end_ns - start_ns, key, **details)
        return self._by_thread(end_ns, opcode, payload, tid, version, pid=pid)

    def disk_start(self, time_ns, irp, tid=8, opcode=12, version=3, pid=0):
        return self._by_thread(time_ns, opcode, self.pointers(irp), tid, version, pid=pid)

    def hard_fault(self, start_ns, end_ns, key, tid=8, size=4096):
        payload = struct.pack("<qQ", self.ticks(start_ns), 0) + self.pointers(0x1000, key)
        return self.kernel(end_ns, 0x02, 32, payload + struct.pack("<II", tid, size))

    def request(self, time_ns, number, irp, addresses, tid, rest=b"", before=b"", version=3, **header):
        """`number` is an opcode or, with `provider=True`, an event ID. Either's older version is 2 here."""
        if version == 2:
            payload = before + self.pointers(irp, tid, *addresses) + rest
        else:
            payload = before + self.pointers(irp, *addresses) + struct.pack("<I", tid) + rest
        if header.pop("provider", False):
            return self.manifest_event(time_ns, KERNEL_FILE, number, payload, version=version - 2, **header)
        return self.kernel(time_ns, 0x04, number, payload, version=version)

    def create(self, time_ns, irp, file_object, path, tid=8, number=64, **how):
        return self.request(time_ns, number, irp, [file_object], tid, bytes(12) + encode.utf16(path), **how)

    def read(self, time_ns, irp, file_object, key, size=100, tid=8, number=READ, **how):
        rest = struct.pack("<II", size, 0)
        return self.request(time_ns, number, irp, [file_object, key], tid, rest, before=bytes(8), **how)

    def close(self, time_ns, irp, file_object, key=0, tid=8, number=CLOSE, **how):
        return self.request(time_ns, number, irp, [file_object, key], tid, **how)

    def end(self, time_ns, irp, done=0, status=0, provider=False):
        payload = self.pointers(irp, done) + struct.pack("<I", status)
        if provider:
            return self.manifest_event(time_ns, KERNEL_FILE, 24, payload)
        return self.kernel(time_ns, 0x04, 76, payload)
