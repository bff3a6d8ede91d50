from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from rainfront.analysis.framing import ticks_touched
from rainfront.analysis.gauge_steps import GaugeSteps
from rainfront.analysis.observed import fit_scan
from rainfront.domain import make_domain
from rainfront.grid import Grid
from rainfront.observations import Readings, Scan, Station
from tests.framed import InMemory, make_frames, station_rates
from tests.rain_files import NOON

GRID = Grid(x_first=106, y_first=26, dx=0.05, dy=0.05, columns=3, rows=2)
DOMAIN = make_domain("test", grid=GRID, gauges={"check": False, "period_min": 1})
STATIONS = (Station("a", 26, 106), Station("b", 26.05, 106.1))
HOUR = DOMAIN.ticks(NOON, NOON + 3600)


def readings(rows):
    """From (station, minute past noon, mm, period in minutes) rows."""
    station, minute, amount_mm, period_min = map(np.array, zip(*rows, strict=True))
    return Readings(STATIONS, station, NOON + 60 * minute, amount_mm.astype("f4"), period_min)


def scan(seconds, rate_mm_h, period_s=None):
    rates_mm_h = np.full(GRID.shape, rate_mm_h, np.float32)
    return fit_scan(DOMAIN, Scan(GRID, NOON + seconds, period_s, rates_mm_h))


def corner_rates(gauged=None, scans=(), ticks=HOUR):
    frames = make_frames(DOMAIN, ticks, gauged, scans)
    return {(frame.time - NOON) // 60: frame.rates_mm_h[0, 0] for frame in frames}


def test_a_millimetre_in_six_minutes_is_ten_an_hour_in_the_step_that_ends_then():
    rows = [(0, minute, minute == 6, 1) for minute in range(1, 13)]
    assert corner_rates(readings(rows)) == {6: 10, 12: 0}


def test_ten_small_steps_add_up_to_the_hour():
    rates = corner_rates(readings([(0, minute, 0.02, 6) for minute in range(6, 61, 6)]))
    assert sum(rates.values()) / 10 == pytest.approx(0.2)


@given(st.lists(st.tuples(st.sampled_from([1, 3, 10, 12, 60]), st.integers(0, 30)), min_size=1))
def test_rain_is_conserved_through_changing_periods(reports):
    reports = [*reports, (6 - sum(period for period, _ in reports) % 6, 1)]
    ends = np.cumsum([period for period, _ in reports])
    rows = [(0, end, mm, period) for end, (period, mm) in zip(ends, reports, strict=True)]
    ticks = DOMAIN.ticks(NOON, NOON + 60 * int(ends[-1]))
    total_mm = station_rates(DOMAIN, ticks, readings(rows))[:, 0].sum() / 10
    assert total_mm == pytest.approx(sum(mm for _, mm in reports))


def test_rolling_totals_are_not_counted_again_and_again():
    rows = [(0, minute, 6, 60) for minute in range(10, 121, 10)]
    assert set(corner_rates(readings(rows)).values()) == {6}


def test_a_gauge_that_reports_more_often_than_assumed_keeps_its_rain():
    domain = make_domain("test", grid=GRID, gauges={"period_min": 5})
    rows = [(0, minute, minute in (20, 21, 22), 0) for minute in range(1, 61)]
    assert station_rates(domain, HOUR, readings(rows))[:, 0].sum() / 10 == pytest.approx(3)


def test_totals_of_an_unstated_longer_period_are_not_scaled_up():
    rates = corner_rates(readings([(0, minute, 1, 0) for minute in range(2, 61, 2)]))
    assert set(rates.values()) == {30}


def test_one_lost_minute_is_bridged_and_a_silent_gauge_is_not_dry():
    rows = [(0, minute, 0.1, 1) for minute in (1, 2, 4, 5, 6)]
    rows += [(1, minute, np.nan, 1) for minute in range(1, 7)]
    (frame,) = make_frames(DOMAIN, HOUR, readings(rows), [])
    assert (frame.rates_mm_h == 6).all()
    assert frame.observed_by == "gauges"


@given(st.randoms(use_true_random=False))
def test_neither_the_order_of_readings_nor_the_span_of_ticks_matters(random):
    rows = [(s, minute, random.random(), 1) for s in (0, 1) for minute in range(1, 61)]
    expected = corner_rates(readings(rows))
    random.shuffle(rows)
    shuffled = readings(rows)
    assert {m: r for t in HOUR for m, r in corner_rates(shuffled, ticks=[t]).items()} == expected


def test_scans_are_weighted_by_their_overlap_so_that_rain_is_conserved():
    scans = [scan(300 * n, 12 * (n == 2), 300) for n in range(1, 7)]
    assert corner_rates(scans=scans) == {6: 2, 12: 8, 18: 0, 24: 0, 30: 0}


def test_a_scan_of_exactly_the_step_is_not_blurred_by_a_rolling_series():
    scans = [scan(60 * minute, minute, 360) for minute in range(1, 13)]
    assert corner_rates(scans=scans, ticks=HOUR[:2]) == {6: 6, 12: 12}


def test_a_stamp_some_seconds_off_belongs_to_its_tick():
    assert corner_rates(scans=[scan(371, 1), scan(702, 2)]) == {6: 1, 12: 2}


def test_gauges_fill_in_where_the_radar_sees_nothing():
    radar = scan(360, 5)
    radar.rates_mm_h[0, 0] = np.nan
    (frame,) = make_frames(DOMAIN, HOUR, readings([(0, 6, 1, 6)]), [radar])
    assert frame.rates_mm_h.tolist() == [[10, 5, 5], [5, 5, 5]]
    assert frame.observed_by == "both"


def test_an_observation_touches_the_steps_that_it_overlaps():
    assert list(ticks_touched(DOMAIN, NOON + 600, 300)) == [NOON + 360, NOON + 720]
    assert list(ticks_touched(DOMAIN, NOON + 360, 360)) == [NOON + 360]


def test_a_gap_is_filled_from_the_minutes_after_it_only_as_the_frame_settles():
    rows = [(0, minute, 0.1 if minute < 12 else 0.5, 1) for minute in range(1, 25) if minute != 12]
    rows += [(1, minute, 0.1, 1) for minute in range(1, 25)]
    first, settled = (
        next(make_frames(DOMAIN, [NOON + 720], readings(rows), [], final))
        for final in (False, True)
    )
    assert first.rates_mm_h[0, 0] == 6 < settled.rates_mm_h[0, 0]


def test_a_gauge_that_is_wet_for_hours_among_dry_ones_leaves_no_lasting_spot():
    stations = tuple(Station(str(n), 26 + n // 3 / 20, 106 + n % 3 / 20) for n in range(6))
    minute, station = (each.ravel() for each in np.indices((240, len(stations))))
    amounts_mm = (station == 0) * np.random.default_rng(0).uniform(0.1, 0.5, len(minute))
    gauged = Readings(stations, station, NOON + 60 * (minute + 1), amounts_mm, 1 + 0 * minute)
    domain = make_domain("test", grid=GRID)
    frames = list(make_frames(domain, domain.ticks(NOON, NOON + 240 * 60), gauged, []))
    assert frames[0].rates_mm_h[0, 0] > 5
    np.testing.assert_array_equal([frame.rates_mm_h for frame in frames[30:]], np.zeros((10, 2, 3)))


def test_a_cell_200_km_from_any_gauge_is_unknown_though_all_gauges_are_dry():
    domain = make_domain("test", grid=GRID.model_copy(update={"columns": 43}))
    (frame,) = make_frames(domain, HOUR[:1], readings([(0, 6, 0, 6), (1, 6, 0, 6)]), [])
    np.testing.assert_array_equal(frame.rates_mm_h[0, [0, -1]], [0, np.nan])


def test_the_scans_of_many_radars_are_sampled_at_the_gauges_only_once(monkeypatch):
    scans = [replace(scan(360 * n, 1, 360), source=str(k)) for n in range(1, 41) for k in range(30)]
    observed, reads = InMemory(readings([(0, 6, 0, 6)]), scans), []
    monkeypatch.setattr(observed, "scan", lambda ref: reads.append(ref) or scans[ref.key[1]])
    for _ in range(2):
        GaugeSteps(DOMAIN, observed, scans[-1].time, scans[-1].time)
    assert len(reads) == len(scans)
