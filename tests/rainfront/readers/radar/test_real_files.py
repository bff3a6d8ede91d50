"""Producers' own files, against what independent libraries read from them."""

import bz2
import csv
import gzip
import struct
import subprocess
import sys

import numpy as np
import pytest
import xradar
from pyproj import Geod

from rainfront.errors import InputError, TooLargeError
from rainfront.times import parse_time
from tests.radar_files import first_scan, opened
from tests.support import DATA, ROOT, real_data

TABLE = DATA / "formats/radar/expected.tsv"
ROWS = (
    list(csv.DictReader(TABLE.read_text().splitlines(), delimiter="\t")) if TABLE.exists() else []
)
SITES = {"Z9577": (120.74, 27.9), "Z9579": (119.64, 29.22), "KLIX": (-89.8253, 30.3367)}


def sample(part):
    return next(real_data("formats/radar").glob(f"*/*{part}*"))


def content(part):
    path = sample(part)
    unpack = {".gz": gzip.decompress, ".bz2": bz2.decompress}.get(path.suffix.lower(), bytes)
    return unpack(path.read_bytes())


@pytest.mark.parametrize("right", ROWS, ids=lambda row: row["file"][:40])
def test_time_nodata_and_maximum_are_the_independent_answers(right):
    site = next((site for name, site in SITES.items() if name in right["file"]), ())
    section = dict(zip(("site_lon", "site_lat"), site, strict=False))
    with opened(real_data(f"formats/radar/{right['file']}"), **section) as source:
        summary, scan = source.describe(), source.read(0)
    peak = summary.peak
    assert summary.end == scan.time == parse_time(right["valid_time_utc"])
    assert peak.value == pytest.approx(float(right["max_value"]), abs=1e-3)
    assert scan.needs_cleaning == (right["unit"] == "dBZ") == (summary.unit == "dBZ")
    if right["interval_min"]:
        assert scan.period_s == 60 * int(right["interval_min"])
    if right["lowest_elevation_deg"]:
        assert summary.elevation_deg == pytest.approx(
            float(right["lowest_elevation_deg"]), abs=0.11
        )
        site = site or (float(right["site_lon"]), float(right["site_lat"]))
        assert summary.site == pytest.approx(site, abs=1e-4)
        return
    for share in summary.nodata_share, np.isnan(scan.rates_mm_h).mean():
        assert share == pytest.approx(float(right["nodata_share"]), abs=1e-4)
    assert peak.rate_mm_h == pytest.approx(float(right["max_rate_mm_h"]), abs=0.01)
    place = float(right["max_lon"]), float(right["max_lat"])
    assert (peak.lon, peak.lat) == pytest.approx(place, abs=1e-3)


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize(
    ("part", "reader"), [("IDR66", "odim"), ("KLBB", "nexradlevel2"), ("RJTD", "cfradial1")]
)
def test_gridded_sweeps_lie_where_xradar_puts_their_gates(part, reader):
    tree = getattr(xradar.io, f"open_{reader}_datatree")(str(sample(part)), sweep=[0])
    gates = tree.xradar.georeference()["sweep_0"].to_dataset().isel(range=slice(40, 560))
    x, y = gates.x.values, gates.y.values
    scan = first_scan(sample(part))
    lon, lat = (np.full(x.shape, float(tree[name])) for name in ("longitude", "latitude"))
    lon, lat, _ = Geod(ellps="WGS84").fwd(lon, lat, np.degrees(np.arctan2(x, y)), np.hypot(x, y))
    rows, columns, _ = scan.grid.cells_at(lon, lat)
    theirs = np.fmax(gates.DBZH.values, 10).ravel()

    def likeness(down, across):
        ours = np.fmax(scan.rates_mm_h[rows + down, columns + across], 0.15).ravel()
        return np.corrcoef(np.log(ours), theirs)[0, 1]

    assert likeness(0, 0) > max(0.9, *(likeness(*s) for s in [(1, 0), (-1, 0), (0, 1), (0, -1)]))


@pytest.mark.parametrize("part", SITES)
def test_a_volume_with_no_site_names_the_settings(part):
    with pytest.raises(InputError, match="site_lon and site_lat"):
        first_scan(sample(part))


@pytest.mark.parametrize(
    "part", ["CPC", "RAP_5min", "FINUTM", "-ry_", "PrecipRate", "Z9577", "ZG170", "KLBB", "MLL"]
)
def test_a_truncated_file_is_refused(refusal, part):
    whole = content(part)
    for size in 100, len(whole) // 2 + 1:
        assert "truncated or corrupt" in refusal(whole[:size])


@pytest.mark.parametrize(
    ("part", "old", "new", "kind", "cause"),
    [
        ("-ry_", b"GP 900x 900", b"GP9000x9000", TooLargeError, "limit"),
        ("-ry_", b"INT   5", b"INT1440", InputError, "periods of 1440 min"),
        ("-ry_", b"INT   5", b"INT   5VV  30", InputError, "forecast"),
        ("-ry_", b"RY", b"RE", InputError, "product RE"),
        ("PrecipRate", struct.pack(">II", 7000, 3500), b"\0\1\0\0" * 2, TooLargeError, "limit"),
        ("PrecipRate", b"IHDR\0\0", b"IHDR\0\7", TooLargeError, "limit"),
        ("PrecipRate", b"\xd1\x02", b"\0\x02", InputError, "not from MRMS"),
    ],
)
def test_altered_headers_are_refused(refusal, part, old, new, kind, cause):
    assert cause in refusal(content(part).replace(old, new, 1), kind)


def test_a_second_grib_message_is_not_lost_in_silence(refusal):
    assert "several GRIB messages" in refusal(2 * content("PrecipRate"))


def test_radolan_clutter_marks_are_unknown(read):
    for part, mark in ("-ry_", struct.pack("<H", 0x8000 + 2490)), ("-rx_", bytes([249])):
        whole = bytearray(content(part))
        at = whole.index(3) + 1 + len(mark) * (450 * 900 + 450)
        whole[at : at + len(mark)] = mark
        source, [scan] = read(bytes(whole))
        assert np.isnan(scan.rates_mm_h[450, 449:452]).tolist() == [False, True, False]
        assert not source.rejections.count


@pytest.mark.skipif(sys.platform != "linux", reason="reads the peak memory from /proc")
def test_an_mrms_file_is_read_and_regridded_within_2_gb():
    script = """
import sys, pathlib
from rainfront.grid import Grid
from rainfront.readers.opening import open_source
from rainfront.radar.regridding import regrid
with open_source(pathlib.Path(sys.argv[1])) as source:
    scan = source.read(0)
states = Grid(x_first=-125, y_first=25, dx=0.02, dy=0.02, columns=3000, rows=1250)
assert (regrid(scan.rates_mm_h, scan.grid, states) > 10).any()
print(pathlib.Path("/proc/self/status").read_text().split("VmHWM:")[1].split()[0])
"""
    command = [sys.executable, "-c", script, sample("LowestAltitude")]
    assert int(subprocess.check_output(command, cwd=ROOT)) * 1024 < 2e9
