"""A typed record as one file, written atomically and memory-mapped.

The file holds the arrays, each 64-aligned, then the rest as JSON, then a trailer with the JSON's length and
a checksum. The checksum covers the file's name, so that no layer passes for another. An array that
has a column file stays there, and the JSON has that file's name in place of an offset.

A record is a dataclass of arrays, numbers, text, bytes, and lists, tuples, dataclasses and
text-keyed dicts of those.
"""

from __future__ import annotations

import errno
import json
import math
import mmap
import struct
import zlib
from collections.abc import Callable, Sequence
from dataclasses import fields, is_dataclass
from functools import cache
from pathlib import Path
from typing import Any, Literal, TypeVar, get_args, get_origin, get_type_hints

import numpy as np
from numpy.lib.format import descr_to_dtype, dtype_to_descr

from decoders.base.arrays import Array
from decoders.base.atomic import atomic_file
from decoders.base.workers import meanwhile
from navigator.index.column_files import ColumnMap, path_of

R = TypeVar("R")
_Reader = Callable[[Any, list[Array]], Any]
"""Makes a value from its JSON form and the file's arrays."""

_TRAILER = struct.Struct("<QQ8s")
_MAGIC = b"etwnav\0\2"
_ALIGN = 64
_BLOCK_WORDS = 1 << 13


def flatten(record: object) -> tuple[str, list[Array]]:
    """The record as JSON, in which each array is its place in the list."""
    arrays: list[Array] = []

    def plain(value: Any) -> Any:
        if isinstance(value, np.ndarray):
            arrays.append(value)
            return len(arrays) - 1
        if isinstance(value, bytes):
            return value.hex()
        return [getattr(value, field.name) for field in fields(value)]

    return json.dumps(record, default=plain), arrays


def column_paths(record: object) -> list[Path]:
    return [path for path in map(path_of, flatten(record)[1]) if path]


def save(path: Path, record: object) -> None:
    values, arrays = flatten(record)
    try:
        with atomic_file(path, private=True) as partial, partial.open("wb") as file:
            places = []
            with meanwhile(lambda: _checksum(path, arrays)) as checksum:
                for array, column in zip(arrays, map(path_of, arrays), strict=True):
                    place = column.name if column else file.tell()
                    places.append((dtype_to_descr(array.dtype), array.shape, place))
                    if not column:
                        file.write(_bytes_of(array).data)
                        file.write(bytes(-file.tell() % _ALIGN))
            text = f"[{json.dumps(places)}, {values}]".encode()
            file.write(text + _TRAILER.pack(len(text), zlib.crc32(text, checksum()), _MAGIC))
    except PermissionError:
        # Windows keeps a file that another process has mapped. The same key means the same content.
        if load(path, type(record), verify=True) is None:
            raise


def load(path: Path, record_type: type[R], *, verify: bool) -> R | None:
    """None for a file that is missing or is not exactly what was saved."""
    try:
        with path.open("rb") as file:
            data = mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ)
        length, expected, magic = _TRAILER.unpack(data[-_TRAILER.size :])
        text = data[-_TRAILER.size - length : -_TRAILER.size] if magic == _MAGIC else b""
        places, values = json.loads(text)
        arrays = []
        for description, shape, place in places:
            layout: Any = description if isinstance(description, str) else list(map(tuple, description))
            source, offset = (
                (_column_map(path.with_name(place)), 0) if isinstance(place, str) else (data, place)
            )
            arrays.append(
                np.frombuffer(source, descr_to_dtype(layout), math.prod(shape), offset).reshape(shape)
            )
        if verify and zlib.crc32(text, _checksum(path, arrays)) != expected:
            return None
    except OSError as error:
        if error.errno == errno.EMFILE:  # The file may be sound, and building it again would not help.
            raise
        return None
    except (ValueError, KeyError, TypeError, SyntaxError, OverflowError, struct.error):
        return None
    hint: Any = record_type
    record: R = _reader(hint)(values, arrays)
    return record


def _column_map(path: Path) -> ColumnMap:
    with path.open("rb") as file:
        return ColumnMap.of(file, path)


@cache
def _reader(hint: Any) -> _Reader:
    if hint == Array:
        return lambda number, arrays: arrays[number]
    if hint is bytes:
        return lambda digits, _: bytes.fromhex(digits)
    if hint in (int, float, bool, str) or get_origin(hint) is Literal:
        return lambda value, _: value
    if get_origin(hint) is list:
        read_item = _reader(*get_args(hint))
        return lambda items, arrays: [read_item(item, arrays) for item in items]
    if get_origin(hint) is dict and get_args(hint)[0] is str:
        read_value = _reader(get_args(hint)[1])
        return lambda items, arrays: {key: read_value(item, arrays) for key, item in items.items()}
    if get_origin(hint) is tuple:
        read_parts = _parts_reader(get_args(hint))
        return lambda parts, arrays: tuple(read_parts(parts, arrays))
    if isinstance(hint, type) and is_dataclass(hint):
        hints = get_type_hints(hint)
        read_fields = _parts_reader([hints[field.name] for field in fields(hint)])
        return lambda values, arrays: hint(*read_fields(values, arrays))
    raise TypeError(f"a layer cannot hold {hint}")


def _parts_reader(hints: Sequence[Any]) -> _Reader:
    readers = [_reader(hint) for hint in hints]
    return lambda parts, arrays: [read(part, arrays) for read, part in zip(readers, parts, strict=True)]


def _bytes_of(array: Array) -> Array:
    return np.ascontiguousarray(array).reshape(-1).view(np.uint8)


def _checksum(path: Path, arrays: Sequence[Array]) -> int:
    """A CRC over the sums of blocks, which runs at the speed of memory."""
    value = zlib.crc32(path.name.encode())
    for data in map(_bytes_of, arrays):
        whole = len(data) // (8 * _BLOCK_WORDS) * 8 * _BLOCK_WORDS
        sums = data[:whole].view(np.uint64).reshape(-1, _BLOCK_WORDS).sum(axis=1)
        value = zlib.crc32(data[whole:].tobytes(), zlib.crc32(sums.tobytes(), value))
    return value
