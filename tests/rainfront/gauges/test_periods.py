import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from rainfront.gauges.periods import RESOLVE_LOOKAHEAD_S, RESOLVE_LOOKBACK_S, resolve_readings
from rainfront.observations import Readings, Station, join_readings, plain_raw
from rainfront.storage.packing import pack_minute, unpack_minute

STATIONS = (Station("a", 1, 2), Station("b", 1, 3))
NOON = 1_591_012_800
NAN = float("nan")


def amounts(minutes, values_mm=1, station=0):
    count = len(minutes)
    return Readings(
        STATIONS,
        np.full(count, station, np.int32),
        NOON + 60 * np.array(minutes, np.int64),
        np.full(count, values_mm, np.float32),
        np.zeros(count, np.int16),
    )


def counter(minutes, totals_mm, rollover_mm=0, station=0):
    raw = plain_raw(len(minutes))
    raw["counter_mm"], raw["rollover_mm"] = totals_mm, rollover_mm
    return Readings(**vars(amounts(minutes, NAN, station)) | {"raw": raw})


def listed(readings):
    columns = readings.station, readings.time, readings.amount_mm, readings.period_min
    return sorted(map(str, zip(*(column.tolist() for column in columns), strict=True)))


def test_stated_periods_are_left_alone():
    readings = amounts([0, 1, 2]).with_default_period(10)
    assert resolve_readings(readings, None) is readings


@pytest.mark.parametrize(
    ("gaps_min", "periods_min"),
    [
        ([10, 10, 12, 12, 3, 3], [10, 10, 12, 12, 3, 3]),
        ([60, 60, 60], [60, 60, 60]),
        ([5, 4, 6, 5], [5, 4, 6, 5]),
        ([1, 2, 2, 1, 30, 1, 200, 1], [1] * 8),
        ([2, 1, 1], [1, 1, 1]),
        ([2, 2, 2], [2, 2, 2]),
        ([10, 20, 20, 47, 10], [10] * 5),
        ([1, 1, 10, 10, 10], [1, 1, 10, 10, 10]),
        ([12, 3, 3, 15, 15, 60, 60], [12, 3, 3, 15, 15, 60, 60]),
        ([10, 100], [10, 10]),
    ],
)
def test_an_unstated_period_follows_the_rhythm_and_not_the_outages(gaps_min, periods_min):
    resolved = resolve_readings(amounts(np.cumsum([0, *gaps_min])), None)
    assert resolved.period_min.tolist() == [periods_min[0], *periods_min]
    assert resolved.amount_mm.sum() == len(gaps_min) + 1


@pytest.mark.parametrize("default_min", [1, 5, 15])
def test_a_gauge_that_is_slower_than_the_default_period_keeps_its_own(default_min):
    assert resolve_readings(amounts([0, 60, 120]), default_min).period_min.tolist() == [60] * 3
    lost_row = amounts(default_min * np.array([0, 1, 2, 4, 5]))
    assert resolve_readings(lost_row, default_min).period_min.tolist() == [default_min] * 5


def test_a_default_period_stops_at_the_previous_reading():
    assert resolve_readings(amounts([0, 3, 30]), 10).period_min.tolist() == [10, 3, 10]


@pytest.mark.parametrize(
    ("totals_mm", "rollover_mm", "rain_mm"),
    [
        ([70_000.2, 70_000.4, 70_000.4], 0, [0.2, 0]),
        ([12, 0.4, 1], 0, [0.4, 0.6]),
        ([99, 1, 2], 100, [2, 1]),
        ([60, 0, 1], 100, [0, 1]),
        ([152, 0, 152.2], 0, [0, 0.2]),
        ([152.31, 152.3, 152.31, 152.28, 152.4], 0, [0, 0, 0, 0.09]),
        ([152, 140, 141], 0, [NAN, 1]),
        ([5, 900, 901], 0, [NAN, 1]),
        ([3, 900, 3.5], 0, [NAN, 0.5]),
        ([5, NAN, 6], 0, [NAN, 1]),
    ],
    ids="large reset rollover early-reset dropout wobble emptied leap spike missing".split(),  # noqa: SIM905
)
def test_counters(totals_mm, rollover_mm, rain_mm):
    resolved = resolve_readings(counter(range(len(totals_mm)), totals_mm, rollover_mm), None)
    np.testing.assert_allclose(resolved.amount_mm, [NAN, *rain_mm], atol=1e-6)


def test_a_rise_over_a_silence_is_spread_out_or_unknown():
    resolved = resolve_readings(counter([0, 1, 41, 131, 300], [0, 0, 20, 50, 90]), 1)
    np.testing.assert_array_equal(resolved.amount_mm, [NAN, 0, 20, 30, NAN])
    assert resolved.period_min.tolist() == [1, 1, 40, 60, 1]


def test_stamps_within_a_minute_add_and_zero_beside_unknown_is_not_dry():
    raw = plain_raw(6)
    raw["offset_s"] = [-20, 20] * 3
    parts = amounts([0, 0, 1, 1, 2, 2], [1, 2, 0, NAN, 2, NAN])
    resolved = resolve_readings(Readings(**vars(parts) | {"raw": raw}).without_repeats(), None)
    np.testing.assert_array_equal(resolved.amount_mm, [3, NAN, 2])


GAPS = st.lists(
    st.sampled_from([1, 1, 2, 3, 10, 10, 12, 29, 45, 59, 60, 61, 119, 120, 121]), max_size=14
)


@given(GAPS, st.data(), st.sampled_from([None, 1, 10]))
def test_a_result_depends_on_the_readings_near_it_and_nothing_else(gaps_min, data, default_min):
    minutes = np.cumsum([0, *gaps_min])
    totals_mm = [data.draw(st.sampled_from([0, 0.5, 6, 6.05, 7, 99, NAN])) for _ in minutes]
    both = join_readings(STATIONS, [amounts(minutes), counter(minutes, totals_mm, 100, station=1)])
    whole = resolve_readings(both, default_min)
    for time in NOON + 60 * minutes:
        near = both.select(
            (both.time <= time + RESOLVE_LOOKAHEAD_S) & (both.time >= time - RESOLVE_LOOKBACK_S)
        )
        part = resolve_readings(near, default_min)
        assert listed(part.select(part.time == time)) == listed(whole.select(whole.time == time))


@given(st.lists(st.tuples(st.integers(1, 60), st.integers(0, 20)), min_size=1), st.randoms())
def test_a_counter_stored_row_by_row_in_any_order_keeps_its_rain(steps, random):
    minutes, tips = np.cumsum([(0, 0), *steps], axis=0).T
    sent = counter(minutes, (tips + 250) % 256 * 0.2, 256 * 0.2)
    arrivals = [*range(len(sent)), *random.choices(range(len(sent)), k=3)]
    random.shuffle(arrivals)
    stored = [
        unpack_minute(pack_minute(sent.select([i])), sent.time[i], STATIONS) for i in arrivals
    ]
    resolved = resolve_readings(join_readings(STATIONS, stored).without_repeats(), None)
    assert resolved.amount_mm[1:].sum() == pytest.approx(tips[-1] * 0.2, abs=1e-3)
    assert resolved.period_min[1:].sum() == minutes[-1]


def test_plain_readings_pack_alike_whatever_came_with_them():
    mixed = join_readings(STATIONS, [amounts([0]), counter([1], [5])])
    assert pack_minute(mixed.select([0])) == pack_minute(amounts([0]))


def test_no_readings():
    assert len(resolve_readings(counter([], []), None)) == 0
