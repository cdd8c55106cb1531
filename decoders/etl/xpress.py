"""Plain LZ77 decompression (MS-XCA "XPRESS"). Damaged or cut input gives what precedes the damage."""

from __future__ import annotations

import numpy as np

from decoders.base.arrays import WORD_PADDING, Array, words_at_every_byte
from decoders.base.jit import kernel

# By the length of a pattern: what multiplies it into a word full of it, and the bytes of its whole copies.
_REPEATS = np.array([0, *(sum(1 << 8 * at for at in range(0, 8, size)) for size in range(1, 8))], np.int64)
_WHOLE_REPEATS = np.array([0, *(8 - 8 % size for size in range(1, 8))], np.int64)


def expand_pieces(source: Array, pieces: Array, target: Array, *, compiled: bool) -> Array:
    """Expands pieces of `source` into `target`, and returns how many bytes each gave.

    A row of `pieces` has its start in `source`, its size, how many of its first bytes are not compressed, its
    start in `target`, and the most that it may give. The targets ascend.

    Both arrays need WORD_PADDING spare bytes, and what follows a piece's target may be overwritten. Plain
    Python is the quicker way for the few buffers behind one screen, as it saves loading numba.
    """
    lengths = np.zeros(len(pieces), np.int64)
    if compiled or _expand_all.loaded:
        _expand_all(words_at_every_byte(source), pieces, words_at_every_byte(target), lengths)
        return lengths
    for number, (at, size, plain, to, limit) in enumerate(pieces.tolist()):
        stored = source[at : at + size].tobytes()
        whole = stored[:plain] + decompress(stored[plain:], limit - plain)
        target.data[to : to + len(whole)], lengths[number] = whole, len(whole)
    return lengths


def load_compiled() -> None:
    """From now on even one buffer is expanded by the kernel, several hundred times as fast."""
    nothing = np.zeros(WORD_PADDING, np.uint8)
    expand_pieces(nothing, np.zeros((0, 5), np.int64), nothing.copy(), compiled=True)


def decompress(source: bytes, limit: int) -> bytes:
    """The plain version of `_expand`."""
    out = bytearray()
    at = flags = flag_count = 0
    spare_nibble = -1

    def read(width: int) -> int:
        nonlocal at
        at += width
        return int.from_bytes(source[at - width : at], "little")

    while len(out) < limit:
        if flag_count == 0:
            flags, flag_count = read(4), 32
        flag_count -= 1
        if not flags >> flag_count & 1:
            if at >= len(source):
                break
            out.append(source[at])
            at += 1
            continue
        token = read(2)
        distance, length = (token >> 3) + 1, token & 7
        if length == 7:
            if spare_nibble < 0:
                spare_nibble, nibble = divmod(read(1), 16)
            else:
                spare_nibble, nibble = -1, spare_nibble
            length += nibble
            if nibble == 15:
                length += read(1)
                if length == 22 + 255:
                    length = read(2) or read(4)
        if at > len(source) or distance > len(out):
            break
        length = min(length + 3, limit - len(out))
        pattern = out[len(out) - distance : len(out) - distance + length]
        out += pattern if length <= distance else (pattern * (length // distance + 1))[:length]
    return bytes(out)


@kernel
def _expand_all(source: Array, pieces: Array, target: Array, lengths: Array) -> None:
    """Both arrays hold a word at every byte. A store's excess bytes are overwritten by the next store."""
    for number in range(len(pieces)):
        at, size, plain, to, limit = pieces[number]
        for done in range(0, plain, 8):
            target[to + done] = source[at + done]
        lengths[number] = _expand(source, at + plain, at + size, target, to + plain, to + limit) - to


@kernel
def _load(words: Array, at: int) -> int:
    """An unsigned index spares the test for a negative one, which is a fifth of the time."""
    return words[np.uint64(at)]  # type: ignore[no-any-return]


@kernel
def _store(words: Array, at: int, word: int) -> None:
    words[np.uint64(at)] = word


@kernel
def _expand(source: Array, at: int, stop: int, target: Array, start: int, limit: int) -> int:
    """From `source[at:stop]` into `target[start:limit]`. Returns where the result ends."""
    out, flags, flag_count = start, 0, 0
    spare_nibble = -1
    while out < limit and at < stop:
        if flag_count == 0:
            flags, flag_count = _load(source, at), 32
            at += 4
            continue
        flag_count -= 1
        word = _load(source, at)
        if not (flags >> flag_count) & 1:
            run = 1
            while run < 8 and flag_count > 0 and not (flags >> (flag_count - 1)) & 1:
                run += 1
                flag_count -= 1
            run = min(run, stop - at, limit - out)
            _store(target, out, word)
            at += run
            out += run
            continue
        at += 2
        distance, length = ((word & 0xFFFF) >> 3) + 1, word & 7
        if length == 7:
            if spare_nibble < 0:
                nibble, spare_nibble = (word >> 16) & 15, (word >> 20) & 15
                at += 1
            else:
                nibble, spare_nibble = spare_nibble, -1
            length += nibble
            if nibble == 15:
                word = _load(source, at)
                length += word & 0xFF
                at += 1
                if length == 22 + 255:
                    length = (word >> 8) & 0xFFFF
                    at += 2
                    if length == 0:
                        length = (word >> 24) & 0xFFFFFFFF
                        at += 4
        if at > stop or distance > out - start:
            break
        end = min(out + length + 3, limit)
        if distance < 8:
            # Copied from itself a few bytes back, each load would wait for the store before it.
            pattern = (_load(target, out - distance) & ((1 << 8 * distance) - 1)) * _REPEATS[distance]
            while out < end:
                _store(target, out, pattern)
                out += _WHOLE_REPEATS[distance]
        while out < end:
            _store(target, out, _load(target, out - distance))
            out += 8
        out = end
    return out
