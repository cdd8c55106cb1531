"""The compiled and the plain decompressor give the same bytes, for sound and for damaged input."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from decoders.base.arrays import WORD_PADDING
from decoders.etl.compress import compress
from decoders.etl.xpress import decompress, expand_pieces

repetitive = st.lists(st.tuples(st.binary(min_size=1, max_size=12), st.sampled_from([1, 2, 9, 30, 300]))).map(
    lambda runs: b"".join(unit * count for unit, count in runs)
)


def both(packed, limit):
    source = np.frombuffer(bytes(packed) + b"\xaa" * WORD_PADDING, np.uint8).copy()
    target = np.zeros(limit + WORD_PADDING, np.uint8)
    [length] = expand_pieces(source, np.array([[0, len(packed), 0, 0, limit]]), target, compiled=True)
    compiled = target[:length].tobytes()
    assert compiled == decompress(bytes(packed), limit)
    return compiled


@pytest.mark.parametrize(
    ("packed", "plain"),
    [
        (bytes.fromhex("3f000000") + b"abcdefghijklmnopqrstuvwxyz", b"abcdefghijklmnopqrstuvwxyz"),
        (bytes.fromhex("ffffff1f 616263 1700 0f ff 2601"), b"abc" * 100),
        (bytes.fromhex("ffffff7f 61 0700 0f ff 0000 a0860100"), b"a" * 100_004),
    ],
    ids=["literals", "16-bit length", "32-bit length"],
)
def test_streams_written_by_hand(packed, plain):
    assert both(packed, len(plain) + 10) == plain


@given(repetitive, st.data())
def test_cut_input_or_a_low_limit_gives_a_prefix(plain, data):
    packed = compress(plain)
    assert both(packed, len(plain)) == plain
    assert plain.startswith(both(packed[: data.draw(st.integers(0, len(packed)))], len(plain)))
    limit = data.draw(st.integers(0, len(plain)))
    assert both(packed, limit) == plain[:limit]


def test_damaged_input_stays_within_the_limit_and_keeps_what_precedes_the_damage():
    random, plain = np.random.default_rng(1), b"".join(b"%d " % n * (n % 40) for n in range(100))
    sound, kept_bytes = np.frombuffer(compress(plain), np.uint8), []
    for _ in range(500):
        packed, places = sound.copy(), random.integers(len(sound), size=3)
        packed[places] = random.choice([0, 7, 15, 255, 90], 3)
        found, before = both(packed.tobytes(), 5000), both(sound[: places.min()].tobytes(), 5000)
        assert len(found) <= 5000
        assert found[: len(before)] == before == plain[: len(before)]
        kept_bytes.append(len(before))
    assert np.mean(kept_bytes) > len(plain) / 10
