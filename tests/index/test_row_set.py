import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from navigator.index.row_set import RowSet

LENGTHS = st.sampled_from([1, 63, 64, 65, 128, 700])
SHARES = st.sampled_from([None, 0.0, 0.02, 0.5, 1.0])


@given(LENGTHS, st.integers(0, 999), SHARES, SHARES)
def test_a_row_set_agrees_with_a_plain_list(length, seed, first_share, second_share):
    random = np.random.default_rng(seed)

    def some_rows(share):
        mask = np.ones(length, bool) if share is None else random.random(length) < share
        start, stop = sorted(random.integers(0, length + 1, 2).tolist()) if seed % 2 else (0, length)
        whole = RowSet(0, length) if share is None else RowSet.of(mask)
        return whole.within(slice(start, stop)), {row for row in range(start, stop) if mask[row]}

    (first, in_first), (second, in_second) = some_rows(first_share), some_rows(second_share)
    for found, rows in ((first, sorted(in_first)), (first & second, sorted(in_first & in_second))):
        assert found.rows_at(np.arange(len(found))).tolist() == rows
        assert [row for row in range(length) if row in found] == rows
        probes = np.arange(length + 1)
        assert np.array_equal(found.positions(probes), np.searchsorted(rows, probes))
        if rows:
            assert found.nearest(length // 2) == next((row for row in rows if row >= length // 2), rows[-1])
