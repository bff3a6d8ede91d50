"""GeoTIFFs, read back by rasterio."""

from contextlib import contextmanager

import numpy as np
import pytest
import rasterio
from rasterio.warp import transform
from rio_cogeo.cogeo import cog_validate

from rainfront.grid import Grid
from tests.harness import GRID, D, at, open_netcdf

N = f"{D}/nowcasts/latest"
SIZE = {"columns": 30, "rows": 20}
RADOLAN = "+proj=stere +lat_0=90 +lat_ts=60 +lon_0=10 +R=6370040"
ROTATED = "+proj=ob_tran +o_proj=longlat +o_lat_p=40 +o_lon_p=0 +lon_0=10 +ellps=WGS84"
GRIDS = {
    "south first": GRID,
    "north and east first": Grid(x_first=10, y_first=-30, dx=-0.05, dy=-0.05, **SIZE),
    "antimeridian": Grid(x_first=179.5, y_first=-20, dx=0.05, dy=0.05, **SIZE),
    "0 to 360": Grid(x_first=240, y_first=40, dx=0.05, dy=0.05, **SIZE),
    "swiss": Grid(crs="EPSG:21781", x_first=5e5, y_first=3e5, dx=1000, dy=-1000, **SIZE),
    "no code": Grid(crs=RADOLAN, x_first=-2e5, y_first=-43e5, dx=1000, dy=1000, **SIZE),
    "km": Grid(crs=f"{RADOLAN} +units=km", x_first=-200, y_first=-4300, dx=1, dy=1, **SIZE),
}


@contextmanager
def open_tiff(service, path, **params):
    reply = service.http.get(path, params=params)
    assert reply.status_code == 200, reply.text
    assert reply.headers["Content-Type"].startswith("image/tiff")
    with rasterio.MemoryFile(reply.content) as file, file.open() as tiff:
        yield tiff


def sample(tiff, lon, lat):
    (x,), (y,) = transform("EPSG:4326", tiff.crs, [(lon + 180) % 360 - 180], [lat])
    if tiff.crs == "EPSG:4326" and tiff.bounds.left < 180 < tiff.bounds.right:
        x %= 360
    return next(tiff.sample([(x, y)])).tolist()


@pytest.fixture
def service(start_sqlite):
    service = start_sqlite(model="persistence")
    rates_mm_h = np.full(GRID.shape, 10.0)
    rates_mm_h[0, :2] = np.nan, 0
    service.send_radar(6, rates_mm_h)
    return service


@pytest.mark.parametrize("grid", GRIDS.values(), ids=GRIDS)
def test_each_cell_is_at_its_place(start_sqlite, grid):
    service = start_sqlite(grid=grid, model="persistence", horizon_min=6)
    rates_mm_h = np.arange(600.0).reshape(grid.shape) / 4
    service.send_radar(6, rates_mm_h, grid=grid)
    for path in f"{N}/grid.tif", f"{D}/frames/{at(6)}/grid.tif":
        with open_tiff(service, path) as tiff:
            assert tiff.transform.a > 0 > tiff.transform.e
            for shift in -0.45, 0.45:  # half a cell's error would show at one corner
                place = map(float, grid.lon_lat(3 + shift, 25 + shift))
                assert sample(tiff, *place) == [rates_mm_h[3, 25]]


def test_a_rotated_pole_which_geotiff_cannot_state_comes_in_degrees(start_sqlite):
    grid = Grid(crs=ROTATED, x_first=-10, y_first=1, dx=0.02, dy=0.02, **SIZE)
    service = start_sqlite(grid=grid, model="persistence", horizon_min=6)
    service.send_radar(6, rates_mm_h := np.arange(600.0).reshape(grid.shape) / 4, grid=grid)
    with open_tiff(service, f"{N}/grid.tif") as tiff:
        assert tiff.crs.to_epsg() == 4326
        assert set(tiff.read(1, masked=True).compressed()) == set(rates_mm_h.flat)
        assert next(tiff.sample([tuple(map(float, grid.lon_lat(3, 25)))])) == rates_mm_h[3, 25]


def test_rates_state_their_unit_period_and_nowcast_and_keep_unknown_apart_from_dry(service):
    with open_tiff(service, f"{N}/grid.tif", leads="120,6") as tiff:
        assert (tiff.crs.to_epsg(), tiff.units) == (4326, ("mm/h", "mm/h"))
        assert tiff.tags(2) == {"layer": "rate", "start": at(120), "end": at(126)}
        about = {"issue_time": at(6), "model": "persistence", "stale": "false", "replay": "true"}
        assert tiff.tags().items() >= about.items()
        assert tiff.read(1, masked=True)[-1, :3].tolist() == [None, 0, 10]
    service.wait(60)
    with open_tiff(service, f"{N}/grid.tif") as tiff:
        assert (tiff.count, tiff.tags()["stale"]) == (20, "true")


def test_a_total_comes_with_its_known_fraction(service):
    with open_tiff(service, f"{N}/grid.tif", layer="total") as tiff:
        assert tiff.units == ("mm", "1")
        assert sample(tiff, 106.5, 26.5) == [20, 1]
        assert sample(tiff, 106, 26) == pytest.approx([np.nan, 0], nan_ok=True)
    with open_tiff(service, f"{N}/grid.tif", layer="total", leads="12,24", minutes=24) as tiff:
        assert sample(tiff, 106.5, 26.5) == [3, 0.75, 4, 1]
    with open_tiff(service, f"{D}/frames/{at(6)}/grid.tif", layer="total") as tiff:
        assert sample(tiff, 106.5, 26.5) == pytest.approx([1, 0.1])


def test_probabilities_agree_with_the_netcdf_file(start_sqlite):
    grid = Grid(x_first=106, y_first=26, dx=0.01, dy=0.01, columns=150, rows=140)
    service = start_sqlite(grid=grid, model="optical-flow")
    for minute in 6, 12:
        rates_mm_h = np.zeros(grid.shape)
        rates_mm_h[50:90, 40 + minute // 6 : 100] = 12
        service.send_radar(minute, rates_mm_h, grid=grid)
    box = "106.7,26.6,107.4,27.35"
    file = open_netcdf(service.http.get(f"{N}/grid.nc?bbox={box}"))
    with open_tiff(
        service, f"{N}/grid.tif", layer="total-probability", threshold=8, bbox=box
    ) as tiff:
        assert (tiff.units, tiff.tags(2)["start"]) == (("1", "1"), at(72))
        chances = tiff.read()[:, ::-1]
    assert len(np.unique(chances)) > 10
    np.testing.assert_allclose(chances, file.exceedance_probability.sel(threshold=8), atol=1e-6)


def test_a_large_file_is_a_valid_cog_with_overviews(start_sqlite, tmp_path):
    grid = Grid(x_first=106, y_first=26, dx=0.01, dy=0.01, columns=600, rows=520)
    service = start_sqlite(grid=grid, model="persistence", horizon_min=12)
    service.send_radar(6, 2, grid=grid)
    reply = service.http.get(f"{N}/grid.tif")
    assert "test-rate-20260606T120600Z.tif" in reply.headers["Content-Disposition"]
    (path := tmp_path / "rain.tif").write_bytes(reply.content)
    assert cog_validate(path, strict=True, quiet=True) == (True, [], [])
    with rasterio.open(path) as tiff:
        assert tiff.overviews(1) == [2, 4]
    held = {"If-None-Match": reply.headers["ETag"]}
    assert service.http.get(f"{N}/grid.tif", headers=held).status_code == 304


def test_a_frame_can_be_sent_to_another_service_as_radar(service, start_sqlite):
    other = start_sqlite(model="persistence")
    other.post("radar", content=service.http.get(f"{D}/frames/{at(6)}/grid.tif").content)
    np.testing.assert_allclose(other.frame_rates(6), service.frame_rates(6))
