import numpy as np
import pytest

from models import catalog, evaluation
from models.run import make_forecast
from rainfront.analysis.observed import fit_scan
from rainfront.archive.stream import open_archive
from rainfront.errors import InputError
from rainfront.frames import stack_frames
from rainfront.observations import Readings
from rainfront.verification import EtsMap, GaugeTruth, Tally, Truth, map_forecast, tally_forecast
from tests.evaluating import (
    GRID,
    MIDNIGHT,
    evaluated,
    shower,
    small_domain,
    write_gauges,
    write_radar,
)
from tests.framed import make_frames, station_rates

DRY = np.zeros(GRID.shape, np.float32)


def case_by_case(path, domain, model):
    """Every tick scored on its own, with all the observations in memory."""
    with open_archive([path], print) as archive:
        first, last = map(int, archive.times[[0, -1]])
        readings: Readings = archive.readings(first - 1, last)
        scans = [fit_scan(domain, archive.scan(entry)) for entry in archive.scans]

    def frames(times, until):
        known = readings.select(readings.time <= until), [s for s in scans if s.time <= until]
        return stack_frames(GRID, domain.step_min, times, list(make_frames(domain, times, *known)))

    cases, tally, ets_map = 0, Tally(), EtsMap(GRID)
    for time in domain.ticks(first - 3600, last + 3600):
        leads = range(time + domain.step_s, time + domain.horizon_min * 60 + 1, domain.step_s)
        past, observed = frames(domain.history_times(time), time), frames(leads, last)
        present = frames(range(time, time + 1), last)
        if any(np.isnan(each.rates_mm_h).all() for each in (past, present, observed)):
            continue
        gauges = GaugeTruth(readings.stations, station_rates(domain, leads, readings))
        truth = Truth(observed, gauges if readings else None)
        forecast = make_forecast(model, past, domain.lead_steps)
        cases += 1
        tally += tally_forecast(forecast, truth, domain.verify)
        ets_map += map_forecast(forecast, truth, domain.verify)
    return cases, tally, ets_map


def assert_equal_to_case_by_case(path, domain):
    for model, scored in evaluated(path, domain).models.items():
        cases, tally, ets_map = case_by_case(path, domain, model)
        assert scored.cases == cases
        assert scored.tally.tables.keys() == tally.tables.keys()
        for table, sums in tally.tables.items():
            np.testing.assert_allclose(scored.tally.tables[table], sums, rtol=1e-12)
        assert scored.ets_map.layers.keys() == ets_map.layers.keys()
        for layer, counts in ets_map.layers.items():
            np.testing.assert_array_equal(scored.ets_map.layers[layer], counts)


def test_radar_with_dry_spells_an_outage_and_gaps_scores_as_case_by_case(tmp_path):
    fields = dict.fromkeys(range(65, 135), DRY) | {n: shower(n - 105) for n in range(108, 114)}
    fields[84] = np.where(shower(3) > 0, np.nan, DRY)
    del fields[110], fields[125]
    path = write_radar(tmp_path / "radar.nc", fields | {300: DRY, 301: shower(4), 400: DRY})
    assert_equal_to_case_by_case(path, small_domain(horizon_min=60))


@pytest.mark.parametrize(
    ("period_min", "cadence_min", "readings"), [(5, 15, 130), (5, 5, 40), (10, 15, 50)]
)
def test_gauges_score_as_case_by_case_and_never_see_ahead(
    tmp_path, period_min, cadence_min, readings
):
    amounts_mm = np.zeros((readings, 3))
    amounts_mm[10:18] = np.random.default_rng(1).integers(0, 4, (8, 3))
    amounts_mm[-30:-25, 1] = np.nan
    path = write_gauges(tmp_path / "gauges.csv", amounts_mm, period_min)
    gauges = {"period_min": period_min}
    domain = small_domain(cadence_min=cadence_min, horizon_min=60, gauges=gauges)
    assert_equal_to_case_by_case(path, domain)


def test_a_long_dry_spell_is_forecast_and_scored_only_a_few_times(tmp_path, monkeypatch):
    calls = []
    for name in ("make_forecast", "tally_forecast"):
        function = getattr(evaluation, name)
        monkeypatch.setattr(evaluation, name, lambda *a, f=function: calls.append(f) or f(*a))
    path = write_radar(tmp_path / "dry.nc", dict.fromkeys(range(1000), DRY))
    assert evaluated(path, small_domain()).cases == 999
    assert calls.count(make_forecast) <= 2 * (small_domain().history_steps + 1)
    assert calls.count(tally_forecast) < 2 * 40


def test_auto_is_reported_under_the_model_that_ran_and_counted_once(tmp_path, monkeypatch):
    monkeypatch.setattr(catalog, "shipped", list)
    path = write_radar(tmp_path / "radar.nc", {n: shower(n) for n in range(6)})
    result = evaluated(path, small_domain(), ["auto", "persistence"])
    assert {name: s.cases for name, s in result.models.items()} == {
        "persistence": 5,
        "optical-flow": 5,
    }


def test_a_model_that_falls_back_is_compared_on_the_cases_it_ran(tmp_path, monkeypatch):
    class Moody:
        name = "moody"

        def predict(self, past, lead_steps):
            if past.times[-1] % 1800:
                raise RuntimeError("not now")
            return catalog.FORECASTERS["persistence"].predict(past, lead_steps)

    monkeypatch.setitem(catalog.FORECASTERS, "moody", Moody())
    path = write_radar(tmp_path / "radar.nc", {n: shower(n) for n in range(13)})
    result = evaluated(path, small_domain(), ["moody"])
    assert [scored.cases for scored in result.models.values()] == [12, 12, 6]
    assert list(result.fallbacks.values()) == [6]
    rows = result.difference_rows()
    rows = [row for row in rows if (row["model"], row["baseline"]) == ("moody", "persistence")]
    assert {row["cases"] for row in rows} == {6}
    assert {row["difference"] for row in rows} - {None} == {0}


def test_the_heaviest_case_has_the_wettest_first_hour(tmp_path):
    fields = {n: shower(6, 30 if 9 <= n <= 12 else 5) for n in range(20)}
    heaviest = evaluated(write_radar(tmp_path / "radar.nc", fields), small_domain()).heaviest
    assert heaviest.issue_time == MIDNIGHT + 8 * 900
    assert heaviest.observed_mm.max() == pytest.approx(30)
    assert heaviest.forecasts["persistence"].total_mm.max() == pytest.approx(5)


def test_one_frame_is_not_a_case(tmp_path):
    with pytest.raises(InputError, match="nothing to score"):
        evaluated(write_radar(tmp_path / "radar.nc", {0: shower(3)}), small_domain())
