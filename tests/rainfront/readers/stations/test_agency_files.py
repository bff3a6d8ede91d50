"""Files as their producers wrote them, against totals that were worked out independently."""

import csv
import re
import tomllib
import zipfile

import numpy as np
import pytest

from rainfront.errors import InputError
from rainfront.gauges.periods import resolve_readings
from rainfront.readers.stations.opening import open_stations
from rainfront.readers.stations.section import StationSection
from rainfront.times import format_time
from tests.support import ROOT, real_data

# With the first time in each file, in UTC. None stands for the section in the manual.
SECTIONS = {
    "campbell_toa5_5min.dat": ("2022-02-09T14:10", None),
    "hobo_event_counter.csv": ("2019-03-26T23:00", None),
    "ipma_observations.json": ("2022-07-28T00:00", None),
    "dwd_synop_1min.bufr": ("2021-05-16T11:21", "period_min = 1"),
    "dwd_10min_05992.txt": (
        "2023-07-29T22:30",
        """columns = { time = "MESS_DATUM", rain = "RWS_10" }
        time_zone = "UTC"
        unit = "mm"
        missing = [-999]""",
    ),
    "dwd_hourly_00020.zip": (
        "2018-09-22T20:00",
        """columns = { time = "MESS_DATUM", rain = "R1" }
        time_format = "%Y%m%d%H"
        time_zone = "UTC"
        unit = "mm" """,
    ),
    "dwd_poi_10315.csv": (
        "2023-04-11T11:00",
        """columns = { time = ["Datum", "Uhrzeit (UTC)"], rain = "Niederschlag (letzte Stunde)" }
        time_format = "%d.%m.%y %H:%M"
        unit = "mm" """,
    ),
    "cemaden_aracaju.csv": (
        "2022-04-01T00:10",
        """columns = { station = "codEstacao", rain = "valorMedida" }
        time_zone = "UTC"
        unit = "mm" """,
    ),
    "meteoswiss_vqha80.csv": (
        "2020-02-13T18:10",
        """columns = { rain = "rre150z0" }
        time_zone = "UTC"
        unit = "mm" """,
    ),
    "cma_micaps3_rain24h.txt": (
        "2019-05-20T00:00",
        """encoding = "gbk"
        columns = { station = 1, lon = 2, lat = 3, rain = 5, time = [1, 2, 3, 4] }
        time_line = 2
        time_format = "%y %m %d %H"
        time_zone = "UTC+8"
        period_min = 1440
        unit = "mm" """,
    ),
    "jma_tokyo_daily.csv": (
        "2018-10-20T15:00",
        """encoding = "cp932"
        columns = { time = "年月日", rain = "降水量の合計(mm)" }
        time_zone = "Asia/Tokyo"
        time_marks = "start"
        period_min = 1440""",
    ),
    "knmi_daily_550.txt": (
        "2000-01-01T00:00",
        """columns = { time = "YYYYMMDD", rain = "RD" }
        time_zone = "UTC"
        period_min = 1440
        unit = "0.1 mm" """,
    ),
    "noaa_uscrn_5min_tucson.txt": (
        "2019-01-01T16:10",
        """columns = { station = 1, time = [2, 3], lon = 7, lat = 8, rain = 10 }
        time_zone = "UTC"
        unit = "mm" """,
    ),
    "iowa_schoolnet_counter.dat": (
        "2003-06-18T18:00",
        """columns = { station = 1, time = [3, 2], rain = 11 }
        time_format = "%m/%d/%y %H:%M:%S"
        time_zone = "America/Chicago"
        unit = "in"
        quantity = "counter"
        rain_suffix = '"D' """,
    ),
}
FIXED_WIDTH = [
    "alertario_rocinha_201902.txt",
    "noaa_asos_1min_page2.txt",
    "noaa_asos_5min_kpdx.dat",
    "portland_hydra_hourly.txt",
]


def expected():
    with real_data("formats/stations/expected.tsv").open(encoding="utf-8") as file:
        rows = csv.DictReader(file, delimiter="\t", quoting=csv.QUOTE_NONE)
        return {row["file"]: row for row in rows}


def section_for(name):
    if SECTIONS[name][1]:
        return tomllib.loads(SECTIONS[name][1])
    manual = (ROOT / "docs/data/stations.md").read_text(encoding="utf-8")
    blocks = "".join(re.findall(r"```toml\n(.*?)```", manual, re.DOTALL))
    return tomllib.loads(blocks)["sources"][name.split("_")[0]]


def opened(name, folder, **more):
    path = real_data(f"formats/stations/{name}")
    if path.suffix == ".zip":
        with zipfile.ZipFile(path) as archive:
            path = folder / archive.extract(archive.namelist()[-1], folder)
    if path.suffix == ".bufr":
        pytest.importorskip("eccodes")
    (folder / "ipma-stations.csv").write_text("id,lat,lon\n1210881,37.1,-8.1\n")
    context = {"config_folder": folder}
    settings = StationSection.model_validate(section_for(name) | more, context=context)
    return open_stations(path, settings)


def test_no_file_is_forgotten():
    assert sorted([*SECTIONS, *FIXED_WIDTH]) == sorted(expected())


@pytest.mark.parametrize("name", SECTIONS)
def test_each_file_gives_its_total(name, tmp_path):
    summary, right = opened(name, tmp_path).describe(), expected()[name]
    assert summary.total_mm == pytest.approx(float(right["total_mm"]), abs=0.006)
    always_null = 14 if name == "ipma_observations.json" else 0
    assert summary.station_count == int(right["stations"]) - always_null
    assert format_time(summary.start).startswith(SECTIONS[name][0])


@pytest.mark.parametrize(
    "name",
    [
        "campbell_toa5_5min.dat",
        "cemaden_aracaju.csv",
        "dwd_synop_1min.bufr",
        "hobo_event_counter.csv",
        "iowa_schoolnet_counter.dat",
    ],
)
def test_the_total_survives_as_readings(name, tmp_path):
    source = opened(name, tmp_path, lat=1, lon=2)
    readings = resolve_readings(source.read(source.times[0] - 1, source.times[-1]), None)
    total_mm = np.nansum(readings.amount_mm, dtype=float)
    assert total_mm == pytest.approx(float(expected()[name]["total_mm"]), abs=0.006)
    assert source.rejections.count == 0


@pytest.mark.parametrize("name", FIXED_WIDTH)
def test_fixed_width_files_are_refused_as_such(name):
    with pytest.raises(InputError, match=r"(?i)fixed-width"):
        open_stations(real_data(f"formats/stations/{name}"), StationSection())


def test_numbering_the_fields_of_a_fixed_width_file_does_not_shift_them():
    settings = StationSection(columns={"time": (1, 2), "rain": 4}, unit="mm", time_zone="UTC")
    with pytest.raises(InputError, match="fixed-width"):
        open_stations(real_data(f"formats/stations/{FIXED_WIDTH[0]}"), settings)
