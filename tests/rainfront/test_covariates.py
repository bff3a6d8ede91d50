import numpy as np
import pytest
import rasterio
import xarray as xr

from rainfront.covariates import Covariates
from rainfront.grid import Grid
from tests.rain_files import NOON

GRID = Grid(x_first=10.5, y_first=45.5, dx=1, dy=1, columns=3, rows=2)
SLOPE = np.array([[-4.0, 2, 3], [10, 20, 30]])


def write(path, hours, fields, order=("time", "lat", "lon")):
    times = (NOON + 3600 * np.array(hours)).astype("datetime64[s]")
    heat = xr.DataArray(fields, {"time": times, "lat": GRID.y, "lon": GRID.x})
    heat.transpose(*order).to_dataset(name="heat").to_netcdf(path)


@pytest.mark.parametrize("order", [("time", "lat", "lon"), ("lon", "time", "lat")])
def test_values_come_from_the_past_and_are_never_old(tmp_path, order):
    write(tmp_path / "a.nc", [0, 1], [SLOPE, SLOPE + 1], order)
    write(tmp_path / "b.nc", [2], [SLOPE + 2], order)
    covariates = Covariates(GRID, [tmp_path / "*.nc"])
    for minutes, added in ((0, 0), (119, 1), (300, 2)):
        np.testing.assert_array_equal(covariates.at(NOON + 60 * minutes, "heat"), SLOPE + added)
    assert covariates.at(NOON - 1, "heat") is None
    assert covariates.at(NOON + 60 * 301, "heat") is None
    assert covariates.at(NOON, "wind") is None


def test_a_geotiff_is_named_for_its_file_and_put_on_the_grid(tmp_path):
    place = {"crs": "EPSG:4326", "transform": rasterio.Affine(0.5, 0, 10, 0, -0.5, 47)}
    with rasterio.open(
        tmp_path / "terrain.tif", "w", "GTiff", 6, 4, 1, dtype="int16", **place
    ) as f:
        f.write(np.kron(SLOPE[::-1], np.ones((2, 2))).astype(np.int16), 1)
    found = Covariates(GRID, [tmp_path / "*"]).at(NOON, "terrain")
    np.testing.assert_allclose(found, SLOPE, rtol=1e-5)


def test_a_damaged_file_is_left_out_with_a_warning(tmp_path, caplog):
    write(tmp_path / "a.nc", [0], [SLOPE])
    (tmp_path / "b.nc").write_bytes((tmp_path / "a.nc").read_bytes()[:500])
    np.testing.assert_array_equal(Covariates(GRID, [tmp_path / "*"]).at(NOON, "heat"), SLOPE)
    assert "b.nc is left out" in caplog.text
