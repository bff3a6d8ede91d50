import numpy as np
import pytest

from rainfront.quality import fill_gaps


def with_gap(minutes, own_mm=1.0, around_mm=1.0):
    amounts_mm = np.full((40, 4), around_mm, np.float32)
    amounts_mm[:, 1] = own_mm
    amounts_mm[10 : 10 + minutes, 1] = np.nan
    return amounts_mm


@pytest.mark.parametrize("minutes", [1, 6])
def test_a_short_gap_in_even_rain_gets_that_rain_and_is_marked(row_of, minutes):
    amounts_mm = with_gap(minutes)
    filled_mm, filled = fill_gaps(amounts_mm, row_of(4))
    np.testing.assert_allclose(filled_mm, 1)
    assert filled.sum() == minutes
    assert (filled == np.isnan(amounts_mm)).all()


def test_a_long_outage_stays_unknown_after_its_first_minutes(row_of):
    filled_mm, filled = fill_gaps(with_gap(7), row_of(4))
    assert np.isnan(filled_mm[13:17, 1]).all()
    assert np.flatnonzero(filled[:, 1]).tolist() == [10, 11, 12]


def test_later_minutes_revise_the_live_estimate(row_of):
    amounts_mm = with_gap(2, own_mm=0, around_mm=1)
    amounts_mm[12:, 1] = 4
    live_mm, settled_mm = (fill_gaps(amounts_mm[:end], row_of(4))[0][11, 1] for end in (12, 40))
    assert 0 < live_mm < 1 < settled_mm < 4


def test_nothing_is_filled_without_a_reporting_neighbour(row_of):
    assert not fill_gaps(with_gap(1), row_of(4, apart_km=40))[1].any()
    amounts_mm = with_gap(0)
    amounts_mm[10] = np.nan
    filled_mm, filled = fill_gaps(amounts_mm, row_of(4))
    assert np.isnan(filled_mm[10]).all()
    assert not filled.any()


def test_totals_mistaken_for_single_minutes_are_not_multiplied(row_of):
    amounts_mm = np.where(np.arange(40)[:, None] % 4 == np.arange(4), np.float32(2), np.nan)
    assert not fill_gaps(amounts_mm, row_of(4))[1].any()
