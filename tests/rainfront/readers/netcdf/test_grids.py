import csv

import netCDF4
import numpy as np
import pytest
import xarray as xr
from pyproj import CRS

from rainfront.errors import TooLargeError
from rainfront.grid import Grid
from rainfront.observations import Scan
from rainfront.products.netcdf import scan_bytes
from rainfront.readers.opening import open_source
from rainfront.times import parse_time
from tests.radar_files import first_scan, marshall_palmer
from tests.support import real_data

NOON = parse_time("2020-06-01T12:00")
UTM = Grid(crs="EPSG:32632", x_first=5e5, y_first=5.2e6, dx=1000, dy=-1000, columns=4, rows=3)
RAIN = np.arange(48, dtype=np.float32).reshape(4, 3, 4)
MINUTES = {"units": "minutes since 2020-06-01 12:00"}


def radar(minutes=(0, 5, 10, 15), units="mm h-1"):
    about = {"units": units, "grid_mapping": "crs"}
    return xr.Dataset(
        {
            "precipitation_rate": (("time", "y", "x"), RAIN[: len(minutes)].copy(), about),
            "crs": ((), 0, CRS(UTM.crs).to_cf()),
        },
        {
            "time": ("time", list(minutes), MINUTES),
            "y": ("y", UTM.y, {"units": "m"}),
            "x": ("x", UTM.x, {"units": "m"}),
        },
    )


def in_degrees(lon, lat, dtype=float):
    dataset = radar().drop_vars("crs").rename(x="lon", y="lat")
    del dataset.precipitation_rate.attrs["grid_mapping"]
    return dataset.assign_coords(lon=np.array(lon, dtype), lat=np.array(lat, dtype))


def rates(scans):
    return np.stack([scan.rates_mm_h for scan in scans])


@pytest.mark.parametrize(
    "name", ["66_20201031_055000.prcp-c10.nc", "RAD_NL25_RAC_MFBS_5min_201109101945.nc"]
)
def test_producers_files_give_the_independent_answers(read, name):
    with real_data("formats/radar/expected.tsv").open() as table:
        right = next(row for row in csv.DictReader(table, delimiter="\t") if name in row["file"])
    _, [scan] = read(real_data(f"formats/radar/cf_netcdf/{name}"))
    peak = np.unravel_index(np.nanargmax(scan.rates_mm_h), scan.grid.shape)
    assert scan.time == parse_time(right["valid_time_utc"])
    assert scan.period_s == 60 * int(right["interval_min"])
    assert np.isnan(scan.rates_mm_h).mean() == pytest.approx(float(right["nodata_share"]), abs=1e-4)
    assert scan.rates_mm_h[peak] == pytest.approx(float(right["max_rate_mm_h"]), abs=0.01)
    place = float(right["max_lon"]), float(right["max_lat"])
    assert scan.grid.lon_lat(*peak) == pytest.approx(place, abs=1e-3)


@pytest.mark.parametrize(
    "name", ["radar", "gauges/openmrg_radar.nc", "gauges/radolan_hour/radar.nc"]
)
def test_real_sequences_read_as_in_xarray(name):
    root = real_data(name)
    for path in sorted(root.rglob("*.nc")) if root.is_dir() else [root]:
        with open_source(path) as source, xr.open_dataset(path) as truth:
            np.testing.assert_array_equal(source.times, truth.time.astype("M8[s]").astype(int))
            np.testing.assert_allclose(source.grid.x, truth.x, atol=0.01)
            np.testing.assert_allclose(source.grid.y, truth.y, atol=0.01)
            np.testing.assert_allclose(source.read(7).rates_mm_h, truth.precipitation_rate[7], 1e-6)
            assert source.period_s == source.times[1] - source.times[0]


@pytest.mark.parametrize(
    "change",
    [
        lambda d: d,
        lambda d: d.transpose("x", "time", "y"),
        lambda d: d.isel(time=[2, 0, 3, 1]),
        lambda d: d.expand_dims(height=[1500]),
        lambda d: d.assign_attrs(new_header_field=[1, 2]).assign(quality=d.precipitation_rate * 0),
        lambda d: d.rename(precipitation_rate="RR"),
        lambda d: d.assign_coords({a: (a, d[a].values * 2, {"units": "0.5 m"}) for a in "xy"}),
        lambda d: d.assign_coords({a: (a, d[a].values / 1000, {"units": "km"}) for a in "xy"}),
        lambda d: d.assign_coords(
            time=np.datetime64("2020-06-01T12:00") + d.time.values.astype("m8[m]")
        ),
    ],
)
@pytest.mark.parametrize("layout", ["NETCDF4", "NETCDF3_CLASSIC"])
def test_layouts_read_alike(read, change, layout):
    source, scans = read(change(radar()), format=layout)
    assert (source.grid, source.period_s, source.observed_by) == (UTM, 300, "radar")
    assert [scan.time - NOON for scan in scans] == [0, 300, 600, 900]
    np.testing.assert_array_equal(rates(scans), RAIN)
    assert scans[0].rates_mm_h.dtype == np.float32


@pytest.mark.parametrize("false_easting", [500, 500_000])
def test_axes_in_km_under_a_mapping_without_wkt_lie_at_the_same_place(read, false_easting):
    dataset = radar().assign_coords({a: (a, getattr(UTM, a) / 1000, {"units": "km"}) for a in "xy"})
    del dataset.crs.attrs["crs_wkt"]
    dataset.crs.attrs["false_easting"] = false_easting
    np.testing.assert_allclose(read(dataset)[0].grid.lon_lat(1, 2), UTM.lon_lat(1, 2), atol=1e-7)


def test_degrees_without_a_mapping_are_wgs84_even_in_float32(read):
    source, _ = read(in_degrees([103.51, 103.52, 103.53, 103.54], [24.1, 24.2, 24.3], np.float32))
    assert source.grid == Grid(x_first=103.51, y_first=24.1, dx=0.01, dy=0.1, columns=4, rows=3)


def test_longitudes_may_jump_at_the_antimeridian(read):
    source, _ = read(in_degrees([178, 179, -180, -179], [3, 2, 1]))
    assert source.grid.x.tolist() == [178, 179, 180, 181]


def test_gridded_gauges_with_gaps_in_time(read):
    dataset = in_degrees([1, 2, 3, 4], [1, 2, 3]).assign_attrs(observed_by="gauges")
    dataset = dataset.assign_coords(time=("time", [0, 600, 606, 612], MINUTES))
    source, scans = read(dataset.assign(crs=((), 0, {"grid_mapping_name": "latitude_longitude"})))
    assert source.grid.crs == "EPSG:4326"
    assert {(scan.period_s, scan.observed_by) for scan in scans} == {(360, "gauges")}


@pytest.mark.parametrize(
    ("units", "mm_h"),
    [
        ("mm/hr", 1),
        ("mm h^-1", 1),
        ("millimeters per hour", 1),
        ("mm/min", 60),
        ("mm day-1", 1 / 24),
        ("kg m-2 s-1", 3600),
        ("kg/m2/s", 3600),
        ("m s-1", 3.6e6),
        ("in/h", 25.4),
        ("mm", 12),
        ("kg m**-2", 12),
        ("m", 12_000),
    ],
)
def test_units_become_mm_h(read, units, mm_h):
    dataset = radar(units=units)
    dataset.precipitation_rate.values /= mm_h
    np.testing.assert_allclose(rates(read(dataset)[1]), RAIN, rtol=1e-5)


@pytest.mark.parametrize(
    "units",
    [
        "minutes since 2020-06-01T12:00:00Z",
        "minutes since 2020-6-1 6:00:00.0 -6:00",
        "min since 2020-06-01 20:00:00+08:00",
        "Minutes since 2020-06-01 17:30 +0530",
    ],
)
def test_time_origins_keep_their_offset(read, units):
    dataset = radar()
    dataset.time.attrs["units"] = units
    assert read(dataset)[0].times[0] == NOON


def test_bounds_give_each_scan_its_end_and_period(read):
    dataset = radar([0, 10], "mm").assign(spans=(("time", "ends"), [[0, 10], [10, 13]]))
    dataset.time.attrs["bounds"] = "spans"
    _, scans = read(dataset)
    assert [(scan.time - NOON, scan.period_s) for scan in scans] == [(600, 600), (780, 180)]
    np.testing.assert_allclose(rates(scans), [RAIN[0] * 6, RAIN[1] * 20])


def test_one_rate_scan_states_no_period(read):
    for dataset in radar([5]), radar().isel(time=1):
        source, [scan] = read(dataset)
        assert (source.period_s, scan.period_s, scan.time) == (None, None, NOON + 300)


def test_a_start_time_gives_an_amount_its_period_but_not_a_rate(read):
    for units, period_s in ("mm", 60), ("mm/h", None):
        dataset = radar(units=units).isel(time=1).assign(start_time=((), 4, MINUTES))
        assert read(dataset)[0].period_s == period_s


def test_jittered_stamps_have_the_nominal_period(read):
    assert {scan.period_s for scan in read(radar([0.05, 5, 10.1, 14.95]))[1]} == {300}


def test_of_a_repeated_time_the_last_is_taken(read):
    np.testing.assert_array_equal(rates(read(radar([0, 5, 5, 10]))[1]), RAIN[[0, 2, 3]])


def test_missing_negative_and_impossible_rain_is_unknown(read, tmp_path):
    dataset = radar()
    dataset.precipitation_rate[1, 0] = [np.nan, -3276.8, 9999, np.inf]
    dataset.to_netcdf(tmp_path / "radar")
    with open_source(tmp_path / "radar") as source:
        for _ in range(2):
            assert np.isnan(source.read(1).rates_mm_h).sum(axis=1).tolist() == [4, 0, 0]
        assert source.rejections.count == 3
        assert source.rejections.listed[0] == (
            "1 of the cells at 2020-06-01T12:05:00Z",
            "negative rain",
        )


@pytest.mark.parametrize(
    "packing",
    [
        {"dtype": "i2", "scale_factor": 0.0031, "add_offset": 100.0, "_FillValue": -32768},
        {"dtype": "i1", "scale_factor": 0.25, "_Unsigned": "true", "_FillValue": -1},
    ],
)
def test_packed_rain_keeps_dry_and_unknown_apart(read, packing):
    dataset = radar()
    dataset.precipitation_rate[0, 0, 1] = np.nan
    dataset.precipitation_rate.encoding = packing
    result = rates(read(dataset)[1])
    np.testing.assert_allclose(result, dataset.precipitation_rate, atol=0.002)
    assert result[0, 0, 0] == 0


@pytest.mark.parametrize(
    ("dataset", "cause"),
    [
        (radar(units="K"), "unknown unit of rain 'K'"),
        (radar(units=""), "unknown unit of rain"),
        (radar([0], "mm"), "no period"),
        (radar([0, 1440], "mm"), "periods of 1440 min"),
        (radar([]), "empty"),
        (radar().assign_attrs(rainfront_source="a" * 101), "at most 100"),
        (radar().assign_attrs(rainfront_source="a\x1b[2J"), "printable"),
        (radar([0, np.nan]), "time missing"),
        (radar([0, 1e9]), "outside the years"),
        (radar().drop_vars("time"), "no time"),
        (radar().drop_vars("crs"), "no CRS"),
        (radar().drop_vars("x"), "no regular grid"),
        (radar().assign(crs=((), 0, {"crs_wkt": "nonsense"})), "no usable CRS"),
        (radar().assign(crs=((), 0, {"grid_mapping_name": "latitude_longitude"})), "no CRS"),
        (radar().assign_coords(x=("x", [0, 1, 2, 4], {"units": "km"})), "irregular grid"),
        (radar().assign_coords(x=[0, 1, 2, 3]), "a units attribute"),
        (radar().isel(x=[0]), "one cell"),
        (in_degrees([1, 2, 3, 4], [80, 90, 100]), "latitudes"),
        (radar().rename(precipitation_rate="a").assign(b=lambda d: d.a), "no rain variable"),
        (radar().rename(precipitation_rate="rain").assign(precip=lambda d: d.rain), "both"),
        (radar().expand_dims(member=3), "'member' of 3"),
        (radar().assign_coords(forecast_reference_time=0), "forecast"),
        (radar().assign_attrs(observed_by="satellite"), "observed_by"),
        (radar().assign_coords(time=radar().time.assign_attrs(calendar="360_day")), "calendar"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_refusals_name_the_cause(refusal, dataset, cause):
    assert cause in refusal(dataset)


@pytest.mark.parametrize("layout", ["NETCDF4", "NETCDF3_CLASSIC", "NETCDF3_64BIT"])
@pytest.mark.parametrize("unlimited", [[], ["time"]])
def test_a_truncated_file_is_never_read_as_dry(read, refusal, tmp_path, layout, unlimited):
    radar().to_netcdf(tmp_path / "whole", engine="netcdf4", format=layout, unlimited_dims=unlimited)
    whole = (tmp_path / "whole").read_bytes()
    np.testing.assert_array_equal(rates(read(whole)[1]), RAIN)
    for size in 20, len(whole) // 2, len(whole) - 4:
        assert "truncated" in refusal(whole[:size])


def test_damage_met_while_reading_is_bad_input(refusal, tmp_path):
    checked = {"precipitation_rate": {"fletcher32": True}}
    radar().to_netcdf(tmp_path / "whole", encoding=checked)
    whole = (tmp_path / "whole").read_bytes()
    assert "corrupt" in refusal(whole.replace(RAIN[2].tobytes(), RAIN[3].tobytes()))


@pytest.mark.parametrize(
    ("shape", "chunks"),
    [
        ((1, 100_000, 100_000), (1, 10, 10)),
        ((1, 7100, 7100), (1, 10, 10)),
        ((10**9, 1, 1), (1, 1, 1)),
        ((10**7, 1, 1), (1, 1, 1)),
        ((5000, 5000, 5000), (1, 10, 10)),
    ],
)
def test_a_small_file_that_declares_a_huge_array_is_refused(refusal, tmp_path, shape, chunks):
    with netCDF4.Dataset(tmp_path / "huge", "w") as dataset:
        for name, size, units in zip(
            ("time", "lat", "lon"), shape, (MINUTES["units"], "degrees", "degrees"), strict=True
        ):
            dataset.createDimension(name, size)
            axis = dataset.createVariable(name, "f8", name, chunksizes=[1])
            axis.units = units
            if size <= 5000:
                axis[:] = np.arange(size)
        rain = dataset.createVariable("rain", "f4", ("time", "lat", "lon"), chunksizes=chunks)
        rain.units = "mm/h"
        if shape[0] == 10**7:
            dataset["lat"].bounds = dataset["lon"].bounds = "edges"
            dataset.createDimension("ends", 2)
            dataset.createVariable("edges", "f8", "ends")[:] = 0, 1
    assert "limit" in refusal(tmp_path / "huge", TooLargeError)


@pytest.mark.parametrize("name", ["precipitation_rate", "DBZH"])
def test_reflectivity_becomes_rain(read, name):
    dataset = radar(units="dBZ").rename(precipitation_rate=name)
    _, scans = read(dataset.assign(TH=(dataset[name] + 9).assign_attrs(dataset[name].attrs)))
    np.testing.assert_allclose(rates(scans)[1:], marshall_palmer(RAIN[1:]), rtol=1e-5)
    assert scans[0].needs_cleaning


def test_one_wet_cell_of_rain_survives(read, tmp_path):
    dataset = radar()
    dataset.precipitation_rate.values[:] = 300 * (RAIN == 17)
    _, scans = read(dataset)
    assert rates(scans).sum() == 300 and not scans[0].needs_cleaning
    with open_source(tmp_path / "upload") as source:
        peak = source.describe().peak
    assert (peak.value, peak.time) == (300, NOON + 300)
    assert (peak.lon, peak.lat) == pytest.approx(np.array(UTM.lon_lat(1, 1)))


def test_the_section_supplies_crs_unit_period_and_stamp(tmp_path):
    radar([0, 15], units="").drop_vars("crs").to_netcdf(tmp_path / "bare")
    section = {"crs": UTM.crs, "unit": "mm", "period_min": 5, "stamp": "start"}
    scan = first_scan(tmp_path / "bare", **section)
    assert (scan.grid, scan.time, scan.period_s) == (UTM, NOON + 300, 300)
    np.testing.assert_array_equal(scan.rates_mm_h, 12 * RAIN[0])
    stated = radar([10], "mm").assign(spans=(("time", "ends"), [[0, 10]]))
    stated.time.attrs["bounds"] = "spans"
    stated.to_netcdf(tmp_path / "stated")
    scan = first_scan(tmp_path / "stated", **section)
    assert (scan.time, scan.period_s) == (NOON + 600, 600)


@pytest.mark.parametrize("clean", [None, True, False])
def test_a_sent_scan_keeps_its_radar_and_is_not_despeckled_again(tmp_path, clean):
    grid = Grid(x_first=10, y_first=50, dx=0.01, dy=0.01, columns=5, rows=5)
    speck = np.pad(np.float32([[9]]), 2)
    sent = Scan(grid, 0, 300, speck, source="site 10.00,50.00", needs_cleaning=True)
    (tmp_path / "scan").write_bytes(scan_bytes(sent))
    scan = first_scan(tmp_path / "scan", clean=clean)
    assert (scan.source, scan.needs_cleaning) == (sent.source, clean is not False)
    np.testing.assert_array_equal(scan.rates_mm_h, speck)


def test_a_lone_variable_in_mm_per_hour_is_the_rain_whatever_its_name(read):
    _, scans = read(radar().rename(precipitation_rate="foo"))
    np.testing.assert_array_equal(scans[0].rates_mm_h, read(radar())[1][0].rates_mm_h)


def test_axes_without_units_are_in_that_of_the_crs(read):
    source, _ = read(radar().assign_coords(x=500_000 + 1000 * np.arange(4)))
    assert (source.grid.x_first, source.grid.dx) == (500_000, 1000)
