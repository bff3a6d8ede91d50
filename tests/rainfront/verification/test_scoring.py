import json
from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import array_shapes, arrays
from scipy import ndimage

from rainfront.chances import Chances
from rainfront.config import domain_toml, load_domains
from rainfront.domain import VerifySettings, make_domain
from rainfront.errors import InputError
from rainfront.observations import Station
from rainfront.verification import (
    Filters,
    GaugeTruth,
    Truth,
    fss_rows,
    reliability_rows,
    score_rows,
    spectrum_rows,
    tally_forecast,
)

SETTINGS = VerifySettings()
HOURLY = Filters(quantity="hourly")
RATES = st.sampled_from([0, 0, 0, 0.1, 1, 7.5, 40, np.nan])
PAIRS = array_shapes(min_dims=3, max_dims=3, max_side=11).flatmap(
    lambda shape: arrays(float, (2, *shape), elements=RATES)
)


def only_row(tally, **filters):
    (row,) = score_rows(tally, filters=Filters(**filters), group_by=["threshold"])
    return row


def test_sums_that_land_on_a_threshold_reach_it(case):
    rates = np.zeros((10, 1, 2))
    rates[:, 0, 0] = 0.1
    rates[:9, 0, 1] = 0.11  # 0.099 mm
    row = only_row(
        tally_forecast(*case(rates, rates), SETTINGS), quantity="hourly", thresholds=[0.1]
    )
    assert (row["hits"], row["correct_negatives"]) == (1, 1)


def test_steps_are_scored_at_a_hundredth_of_a_millimetre(case):
    rates = [[[0.11, 0.12]]]
    tally = tally_forecast(*case(rates, rates, step_min=5), SETTINGS)
    assert only_row(tally, thresholds=[0.12])["events"] == 1


def test_one_wet_cell_then_none_shows_counts_and_nulls(case):
    wet, dry = np.zeros((2, 1, 9, 9))
    wet[0, 4, 4] = 3
    filters = Filters(thresholds=[1])
    row = fss_rows(tally_forecast(*case(wet, wet), SETTINGS), filters=filters)[0]
    assert (row["fss"], row["events"], row["forecast_events"], row["cells"]) == (1, 1, 1, 81)
    tally = tally_forecast(*case(dry, dry), SETTINGS)
    assert {(row["fss"], row["events"]) for row in fss_rows(tally)} == {(None, 0)}
    row = only_row(tally, thresholds=[1])
    undefined = "pod miss_rate far csi ets frequency_bias brier_skill volume_bias psnr_db"
    assert {name for name, value in row.items() if value is None} == set(undefined.split())
    assert score_rows(tally, group_by=[])[0]["mean_ets"] is None


def test_a_missing_frame_leaves_out_its_lead_and_its_hour(case):
    said, seen = np.ones((2, 25, 8, 8))
    seen[3] = np.nan
    tally = tally_forecast(*case(said, seen), SETTINGS)
    first, second = score_rows(tally, filters=HOURLY, group_by=["lead"])
    assert (first["cells"], first["fields"], first["rmse"], first["ssim"]) == (0, 0, None, None)
    assert (second["lead_min"], second["cells"], second["rmse"]) == (120, 64, 0)
    assert only_row(tally, quantity="rate", thresholds=[1])["fields"] == 24
    assert spectrum_rows(tally, filters=HOURLY)[0]["observed_power"] is None


def test_an_unknown_forecast_scores_as_dry_and_lowers_coverage(case):
    seen = np.random.default_rng(0).gamma(0.5, 4, (10, 12, 12))
    unknown, dry = seen.copy(), seen.copy()
    unknown[5:, :6], dry[5:, :6] = np.nan, 0
    unknown, dry = (tally_forecast(*case(said, seen), SETTINGS) for said in (unknown, dry))
    assert [row["coverage"] for row in score_rows(unknown, group_by=[])] == [0.75, 0.75]
    assert [row | {"coverage": 1} for row in score_rows(unknown)] == score_rows(dry)
    assert fss_rows(unknown) == fss_rows(dry)
    assert spectrum_rows(unknown) == spectrum_rows(dry)


@given(PAIRS)
def test_what_is_forecast_where_nothing_was_observed_changes_no_score(case, pair):
    said, seen = pair
    margin = [(0, 0), (2, 3), (4, 1)]
    wider = np.pad(said, margin, constant_values=30), np.pad(seen, margin, constant_values=np.nan)
    small, large = (tally_forecast(*case(*p, step_min=30), SETTINGS) for p in (pair, wider))
    for rows in (score_rows, fss_rows):
        json.dumps(rows(small), allow_nan=False)
        assert rows(large) == [pytest.approx(row, abs=1e-3) for row in rows(small)]


def assert_fss_equals_its_definition(case, pair, scale):
    known = np.isfinite(pair[1])
    f, o = (
        ndimage.uniform_filter(1.0 * ((rates >= 1) & known), (1, scale, scale), mode="constant")
        for rates in pair
    )
    tally = tally_forecast(*case(*pair), VerifySettings(fss_scales_km=[scale]))
    (row,) = fss_rows(tally, filters=Filters(quantity="rate", thresholds=[1]), group_by=[])
    worst = (f**2 + o**2)[known].sum()
    assert row["fss"] == (
        pytest.approx(1 - ((f - o) ** 2)[known].sum() / worst, abs=1e-6) if worst else None
    )


@given(PAIRS, st.sampled_from([1, 3, 7, 41]))
def test_fss_on_grids_smaller_or_larger_than_the_window(case, pair, scale):
    assert_fss_equals_its_definition(case, pair, scale)


@pytest.mark.parametrize("scale", [3, 41, 151])
def test_fss_of_showers_far_apart(case, scale):
    pair = np.zeros((2, 1, 600, 900))
    pair[0, 0, 50:56, 3:9] = pair[1, 0, 52:57, 5:9] = pair[0, 0, 590:, 880:] = 4
    pair[1, 0, 330:333, 400:410] = pair[1, 0, 585:595, 870:890] = 4
    pair[1, 0, 40:53] = np.nan
    assert_fss_equals_its_definition(case, pair, scale)


def test_a_perfect_forecast_has_no_error(case):
    rates = np.random.default_rng(3).gamma(0.5, 9, (10, 9, 9))
    rows = score_rows(tally_forecast(*case(rates, rates), SETTINGS), group_by=[])
    assert {(row["rmse"], row["psnr_db"], row["mean_ets"]) for row in rows} == {(0, None, 1)}


def test_leads_scored_together_equal_leads_scored_alone(case):
    said, seen = np.random.default_rng(1).gamma(0.2, 9, (2, 7, 150, 200))
    said[:, 100:] = seen[:, 90:] = 0
    tally = tally_forecast(*case(said, seen), SETTINGS)
    for n in (0, 4, 6):
        alone = tally_forecast(*case(said[n : n + 1], seen[n : n + 1]), SETTINGS)
        for rows in (score_rows, fss_rows):
            together = rows(tally, filters=Filters(leads_min=[6 * n + 6]), group_by=["threshold"])
            assert together == [
                pytest.approx(row, abs=1e-5) for row in rows(alone, group_by=["threshold"])
            ]


def test_models_that_share_a_truth_score_as_they_do_alone(case):
    first, second, seen = np.random.default_rng(2).gamma(0.2, 9, (3, 10, 16, 16))
    forecast, shared = case(first, seen)
    tally_forecast(forecast, shared, SETTINGS)
    forecast, fresh = case(second, seen)
    assert len({tally_forecast(forecast, t, SETTINGS).to_bytes() for t in (shared, fresh)}) == 1


def test_a_wave_shows_at_its_wavelength_in_km_along_either_axis(case):
    rows, columns = np.indices((128, 64))
    grid = case(rows[None], rows[None])[1].observed.grid.model_copy(update={"dx": 2000})
    said, seen = 1 + np.sin(2 * np.pi * rows / 16), 1 + np.sin(2 * np.pi * columns / 8)
    spectrum = spectrum_rows(tally_forecast(*case([said], [seen], grid=grid), SETTINGS))
    peak = max(spectrum, key=lambda row: row["forecast_power"])
    assert peak["wavelength_km"] == 16
    assert peak["observed_power"] == pytest.approx(peak["forecast_power"], rel=1e-4)


def test_gauges_meet_the_forecast_at_their_own_cells(case):
    said = np.zeros((10, 41, 53))
    said[:, 8, 4] = 5
    places = {"wet": (25.52, 104.03), "dry": (26, 105), "silent": (25.5, 104), "outside": (0, 0)}
    rates = np.tile([4.0, 2, 4, 9], (10, 1))
    rates[0, 2] = np.nan
    gauges = GaugeTruth([Station(name, *place) for name, place in places.items()], rates)
    grid = make_domain("d", preset="guizhou").grid
    tally = tally_forecast(*case(said, said, grid=grid, gauges=gauges), SETTINGS)
    row = only_row(tally, truth="gauges", quantity="hourly", thresholds=[1])
    assert (row["hits"], row["misses"], row["cells"], row["mae"]) == (1, 1, 2, 1.5)
    assert only_row(tally, truth="gauges", quantity="rate", thresholds=[1])["cells"] == 29


def test_no_gauge_on_the_grid_gives_no_gauge_rows(case):
    rates = np.ones((2, 3, 3))
    tally = tally_forecast(*case(rates, rates, gauges=GaugeTruth((), np.empty((2, 0)))), SETTINGS)
    assert {row["truth"] for row in score_rows(tally)} == {"grid"}


def test_reliability_of_forecasts_without_probabilities_says_which_scores_apply(case):
    rates = np.ones((10, 3, 3))
    with pytest.raises(InputError, match=r"needs probabilities.*FSS.*apply"):
        reliability_rows(tally_forecast(*case(rates, rates), SETTINGS))


def test_probabilities_fall_in_the_class_that_starts_at_them(case):
    rates = [[[2, 2, 0, 2, np.nan]]]
    chances = np.array([[[[0.7, 1, 0.7, np.nan, 1]]]], np.float32)
    settings = VerifySettings(hourly_thresholds_mm=[0.1])
    tally = tally_forecast(*case(rates, rates, step_min=60, chances=chances), settings)
    frequencies = {r["probability_from"]: r["observed_frequency"] for r in reliability_rows(tally)}
    assert {p: f for p, f in frequencies.items() if f is not None} == {0: 1, 0.7: 0.5, 0.9: 1}
    assert only_row(tally, quantity="hourly")["brier"] == pytest.approx((0.09 + 0.49 + 1) / 4)


def test_probabilities_on_a_mesh_are_scored_in_each_of_its_cells_at_any_threshold(case):
    seen = np.zeros((2, 2, 4))
    seen[:, 0, :3] = 3
    forecast, truth = case(seen, seen, step_min=30)
    rates = np.zeros((2, 4, 1, 2), np.float32)
    rates[:, :, 0, 0] = [0.9, 0.8, 0.2, 0]
    chances = Chances(forecast.frames.grid.remeshed(1, 2), np.zeros((1, 7, 1, 2)), rates)
    settings = VerifySettings(rate_thresholds_mm_h=[5**0.5])  # halfway from 1 to 5, so 0.5
    tally = tally_forecast(replace(forecast, chances=chances), truth, settings)
    rows = score_rows(tally, filters=Filters(quantity="rate", thresholds=[5**0.5]))
    assert [row["brier"] for row in rows] == [(4 * 0.25 + 1) / 8] * 2


def test_observations_of_other_times_are_refused(case):
    forecast, truth = case(*np.ones((2, 4, 3, 3)))
    late = Truth(replace(truth.observed, times=truth.observed.times + 360))
    short = Truth(truth.observed, GaugeTruth((), np.empty((3, 0))))
    for pair in ((forecast, late), (forecast, short), (replace(forecast, issue_time=0), truth)):
        with pytest.raises(InputError, match=r"times|steps"):
            tally_forecast(*pair, SETTINGS)


@pytest.mark.parametrize("levels", [[], [0], [-1], [float("nan")], list(range(1, 14))])
def test_bad_thresholds_are_named(levels):
    with pytest.raises(InputError, match=r"verify\.hourly_thresholds_mm"):
        make_domain("d", preset="guizhou", verify={"hourly_thresholds_mm": levels})


def test_settings_are_sorted_and_survive_a_file(tmp_path):
    domain = make_domain("d", preset="guizhou", verify={"fss_scales_km": [30, 10, 30]})
    (tmp_path / "d.toml").write_text(domain_toml(domain))
    assert load_domains(tmp_path / "d.toml")["d"].verify.fss_scales_km == (10, 30)
