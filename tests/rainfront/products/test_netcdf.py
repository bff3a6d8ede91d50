from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace

import numpy as np
import pytest
import xarray as xr
from compliance_checker.suite import CheckSuite
from pyproj import CRS, Transformer

from rainfront.chances.neighbourhood import neighbourhood_chances
from rainfront.errors import InputError
from rainfront.frames import Forecast, Frame, Frames
from rainfront.grid import Grid
from rainfront.observations import Scan
from rainfront.products.layers import Field
from rainfront.products.netcdf import (
    forecast_bytes,
    scan_bytes,
    total_bytes,
    write_forecast,
    write_frames,
    write_hindcast,
)
from rainfront.readers.opening import open_source
from tests.rain_files import NOON, as_datetimes

LON_LAT = Grid(x_first=103.5, y_first=24.5, dx=0.125, dy=0.125, columns=5, rows=4)
PROJECTIONS = [
    "+proj=aeqd +lat_0=51 +lon_0=10 +datum=WGS84",
    "+proj=stere +lat_0=90 +lat_ts=60 +lon_0=25 +R=6371288 +y_0=3395677",
    "+proj=aea +lat_1=-26.2 +lat_2=-29.3 +lat_0=-27.7 +lon_0=153.24 +ellps=GRS80",
    "+proj=laea +lat_0=55 +lon_0=10 +datum=WGS84",
    "+proj=lcc +lat_1=38 +lat_0=38 +lon_0=-97 +R=6371229",
    "EPSG:21781",
    "EPSG:32632",
]
GRIDS = [
    LON_LAT,
    *(
        Grid(crs=c, x_first=5e5, y_first=2e5, dx=1e3, dy=-1e3, columns=5, rows=4)
        for c in PROJECTIONS
    ),
]


def forecast_on(grid, leads_min=range(6, 121, 6), issue_time=NOON):
    times = issue_time + 60 * np.array(leads_min)
    rates = np.random.default_rng(0).gamma(1, 5, (len(times), *grid.shape)).astype(np.float32)
    rates[0, 0, 0] = np.nan
    frames = Frames(grid, 6, times, rates, "gauges")
    return Forecast(frames, issue_time, "optical-flow", chances=neighbourhood_chances(frames))


def cf_faults(path):
    suite = CheckSuite()
    suite.load_all_available_checkers()
    with suite.load_dataset(str(path)) as dataset:
        results, errors = suite.run_all(dataset, ["cf:1.8"])["cf:1.8"]
    assert len(results) > 10
    return [*errors, *(r.msgs for r in results if r.value[0] != r.value[1])]


@pytest.mark.parametrize("grid", GRIDS, ids=lambda grid: grid.crs[:12])
def test_files_pass_the_cf_check(grid, tmp_path):
    forecast = forecast_on(grid)
    frames = [Frame(NOON + 360 * n, forecast.frames.rates_mm_h[n], "radar") for n in range(3)]
    write_forecast(forecast, tmp_path / "forecast.nc")
    write_frames(grid, 6, frames, tmp_path / "grid.nc")
    write_hindcast(grid, [NOON], [forecast], tmp_path / "hindcast.nc")
    for name in ("forecast.nc", "grid.nc", "hindcast.nc"):
        assert cf_faults(tmp_path / name) == []


def test_the_cf_check_can_fail(tmp_path):
    xr.Dataset({"rain": ("x", [1.0], {"units": "buckets"})}).to_netcdf(tmp_path / "poor.nc")
    assert cf_faults(tmp_path / "poor.nc")


def test_uneven_leads_keep_their_values_periods_and_origin(tmp_path):
    forecast = replace(forecast_on(LON_LAT, [6, 30, 120]), fallback_reason="no weights")
    write_forecast(forecast, tmp_path / "f.nc", {"domain": "guizhou"})
    file = xr.load_dataset(tmp_path / "f.nc", decode_timedelta=False)
    np.testing.assert_array_equal(file.precipitation_rate, forecast.frames.rates_mm_h)
    assert file.precipitation_rate.dims == ("time", "lat", "lon")
    assert file.precipitation_rate.units == "mm h-1"
    assert file.forecast_reference_time == as_datetimes(NOON)
    assert file.forecast_period.values.tolist() == [6, 30, 120]
    periods = NOON + 60 * np.array([[0, 6], [24, 30], [114, 120]])
    np.testing.assert_array_equal(file.time_bounds, as_datetimes(periods))
    assert (file.model, file.fallback_reason) == ("optical-flow", "no weights")
    assert (file.domain, file.observed_by) == ("guizhou", "gauges")


def test_probabilities_are_on_the_grid_of_a_forecast_and_a_hindcast(tmp_path):
    forecast = forecast_on(GRIDS[1].remeshed(8, 10).model_copy(update={"dx": 2e3, "dy": -2e3}))
    write_forecast(forecast, tmp_path / "f.nc")
    write_hindcast(forecast.frames.grid, [NOON, NOON + 360], [forecast], tmp_path / "h.nc")
    expected = forecast.chances.totals.repeat(2, axis=2).repeat(2, axis=3)
    packed, plain = (xr.load_dataset(tmp_path / n).exceedance_probability for n in ("f.nc", "h.nc"))
    np.testing.assert_array_equal(np.float32(packed), expected)
    assert plain.dims == ("forecast_reference_time", "lead_hour", "threshold", "y", "x")
    assert plain.threshold.values.tolist() == [0.1, 1, 2.5, 8, 15]
    np.testing.assert_array_equal(plain[0], expected[:, :5])
    assert plain[1].isnull().all()


def test_a_total_passes_the_cf_check_and_is_not_taken_for_observed_rain(tmp_path):
    total = Field(*np.ones((2, *LON_LAT.shape), np.float32))
    (path := tmp_path / "t.nc").write_bytes(
        total_bytes(LON_LAT, total, NOON, (NOON - 60, NOON + 60), {})
    )
    assert cf_faults(path) == []
    with pytest.raises(InputError, match="is a forecast"), open_source(path):
        pass


def test_a_dry_forecast_of_one_cell_and_lead_reads_back(tmp_path):
    forecast = forecast_on(LON_LAT.crop(slice(2, 3), slice(1, 2)), [30])
    forecast.frames.rates_mm_h[:] = 0
    (tmp_path / "f.nc").write_bytes(forecast_bytes(forecast))
    file = xr.load_dataset(tmp_path / "f.nc")
    assert file.precipitation_rate.values.tolist() == [[[0]]]
    assert (file.lon.item(), file.lat.item()) == (103.625, 24.75)
    assert cf_faults(tmp_path / "f.nc") == []


@pytest.mark.parametrize("grid", GRIDS[1:], ids=lambda grid: grid.crs[:12])
def test_a_cell_is_at_its_place_by_the_files_own_crs(grid, tmp_path):
    write_forecast(forecast_on(grid), tmp_path / "f.nc")
    file = xr.load_dataset(tmp_path / "f.nc")
    theirs = Transformer.from_crs(CRS.from_cf(file.crs.attrs), 4326, always_xy=True)
    expected = Transformer.from_crs(grid.crs, 4326, always_xy=True).transform(503_000, 199_000)
    assert theirs.transform(file.x[3].item(), file.y[1].item()) == pytest.approx(expected)


@pytest.mark.parametrize("period_s", [None, 300])
@pytest.mark.parametrize(
    "grid",
    [
        *GRIDS[::3],
        Grid(crs="+proj=aeqd +units=km", x_first=0, y_first=0, dx=2, dy=2, columns=5, rows=4),
        Grid(crs="EPSG:2263", x_first=1e6, y_first=2e5, dx=3e3, dy=3e3, columns=5, rows=4),
    ],
    ids=lambda grid: grid.crs[:12],
)
def test_a_scan_reads_back_the_same(grid, period_s, tmp_path):
    scan = Scan(grid, NOON + 7, period_s, forecast_on(grid).frames.rates_mm_h[0], "both")
    (tmp_path / "scan").write_bytes(scan_bytes(scan))
    with open_source(tmp_path / "scan") as source:
        back = source.read(0)
    assert (back.time, back.period_s, back.observed_by) == (NOON + 7, period_s, "both")
    np.testing.assert_array_equal(back.rates_mm_h, scan.rates_mm_h)
    cells = np.indices(grid.shape)
    np.testing.assert_allclose(back.grid.lon_lat(*cells), grid.lon_lat(*cells), atol=1e-7)


@pytest.mark.parametrize(
    "crs",
    [
        "+proj=ob_tran +o_proj=longlat +o_lat_p=40 +o_lon_p=0 +lon_0=10 +ellps=WGS84",
        CRS.from_cf(
            {
                "grid_mapping_name": "rotated_latitude_longitude",
                "grid_north_pole_latitude": 40,
                "grid_north_pole_longitude": -170,
            }
        ).to_wkt(),
    ],
    ids=["proj", "cf"],
)
def test_degrees_about_a_rotated_pole_are_not_given_as_latitude_and_longitude(crs, tmp_path):
    grid = Grid(crs=crs, x_first=0, y_first=0, dx=0.02, dy=0.02, columns=5, rows=4)
    (path := tmp_path / "s.nc").write_bytes(scan_bytes(Scan(grid, NOON, 300, np.ones(grid.shape))))
    file = xr.load_dataset(path)
    assert (file.y.standard_name, file.x.standard_name) == ("grid_latitude", "grid_longitude")
    assert file.crs.grid_mapping_name == "rotated_latitude_longitude"
    with open_source(path) as source:
        assert source.grid.centre(0, 0) == pytest.approx((10, 50))


def test_hourly_totals_sum_the_known_steps(tmp_path):
    forecast = forecast_on(LON_LAT)
    rates = forecast.frames.rates_mm_h
    rates[:] = 0.2
    rates[:5, 0, 0] = rates[10:, 0, 1] = np.nan
    write_hindcast(LON_LAT, [NOON - 3600, NOON], [forecast], tmp_path / "h.nc")
    file = xr.load_dataset(tmp_path / "h.nc")
    missing, made = (file.isel(forecast_reference_time=n, lat=0) for n in (0, 1))
    np.testing.assert_allclose(made.precipitation_amount[:, :2], [[0.1, 0.2], [0.2, np.nan]])
    np.testing.assert_array_equal(made.known_fraction[:, :2], [[0.5, 1], [1, 0]])
    assert missing.precipitation_amount.isnull().all()
    assert (missing.known_fraction == 0).all()
    assert file.lead_hour.values.tolist() == [1, 2]


def test_a_failed_write_leaves_the_old_file_and_nothing_else(tmp_path):
    def frames():
        yield Frame(NOON, np.zeros(LON_LAT.shape, np.float32), "radar")
        raise InputError("cut off")

    (tmp_path / "g.nc").write_text("old")
    with pytest.raises(InputError, match="cut off"):
        write_frames(LON_LAT, 6, frames(), tmp_path / "g.nc")
    assert [path.read_text() for path in tmp_path.iterdir()] == ["old"]


def test_threads_write_at_once(tmp_path):
    forecasts = [forecast_on(LON_LAT, issue_time=NOON + n) for n in range(24)]
    with ThreadPoolExecutor(8) as pool:
        files = list(pool.map(forecast_bytes, forecasts))
    for n, content in enumerate(files):
        (tmp_path / "f.nc").write_bytes(content)
        assert xr.load_dataset(tmp_path / "f.nc").forecast_reference_time == as_datetimes(NOON + n)
