import bz2
import struct

import netCDF4
import numpy as np
import pytest
import xradar
from hypothesis import given, settings
from hypothesis import strategies as st
from pyproj import Geod

from rainfront.errors import InputError, TooLargeError
from tests.radar_files import (
    NOON,
    SITE,
    first_scan,
    marshall_palmer,
    odim_sweep,
    odim_volume,
    opened,
)
from tests.support import real_data

EARTH = Geod(ellps="WGS84")


def uniform(dbz, rays=360):
    return np.full((rays, 100), 2 * (dbz + 32), np.uint8)


def rate_at(scan, azimuth_deg, km):
    row, column, inside = scan.grid.cells_at(*EARTH.fwd(*SITE, azimuth_deg, 1000 * km)[:2])
    return scan.rates_mm_h[row, column] if inside else np.nan


@settings(max_examples=15, deadline=None, derandomize=True)
@given(ray=st.integers(0, 359), gate=st.integers(20, 90))
def test_an_echo_keeps_its_place_and_volume(tmp_path_factory, ray, gate):
    sweep = uniform(-32)
    sweep[np.arange(ray - 5, ray + 5) % 360, gate - 4 : gate + 4] = 144
    scan = first_scan(odim_volume(tmp_path_factory.mktemp("v") / "upload", odim_sweep(sweep)))
    rain = np.nan_to_num(scan.rates_mm_h)
    middle = scan.grid.lon_lat(
        *((index * rain).sum() / rain.sum() for index in np.indices(rain.shape))
    )
    assert EARTH.inv(*middle, *EARTH.fwd(*SITE, ray, 500 * gate)[:2])[2] < 150
    area_km2 = np.radians(10) * gate / 2 * 4
    assert rain.sum() * 0.25 == pytest.approx(area_km2 * marshall_palmer(40), rel=0.03)


def test_the_lowest_usable_sweep_is_taken(tmp_path):
    path = odim_volume(
        tmp_path / "upload",
        odim_sweep(uniform(10), 2.0),
        odim_sweep(uniform(20), 0.2, quantity="VRADH"),
        odim_sweep(uniform(95.5), 0.3),
        odim_sweep(uniform(50), 0.8, quantity="TH"),
        odim_sweep(uniform(30), 0.8),
    )
    for section, dbz in ({}, 30), ({"min_elevation_deg": 1}, 10):
        assert rate_at(first_scan(path, **section), 9, 9) == pytest.approx(
            marshall_palmer(dbz), 1e-5
        )
    with pytest.raises(InputError, match="no usable sweep"):
        first_scan(odim_volume(path, odim_sweep(uniform(30), 90.0)))


def test_what_the_beam_did_not_reach_is_unknown(tmp_path):
    how = {"startazA": np.arange(300, 390) % 360, "stopazA": np.arange(301, 391) % 360}
    path = odim_volume(tmp_path / "upload", odim_sweep(uniform(-32, rays=90), how=how))
    scan = first_scan(path, max_range_km=36)
    assert [rate_at(scan, azimuth, 30) for azimuth in (302, 0, 28)] == [0, 0, 0]
    assert np.isnan([rate_at(scan, *place) for place in [(34, 30), (296, 30), (0, 38)]]).all()


def test_a_lone_gate_is_the_sweeps_peak_but_no_rain(tmp_path):
    sweep = np.zeros((360, 440), np.uint8)
    sweep[44, 430] = 184
    with opened(odim_volume(tmp_path / "upload", odim_sweep(sweep))) as source:
        peak = source.describe().peak
        assert np.nanmax(source.read(0).rates_mm_h) == 0
    assert peak.value == 60
    assert EARTH.inv(*SITE, peak.lon, peak.lat)[::2] == pytest.approx((44.5, 215_250), rel=1e-3)


def test_a_radar_is_known_by_its_site_which_the_section_may_supply(tmp_path):
    path, elsewhere = tmp_path / "upload", {"site_lon": 11, "site_lat": 50}
    stated = first_scan(odim_volume(path, odim_sweep(uniform(30))), **elsewhere)
    odim_volume(path, odim_sweep(uniform(20)[:, :50], 1.5), site=None)
    supplied = first_scan(path, site_lon=SITE[0], site_lat=SITE[1])
    assert stated.source == supplied.source != first_scan(path, **elsewhere).source
    assert stated.time == NOON


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize("version", [1, 2])
def test_cfradial_reads_as_the_odim_that_it_was_made_from(tmp_path, version):
    odim = real_data("formats/radar/odim_volume/T_PAGZ35_C_ENMI_20170421090837.hdf")
    tree = xradar.io.open_odim_datatree(str(odim))
    getattr(xradar.io, f"to_cfradial{version}")(tree, tmp_path / "upload")
    ours, original = first_scan(tmp_path / "upload"), first_scan(odim)
    assert ours.grid == original.grid
    np.testing.assert_allclose(ours.rates_mm_h, original.rates_mm_h, atol=1e-4)


def test_small_volumes_that_declare_huge_arrays_are_refused(refusal, tmp_path):
    path, huge = tmp_path / "huge", {"shape": (5000, 5000), "dtype": "u1", "chunks": (9, 9)}
    assert "limit" in refusal(odim_volume(path, odim_sweep(huge)), TooLargeError)
    with netCDF4.Dataset(path, "w") as dataset:
        dataset.createDimension("time", 10**9)
        dataset.createVariable("azimuth", "f4", "time", chunksizes=[10])
        dataset.createVariable("sweep_start_ray_index", "i4")
    assert "limit" in refusal(path, TooLargeError)
    block = bz2.compress(bytes(2**20))
    nexrad = b"AR2V0006.001".ljust(24) + 100 * (struct.pack(">i", len(block)) + block)
    assert "limit" in refusal(nexrad, TooLargeError)
