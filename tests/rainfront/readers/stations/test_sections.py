"""Tables that need their source's section, or are told which setting they lack."""

import json
import math
from datetime import datetime
from zoneinfo import ZoneInfo

import numpy as np
import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from rainfront.config import load_domains
from rainfront.domain import make_domain
from rainfront.errors import InputError, TooLargeError
from rainfront.gauges.periods import resolve_readings
from rainfront.observations import join_readings
from rainfront.times import format_time, parse_time

NOON = parse_time("2020-06-01T12:00")
HERE = {"station": "a", "lat": 1, "lon": 2}
IN_UTC = HERE | {"time_zone": "UTC"}
IN_MM = IN_UTC | {"unit": "mm"}
REUSING_THE_FILE = settings(suppress_health_check=[HealthCheck.function_scoped_fixture])


def everything(source):
    return source.read(source.times[0] - 1, source.times[-1])


def listed(source):
    """(name, minutes after noon, mm, period) of each resolved reading."""
    readings = resolve_readings(everything(source), None)
    columns = readings.station, readings.time, readings.amount_mm, readings.period_min
    return [
        (readings.stations[at].name, (t - NOON) / 60, None if math.isnan(mm) else round(mm, 3), p)
        for at, t, mm, p in zip(*(column.tolist() for column in columns), strict=True)
    ]


def series(header, *rows):
    return "\n".join([header, *(f"2020-06-01 {row}" for row in rows)])


@pytest.mark.parametrize(
    ("text", "section"),
    [
        ("Date;Time;Rain (in)\n01.06.2020;12:00;0,1", {"time_format": "%d.%m.%Y %H:%M"}),
        ("Date;Time;Rain (in)\n01.06.2020;12:00;0,1", {"day_first": True}),
        ("Date,Time,Rain (in)\n6/1/2020,12:00 PM,0.1", {"day_first": False}),
        (series("time,rain_mm", "12:00,2.54"), {"day_first": True}),
        ("date;time;rain_mm\n2020-06-01 00:00:00;12:00:00;2,54", {}),
        ("date;time;rain_mm\n2020-06-01;1900-01-01 12:00:00;2,54", {}),
        ("date;time;rain_mm\n1 Jun 2020 0:00;1899-12-30T12:00:00;2,54", {}),
        (series("time;Niederschlag in mm", "12:00;2,54"), {}),
        (series("time;Rain (0,1 mm)", "12:00;25,4"), {"unit": "0.1 mm"}),
        (series("time;Rain [1/10 mm]", "12:00;25,4"), {}),
        (series("time;Rain (x0.1mm)", "12:00;25,4"), {}),
        (series("time;Rain (hundredths of an inch)", "12:00;10"), {}),
        (series("time;RR in tenths of mm", "12:00;25,4"), {"columns": {"rain": 2}}),
        (series("Time (UTC + 2);rain_mm", "14:00;2,54"), {}),
        (series("Time (GMT\u20133);rain_mm", "09:00;2,54"), {}),
        ("Year,Month,Day,Hour,Minute,precip_mm\n2020,6,1,12,0,2.54", {}),
        ("date,time,RainIn\n2020-06-01,2020-06-01T12:00,0.1", {}),
        ('"Date Time, GMT-06:00",Rainfall [cm]\n2020-06-01 06:00,0.254', {}),
        ("time,rain\n,(mm)\n2020-06-01 12:00,2.54", {}),
        ("time,rain\n,0.1 mm\n2020-06-01 12:00,25.4", {}),
        ("time,time_utc,Rain Mm Tot\n2020-06-01 14:00,2020-06-01 12:00,2.54 mm", {}),
        (series("Logger 7", "12:00;2,54"), {"columns": {"time": 1, "rain": 2}, "unit": "mm"}),
        ("time rain_mm\n2020-06-01T12:00   2.54", {}),
        (series("time,rain_rate_mm_h", "12:00,15.24"), {}),
        (series("time,Tips", "12:00,10"), {"columns": {"rain": "tips"}, "unit": "0.01 in"}),
        (series("time,rain_mm", "11:50,2.54"), {"time_marks": "start"}),
        (series("time,rain_mm", "14:00,2.54"), {"time_zone": "Europe/Berlin"}),
        (series("time,rain_mm", "12:00Z,2.54"), {"time_zone": "Europe/Berlin"}),
        (series("time;rain_mm", "12:00;2,540"), {"decimal_comma": True}),
        (series("Logger 7", "12:00,2.54"), {"columns": {"time": 1, "rain": 2}, "unit": "mm"}),
        (series("time,rain_mm", "12:00,2.54").encode("utf-16"), {"encoding": "utf-16"}),
        (
            json.dumps({"time": NOON, "rain": {"1h": 2.54}}),
            {"columns": {"rain": "rain.1h"}, "unit": "mm"},
        ),
        (
            json.dumps({"a": {"2020-06-01T12:00": 2.54}}),
            {"json_keys": ["station", "time"], "columns": {"rain": "value"}, "unit": "mm"},
        ),
    ],
)
def test_one_reading_in_many_forms(opened, text, section):
    source = opened(text, **IN_UTC | {"period_min": 10} | section)
    assert (listed(source), source.rejections.count) == ([("a", 0, 2.54, 10)], 0)
    assert source.describe().total_mm == pytest.approx(2.54)


@pytest.mark.parametrize(
    ("text", "section", "setting"),
    [
        (series("time,rain_mm", "12:00,1"), HERE, "set time_zone"),
        ("station,time,lat,lon,rain_mm\na,1 Jun 2020 12:00,1,2,0", {}, "set time_zone"),
        (series("time,rain_mm,station,lat,lon,tz", "12:00,1,a,1,2,CET"), {}, "set time_zone"),
        ("time,rain_mm\n01/06/2020 12:00,1", IN_UTC, "set time_format"),
        ("time,rain_mm\n,inch\n2020-06-01 12:00,1", IN_UTC, "in inch below"),
        ("Dia,Hora,rain_mm\n2020-06-01,12:00,1", IN_UTC, "columns.time"),
        (series("time,rain", "12:00,1"), IN_UTC, "set unit"),
        (series("time,rain_mm", "12:00,1"), IN_UTC | {"unit": "in"}, "but unit is set to in"),
        (series("time,rain_in,precip_in", "12:00,1,1"), IN_UTC, "columns.rain"),
        (series("time,rain_mm", "12:00,1"), {"columns": {"rain": "RR"}}, "no column 'RR'"),
        (series("time,total", "12:00,1"), IN_MM | {"columns": {"rain": "total"}}, "set quantity"),
        (series("time,rain (mm/h)", "12:00,1"), IN_UTC, "needs period_min"),
        (series("time,rain_mm", "12:00,1"), IN_UTC | {"time_marks": "start"}, "needs period_min"),
        (series("time,north,south", "12:00,1,2"), IN_MM, "set wide"),
        (series("Data e ora,north,south", "12:00,1,2"), IN_MM, "set wide"),
        (series("Data e ora,north", "12:00,1"), IN_MM | {"wide": True}, "no column time;"),
        (series("Data,Pioggia", "12:00,1"), {"columns": {"time": "Dta"}}, "no column 'Dta'"),
        *(
            (series(f"{name},rain_mm", "12:00,1"), {"columns": {"time": 1}}, "set time_zone")
            for name in ("time_utc_8", "time_utc_plus_8", "Time (UTC+5.5)")
        ),
        (series("time,kode,rain_mm", "12:00,x,1", "12:00,y,2"), IN_UTC, "columns.station"),
        (
            series("time,rain_mm", "02:30,1").replace("06-01", "03-29"),
            {"time_zone": "CET"},
            "UTC+1",
        ),
        (
            series("time,rain_mm", "02:30,1").replace("06-01", "10-25"),
            {"time_zone": "CET"},
            "twice",
        ),
        (json.dumps({"2020-06-01T12:00": {"a": {"rain_mm": 1}}}), {}, "json_keys"),
        (series("time,rain_mm", "12:00,1"), {"time_zone": "UTC", "station_table": "no"}, "No such"),
    ],
)
def test_what_cannot_be_known_is_asked_for(opened, text, section, setting):
    with pytest.raises(InputError) as caught:
        opened(text, **section)
    assert setting in str(caught.value)


@pytest.mark.parametrize(
    ("text", "section", "need"),
    [
        (series("time,rain_mm", "12:00Z,3"), {"station": "a"}, "station_table"),
        (series("time,rain_mm", "12:00Z,3"), {"lat": 1, "lon": 2}, "set station"),
        (
            series("time,id,rain_mm", "12:00Z,x,1", "12:00Z,y,2"),
            {"lat": 1, "lon": 2},
            "one station",
        ),
        (series("time,rain_mm", "12:00,3"), IN_UTC | {"period_min": 1440}, "of 1440 min"),
        (series("time,rain_mm", "09:00,1", "12:00,1", "15:00,1"), IN_UTC, "180 min apart"),
        (series("date,rain_mm", ",3"), IN_UTC, "without a time of day"),
    ],
)
def test_a_file_that_cannot_be_ingested_is_still_described(opened, text, section, need):
    source = opened(text, **section)
    [stated] = source.describe().needs
    assert need in stated and source.describe().total_mm == 3
    with pytest.raises(InputError, match=need):
        everything(source)


def test_the_total_as_read_holds_rain_above_the_cap_but_no_marks(opened):
    rows = "12:00,50", "12:01,1", "12:02,ND", "12:03,99.90", "12:04,9999"
    source = opened(series("time,rain_mm", *rows), **IN_UTC, period_min=1, missing=["nd", 99.9])
    assert listed(source) == [("a", m, mm, 1) for m, mm in enumerate([None, 1, None, None, None])]
    assert (source.describe().total_mm, source.rejections.count) == (51, 2)


@pytest.mark.parametrize(
    "text",
    [
        series("time;007;North;spare", "12:00;0,5;;1"),
        json.dumps([{"time": NOON, "007": 0.5, "North": None, "spare": 1}]),
    ],
)
def test_a_wide_table_with_a_station_table_beside_the_config(opened, tmp_path, text):
    (tmp_path / "sites.csv").write_text("Sites\nID;Latitude;Longitude\n007;1,5;2\nNorth;3;4\n7;0;0")
    (tmp_path / "config.toml").write_text(
        '[domains.d]\npreset = "guizhou"\n[domains.d.sources.s]\nkind = "stations"\n'
        'wide = true\nunit = "mm"\ntime_zone = "UTC"\nstation_table = "sites.csv"'
    )
    source = opened(text, **dict(load_domains(tmp_path / "config.toml")["d"].sources["s"]))
    assert listed(source) == [("007", 0, 0.5, 1), ("North", 0, None, 1)]
    assert source.stations == (("007", 1.5, 2), ("North", 3, 4))
    assert "'spare' has no position" in source.rejections.listed[0].reason


def test_a_station_table_typed_in_a_word_processor_places_its_stations(opened, tmp_path):
    (table := tmp_path / "sites").write_text("id;lat;lon\nSant\u2019Anna\u00a0 2;1,5;2", "utf-8")
    source = opened("id,time,rain_mm\nSant'Anna 2,2020-06-01T12:00Z,1", station_table=table)
    assert source.stations == (("Sant'Anna 2", 1.5, 2),)


@pytest.mark.parametrize("position", ["44°30';10°15'", "4928000;599000"])
def test_a_station_table_in_other_coordinates_is_told_so(opened, tmp_path, position):
    (table := tmp_path / "sites").write_text(f"id;lat;lon\na;{position}", "utf-8")
    with pytest.raises(InputError, match=r"station_table sites: .* decimal degrees"):
        opened("id,time,rain_mm\na,2020-06-01T12:00Z,1", station_table=table)


def test_a_date_beside_an_empty_time_is_not_midnight(opened):
    source = opened("date,time,rain_mm\n2020-06-01,00:00,1\n2020-06-01,,9", **IN_UTC)
    assert listed(source) == [("a", -720, 1, 1)]
    assert source.rejections.listed == [("line 3", "the date '2020-06-01' has no time of day")]


def test_dates_that_contradict_day_first_leave_the_unclear_ones_unread(opened):
    source = opened(
        "time,rain_mm\n06/12/2020 12:00,1\n06/13/2020 12:00,2", **IN_UTC, day_first=True
    )
    assert source.times.tolist() == [parse_time("2020-06-13T12:00")]
    assert "ambiguous day/month" in source.rejections.listed[0].reason


def test_rates_sampled_within_a_minute_do_not_add_up(opened):
    text = series("time,rain_mm_h", "11:59:40,60", "12:00:00,60", "12:00:20,60")
    assert listed(opened(text, **IN_UTC, period_min=1)) == [("a", 0, 1, 1)]


def test_json_rows_in_another_unit_are_not_taken_for_the_first(opened):
    source = opened(
        json.dumps([{"time": NOON, "rain_mm": 1}, {"time": NOON, "rain_in": 1}]), **HERE
    )
    assert (listed(source), source.rejections.count) == ([("a", 0, 1, 1)], 1)


@pytest.mark.parametrize("direction", [1, -1])
@pytest.mark.parametrize("step_min", [10, 60])
@pytest.mark.parametrize("day", ["2020-03-28", "2020-10-24"])
def test_clocks_that_change_lose_no_rain(opened, day, step_min, direction):
    times = range(parse_time(f"{day}T20:00"), parse_time(f"{day}T20:00") + 36_000, 60 * step_min)
    rows = [
        f"{name},{datetime.fromtimestamp(time, ZoneInfo('Europe/Berlin')):%F %R},1,2,{index}"
        for index, time in enumerate(times)
        for name in "ab"
    ]
    text = "\n".join(["station,time,lat,lon,rain_mm", *rows[::direction]])
    readings = everything(opened(text, time_zone="Europe/Berlin", quantity="amount"))
    assert readings.time.tolist() == np.repeat(times, 2).tolist()
    assert readings.amount_mm[::2].tolist() == list(range(len(times)))


def test_tips_become_regular_readings_with_dry_time_between(opened):
    text = series("time", "11:30:05", "11:30:05", "11:30:20", "13:10:00")
    assert listed(opened(text, **IN_UTC, quantity="tip", unit="0.2 mm")) == [
        ("a", -30, 0.6, 1),
        ("a", 0, 0, 30),
        ("a", 60, 0, 60),
        ("a", 69, 0, 9),
        ("a", 70, 0.2, 1),
    ]


def test_events_centuries_apart_are_too_many_readings(opened):
    rows = (f"{name},{year}-01-01T00:00,1" for name in "abc" for year in (1900, 2200))
    with pytest.raises(TooLargeError):
        opened("\n".join(["id,time,rain_mm", *rows]), time_zone="UTC", events=True)


@REUSING_THE_FILE
@given(
    st.lists(st.tuples(st.integers(1, 3000), st.integers(0, 4)), min_size=1, max_size=8),
    st.sampled_from(["amount", "counter"]),
    st.randoms(),
)
def test_rows_sent_singly_twice_and_shuffled_give_the_rain_of_the_file(
    opened, steps, quantity, random
):
    times, counts = np.cumsum([(0, 0), *steps], axis=0).T
    tips = (counts + 60) % 64 if quantity == "counter" else np.diff(counts, prepend=0)
    section = HERE | {"unit": "0.5 mm", "quantity": quantity}
    section |= {"rollover": 64} if quantity == "counter" else {}
    rows = [f"{format_time(NOON + t)},{count}" for t, count in zip(times, tips, strict=True)]
    whole = opened("\n".join(["time,rain", *rows]), **section)
    rows.append(random.choice(rows))
    random.shuffle(rows)
    parts = [everything(opened(f"time,rain\n{row}", **section)) for row in rows]
    singly = resolve_readings(join_readings(whole.stations, parts).without_repeats(), None)
    together = resolve_readings(everything(whole), None)
    np.testing.assert_array_equal(singly.amount_mm, together.amount_mm)
    np.testing.assert_array_equal(singly.period_min, together.period_min)
    assert np.nansum(singly.amount_mm) == whole.describe().total_mm == counts[-1] / 2


@pytest.mark.parametrize(
    ("section", "cause"),
    [
        ({"unit": "tips"}, "0.2 mm"),
        ({"unit": "0 mm"}, "unit"),
        ({"time_zone": "Mars/Olympus"}, "no such zone"),
        ({"encoding": "zip"}, "no such encoding"),
        ({"time_format": "DD/MM/YYYY"}, "strptime"),
        ({"lat": 1}, "go together"),
        ({"rollover": 100}, "counter"),
        ({"columns": {"rain": 0}}, "columns.rain"),
    ],
)
def test_a_wrong_section_is_refused_with_the_config(section, cause):
    with pytest.raises(InputError, match=cause):
        make_domain("d", preset="guizhou", sources={"s": {"kind": "stations", **section}})
