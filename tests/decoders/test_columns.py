"""Coded and sparse columns answer as the plain arrays that they stand for."""

import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from decoders.base.columns import CodedColumn, SparseColumn

values = st.lists(st.sampled_from([-1, -1, 0, 3, 70000]), min_size=1, max_size=30)


@given(values, st.data())
def test_every_way_to_index_agrees_with_the_array(plain, data):
    dense, count = np.array(plain, np.int32), len(plain)
    a_row = st.integers(-count, count - 1)
    indexes = (
        data.draw(a_row),
        data.draw(st.slices(count)),
        np.array(data.draw(st.lists(a_row)), np.int64),
        dense == data.draw(st.sampled_from(plain)),
    )
    coded = CodedColumn(*np.unique(dense, return_inverse=True))
    for column in (SparseColumn.of(dense), coded):
        assert [column[index].tolist() for index in indexes] == [dense[index].tolist() for index in indexes]
        assert (len(column), np.asarray(column).tolist()) == (count, plain)
        assert ((column == 3).tolist(), (dense > column).any()) == ((dense == 3).tolist(), False)
    assert coded.is_in([0, 3]).tolist() == [value in (0, 3) for value in plain]
