import subprocess
import sys

import h5py
import numpy as np
import pytest
import rasterio
from rasterio.transform import Affine

from rainfront.errors import InputError, TooLargeError
from tests.radar_files import NOON, first_scan, marshall_palmer, odim_composite, opened
from tests.support import ROOT

RATE = {"quantity": "RATE", "offset": 0.0}
DEPTH = {"quantity": "ACRR", "offset": 0.0}
SPOT = np.pad(np.full((1, 1), 144, np.uint8), 3)
PLACE = Affine(1000, 0, 5e5, 0, -1000, 5.2e6)


@pytest.fixture
def path(tmp_path):
    return tmp_path / "upload"


def geotiff(path, array, tags=(), **profile):
    array = np.array(array, ndmin=3)
    profile = {"crs": "EPSG:32632", "transform": PLACE, "dtype": array.dtype} | profile
    with rasterio.open(path, "w", "GTiff", *array.shape[::-1], **profile) as raster:
        raster.write(array)
        raster.update_tags(**dict(tags))
    return path


def test_nodata_is_unknown_and_undetect_is_dry(path):
    scan = first_scan(odim_composite(path, np.uint8([[255, 0, 144]])), clean=False)
    np.testing.assert_allclose(scan.rates_mm_h, [[np.nan, 0, marshall_palmer(40)]], rtol=1e-5)
    assert scan.grid.lon_lat(0, 2) == pytest.approx((10.025, 49.995))
    assert (scan.time, scan.period_s, scan.needs_cleaning) == (NOON, None, False)


def test_the_section_sets_relation_and_cap_and_describe_shows_the_uncapped_peak(path):
    odim_composite(path, np.uint8([[144, 184], [144, 144]]))
    assert first_scan(path).rates_mm_h.max() == pytest.approx(marshall_palmer(55), rel=1e-5)
    with opened(path, zr_a=300, zr_b=1.4, hail_cap_dbz=50) as source:
        expected = (np.array([1e4, 1e5, 1e6]) / 300) ** (1 / 1.4)
        np.testing.assert_allclose(source.read(0).rates_mm_h[0], expected[:2], rtol=1e-5)
        peak = source.describe().peak
    assert (peak.value, peak.rate_mm_h) == pytest.approx((60, expected[2]), rel=1e-5)


def test_rain_products_pass_unchanged_unless_the_section_asks(path):
    odim_composite(path, SPOT, gain=2.0, **RATE)
    assert (first_scan(path).rates_mm_h.max(), first_scan(path).needs_cleaning) == (288, False)
    assert first_scan(path, hail_cap_dbz=50).rates_mm_h.max() == pytest.approx(48.62, abs=0.01)
    cleaned = first_scan(path, clean=True)
    assert cleaned.needs_cleaning and not cleaned.rates_mm_h.any()


def test_speckle_goes_from_reflectivity_by_default(path):
    with opened(odim_composite(path, SPOT)) as source:
        assert source.describe().peak.value == 40
        assert not source.read(0).rates_mm_h.any()


def test_a_dry_file_has_no_peak(path):
    with opened(odim_composite(path, np.uint8([[0, 255]]))) as source:
        assert (source.describe().peak, source.describe().nodata_share) == (None, 0.5)


def test_a_depth_takes_its_period_from_the_file_or_else_the_section(path):
    odim_composite(path, np.uint8([[2]]), **DEPTH)
    with pytest.raises(InputError, match="set period_min"):
        first_scan(path)
    scan = first_scan(path, period_min=10, stamp="start")
    assert (scan.time - NOON, scan.period_s, scan.rates_mm_h.item()) == (600, 600, 6)
    ends = {"startdate": "20200601", "starttime": "120000", "enddate": "20200601"}
    odim_composite(path, np.uint8([[2]]), **DEPTH, **ends, endtime="120500")
    scan = first_scan(path, period_min=10, stamp="start")
    assert (scan.time - NOON, scan.period_s, scan.rates_mm_h.item()) == (300, 300, 12)


def test_one_code_for_nodata_and_undetect_is_asked_about(path):
    odim_composite(path, np.uint8([[0]]), nodata=0.0)
    with pytest.raises(InputError, match="nodata or undetect"):
        first_scan(path)
    assert first_scan(path, undetect=0).rates_mm_h.item() == 0
    assert np.isnan(first_scan(path, nodata=0).rates_mm_h.item())


def test_impossible_reflectivity_is_unknown_and_reported(read, path):
    source, [scan] = read(odim_composite(path, np.uint8([[250, 0]]), gain=1.0))
    assert np.isnan(scan.rates_mm_h[0, 0]) and source.rejections.count == 1


def test_the_source_is_the_same_for_one_area_and_differs_between_areas(path):
    a, b, c = (first_scan(odim_composite(path, x)).source for x in (SPOT, 0 * SPOT, SPOT[:3]))
    assert a == b != c


def test_odim_refusals_name_the_cause(refusal, path, tmp_path):
    assert "VRADH" in refusal(odim_composite(path, SPOT, quantity="VRADH"))
    assert "forecast" in refusal(odim_composite(path, SPOT, how={"simulated": "True"}))
    empty = {"shape": (4, 4), "dtype": "u1", "chunks": (2, 2)}
    assert "never written" in refusal(odim_composite(path, empty))
    (tmp_path / "other").write_bytes(bytes(16))
    elsewhere = {"shape": (4, 4), "dtype": "u1", "external": str(tmp_path / "other")}
    assert "another file" in refusal(odim_composite(path, elsewhere))
    h5py.File(path, "w").close()
    assert "not ODIM" in refusal(path)


def test_small_files_that_declare_huge_arrays_are_refused(refusal, path):
    huge = {"shape": (8000, 8000), "dtype": "f8", "chunks": (100, 100)}
    assert "limit" in refusal(odim_composite(path, huge), TooLargeError)
    options = {"sparse_ok": True, "tiled": True, "dtype": "uint8", "transform": PLACE}
    rasterio.open(path, "w", "GTiff", 50_000, 50_000, 1, **options).close()
    assert "limit" in refusal(path, TooLargeError)


def test_a_bare_geotiff_asks_for_each_setting_in_turn(path):
    geotiff(path, np.uint8([[255, 0, 144]]), crs=None)
    section = {"clean": False, "offset": -32, "undetect": 0}
    needed = {"crs": "EPSG:32632", "unit": "dBZ", "gain": 0.5, "time": "2020-06-01T14:00+02:00"}
    for name, value in (needed | {"nodata": 255}).items():
        with pytest.raises(InputError, match=f"set {name} "):
            first_scan(path, **section)
        section[name] = value
    scan = first_scan(path, **section)
    np.testing.assert_allclose(scan.rates_mm_h, [[np.nan, 0, marshall_palmer(40)]], rtol=1e-5)
    assert (scan.time, scan.grid.x_first, scan.grid.y_first) == (NOON, 500_500, 5_199_500)


def test_what_a_geotiff_states_is_not_overruled(path):
    geotiff(path, np.int16([[-1, 25]]), {"Valid time": "2020-06-01 12:00"}, nodata=-1)
    with rasterio.open(path, "r+") as raster:
        raster.scales, raster.units = [0.1], ["mm/h"]
    scan = first_scan(path, "203001010000.tif", unit="dBZ", gain=3, crs="EPSG:4326")
    np.testing.assert_allclose(scan.rates_mm_h, [[np.nan, 2.5]])
    assert (scan.time, scan.grid.crs) == (NOON, "EPSG:32632")


@pytest.mark.parametrize(
    ("name", "section"),
    [
        ("202006011200_FIN.tif", {}),
        ("radar_7_20200601-120000.tif", {}),
        ("2020-06-01T12:00Z.tif", {}),
        ("202006012000.tif", {"name_utc_offset_h": 8}),
        ("r010620_1200.tif", {"time_in_name": "r%d%m%y_%H%M.tif"}),
    ],
)
def test_a_time_in_the_name(path, name, section):
    geotiff(path, np.float32([[1]]), {"units": "mm/h"})
    assert first_scan(path, name, **section).time == NOON
    with pytest.raises(InputError, match="time_in_name"):
        first_scan(path, "202006011200_202006011300.tif", **section)


def test_a_colour_picture_is_refused(refusal, path):
    assert "3 bands" in refusal(geotiff(path, np.zeros((3, 2, 2), np.uint8)))


def test_without_the_extra_netcdf_is_read_and_the_rest_says_what_to_install(path, tmp_path):
    script = """
import sys, pathlib
sys.modules.update(dict.fromkeys(["h5py", "rasterio", "eccodes", "xradar", "wradlib"]))
import xarray
from rainfront.readers.opening import open_source
rain = {"rain": (("lat", "lon"), [[1, 2], [3, 4]], {"units": "mm/h"})}
time = ((), 0, {"units": "days since 2020-01-01"})
xarray.Dataset(rain, {"lat": [1, 2], "lon": [1, 2], "time": time}).to_netcdf(sys.argv[1])
for name in sys.argv[1:]:
    with open_source(pathlib.Path(name)) as source:
        print(source.describe().peak.value)
"""
    command = [sys.executable, "-c", script, tmp_path / "cf", odim_composite(path, SPOT)]
    result = subprocess.run(command, cwd=ROOT, capture_output=True, text=True, check=False)
    assert result.stdout == "4.0\n"
    assert "needs h5py: in a clone, pip install '.[formats]'" in result.stderr.splitlines()[-1]
