import json

import numpy as np
import pytest
import xarray as xr
from shapely import Point
from shapely.geometry import shape

from rainfront.config import load_domains
from tests.commands import run_main
from tests.rain_files import (
    NOON,
    SITES,
    as_datetimes,
    drifting_shower,
    gauge_file,
    radar_file,
    steady_rows,
)
from tests.support import real_data, run_rainfront

TIMES = NOON + 300 * np.arange(16)


@pytest.fixture
def run(tmp_path, monkeypatch, capsys):
    """Runs a command line in a folder with radar.nc and gauges.csv; gives its output."""
    monkeypatch.chdir(tmp_path)
    radar_file(tmp_path / "radar.nc", TIMES, drifting_shower(len(TIMES)))
    random = np.random.default_rng(0)
    rows = [(s, NOON + 60 * m, random.integers(2) / 2) for m in range(1, 96) for s in SITES]
    gauge_file(tmp_path / "gauges.csv", rows)

    def run(line, status=0):
        return run_main(line.split(), status, monkeypatch, capsys)

    return run


def rates(path):
    return xr.load_dataset(path).precipitation_rate


def test_one_radar_file_gives_a_moving_forecast_on_its_own_grid(run, tmp_path):
    assert run_rainfront("forecast", "radar.nc", "--out", "f.nc", cwd=tmp_path).returncode == 0
    forecast, observed = rates("f.nc"), rates("radar.nc")
    assert forecast.shape == (24, 32, 32)
    assert forecast.forecast_reference_time == observed.time[-1]
    np.testing.assert_array_equal(forecast.x, observed.x)
    np.testing.assert_array_equal(forecast.y, observed.y)
    assert forecast[3, 16].argmax("x") == pytest.approx(6 + 15 + 4, abs=1)


@pytest.mark.parametrize("source", ["radar.nc", "gauges.csv"])
def test_a_forecast_from_the_gridded_frames_equals_that_from_the_input(run, source):
    run(f"grid {source} --out frames.nc")
    run(f"forecast {source} --out direct.nc")
    run("forecast frames.nc --out indirect.nc")
    direct, indirect = xr.load_dataset("direct.nc"), xr.load_dataset("indirect.nc")
    xr.testing.assert_allclose(direct, indirect, rtol=0, atol=1e-9)
    assert direct.observed_by == indirect.observed_by == source.split(".")[0]


def test_a_hindcast_equals_the_forecast_and_sees_nothing_later(run, tmp_path):
    (tmp_path / "times.txt").write_text("\ufeff2026-06-06T21:00+08:00\r\n\r\n2026-06-06 12:55\r\n")
    radar_file(tmp_path / "cut.nc", TIMES[:13], drifting_shower(13))
    run("hindcast radar.nc --times times.txt --out h.nc")
    run("forecast cut.nc --out cut_off.nc")
    run("forecast radar.nc --at 2026-06-06T13:00Z --out at.nc")
    xr.testing.assert_identical(rates("cut_off.nc"), rates("at.nc"))
    hindcast = xr.load_dataset("h.nc").precipitation_amount
    assert hindcast.dims == ("forecast_reference_time", "lead_hour", "y", "x")
    np.testing.assert_array_equal(hindcast.forecast_reference_time, as_datetimes(TIMES[11:13]))
    hours = rates("cut_off.nc").coarsen(time=12)
    expected = (hours.sum() / 12).where(hours.count() > 0)
    assert expected.max() > 1
    np.testing.assert_allclose(hindcast[1], expected, atol=1e-5)


def test_hindcasts_come_on_the_clock_and_a_gap_is_unknown(run, tmp_path):
    radar_file(tmp_path / "gap.nc", [*TIMES[:7], NOON + 5 * 3600], np.full(8, 3))
    run("hindcast gap.nc --every 30 --model persistence --out h.nc")
    regular = xr.load_dataset("h.nc")
    expected = as_datetimes(NOON + np.array([0, 1800, 5 * 3600]))
    np.testing.assert_array_equal(regular.forecast_reference_time, expected)
    assert (regular.precipitation_amount == 3).all()
    (tmp_path / "times.txt").write_text("2026-06-06T15:02Z\n2026-06-06T17:00Z")
    assert "last whole step" in run("hindcast gap.nc --times times.txt --out h.nc").err
    in_gap, after = xr.load_dataset("h.nc").precipitation_amount
    assert in_gap.isnull().all()
    assert (after == 3).all()


def test_minute_gauges_can_be_forecast_from_any_minute(run):
    run("forecast gauges.csv --at 2026-06-06T13:07Z --out f.nc")
    assert rates("f.nc").time[0] == as_datetimes(NOON + 73 * 60)


def test_geojson_holds_every_lead_with_the_rain_at_its_place(run, tmp_path):
    rows = steady_rows(range(1, 61), 0, "abc") + steady_rows(range(49, 61), 0.6, "d")
    gauge_file(tmp_path / "one.csv", rows)
    run("forecast one.csv --model persistence --out f.geojson")
    collection = json.loads((tmp_path / "f.geojson").read_text())
    assert collection["type"] == "FeatureCollection"
    assert collection["issue_time"] == "2026-06-06T13:00:00Z"
    heavy = [f for f in collection["features"] if f["properties"]["min_mm_h"] == 25]
    assert [f["properties"]["lead_min"] for f in heavy] == list(range(6, 121, 6))
    assert heavy[1]["properties"]["start"] == "2026-06-06T13:06:00Z"
    assert heavy[1]["properties"]["end"] == "2026-06-06T13:12:00Z"
    assert shape(heavy[0]["geometry"]).contains(Point(106.1, 26.1))
    assert not shape(heavy[0]["geometry"]).contains(Point(106.0, 26.1))


def test_a_dry_forecast_is_an_empty_collection(run, tmp_path):
    radar_file(tmp_path / "dry.nc", TIMES[:3], np.zeros(3))
    run("forecast dry.nc --out f.geojson")
    assert json.loads((tmp_path / "f.geojson").read_text())["features"] == []


@pytest.mark.parametrize("source", ["radar.nc", "gauges.csv"])
def test_init_writes_the_domain_that_the_other_commands_fit(run, tmp_path, source):
    run(f"init {source} --name town --replay --out town.toml")
    assert load_domains(tmp_path / "town.toml")["town"].replay
    run(f"grid {source} --out fitted.nc")
    run(f"grid {source} --config town.toml --out configured.nc")
    xr.testing.assert_identical(rates("fitted.nc"), rates("configured.nc"))


@pytest.mark.parametrize("date", ["{day}/06/2026", "06/{day}/2026"])
@pytest.mark.parametrize(
    ("header", "option"), [("time", "--config s.toml"), ("time_utc", "")], ids=["section", "none"]
)
def test_init_keeps_the_order_of_day_and_month_for_early_in_a_month(
    run, tmp_path, date, header, option
):
    (tmp_path / "s.toml").write_text('[sources.s]\nkind = "stations"\ntime_zone = "UTC"')
    for day in "18", "02":
        rows = (f"a,{date.format(day=day)} 12:{minute},26,106,1" for minute in (10, 20))
        (tmp_path / day).write_text("\n".join([f"id,{header},lat,lon,rain_mm", *rows]))
    run(f"init 18 {option} --out d.toml")
    run("grid 02 --config d.toml --out g.nc")
    assert rates("g.nc").time[-1] == np.datetime64("2026-06-02T12:20")


def test_the_manuals_tables_can_be_added_to_what_init_writes(run, tmp_path):
    run("init radar.nc --out d.toml")
    with (tmp_path / "d.toml").open("a") as file:
        file.write('\n[domains.default.alerts]\ncap_status = "Actual"\n')
    assert load_domains(tmp_path / "d.toml")["default"].alerts.cap_status == "Actual"


def test_init_takes_the_sections_of_one_of_several_domains(run, tmp_path):
    (tmp_path / "two.toml").write_text("""
        domains.a = { preset = "demo" }
        domains.b = { preset = "demo", sources.own = { kind = "radar", zr_a = 300 } }""")
    run("init radar.nc --config two.toml --domain b --out d.toml")
    assert load_domains(tmp_path / "d.toml")["default"].sources["own"].zr_a == 300


def test_a_preset_needs_no_config_and_options_change_cells_and_step(run):
    run("grid gauges.csv --domain guizhou --out g.nc")
    assert rates("g.nc").shape == (15, 41, 53)
    run("grid radar.nc --resolution 2km --step 15 --out g.nc")
    assert rates("g.nc").shape == (5, 16, 16)
    volume = rates("radar.nc")[1:].values.sum() * 5
    assert rates("g.nc").values.sum() * 4 * 15 == pytest.approx(volume, rel=1e-3)


def test_folders_and_globs_load_beside_an_empty_file(run, tmp_path):
    (folder := tmp_path / "in[1]" / "day").mkdir(parents=True)
    for n in range(3):
        radar_file(folder / f"{n}.nc", TIMES[n : n + 1], [n])
    (folder / ".DS_Store").touch()
    (folder / "3.nc").touch()
    for source in ("in[1]", "in*/**/*.nc"):
        (line,) = run(f"grid {source} --out g.nc").err.splitlines()
        assert "3.nc: the file is empty" in line
        assert rates("g.nc")[:, 0, 0].values.tolist() == [0, 1, 2]


@pytest.mark.parametrize(
    ("line", "cause"),
    [
        ("grid absent.nc --out o.nc", "absent.nc: no such file"),
        ("grid empty --out o.nc", "empty: the folder holds no files"),
        ("grid cut.nc --out o.nc", "cut.nc: "),
        ("grid cut.nc old.toml --out o.nc", "none of the 2 files"),
        ("grid radar.nc --out empty/../radar.nc", "is also an input"),
        ("grid . --out radar.nc", "is also an input"),
        ("grid radar.nc --out link.nc", "is also an input"),
        ("grid radar.nc --out nowhere/o.nc", "no folder nowhere"),
        ("grid radar.nc --out o.csv", "must end in .nc"),
        ("grid radar.nc --out o.nc --step 7", "--step must divide an hour"),
        ("grid radar.nc --out o.nc --resolution fine", "0.05deg or 2km"),
        ("grid radar.nc --out o.nc --domain guizhou", "radar.nc: the grid"),
        ("grid radar.nc --out o.nc --domain alps", "choose from guizhou"),
        ("grid radar.nc --out o.nc --config old.toml", "old.toml: "),
        ("grid far.csv --out o.nc --domain guizhou", "far.csv: no station lies within"),
        ("grid far.csv --out o.nc --step 30", "far.csv: no step"),
        ("forecast far.csv --out o.nc --step 30", "far.csv: no step"),
        ("hindcast far.csv --out o.nc --step 30 --every 6", "far.csv: no step"),
        ("forecast radar.nc --out o.nc --model best", "optical-flow"),
        ("forecast radar.nc --out o.nc --at noon", "ISO 8601"),
        ("forecast radar.nc --out o.nc --at 2026-06-07T12:00Z", "lies outside radar.nc"),
        ("hindcast radar.nc --out o.nc --times old.toml", "old.toml: 'keep me' is not"),
        ("hindcast radar.nc --out o.nc --times absent.txt", "absent.txt: No such file"),
        ("hindcast radar.nc --out o.nc --times old.toml --every 5", "not both"),
        ("hindcast radar.nc --out o.nc --every 0", "--every must"),
        ("grid radar.nc", "Missing option '--out'"),
        ("grid radar.nc --out o.nc --step x", "--step"),
        ("grid radar.nc --out o.nc --resolution 500km", "finer --resolution"),
        ("grid gauges.csv --out o.nc --resolution 900km", "finer --resolution"),
        ("init radar.nc --out old.toml", "exists already"),
        ("init radar.nc --out new.toml --name a/b", "name"),
    ],
)
def test_bad_input_exits_2_with_one_line_and_changes_no_file(run, tmp_path, line, cause):
    (tmp_path / "empty").mkdir()
    (tmp_path / "old.toml").write_text("keep me")
    (tmp_path / "link.nc").symlink_to("radar.nc")
    (tmp_path / "cut.nc").write_bytes((tmp_path / "radar.nc").read_bytes()[:3000])
    gauge_file(tmp_path / "far.csv", steady_rows(range(9), 1, "a"), {"a": (50, 8)})

    def contents():
        return {path: path.is_file() and path.read_bytes() for path in tmp_path.rglob("*")}

    before = contents()
    (message,) = run(line, status=2).err.splitlines()
    assert cause in message
    assert contents() == before


def test_a_write_that_runs_out_of_room_leaves_nothing(run, tmp_path):
    resource = pytest.importorskip("resource")
    before = set(tmp_path.iterdir())
    result = run_rainfront(
        *("grid", "radar.nc", "--out", "o.nc"),
        preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (20_000, 20_000)),
    )
    assert result.returncode == 2
    assert result.stderr == "rainfront: cannot write o.nc; the disk may be full\n"
    assert set(tmp_path.iterdir()) == before


def test_models_are_listed(run):
    names = [line.split()[0] for line in run("models").out.splitlines()]
    assert {"persistence", "optical-flow", "auto"} <= set(names)


def test_real_radar_comes_through_grid_unchanged(run):
    source = real_data("radar/validation/nanjing_20000102.nc")
    run(f"grid {source} --out g.nc")
    xr.testing.assert_allclose(rates("g.nc"), rates(source), atol=1e-4)


@pytest.mark.parametrize("command", ["grid", "forecast", "hindcast", "evaluate"])
def test_a_flagged_gauge_is_named_once_with_the_rain_set_aside(run, tmp_path, command):
    rows = steady_rows(range(1, 181), 0) + steady_rows([170], 33, "d")
    gauge_file(tmp_path / "spike.csv", rows)
    told = run(f"{command} spike.csv --out o.nc").err.splitlines()
    (line,) = [line for line in told if "flagged" in line]
    for part in ("station d", "spike", "14:49:00Z and", "14:50:00Z", "33.0 mm", "gauges.check"):
        assert part in line


def test_drifting_scans_are_forecast_from_the_last_and_hindcast_at_every_time(run, tmp_path):
    times = NOON + np.cumsum([303, 337, 240, 370, 260, 360, 230, 345, 220, 355, 335, 325])
    radar_file(tmp_path / "drift.nc", times, np.full(12, 3))
    run("forecast drift.nc --out f.nc")
    assert rates("f.nc").forecast_reference_time == as_datetimes(times[-1])
    run("hindcast drift.nc --every 10 --model persistence --out h.nc")
    np.testing.assert_allclose(xr.load_dataset("h.nc").precipitation_amount, 3, rtol=1e-5)


def test_a_forecast_says_what_it_lacks(run, tmp_path):
    radar_file(tmp_path / "blind.nc", TIMES[:4], [1, np.nan, np.nan, np.nan])
    told = run("forecast blind.nc --out f.nc").err
    assert "run until 2026-06-06T12:15:00Z" in told and "no motion" in told
    assert not run("forecast radar.nc --out f.nc").err
    radar_file(tmp_path / "gap.nc", [*TIMES[:3], NOON + 5 * 3600], np.ones(4))
    assert "nothing was observed" in run("forecast gap.nc --at 2026-06-06T16:00 --out g.nc", 2).err
    assert "another --at" in run("forecast gap.nc --at 2026-06-06T13:00 --out g.nc", 2).err


def test_unused_gauges_and_rain_are_named(run, tmp_path):
    assert "4 of 4 stations" in run("grid radar.nc gauges.csv --out g.nc").err
    rows = steady_rows(range(1, 7), 0.2, "a") + steady_rows([9, 20, 22, 39], 0.2, "a")
    gauge_file(tmp_path / "tips.csv", [*rows, ("a", NOON + 42 * 60, 0)])
    (line,) = run("grid tips.csv --out g.nc").err.splitlines()
    assert "0.8 of the gauges' 2.0 mm" in line and "events" in line


def test_the_grid_holds_both_of_two_radars(run, tmp_path):
    radar_file(tmp_path / "east.nc", TIMES[:3], np.full(3, 2))
    radar_file(tmp_path / "west.nc", TIMES[:2], np.full(2, 1), x_first=494_000.0)
    assert not run("grid east.nc west.nc --out g.nc").err
    np.testing.assert_array_equal(rates("g.nc").x, 494_000 + 1000 * np.arange(12))
    np.testing.assert_allclose(rates("g.nc")[0], [[1] * 6 + [2] * 6] * 4)


def test_a_refusal_names_missing_values_and_rejected_rows(run, tmp_path):
    radar_file(tmp_path / "blind.nc", TIMES[:2], [np.nan, np.nan])
    gauge_file(tmp_path / "empty.csv", steady_rows([5, 10], ""))
    for line in (
        "grid blind.nc",
        "forecast blind.nc",
        "grid empty.csv",
        "hindcast empty.csv --every 5",
    ):
        assert "every value of rain is missing" in run(f"{line} --out o.nc", 2).err
    with gauge_file(tmp_path / "once.csv", steady_rows([0], 1)).open("a") as file:
        file.write("a,,,2026-06-06T12:15Z,1")
    (line,) = run("grid once.csv --out o.nc", 2).err.splitlines()
    assert "reports twice" in line and "line 6: station 'a' has no position" in line


def test_gridded_frames_keep_what_went_into_each(run, tmp_path):
    radar_file(tmp_path / "early.nc", TIMES[:2], np.ones(2))
    sites = {"a": (46.94, 9.02), "b": (46.94, 9.04)}
    gauge_file(tmp_path / "late.csv", [(*r, 5) for r in steady_rows([5, 70], 0.1, sites)], sites)
    run("grid early.nc late.csv --out g.nc")
    run("grid g.nc --out again.nc")
    first, again = (xr.load_dataset(f).isel(time=[0, 1, -1]) for f in ("g.nc", "again.nc"))
    meanings = np.array(first["observed_by"].flag_meanings.split())
    assert meanings[first["observed_by"]].tolist() == ["radar", "both", "gauges"]
    assert first.gauge_count.values.tolist() == [0, 2, 2]
    assert first.radar_count.values.tolist() == [1, 1, 0]
    xr.testing.assert_equal(first["observed_by"], again["observed_by"])


def test_an_evaluation_of_under_an_hour_says_why_it_has_no_summary(run, tmp_path):
    radar_file(tmp_path / "short.nc", TIMES[:3], np.ones(3))
    assert "whole observed hour" in run("evaluate short.nc --out scores").err
