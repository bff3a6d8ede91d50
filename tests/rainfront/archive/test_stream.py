import shutil
from pathlib import Path

import numpy as np
import pytest
from netCDF4 import Dataset

from rainfront.archive import files as archive_files
from rainfront.archive import stream
from rainfront.archive.fitting import fit_domain
from rainfront.archive.frames import ArchiveFrames
from rainfront.archive.stream import open_archive
from rainfront.errors import InputError
from rainfront.observations import Readings
from tests.rain_files import NOON, SITES, gauge_file, radar_file, steady_rows


def fitted(archive, **options):
    return ArchiveFrames(archive, fit_domain(archive, **options))


def mean_rates(paths, notes=None):
    with open_archive(paths, pytest.fail if notes is None else notes.append) as archive:
        frames = fitted(archive).frames()
        return {(f.time - NOON) // 60: round(float(np.nanmean(f.rates_mm_h)), 2) for f in frames}


def mixed_periods():
    """Random rain from gauges that state periods of 1, 5, 10 and 15 minutes."""
    random, periods = np.random.default_rng(0), dict(zip(SITES, (1, 5, 10, 15), strict=True))
    return [
        (name, NOON + 60 * minute, random.integers(3), period)
        for name, period in periods.items()
        for minute in range(period, 181, period)
    ]


def test_observations_come_in_time_order_within_the_limits(tmp_path):
    paths = [
        radar_file(tmp_path / "late.nc", [NOON + 600, NOON + 900], [2, 3]),
        gauge_file(tmp_path / "g.csv", steady_rows([7, 5, 1], 0.1)),
        radar_file(tmp_path / "early.nc", [NOON + 300], [1]),
    ]
    with open_archive(paths, pytest.fail) as archive:
        assert ((archive.times - NOON) // 60).tolist() == [1, 5, 7, 10, 15]
        assert len(list(archive.observations(None, None))) == 6
        items = list(archive.observations(NOON + 300, NOON + 600))
    assert [isinstance(item, Readings) for item in items] == [True, False, True, False]
    assert items[2].time.tolist() == [NOON + 420] * 4
    assert (items[3].time, items[3].rates_mm_h.max()) == (NOON + 600, 2)


def test_the_later_file_corrects_the_earlier(tmp_path):
    first = radar_file(tmp_path / "1.nc", [NOON, NOON + 300], [1, 2])
    second = radar_file(tmp_path / "2.nc", [NOON + 300, NOON + 600], [7, 3])
    assert mean_rates([first, second]) == {0: 1, 5: 7, 10: 3}
    assert mean_rates([second, first]) == {0: 1, 5: 2, 10: 3}


def test_scattered_corrections_to_gauges_keep_the_period_of_what_they_correct(tmp_path):
    whole = gauge_file(tmp_path / "1.csv", steady_rows(range(1, 19), 0))
    corrections = gauge_file(tmp_path / "2.csv", steady_rows([2, 15], 1))
    assert mean_rates([whole, corrections]) == {6: 10, 12: 0, 18: 10}


def test_each_gauge_file_has_its_own_usual_spacing(tmp_path):
    minutes = gauge_file(tmp_path / "1.csv", steady_rows(range(1, 31), 0.1, "ab"))
    tens = gauge_file(tmp_path / "10.csv", steady_rows(range(10, 61, 10), 1, "cd"))
    assert mean_rates([minutes, tens]) == dict.fromkeys(range(6, 61, 6), 6)


def test_files_of_one_time_each_take_the_spacing_between_them(tmp_path):
    paths = [gauge_file(tmp_path / f"{m}.csv", steady_rows([m], 1)) for m in (10, 20, 30)]
    assert mean_rates(paths) == {10: 6, 20: 6, 30: 6}


def test_a_gauge_with_a_longer_period_than_the_others_keeps_its_rain(tmp_path):
    rows = steady_rows(range(1, 31), 0, "abc") + steady_rows([10, 20, 30], 1, "d")
    with open_archive([gauge_file(tmp_path / "g.csv", rows)], pytest.fail) as archive:
        readings = archive.resolved(NOON, NOON + 1800, fit_domain(archive).gauges.period_min)
    assert readings.period_min[readings.amount_mm > 0].tolist() == [10, 10, 10]


def test_an_hourly_gauge_among_quicker_ones_keeps_its_rate(tmp_path):
    rows = steady_rows(range(15, 181, 15), 3, "abc") + steady_rows([60, 120, 180], 12, "d")
    assert mean_rates([gauge_file(tmp_path / "g.csv", rows)]) == dict.fromkeys(
        range(15, 181, 15), 12
    )


def test_rejected_amounts_leave_the_period_as_it_is(tmp_path):
    rows = steady_rows([15, 45, 75], 1) + steady_rows([30, 60], -999)
    assert mean_rates([gauge_file(tmp_path / "g.csv", rows)], []) == {15: 4, 45: 4, 75: 4}


def test_depths_with_many_scans_missing_keep_their_period(tmp_path):
    minutes = 5 * np.array([0, 1, 2, 3, 5, 7, 9, 11])
    with Dataset(radar_file(tmp_path / "r.nc", NOON + 60 * minutes, np.ones(8)), "a") as file:
        file["precipitation_rate"].units = "mm"
    assert mean_rates([tmp_path / "r.nc"]) == dict.fromkeys(minutes, 12)


def test_bad_files_and_rows_are_reported_and_the_rest_loads(tmp_path):
    (empty := tmp_path / "empty.csv").touch()
    rows = [*steady_rows(range(1, 7), 0.1, "abc"), ("d", NOON + 60, -5)]
    assert mean_rates([empty, gauge_file(tmp_path / "g.csv", rows)], notes := []) == {6: 6}
    assert len(notes) == 2
    assert "empty.csv: the file is empty" in notes[0]
    assert "g.csv: rejected 1 " in notes[1]
    with pytest.raises(InputError, match=r"empty\.csv: the file is empty"):
        mean_rates([empty])


def test_a_radar_file_of_another_place_is_reported_and_left_out(tmp_path):
    here = radar_file(tmp_path / "here.nc", [NOON, NOON + 300], [1, 2])
    there = radar_file(tmp_path / "there.nc", [NOON + 600], [3], x_first=700_000.0)
    assert mean_rates([here, there], notes := []) == {0: 1, 5: 2}
    assert "there.nc" in notes[0]


def test_a_file_that_breaks_after_the_survey_is_reported_once(tmp_path):
    paths = [radar_file(tmp_path / f"{n}.nc", [NOON + 300 * n], [n]) for n in range(7)]
    notes = []
    with open_archive(paths, notes.append) as archive:
        paths[5].write_bytes(paths[5].read_bytes()[:500])
        assert [frame.rates_mm_h.max() for frame in fitted(archive).frames()] == [0, 1, 2, 3, 4, 6]
    assert len(notes) == 1
    assert "5.nc" in notes[0]


@pytest.mark.skipif(not Path("/dev/fd").is_dir(), reason="counts open files in /dev/fd")
def test_many_files_are_not_all_open_at_once(tmp_path):
    paths = [radar_file(tmp_path / "0.nc", [NOON], [1])]
    for n in range(1, 150):
        paths.append(shutil.copy(paths[0], tmp_path / f"{n}.nc"))
        with Dataset(paths[-1], "a") as file:
            file["time"].units = "minutes since 2026-06-06 12:00:00"
            file["time"][:] = 5 * n
    before = len(list(Path("/dev/fd").iterdir()))
    with open_archive(paths, pytest.fail) as archive:
        handles = [len(list(Path("/dev/fd").iterdir())) for _ in fitted(archive).frames()]
    assert len(handles) == 150
    assert max(handles) - before < 60


def test_frames_do_not_depend_on_blocks_or_on_how_many_files_may_be_open(tmp_path, monkeypatch):
    rows = mixed_periods()
    expected = mean_rates([gauge_file(tmp_path / "all.csv", rows)])
    paths = [gauge_file(tmp_path / f"{s}.csv", [r for r in rows if r[0] == s]) for s in SITES]
    monkeypatch.setattr(stream, "_READINGS_AT_ONCE", 1)
    monkeypatch.setattr(stream, "_FEWEST_MINUTES_AT_ONCE", 60)
    monkeypatch.setattr(archive_files, "_MAX_OPEN", 2)
    monkeypatch.setattr(archive_files, "_KEPT_FROM_SURVEY", 1)
    assert mean_rates(paths) == expected
    assert len(expected) == 30


def test_a_history_equals_that_of_the_input_cut_off_at_its_issue_time(tmp_path):
    rows = mixed_periods()
    with open_archive([gauge_file(tmp_path / "all.csv", rows)], pytest.fail) as archive:
        observed = fitted(archive)
        for minute in (60, 66, 72, 78, 79, 96, 72):
            time = NOON + 60 * minute
            cut = gauge_file(tmp_path / "cut.csv", [row for row in rows if row[1] <= time])
            with open_archive([cut], pytest.fail) as known_then:
                expected = ArchiveFrames(known_then, observed.domain).past(time)
            np.testing.assert_array_equal(observed.past(time).rates_mm_h, expected.rates_mm_h)


def test_a_scan_that_straddles_the_issue_time_counts_only_for_later_ones(tmp_path):
    path = radar_file(tmp_path / "r.nc", NOON + 300 * np.arange(1, 7), [6, 12, 24, 0, 0, 0])
    with open_archive([path], pytest.fail) as archive:
        observed = fitted(archive, step_min=6)
        assert observed.past(NOON + 720).rates_mm_h[-2:, 0, 0].tolist() == [7, 12]
        assert observed.past(NOON + 1080).rates_mm_h[-3:, 0, 0].tolist() == [7, 16, 24]


def test_consecutive_histories_read_each_scan_once(tmp_path, monkeypatch):
    path = radar_file(tmp_path / "r.nc", NOON + 300 * np.arange(20), np.arange(20))
    with open_archive([path], pytest.fail) as archive:
        read, times = archive.scan, []
        monkeypatch.setattr(archive, "scan", lambda entry: times.append(entry.time) or read(entry))
        observed = fitted(archive)
        for n in range(11, 20):
            past = observed.past(NOON + 300 * n)
            assert past.rates_mm_h[-12:, 0, 0].tolist() == list(range(n - 11, n + 1))
    assert len(times) == 20


def test_one_wrong_clock_does_not_move_the_issue_time(tmp_path):
    rows = steady_rows(range(1, 63), 0.1, "abc") + steady_rows(range(481, 541), 0.1, "d")
    notes = []
    with open_archive([gauge_file(tmp_path / "g.csv", rows)], notes.append) as archive:
        assert fitted(archive).latest_issue_time() == NOON + 3600
    assert "station d" in notes[0]


def test_decades_between_observations_cost_nothing(tmp_path):
    path = radar_file(tmp_path / "r.nc", [NOON - 10**9 // 300 * 300, NOON, NOON + 300], [1, 2, 3])
    assert list(mean_rates([path]).values()) == [1, 2, 3]
