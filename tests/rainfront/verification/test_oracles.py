"""Agreement with other implementations on real rain. Earlier frames stand in for a forecast."""

import runpy

import numpy as np
import pytest
import xarray as xr
from pysteps.utils.spectral import rapsd
from pysteps.verification import detcatscores, detcontscores, probscores, spatialscores
from scores import categorical, continuous, probability, spatial
from skimage.metrics import peak_signal_noise_ratio, structural_similarity

from rainfront.chances import TOTALS_MM
from rainfront.domain import VerifySettings, make_domain
from rainfront.grid import Grid
from rainfront.observations import Readings, Station
from rainfront.verification import (
    Filters,
    GaugeTruth,
    Tally,
    fss_rows,
    map_forecast,
    reliability_rows,
    score_rows,
    spectrum_rows,
    tally_forecast,
)
from tests.framed import station_rates
from tests.support import DATA, real_data

SETTINGS = VerifySettings()
REFEREE_SETTINGS = VerifySettings(hourly_thresholds_mm=(0.1, 1, 2.5, 8, 15))
RATES = Filters(truth="grid", quantity="rate")
HOURLY = Filters(truth="grid", quantity="hourly")
BELOW = 0.005  # half the data's precision: puts a threshold where > and >= agree


@pytest.fixture(scope="module")
def storm():
    """Four hours of 10-minute frames with heavy rain. Unknown is dry, as pysteps takes it."""
    with xr.open_dataset(real_data("radar/train/brisbane_20201031.nc")) as data:
        rates = data.precipitation_rate[24:48, 64:192, 64:192].fillna(0).values.astype(np.float32)
    assert (rates >= 15).any(axis=(1, 2)).all()
    return rates


@pytest.fixture(scope="module")
def whole(storm, case):
    said, seen = storm[:12], storm[2:14]
    return said, seen, tally_forecast(*case(said, seen, step_min=10), SETTINGS)


@pytest.fixture(scope="module")
def referee():
    if not (DATA.parent / "referee.py").exists():
        pytest.skip("no referee.py beside the real data")
    return runpy.run_path(DATA.parent / "referee.py")


def totals(rates):
    return rates.reshape(2, -1, *rates.shape[1:]).mean(axis=1, dtype=float)


def with_holes(rates, seed):
    holed = rates.copy()
    holed[np.random.default_rng(seed).random(rates.shape) < 0.02] = np.nan
    return holed


def lagged_probabilities(storm, thresholds):
    members = np.array([totals(storm[lag : lag + 12]) for lag in range(7)])
    return np.stack([(members >= t).mean(axis=0) for t in thresholds], axis=1).round(2)


def test_contingency_and_errors_equal_scores_where_observations_have_holes(storm, case):
    said, seen = storm[:12], with_holes(storm[2:14], seed=1)
    tally = tally_forecast(*case(said, seen, step_min=10), SETTINGS)
    f, o = xr.DataArray(said.astype(float)), xr.DataArray(seen.astype(float))
    rows = score_rows(tally, filters=RATES, group_by=["threshold"])
    assert [row["threshold"] for row in rows] == [0.06, 0.1, 1, 5, 15]
    for row in rows:
        table = categorical.ThresholdEventOperator().make_contingency_manager(
            f, o, event_threshold=row["threshold"] - BELOW
        )
        expected = {
            "hits": table.counts["tp_count"],
            "misses": table.counts["fn_count"],
            "false_alarms": table.counts["fp_count"],
            "correct_negatives": table.counts["tn_count"],
            "pod": table.probability_of_detection(),
            "miss_rate": 1 - table.probability_of_detection(),
            "far": table.false_alarm_ratio(),
            "pofd": table.probability_of_false_detection(),
            "csi": table.critical_success_index(),
            "ets": table.equitable_threat_score(),
            "frequency_bias": table.frequency_bias(),
            "rmse": continuous.rmse(f, o),
            "mae": continuous.mae(f, o),
            "mse": continuous.mse(f, o),
            "volume_bias": continuous.multiplicative_bias(f, o),
        }
        assert {name: row[name] for name in expected} == pytest.approx(
            {name: float(value) for name, value in expected.items()}, rel=1e-6
        )


def test_each_lead_equals_pysteps(whole):
    said, seen, tally = whole
    for row in score_rows(tally, filters=RATES):
        f, o = (rates[row["lead_min"] // 10 - 1].astype(float) for rates in (said, seen))
        theirs = detcatscores.det_cat_fct(f, o, row["threshold"] - BELOW)
        theirs |= detcontscores.det_cont_fct(f, o, ["RMSE", "MAE"])
        names = {"pod": "POD", "far": "FAR", "pofd": "FA", "csi": "CSI", "ets": "GSS"}
        names |= {"frequency_bias": "BIAS", "rmse": "RMSE", "mae": "MAE"}
        assert [row[n] for n in names] == pytest.approx(
            [float(theirs[n]) for n in names.values()], 1e-6
        )


@pytest.mark.parametrize("quantity", ["rate", "hourly"])
def test_pooled_fss_equals_pysteps(whole, quantity):
    said, seen, tally = whole
    if quantity == "hourly":
        said, seen = totals(said), totals(seen)
    rows = fss_rows(tally, filters=Filters(quantity=quantity, thresholds=[0.1, 15]), group_by=[])
    assert len(rows) == 10
    for row in rows:
        theirs = spatialscores.fss_init(row["threshold"] - 1e-4, int(row["scale_km"]) | 1)
        for f, o in zip(said, seen, strict=True):
            spatialscores.fss_accum(theirs, f, o)
        assert row["fss"] == pytest.approx(spatialscores.fss_compute(theirs), abs=1e-6)


def test_fss_on_oblong_cells_equals_scores(storm, case):
    # `scores` uses inner windows only, so the rain is set in a dry margin.
    said, seen = (np.pad(storm[n : n + 2], [(0, 0), (12, 12), (12, 12)]) for n in (0, 2))
    grid = case(said, seen)[1].observed.grid.model_copy(update={"dx": 3000})
    tally = tally_forecast(*case(said, seen, grid=grid), VerifySettings(fss_scales_km=[9]))
    for row in fss_rows(tally, group_by=[]):
        theirs = spatial.fss_2d(
            *(xr.DataArray(rates, dims=["lead", "y", "x"]) for rates in (said, seen)),
            event_threshold=row["threshold"] - BELOW,
            window_size=(9, 3),
            spatial_dims=("y", "x"),
            threshold_operator=np.greater_equal,
        )
        assert row["fss"] == pytest.approx(float(theirs), abs=1e-6)


@pytest.mark.parametrize("dry_margin", [(0, 0), (0, 20), (20, 0)])
def test_ssim_and_psnr_equal_scikit_image(storm, case, dry_margin):
    said, seen = (np.pad(storm[n : n + 6], [(0, 0), dry_margin, dry_margin]) for n in (0, 2))
    tally = tally_forecast(*case(said, seen), SETTINGS)
    rows = score_rows(tally, filters=RATES, group_by=["lead"])
    for row, f, o in zip(rows, said.astype(float), seen.astype(float), strict=True):
        assert row["ssim"] == pytest.approx(structural_similarity(o, f, data_range=100), abs=1e-5)
        assert row["psnr_db"] == pytest.approx(peak_signal_noise_ratio(o, f, data_range=100))


def test_spectra_equal_the_rings_of_pysteps_grouped_in_bands(whole):
    said, seen, tally = whole
    waves = np.fft.fftfreq(128) * 128
    modes = np.bincount(np.rint(np.hypot(waves[:, None], waves)).astype(int).ravel())[1:64]
    ring_km = 128 / np.arange(1, 64)
    rows = spectrum_rows(tally, filters=RATES._replace(leads_min=[30]))
    assert [rows[0]["wavelength_km"], rows[-1]["wavelength_km"]] == [2, 128]
    for name, rates in (("forecast_power", said), ("observed_power", seen)):
        rings = rapsd(rates[2].astype(float), fft_method=np.fft)[1:]
        for row in rows:
            inside = np.abs(np.log2(ring_km / 2 ** (round(2 * np.log2(row["wavelength_km"])) / 2)))
            expected = np.average(rings, weights=modes * (inside < 0.25))
            assert row[name] == pytest.approx(expected, rel=1e-3)


def test_brier_equals_scores_and_reliability_equals_pysteps(storm, case):
    chances = lagged_probabilities(storm, TOTALS_MM)
    tally = tally_forecast(*case(storm[:12], storm[8:20], step_min=10, chances=chances), SETTINGS)
    chosen = HOURLY._replace(thresholds=[2.5])
    chance, observed = chances[:, 2], totals(storm[8:20])
    (row,) = score_rows(tally, filters=chosen, group_by=["threshold"])
    events = xr.DataArray((observed >= 2.4999).astype(float))
    assert row["brier"] == pytest.approx(
        float(probability.brier_score(xr.DataArray(chance), events))
    )
    rows = [row for row in reliability_rows(tally, filters=chosen, group_by=[]) if row["cells"]]
    with np.errstate(invalid="ignore"):
        mean, frequency = probscores.reldiag(chance, observed, 2.4999, n_bins=10, min_count=1)
    used = np.isfinite(mean)
    assert [row["mean_probability"] for row in rows] == pytest.approx(mean[used], abs=1e-6)
    assert [row["observed_frequency"] for row in rows] == pytest.approx(frequency[used], abs=1e-6)


def test_ets_map_equals_scores(storm, case):
    cases = [(storm[n : n + 12], with_holes(storm[n + 2 : n + 14], n)) for n in range(0, 10, 2)]
    maps = [map_forecast(*case(*pair, step_min=10), SETTINGS) for pair in cases]
    pooled = sum(maps[1:], maps[0])
    f, o = (
        xr.DataArray([totals(pair[side]) for pair in cases], dims=["case", "hour", "y", "x"])
        for side in (0, 1)
    )
    table = categorical.ThresholdEventOperator().make_contingency_manager(
        f, o, event_threshold=2.4999
    )
    expected = table.transform(reduce_dims="case").equitable_threat_score()
    assert 0.1 < np.isfinite(expected).mean() < 1
    np.testing.assert_allclose(pooled.ets()[:, 2], expected, atol=1e-6)
    np.testing.assert_array_equal(pooled.events()[:, 2], (o >= 2.4999).sum("case"))


def assert_equals_referee(tally, filters, theirs):
    (row,) = score_rows(tally, filters=filters, group_by=[])
    ours = [row[name] for name in ("mean_ets", "mean_brier_skill", "rmse", "volume_bias")]
    names = ("mean_ets", "brier_skill", "rmse_mm", "volume")
    assert ours == pytest.approx([theirs[name] for name in names], abs=1e-4)
    rows = score_rows(tally, filters=filters)
    assert [row["events"] for row in rows] == theirs["events"].ravel().tolist()
    for name, their_name in (("ets", "ets"), ("frequency_bias", "bias")):
        ours = [row[name] if row["events"] else np.nan for row in rows]
        np.testing.assert_allclose(ours, theirs[their_name].ravel(), atol=1e-4)


@pytest.mark.parametrize("probabilistic", [False, True])
def test_radar_scores_equal_the_referee(storm, case, referee, probabilistic):
    chances = lagged_probabilities(storm, referee["THRESHOLDS"]) if probabilistic else None
    ours, theirs = Tally(), 0
    for n in (0, 4, 8):
        said, seen = with_holes(storm[n : n + 12], n), with_holes(storm[n + 3 : n + 15], n + 1)
        ours += tally_forecast(*case(said, seen, step_min=10, chances=chances), REFEREE_SETTINGS)
        hourly = referee["hourly_totals"]
        theirs += referee["tally"](hourly(np.nan_to_num(said)), chances, hourly(seen))
    assert_equals_referee(ours, HOURLY, referee["summarise"](theirs))


def minute_readings(gauges):
    amounts = gauges.rainfall_amount.transpose("time", "id").values
    minute, station = np.indices(amounts.shape).reshape(2, -1)
    stations = tuple(map(Station, gauges.id.values, gauges.lat.values, gauges.lon.values))
    times = gauges.time.values.astype("datetime64[s]").astype(int)
    return Readings(stations, station, times[minute], amounts.ravel(), np.ones_like(minute))


def test_gauge_scores_equal_the_referee(case, referee):
    with xr.open_dataset(real_data("gauges/phoenix/train/phoenix_1994.nc")) as year:
        wettest = int(year.rainfall_amount.sum("id").rolling(time=60).sum().argmax("time"))
        gauges = year.isel(time=slice(wettest - 240, wettest + 240)).load()
    rain = referee["reference_grid"](gauges, 0.05).precipitation_rate.astype("float32")
    corner = {"x_first": float(rain.lon[0]), "y_first": float(rain.lat[0])}
    grid = Grid(**corner, dx=0.05, dy=0.05, columns=rain.lon.size, rows=rain.lat.size)
    domain = make_domain("phoenix", grid=grid, gauges={"check": False})  # as the referee has none
    readings = minute_readings(gauges)
    times = rain.time.values.astype("datetime64[s]").astype(int)
    ours, theirs = Tally(), 0
    for i in referee["issue_indices"](rain, 8):
        said, seen = rain.values[i - 1 : i + 19], rain.values[i + 1 : i + 21]
        gauged = GaugeTruth(readings.stations, station_rates(domain, times[i + 1 :][:20], readings))
        ours += tally_forecast(*case(said, seen, grid=grid, gauges=gauged), REFEREE_SETTINGS)
        sampled = referee["at_gauges"](referee["hourly_totals"](np.nan_to_num(said)), gauges, rain)
        theirs += referee["tally"](
            sampled, None, referee["gauge_totals"](gauges, rain.time.values[i])
        )
    assert_equals_referee(ours, Filters("gauges", "hourly"), referee["summarise"](theirs))
