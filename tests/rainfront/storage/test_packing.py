import numpy as np
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays

from rainfront.precision import rounded
from rainfront.storage.packing import pack_chunks, pack_frame, unpack_chunks, unpack_frame

RATES = st.one_of(st.floats(0, 2000, width=32), st.just(np.nan))


@given(arrays(np.float32, (3, 5), elements=RATES))
def test_a_frame_comes_back_within_half_a_step_and_rounding_twice_changes_nothing(rates):
    back = unpack_frame(pack_frame(rates))
    np.testing.assert_array_equal(np.isnan(back), np.isnan(rates))
    assert not (np.abs(back - rates) > np.where(rates > 600, 0.2501, 0.0051)).any()
    np.testing.assert_array_equal(rounded(back), back)


def test_negative_rain_is_stored_as_dry():
    assert unpack_frame(pack_frame(np.array([[-0.02]]))) == 0


@given(st.data())
def test_any_window_of_the_chunks_is_that_window_of_the_grid(data):
    rates = rounded(np.random.default_rng(1).gamma(0.2, 5, (3, 140, 270)))
    rows, columns = (
        slice(*sorted(data.draw(st.sets(st.integers(0, size), min_size=2, max_size=2))))
        for size in rates.shape[1:]
    )
    window = unpack_chunks(pack_chunks(rates), [2, 0], rows, columns)
    np.testing.assert_array_equal(window, rates[[2, 0], rows, columns])
