import numpy as np
import pytest
from threadpoolctl import threadpool_info, threadpool_limits

from varscape.core.chunks import CHUNK_ROWS, in_chunks


@pytest.mark.parametrize("rows", [0, 1, CHUNK_ROWS + 1, 9 * CHUNK_ROWS + 5])
def test_chunks_give_the_whole_in_order(rows):
    left, right = np.arange(rows), np.arange(rows) ** 2
    assert np.array_equal(in_chunks(np.subtract, left, right), left - right)


def test_an_error_reaches_the_caller_and_blas_gets_its_threads_back():
    with threadpool_limits(2, "blas"):
        before = threadpool_info()
        with pytest.raises(ZeroDivisionError):
            in_chunks(lambda rows: 1 / 0, np.zeros(9 * CHUNK_ROWS))
        assert threadpool_info() == before
