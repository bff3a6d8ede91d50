import csv
import json
from pathlib import Path

import numpy as np
import pytest
import xarray as xr

from tests.commands import run_main
from tests.radar_files import odim_sweep, odim_volume
from tests.rain_files import NOON, as_datetimes, gauge_file, radar_file, steady_rows
from tests.support import real_data

WITH_SECTION = "--config sources.toml"


def write_section(kind, settings=""):
    Path("sources.toml").write_text(f'[sources.x]\nkind = "{kind}"\n{settings}')


def real_sample(kind, part):
    """A file, and what independent libraries read from it."""
    table = real_data(f"formats/{kind}/expected.tsv")
    lines = table.read_text("utf-8").splitlines()
    rows = csv.DictReader(lines, delimiter="\t", quoting=csv.QUOTE_NONE)
    right = next(row for row in rows if part in row["file"])
    return table.parent / right["file"], right


def labelled(output):
    return {line[:10].strip(): line[10:] for line in output.splitlines()}


@pytest.mark.parametrize(
    "part", ["CPC", "ENMI", "prcp-c10", "FINUTM", "-ry_", "RAP", "Precip", "Z9577", "KLIX", "RJTD"]
)
def test_each_radar_format_gives_the_independent_answers(rainfront, part):
    path, right = real_sample("radar", part)
    write_section("radar", "site_lon = 120\nsite_lat = 28")
    facts = json.loads(rainfront(f"inspect '{path}' --json {WITH_SECTION}"))
    assert (facts["kind"], facts["end"]) == ("radar", right["valid_time_utc"])
    assert facts["max_value"] == pytest.approx(float(right["max_value"]), abs=1e-3)
    if not right["lowest_elevation_deg"]:
        for name in "max_rate_mm_h", "nodata_share", "max_lon", "max_lat":
            assert facts[name] == pytest.approx(float(right[name]), abs=1e-3)


@pytest.mark.parametrize(
    ("part", "settings"),
    [
        ("toa5", 'time_zone = "UTC+2"'),
        ("bufr", "period_min = 1"),
        (
            "zip",
            """columns = { time = "MESS_DATUM", rain = "R1" }
            time_format = "%Y%m%d%H"
            time_zone = "UTC"
            unit = "mm" """,
        ),
        (
            "ipma",
            """json_keys = ["time", "station"]
            columns = { rain = "precAcumulada" }
            time_zone = "UTC"
            unit = "mm"
            quantity = "amount"
            missing = [-99]""",
        ),
    ],
    ids=["toa5", "bufr", "zip", "json"],
)
def test_each_station_format_gives_its_total(rainfront, part, settings):
    path, right = real_sample("stations", part)
    write_section("stations", settings)
    facts = json.loads(rainfront(f"inspect '{path}' --json {WITH_SECTION}"))
    assert facts["kind"] == "stations"
    assert facts["total_mm"] == pytest.approx(float(right["total_mm"]), abs=0.006)


def test_plain_output_of_gauges_lists_what_was_rejected(rainfront):
    gauge_file(Path("g.csv"), [*steady_rows([1, 2], 0.5), ("a", NOON + 180, "\x1b[2J")])
    output = rainfront("inspect g.csv")
    lines = labelled(output)
    assert lines["time"] == "2026-06-06T12:01:00Z to 2026-06-06T12:03:00Z"
    assert (lines["stations"], lines["total"]) == ("4; 8 readings kept", "4.0 mm")
    assert lines["rejected"].startswith("1") and lines[""].startswith("line 10: rain")
    assert "\x1b" not in output and "needs" not in lines


@pytest.mark.parametrize(
    ("rate_mm_h", "shown", "maximum"),
    [(7, "7.0 mm/h", 7), (0, "no rain", 0), (np.nan, "unknown", None)],
)
def test_wet_dry_and_unknown_scans_differ(rainfront, rate_mm_h, shown, maximum):
    radar_file("r.nc", [NOON], [rate_mm_h])
    lines = labelled(rainfront("inspect r.nc"))
    assert lines["maximum"].startswith(shown) and lines["grid"] == "4 x 6 cells of 1 x 1 km"
    assert lines["no data"] == ("100.0%" if maximum is None else "0.0%")
    assert json.loads(rainfront("inspect r.nc --json"))["max_rate_mm_h"] == maximum


def test_a_folder_is_inspected_file_by_file_past_a_bad_one(rainfront, monkeypatch, capsys):
    Path("in").mkdir()
    radar_file("in/b.nc", [NOON], [7])
    assert labelled(rainfront("inspect in"))["file"] == "in/b.nc"
    Path("in/a.txt").write_text("")
    gauge_file(Path("in/c.csv"), steady_rows([1, 2], 0.5))
    output = run_main(["inspect", "in", "--json"], 2, monkeypatch, capsys)
    radar, gauges = map(json.loads, output.out.splitlines())
    assert (radar["file"], radar["max_rate_mm_h"]) == ("in/b.nc", 7)
    assert (gauges["file"], gauges["total_mm"]) == ("in/c.csv", 4)
    assert output.err == "rainfront: in/a.txt: the file is empty\n"


def test_gauges_with_no_value_have_no_total(rainfront):
    gauge_file(Path("g.csv"), steady_rows([1, 2], ""))
    assert labelled(rainfront("inspect g.csv"))["total"].startswith("unknown")
    assert json.loads(rainfront("inspect g.csv --json"))["total_mm"] is None


def test_a_missing_setting_is_named_with_where_it_goes(rainfront):
    odim_volume("v.h5", odim_sweep(np.full((360, 40), 120, np.uint8)), site=None)
    Path("t.csv").write_text("time,rain_mm\n2026-06-06 12:00,1\n")
    for name, kind, setting in ("v.h5", "radar", "site_lon"), ("t.csv", "stations", "time_zone"):
        line = rainfront(f"inspect {name}", status=2)
        assert all(part in line for part in (name, setting, "[sources.NAME]", "--config"))
        assert f'kind = "{kind}"' in line
    write_section("stations", 'time_zone = "UTC"')
    needs = labelled(rainfront(f"inspect t.csv {WITH_SECTION}"))["needs"]
    assert "station_table" in needs and "[sources.NAME]" in needs


def test_damage_asks_for_no_setting(rainfront):
    Path("cut.json").write_text('[{"station": "a", ')
    line = rainfront("inspect cut.json", status=2)
    assert "truncated" in line and "--config" not in line


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("[sources.x]\nlat = 1", 'sources.x: needs kind = "stations" or kind = "radar"'),
        ('[sources.x]\nkind = "gauges"', "sources.x: needs kind"),
        ('[domains.d]\npreset = "guizhou"\n[domains.d.sources.x]', "sources.x: needs kind"),
        ('[sources.x]\nkind = "stations"\ntime_zone = "Mars"', "sources.x.time_zone: no such"),
        ('[sources]\nkind = "radar"', "[sources.NAME]"),
        ('[domains.d]\npreset = "guizhou"\nname = "Town"', "domain d: name: no such setting"),
        ('kind = "radar"', "[sources.NAME]"),
    ],
)
def test_a_wrong_section_is_explained(rainfront, text, cause):
    gauge_file(Path("g.csv"), steady_rows([1], 0.5))
    Path("sources.toml").write_text(text)
    assert cause in rainfront(f"inspect g.csv {WITH_SECTION}", status=2)


def test_a_section_is_chosen_by_name_then_by_files_then_as_the_one_without(rainfront):
    Path("sources.toml").write_text("""
        sources.rest = { kind = "stations", time_zone = "UTC+1" }
        sources.shared = { kind = "stations", time_zone = "UTC+2", files = "*.dat" }
        [domains.d]
        preset = "guizhou"
        sources.own = { kind = "stations", time_zone = "UTC+3", files = "own*" }""")

    def hour(name, option=""):
        Path(name).write_text("station,time,lat,lon,rain_mm\na,2026-06-06T12:00,26,106,1\n")
        return json.loads(rainfront(f"inspect {name} --json {WITH_SECTION} {option}"))["end"][11:13]

    assert [hour("a.csv"), hour("A.DAT"), hour("own.dat")] == ["11", "10", "09"]
    assert [hour("a.dat", f"--source {name}") for name in ("rest", "standard")] == ["11", "12"]


@pytest.mark.parametrize("days", [1, 30])
def test_long_netcdf_totals_are_inspected_but_not_ingested(rainfront, days):
    xr.Dataset(
        {"rainfall_amount": (("id", "time"), [[1.5, 0, 3000]], {"units": "mm"})},
        {
            "id": ["a"],
            "time": as_datetimes(NOON + 86400 * days * np.arange(3)),
            "lat": ("id", [26.0]),
            "lon": ("id", [106.0]),
        },
    ).to_netcdf("long.nc")
    facts = json.loads(rainfront("inspect long.nc --json"))
    assert (facts["total_mm"], facts["periods_min"]) == (3001.5, [1440 * days])
    [need] = facts["needs"]
    assert f"{1440 * days} min" in need and need in rainfront("grid long.nc --out g.nc", status=2)
