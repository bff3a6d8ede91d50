import csv
import io
import json
import lzma
import math

import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from rainfront.errors import InputError, TooLargeError
from rainfront.gauges.periods import resolve_readings
from rainfront.readers.stations.columns import MAX_ROWS
from rainfront.readers.stations.text import MAX_TEXT_BYTES
from rainfront.times import format_time, parse_time

NOON = parse_time("2020-06-01T12:00")
HEADER = "station,time,lat,lon,rain_mm\n"
CLEAN = (
    HEADER + "007,2020-06-01T12:00:00Z,33.5,-112.25,0.5\n"
    "7.10,2020-06-01T12:00:00Z,33.75,-112.5,\n"
    "007,2020-06-01T12:01:00Z,33.5,-112.25,0\n"
)
ROWS = [
    {"station": "007", "time": "2020-06-01T12:00Z", "lat": 33.5, "lon": -112.25, "rain_mm": 0.5},
    {"station": "7.10", "time": "2020-06-01T12:00Z", "lat": 33.75, "lon": -112.5, "rain_mm": None},
    {"station": "007", "time": "2020-06-01T12:01Z", "lat": 33.5, "lon": -112.25, "rain_mm": 0},
]
RIGHT = [
    ("007", 33.5, -112.25, 0, 0.5, 0),
    ("7.10", 33.75, -112.5, 0, None, 0),
    ("007", 33.5, -112.25, 1, 0, 0),
]
REUSING_THE_FILE = settings(suppress_health_check=[HealthCheck.function_scoped_fixture])


def listed(readings):
    columns = readings.station, readings.time, readings.amount_mm, readings.period_min
    return [
        (*readings.stations[station], (time - NOON) / 60, None if math.isnan(mm) else mm, period)
        for station, time, mm, period in zip(*(c.tolist() for c in columns), strict=True)
    ]


def resolved(readings):
    return listed(resolve_readings(readings, None))


def one_gauge(*rows):
    lines = (f"a,2020-06-01T{clock},1,2,{rest}\n" for clock, rest in rows)
    return "station,time,lat,lon,rain_mm,period_min\n" + "".join(lines)


SAVED_AS = {
    "csv": CLEAN,
    "bom and crlf": "\ufeff" + CLEAN.replace("\n", "\r\n"),
    "cr": CLEAN.replace("\n", "\r"),
    "tabs": CLEAN.replace(",", "\t"),
    "decimal commas": CLEAN.replace(",", ";").replace(".", ",").replace("7,10", "7.10"),
    "padded": CLEAN.replace(",", " , "),
    "quoted": "".join('"' + line.replace(",", '","') + '"\n' for line in CLEAN.splitlines()),
    "title": "sep=,\nRain by station, time and place\n\n" + CLEAN,
    "title in brackets": "[Export of June]\n" + CLEAN,
    "title in angles": "<Export of June>\n" + CLEAN,
    "empty rows": CLEAN.replace("\n", "\n\n,,,,\n"),
    "trailing separators": CLEAN.replace("\n", ",,\n"),
    "extra column": "".join(f'id,{line},"two\nlines"\n' for line in CLEAN.splitlines()).replace(
        '"two\nlines"', "note", 1
    ),
    "repeated header": CLEAN + CLEAN,
    "synonyms": CLEAN.replace(HEADER, "Station ID,TIMESTAMP,Latitude,Longitude,Rain (mm)\n"),
    "0 to 360": CLEAN.replace("-112.25", "247.7500001"),
    "json": json.dumps(ROWS, indent=2),
    "json wrapped": json.dumps({"tags": ["a"], "count": 3, "data": ROWS}),
    "json lines": "\r\n".join(map(json.dumps, ROWS)) + "\n\n",
    "json keys": json.dumps([{k.upper(): v for k, v in ROWS[0].items()}, *ROWS[1:]]),
    "json extras": json.dumps([{"note": '\\"' + "[" * 50, "more": {"a": []}, **r} for r in ROWS]),
    "json numeric id": json.dumps(ROWS).replace('"7.10"', "7.10"),
}


@pytest.mark.parametrize("form", SAVED_AS)
def test_files_as_users_save_them_read_alike(read, form):
    source, readings = read(SAVED_AS[form])
    assert listed(readings) == RIGHT
    assert (source.times.tolist(), source.reading_count) == ([NOON, NOON + 60], 3)
    assert source.rejections.count == 0


def test_one_json_object_is_one_row(read):
    assert listed(read(json.dumps(ROWS[0]))[1]) == RIGHT[:1]


def test_a_span_is_open_at_its_start(read):
    source, _ = read(CLEAN)
    assert listed(source.read(NOON, NOON + 60)) == RIGHT[2:]


@pytest.mark.parametrize(
    ("line", "reason"),
    [
        ("b,yesterday,1,2,-999", "negative rain"),
        ("b,2020-06-01T12:00,-112,33,0", "not a position"),
        ("b,2020-06-01T12:00,,2,0", "not a position"),
        ("b,yesterday,1,2,0", "time 'yesterday'"),
        ("b,2300-06-01T12:00,1,2,0", "outside the years"),
        (" ,2020-06-01T12:00,1,2,0", "name is empty"),
        ("b" * 101 + ",2020-06-01T12:00,1,2,0", "longer than 100"),
        ("b\x1b[0m,2020-06-01T12:00,1,2,0", "control character"),
        ("b\0,2020-06-01T12:00,1,2,0", "control character"),
        ("b,2020-06-01T12:00,1,2", "4 fields"),
        ("b,2020-06-01T12:00,1,2,0,5", "decimal comma"),
        ('"b,2020-06-01T12:00,1,2,0', "quote"),
    ],
)
def test_good_rows_beside_a_bad_one_are_kept(read, line, reason):
    source, readings = read(CLEAN.replace(HEADER, f"{HEADER}\n{line}\n"))
    assert listed(readings) == RIGHT
    assert len(source.stations) == 2
    [rejection] = source.rejections.listed
    assert (source.rejections.count, rejection.where) == (1, "line 3")
    assert reason in rejection.reason


@pytest.mark.parametrize(
    ("value", "reason"),
    [
        ("-0.1", "negative rain"),
        ("-3276.8", "negative rain"),
        ("-999", "negative rain"),
        ("9999", "impossible rain"),
        ("999.9", "impossible rain"),
        ("2001", "impossible rain"),
        ("trace", "'trace' is not a number"),
        ("1_0", "not a number"),
        ("inf", "not a number"),
        ('"1,234"', "ambiguous"),
    ],
)
def test_a_row_with_a_bad_amount_is_rejected_and_stays_as_unknown(read, refusal, value, reason):
    line = f"b,2020-06-01T12:00,1,2,{value}"
    source, readings = read(CLEAN.replace(HEADER, f"{HEADER}\n{line}\n"))
    assert listed(readings) == [*RIGHT[:2], ("b", 1, 2, 0, None, 0), RIGHT[2]]
    [rejection] = source.rejections.listed
    assert (source.rejections.count, len(source.blanked), rejection.where) == (1, 1, "line 3")
    assert reason in rejection.reason
    assert "no valid row" in refusal(f"{HEADER}\n{line}")


def test_a_column_that_only_rises_is_asked_about(opened, read, refusal):
    def table(values):
        rows = (f"a,2020-06-01T12:{m:02},1,2,{value}" for m, value in enumerate(values))
        return "\n".join([HEADER, *rows])

    assert "set quantity" in refusal(table(range(24)))
    assert opened(table(range(24)), quantity="amount").describe().needs == ()
    for amounts in (range(12), [0.2] * 50, [0] * 30 + [1] * 20, [*range(24), 3]):
        assert read(table(amounts))[1].amount_mm.sum() == pytest.approx(sum(amounts))


def test_only_the_very_standard_names_make_a_time_utc(refusal):
    assert "time_zone" in refusal("Station,Time,Lat,Lon,Rain (mm)\na,2020-06-01 12:00,1,2,0")


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (b"\xd0\xcf\x11\xe0\xa1\0", "as CSV"),
        (b"\x89PNG\r\n\0", "a picture"),
        ("<html>502 Bad Gateway</html>", "a web page"),
        ("\ufeff\r\n<!DOCTYPE HTML>", "a web page"),
        (lzma.compress(CLEAN.encode()), "xz"),
        (b"CDF\x05\0\0\0\xff", "nccopy"),
    ],
    ids=["xls", "png", "html", "doctype", "xz", "cdf5"],
)
def test_known_other_formats_are_not_blamed_on_the_encoding(refusal, content, cause):
    assert cause in (message := refusal(content)) and "encoding" not in message


@pytest.mark.parametrize(
    ("row", "reason"),
    [
        (5, "not a JSON object"),
        (ROWS[0] | {"rain_mm": True}, "'rain_mm' is neither"),
        (ROWS[0] | {"station": ["a"]}, "'station' is neither"),
        (ROWS[0] | {"station": "\ud800"}, "control character"),
        (ROWS[0] | {"period_min": 2.5}, "period_min '2.5'"),
        (ROWS[0] | {"period_min": 61}, "from 1 to 60"),
        (ROWS[0] | {"period_min": 1, "rain_mm": 34}, "34 mm in 1 min"),
        ({"station": "a", "time": "2020-06-01", "lat": 1, "lon": 2}, "no column rain_mm"),
    ],
)
def test_good_json_rows_beside_a_bad_one_are_kept(read, row, reason):
    source, readings = read(json.dumps([*ROWS, row]))
    [rejection] = source.rejections.listed
    assert (listed(readings), rejection.where) == (RIGHT, "row 4")
    assert reason in rejection.reason


@pytest.mark.parametrize("at", [0, 1, 3])
def test_a_broken_json_line_costs_only_itself(read, at):
    lines = list(map(json.dumps, ROWS))
    lines.insert(at, '{"station": "a')
    source, readings = read("\n".join(lines))
    assert listed(readings) == RIGHT
    assert [rejection.where for rejection in source.rejections.listed] == [f"line {at + 1}"]


def test_every_bad_row_is_counted_and_the_first_are_listed(read):
    source, _ = read(CLEAN + "b,2020-06-01,1,2,-1\nshort\nb,never,1,2,0\n" * 1500)
    assert source.rejections.count == 4500
    assert [r.where for r in source.rejections.listed] == [f"line {n}" for n in range(5, 105)]


def test_mixed_periods_keep_their_totals(read):
    _, readings = read(
        one_gauge(("12:10", "5,10"), ("12:22", "6,12"), ("12:25", "1.5,3"), ("12:26", "1,"))
    )
    assert [row[3:] for row in listed(readings)] == [
        (10, 5, 10),
        (22, 6, 12),
        (25, 1.5, 3),
        (26, 1, 0),
    ]


def test_the_last_row_of_a_stamp_wins_and_other_stamps_in_the_minute_add(read):
    rows = ("11:59:40", "1,"), ("12:00:20", "8,"), ("12:00:20+00:00", "2,"), ("12:00:30", "4,")
    assert [row[3:5] for row in resolved(read(one_gauge(*rows))[1])] == [(0, 3), (1, 4)]


def test_zero_beside_unknown_in_one_minute_is_not_dry(read):
    rows = ("12:00:00", "0,"), ("12:00:10", ","), ("12:01:00", "2,"), ("12:01:10", ",")
    assert [row[4] for row in resolved(read(one_gauge(*rows))[1])] == [None, 2]


def test_an_accent_is_the_same_however_it_is_stored(read):
    source, _ = read(HEADER + "\u00e4,2020-06-01T12:00,1,2,0\na\u0308,2020-06-01T12:01,1,2,0\n")
    assert source.stations == (("\u00e4", 1, 2),)


def test_half_of_a_quoted_name_is_not_a_station(read):
    source, readings = read(CLEAN.replace(HEADER, HEADER + '"a\nb",2020-06-01T12:00,1,2,0\n'))
    assert (listed(readings), source.rejections.count) == (RIGHT, 1)


def test_a_gauge_that_moves_is_another_station(read):
    source, _ = read(HEADER + "a,2020-06-01T12:00,1,2,0\na,2020-06-01T12:01,1,3,0\n")
    assert source.stations == (("a", 1, 2), ("a", 1, 3))


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (b"", "empty"),
        (HEADER, "no rows"),
        ("[]", "no rows"),
        (CLEAN.replace("rain_mm", "wet"), "no column rain_mm"),
        (json.dumps(ROWS).replace("rain_mm", "rain"), "name it rain_mm"),
        (CLEAN.replace("lon", "lon,LAT"), "two columns are named lat"),
        (CLEAN.replace("2020-06-01T", "01/06/2020 "), "ambiguous day/month order"),
        (CLEAN.removeprefix(HEADER), "no header line"),
        (CLEAN.replace("\n", ""), "--data-binary"),
        ("station,lat,lon\n007,1,2", "station_table"),
        (json.dumps(ROWS)[:-20], "truncated or invalid JSON"),
        (json.dumps({"today": ROWS, "yesterday": ROWS}), "several lists"),
        (CLEAN.encode("utf-16"), "UTF-8"),
        (CLEAN.replace("007", "Järn").encode("latin-1"), "UTF-8"),
        (b"\x89PNG\r\n\x1a\n", "unsupported format"),
    ],
    ids=lambda value: value[:20] if isinstance(value, str) else "bytes",
)
def test_refusals_name_the_cause(refusal, content, cause):
    assert cause in refusal(content)


def test_a_missing_file_is_bad_input(refusal, tmp_path):
    assert "No such file" in refusal(tmp_path / "absent")


def test_deep_or_long_text_is_too_large(refusal, tmp_path):
    assert "nested" in refusal("[" * 100_000, TooLargeError)
    assert "rows" in refusal(CLEAN + "\n" * MAX_ROWS, TooLargeError)
    assert "rows" in refusal("[" + "{}," * MAX_ROWS + "{}]", TooLargeError)
    with (tmp_path / "long").open("w") as file:
        file.write(CLEAN * 100)
        file.truncate(MAX_TEXT_BYTES + 1)
    assert "split the file" in refusal(tmp_path / "long", TooLargeError)


@REUSING_THE_FILE
@given(
    st.lists(
        st.tuples(
            st.sampled_from(["01", "1", 'a,"b"', "雨;"]), st.integers(0, 3), st.integers(0, 99)
        ),
        min_size=1,
    ),
    st.sampled_from(",;\t|"),
)
def test_what_csv_writes_is_read_back(read, rows, separator):
    text = io.StringIO()
    writer = csv.writer(text, delimiter=separator)
    writer.writerow(HEADER.strip().split(","))
    writer.writerows((name, format_time(NOON + 60 * at), 1, 2, mm / 4) for name, at, mm in rows)
    last = {(name, at): (name, 1, 2, at, mm / 4, 0) for name, at, mm in rows}
    assert sorted(listed(read(text.getvalue())[1])) == sorted(last.values())


@REUSING_THE_FILE
@given(
    st.sampled_from(list(SAVED_AS.values())),
    st.integers(0, 300),
    st.text('",;\n\r{}[]\\-.e0\0é', max_size=4),
)
def test_damaged_text_gives_plausible_readings_or_a_message(read, text, at, noise):
    try:
        _, readings = read(text[:at] + noise + text[at + 1 :])
    except InputError as error:
        assert "\n" not in str(error)
    else:
        assert len(readings) and not (readings.amount_mm < 0).any()
        assert not (readings.time % 60).any()
