from datetime import UTC, datetime

import pytest
from hypothesis import given
from hypothesis import strategies as st

from rainfront.readers.stations.row_times import parse_stamps

MOMENT = int(datetime(2013, 7, 21, 22, 4, tzinfo=UTC).timestamp())


def parse_times(texts, time_format=None):
    return [getattr(stamp, "time", stamp) for stamp in parse_stamps(texts, time_format)]


@pytest.mark.parametrize(
    "text",
    [
        "2013-07-21T22:04:00Z",
        " 2013-07-21 22:04 ",
        "2013-07-21t22:04:00.000z",
        "2013-07-22T06:04+08:00",
        "2013-07-21 15:04:00 -0700",
        "2013-07-21 22:04:00 UTC",
        "20130721T220400Z",
        "201307212204",
        "2013/7/21 22:04",
        "2013 7 21 22 4",
        "2013 7 21 22:04",
        "20130721 22:04",
        "2013年7月21日 22:04",
        "21.07.2013 22:04",
        "7/21/2013 10:04:00 PM",
        "21-Jul-2013 22:04",
        "July 21, 2013 10:04 pm",
        "Sun, 21 Jul 2013 22:04:00 GMT",
        str(MOMENT),
        str(MOMENT * 1000),
    ],
)
def test_unambiguous_spellings(text):
    assert parse_times([text]) == [MOMENT]


def test_the_end_of_a_day_is_the_start_of_the_next():
    texts = ["2013-07-21T24:00", "2013-07-22", "7/22/2013 12:00 AM"]
    assert set(parse_times(texts)) == {MOMENT + 116 * 60}


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("01/02/2024 10:00", "ambiguous day/month order"),
        ("2013072122", "ambiguous"),
        ("21/07/13 22:04", "two digits"),
        ("2013-07-21 22:04 CST", "not a date"),
        ("2013-02-30T10:00", "not a date"),
        ("2013-07-21T24:01", "not a date"),
        ("22:04", "not a date"),
        ("41476.92", "not a date"),
        ("", "not a date"),
        ("1899-12-31T23:00", "outside the years"),
        ("9999-12-31T23:59", "outside the years"),
    ],
)
def test_refused_spellings(text, cause):
    assert cause in parse_times([text])[0]


def test_a_file_that_shows_both_orders_settles_nothing():
    day_first, month_first, either = parse_times(["21/07/2013", "07/21/2013", "01/02/2013"])
    assert day_first == month_first == MOMENT - MOMENT % 86_400
    assert "ambiguous" in either


@given(
    st.datetimes(datetime(1900, 1, 1), datetime(2200, 1, 1), timezones=st.just(UTC)),
    st.sampled_from(["%d/%m/%Y %H:%M:%S", "%m/%d/%Y %I:%M:%S %p", "%d %B %Y %X", "%Y%m%d%H%M%S"]),
)
def test_what_strftime_writes_is_read_back(moment, spelling):
    moments = [moment.replace(microsecond=0), datetime.fromtimestamp(MOMENT, UTC)]
    texts = [each.strftime(spelling) for each in moments]
    assert parse_times(texts) == [each.timestamp() for each in moments]


@pytest.mark.parametrize("time_format", [None, "%Y-%m-%d %H%M"])
def test_a_clock_written_as_a_number_has_lost_its_zeros(time_format):
    texts = [f"1970-01-01 {clock}" for clock in (0, 10, 130, 2400)]
    assert parse_times(texts, time_format) == [0, 600, 5400, 86_400]


def test_a_stated_format_is_the_only_one():
    fits, other = parse_times(["01/02/70 00:00", "1970-02-01 00:00"], "%d/%m/%y %H:%M")
    assert fits == 31 * 86_400 and "does not fit" in other
