import numpy as np
from hypothesis import example, given
from hypothesis import strategies as st

from decoders.base.arrays import counts_of, first_and_last, sorted_with_order
from decoders.base.intern import Interner


@given(st.lists(st.integers(0, 5) | st.integers(0, 2**63 - 1)))
@example([2**61 - 1, 0, 2**61 - 1])
@example([2**61, 0, 2**61])
def test_sorting_is_stable_whether_or_not_positions_fit_beside_the_values(values):
    ascending, order = sorted_with_order(np.array(values, np.int64))
    assert list(zip(ascending.tolist(), order.tolist(), strict=True)) == sorted(
        (value, at) for at, value in enumerate(values)
    )


def test_sorting_takes_any_signed_numbers():
    for values in ([2**63 - 1, -(2**63), 0], [-5, -(2**62), -5], [2**62 + 1, 2**62]):
        assert sorted_with_order(np.array(values))[0].tolist() == sorted(values)


def test_the_ends_and_counts_of_keys_are_found_across_blocks():
    keys = np.zeros(400_000, np.uint8)
    keys[[7, 200_000, 399_999]], keys[[150_000, 300_000]] = 1, 3
    counts = counts_of(len(keys), keys.__getitem__, 5)
    first, last = first_and_last(len(keys), keys.__getitem__, counts > 0)
    assert counts.tolist() == [399_995, 3, 0, 2, 0]
    assert (first.tolist(), last.tolist()) == ([0, 7, -1, 150_000, -1], [399_998, 399_999, -1, 300_000, -1])


def test_keys_are_numbered_as_they_come_across_blocks():
    keys, known = np.random.default_rng(0).integers(1, 150_000, 300_000), {}
    expected = [known.setdefault(key, len(known)) for key in keys.tolist()]
    assert Interner().add(keys, 1).tolist() == expected
