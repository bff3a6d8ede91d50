import numpy as np
import pytest
import xarray as xr

from rainfront.errors import InputError
from rainfront.observations import Station
from rainfront.readers.opening import open_source
from rainfront.readers.settings import ReadSettings
from rainfront.readers.stations.section import StationSection
from rainfront.times import parse_time
from tests.support import real_data

NOON = parse_time("2020-06-01T12:00")
STATIONS = Station("007", 52.1, 4.5), Station("Järn", 52.2, -0.25)


def gauges(amounts=((0, 1, 2), (3, np.nan, 5)), minutes=(0, 5, 10), units="mm"):
    return xr.Dataset(
        {"rainfall_amount": (("id", "time"), np.array(amounts, float), {"units": units})},
        {
            "id": ["007", "Järn"],
            "time": ("time", list(minutes), {"units": "minutes since 2020-06-01 12:00"}),
            "lat": ("id", [52.1000004, 52.2]),
            "lon": ("id", [4.5, 359.75]),
        },
    )


@pytest.mark.parametrize(
    ("name", "period_min"),
    [
        ("amsterdam_pws.nc", 5),
        ("openmrg_gauges.nc", 1),
        ("openrainer.nc", 15),
        ("singapore.nc", 5),
        ("phoenix/test/phoenix_2013.nc", 1),
        ("radolan_hour/gauges.nc", 0),
    ],
)
def test_real_files_read_as_in_xarray(name, period_min):
    path = real_data(f"gauges/{name}")
    with open_source(path) as source, xr.open_dataset(path) as truth:
        span = slice(len(source.times) // 2, len(source.times) // 2 + 2000)
        readings = source.read(source.times[span][0] - 1, source.times[span][-1])
        amounts = truth.rainfall_amount.isel(time=span).transpose("time", "id")
        assert [station.name for station in source.stations] == truth.id.values.tolist()
        assert source.reading_count == truth.rainfall_amount.size
        np.testing.assert_allclose(
            [station.lon for station in source.stations], truth.lon, atol=1e-5
        )
        np.testing.assert_array_equal(
            np.unique(readings.time), amounts.time.astype("M8[s]").astype(int)
        )
        np.testing.assert_allclose(readings.amount_mm, amounts.values.ravel(), rtol=1e-6)
        assert set(readings.period_min) == {period_min}


@pytest.mark.parametrize(
    "change",
    [
        lambda d: d,
        lambda d: d.transpose(),
        lambda d: d.isel(time=[2, 0, 1]),
        lambda d: d.rename(id="station", lat="latitude", lon="longitude"),
        lambda d: gauges(d.rainfall_amount * 12, units="mm h-1"),
        lambda d: gauges(minutes=[-1 / 60, 5, 10 - 1 / 60]),
    ],
)
@pytest.mark.parametrize("layout", ["NETCDF4", "NETCDF3_CLASSIC"])
def test_layouts_read_alike(read, change, layout):
    _, readings = read(change(gauges()), format=layout)
    assert readings.stations == STATIONS
    assert readings.station.tolist() == [0, 1] * 3
    assert (readings.time - NOON).tolist() == [0, 0, 300, 300, 600, 600]
    assert set(readings.period_min) == {5}
    np.testing.assert_allclose(readings.amount_mm, [0, 3, 1, np.nan, 2, 5], rtol=1e-6)


def test_one_station_or_one_time_may_be_scalar(read):
    _, series = read(gauges().isel(id=0))
    assert (series.stations, series.amount_mm.tolist()) == (STATIONS[:1], [0, 1, 2])
    _, moment = read(gauges().isel(time=2))
    assert (moment.amount_mm.tolist(), moment.period_min.tolist()) == ([2, 5], [0, 0])


def test_a_span_is_open_at_its_start_and_may_be_empty(tmp_path):
    gauges().to_netcdf(tmp_path / "gauges")
    with open_source(tmp_path / "gauges") as source:
        assert set(source.read(NOON, NOON + 300).time) == {NOON + 300}
        assert len(source.read(NOON + 600, NOON + 900)) == 0


def test_a_change_of_period_keeps_every_total(read):
    _, readings = read(gauges(np.ones((2, 5)), [0, 10, 20, 23, 33]))
    assert readings.period_min[::2].tolist() == [10, 10, 10, 3, 10]
    assert readings.amount_mm.sum() == 10


def test_sentinels_are_unknown_and_listed_once(tmp_path):
    gauges([[-3276.8, -999, 9999], [0, 160, 170]]).to_netcdf(tmp_path / "gauges")
    with open_source(tmp_path / "gauges") as source:
        for _ in range(2):
            amounts_mm = source.read(0, NOON + 600).amount_mm
            assert amounts_mm[np.isfinite(amounts_mm)].tolist() == [0, 160]
        assert source.rejections.count == len(source.rejections.listed) == 4
        assert source.rejections.listed[-1] == (
            "station Järn at 2020-06-01T12:10:00Z",
            "impossible rain (170 mm in 5 min)",
        )


@pytest.mark.parametrize(
    ("change", "reason"),
    [({"lat": ("id", [np.nan, 52.2])}, "not a position"), ({"id": ["Järn"] * 2}, "same id")],
)
def test_a_bad_station_is_left_out(read, change, reason):
    source, readings = read(gauges().assign_coords(change))
    assert readings.stations == STATIONS[1:]
    np.testing.assert_array_equal(readings.amount_mm, [3, np.nan, 5])
    assert reason in source.rejections.listed[0].reason


@pytest.mark.parametrize(
    ("dataset", "cause"),
    [
        (gauges(units="tips"), "unknown unit"),
        (gauges(minutes=[0, 0.2, 0.4]), "one minute"),
        (gauges(minutes=[0, 1440, 2880]), "periods of 1440 min"),
        (gauges(units="mm/h").isel(time=[0]), "no period"),
        (gauges().drop_vars("id"), "no ids"),
        (gauges().drop_vars("lat"), "lon and lat"),
        (gauges().assign_coords(lat=("id", [91, 92])), "no valid station"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_refusals_name_the_cause(refusal, dataset, cause):
    assert cause in refusal(dataset)


def test_the_summary_totals_rates_before_the_cap(tmp_path):
    gauges(((0, 12, 2400), (-99, np.nan, 24)), units="mm h-1").to_netcdf(tmp_path / "rates")
    with open_source(tmp_path / "rates") as source:
        summary = source.describe()
    assert (summary.station_count, summary.start, summary.end) == (2, NOON, NOON + 600)
    assert (summary.unit, summary.periods_min, source.rejections.count) == ("mm h-1", (5,), 2)
    assert summary.total_mm == pytest.approx(203)


def test_a_section_is_honoured_or_refused(tmp_path):
    def first(dataset, **settings):
        dataset.to_netcdf(path := tmp_path / "g.nc")
        with open_source(path, ReadSettings(StationSection(**settings))) as source:
            readings = source.read(NOON - 1, NOON + 3600)
        return (readings.time[1] - NOON) // 60, readings.period_min[1], readings.amount_mm[1]

    assert first(gauges().isel(time=[0]), period_min=60) == (0, 60, 3)
    assert first(gauges(), time_marks="start") == (5, 5, 3)
    assert first(gauges(units=""), unit="0.5 mm") == (0, 5, 1.5)
    for name, value in {"unit": "in", "time_zone": "UTC+8", "quantity": "counter"}.items():
        with pytest.raises(InputError, match=name):
            first(gauges(), **{name: value})
