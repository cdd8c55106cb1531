"""Finds the files that repeat another: copies of one capture, perhaps taken as it grew."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterator, Sequence
from contextlib import suppress
from itertools import groupby

from decoders.base.errors import FileError
from decoders.etl.log_header import HEAD_SIZE, header_end
from navigator.inputs.unscanned import U, Unscanned

_FIRST_BYTES = 1 << 17
_HELD_BYTES = 64 << 20
"""Of all the files that are compared at once."""


def without_copies(files: Sequence[U]) -> tuple[list[U], list[tuple[U, U]]]:
    """Each file once, and each copy with the file that it repeats. The longer stays, in the earlier place."""
    by_identity = defaultdict(list)
    for number, file in enumerate(files):
        # A running capture that has written only its header is no copy: what it will hold is not known.
        if file.header.is_closed or _block(file, file.header.buffer_size, 1):
            by_identity[file.header.identity].append(number)
    longer = dict(
        pair for numbers in by_identity.values() if len(numbers) > 1 for pair in _repeats(files, numbers)
    )

    def kept(number: int) -> int:
        while number in longer:
            number = longer[number]
        return number

    once = dict.fromkeys(map(kept, range(len(files))))
    return [files[at] for at in once], [(files[at], files[kept(at)]) for at in sorted(longer)]


def _repeats(files: Sequence[Unscanned], numbers: list[int]) -> Iterator[tuple[int, int]]:
    """Pairs of a file and one that begins with it, apart from the log header, which Windows rewrites.

    Files are read side by side for as long as they agree, so none is read twice however many there are.
    """
    starts = {number: header_end(head) for number in numbers if (head := _block(files[number], 0, HEAD_SIZE))}
    pending = [(list(starts), max(starts.values(), default=0), _FIRST_BYTES)]
    while pending:
        alike, offset, size = pending.pop()
        if len(alike) < 2:
            continue
        size = min(size, max(_HELD_BYTES // len(alike), 1 << 12))
        read = ((_block(files[number], offset, size), number) for number in alike)
        # Sorting puts a block right before those that begin with it.
        blocks = sorted((block, number) for block, number in read if block is not None)
        groups = [(block, [at for _, at in same]) for block, same in groupby(blocks, lambda pair: pair[0])]
        for place, (block, same) in enumerate(groups):
            if len(block) == size:
                pending.append((same, offset + size, 4 * size))
                continue
            yield from ((copy, same[0]) for copy in same[1:])
            if place + 1 < len(groups) and groups[place + 1][0].startswith(block):
                yield same[0], groups[place + 1][1][0]


def _block(file: Unscanned, offset: int, size: int) -> bytes | None:
    """None for a file that cannot be read. Opening it will say why."""
    with suppress(OSError, FileError), file.on_disk() as path, path.open("rb") as stream:
        stream.seek(offset)
        return stream.read(size)
    return None
