import numpy as np
import pytest
import shapely
from hypothesis import given
from hypothesis import strategies as st

from rainfront.gauges.minutes import Minutes
from rainfront.observations import Station
from rainfront.watches.gauges import GaugeRecord, LastReports, Stretch, gauges_at
from rainfront.watches.rules import Rule

STATIONS = tuple(Station(name, 26, 106 + number / 100) for number, name in enumerate("abc"))
ALL = np.arange(3)


def totals_of(amounts_mm, window_min, period_min=1):
    """As the service lays them out: the last hours by the minute, and earlier ones as needed."""
    periods_min = np.full(amounts_mm.shape, period_min)
    minutes, now = Minutes(STATIONS, 0, amounts_mm, periods_min), 60 * len(amounts_mm)
    recent = minutes.between((now - 7200) // 3600 * 3600, now)
    reports, stretches = LastReports.of(recent, ALL, stale_after_min=18), []
    for end, in_detail in reports.hours([window_min], recent.start).items():
        hour = Stretch.of(minutes.between(end - 3600, end), ALL)
        summed = Stretch(hour.ends[-1:], *np.sum(hour[1:], axis=1, keepdims=True))
        stretches.append(hour if in_detail else summed)
    return GaugeRecord("abc", [*stretches, Stretch.of(recent, ALL)], reports).totals(window_min)


def rule(statistic, window_min=10):
    return Rule(window_min=window_min, thresholds_mm={"minor": 10}, statistic=statistic)


@given(
    window_min=st.integers(1, 4320) | st.integers(1, 200),
    length=st.integers(4500, 4560),
    late_min=st.lists(st.integers(0, 30), min_size=3, max_size=3),
)
def test_totals_are_those_of_the_minutes_up_to_each_last_reading(window_min, length, late_min):
    random = np.random.default_rng(length)
    amounts_mm = random.gamma(0.3, 1, (length, 3))
    amounts_mm[:-40][random.random((length - 40, 3)) < 0.001] = np.nan
    for gauge, late in enumerate(late_min):
        amounts_mm[length - late :, gauge] = np.nan
    found = totals_of(amounts_mm, window_min)
    for gauge, late in enumerate(late_min):
        end = length if late > 19 else length - late
        windows = [amounts_mm[end - n - window_min : end - n, gauge] for n in range(15)]
        assert found.largest_mm[gauge] == pytest.approx(max(map(np.nansum, windows)), abs=0.006)
        known = 0 if late > 19 else np.isfinite(windows[0]).mean()
        assert found.known_fraction[gauge] == pytest.approx(known)


def test_a_burst_inside_one_upload_is_found():
    amounts_mm = np.zeros((300, 3))
    amounts_mm[286:289, 1] = 3, 5, 4
    found = totals_of(amounts_mm, 3).finding(rule("max", 3), ALL)
    assert found == (12, 12, 1, 289 * 60, 288 * 60, 300, ("b",))


def test_a_mean_is_that_of_the_gauges_that_have_data():
    amounts_mm = np.tile([1.8, 0.4, np.nan], (300, 1))
    found = totals_of(amounts_mm, 10).finding(rule("mean"), ALL)
    assert (found.total_mm, found.gauges) == (11, ("a",))
    assert totals_of(np.nan_to_num(amounts_mm), 10).finding(rule("mean"), ALL) is None


@pytest.mark.parametrize(("window_min", "lost"), [(60, slice(-50, None)), (600, slice(-500, -20))])
def test_a_gauge_that_drowned_does_not_count_as_dry_in_a_mean(window_min, lost):
    amounts_mm = np.tile([0.9, 0.7, 0.8], (900, 1))
    amounts_mm[lost, 2] = np.nan
    found = totals_of(amounts_mm, window_min).finding(rule("mean", window_min), ALL)
    assert found.total_mm == pytest.approx(0.8 * window_min)


@given(st.integers(0, 1000))
def test_a_mean_is_that_of_each_minutes_known_gauges(seed):
    random = np.random.default_rng(seed)
    amounts_mm = random.uniform(0.5, 1, (300, 3)) * [1, 1, 3]
    amounts_mm[:-1, :2][random.random((299, 2)) < 0.3] = np.nan
    found = totals_of(amounts_mm, 60).finding(rule("mean", 60), ALL)
    assert found.total_mm == pytest.approx(np.nanmean(amounts_mm[-60:], axis=1).sum(), abs=0.02)


def test_an_hourly_gauge_is_not_silent_between_its_readings():
    amounts_mm = np.full((290, 3), 0.25)
    amounts_mm[240:] = np.nan
    found = totals_of(amounts_mm, 60, period_min=60)
    assert (found.largest_mm[0], found.known_fraction[0]) == (15, 1)


def test_a_point_reads_the_gauges_within_a_kilometre_and_an_area_those_in_it():
    places = [shapely.Point(106.004, 26), shapely.box(106.005, 25, 107, 27)]
    assert [each.tolist() for each in gauges_at(places, STATIONS)] == [[0, 1], [1, 2]]
    assert [each.size for each in gauges_at(places, ())] == [0, 0]
