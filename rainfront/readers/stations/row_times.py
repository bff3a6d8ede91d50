"""Times as loggers and spreadsheets spell them. What could mean two things is refused."""

import re
from collections.abc import Sequence
from datetime import UTC, date, datetime
from typing import NamedTuple

from rainfront.errors import InputError, quoted
from rainfront.readers.plausible import FIRST_TIME, LAST_TIME, TIME_RANGE
from rainfront.times import DAY_S, HOUR_S, MINUTE_S, Time, parse_time

# Programs that know only whole times fill up a time of day with this date, and a date with 00:00.
DAY_ZERO = re.compile(r"(?:1899-12-3[01]|1900-01-01|1970-01-01)[ T]")
_FILLING = re.compile(rf" (?:0?0:00(?::00)? )?(?:{DAY_ZERO.pattern})?(?=\d\d?:\d\d)")
_MONTHS = {
    name: number
    for number, month in enumerate(
        "january february march april may june july "  # noqa: SIM905
        "august september october november december".split(),
        1,
    )
    for name in (month, month[:3], month[:4])
}
_CLOCK = (
    r"(?:(?:,? +| at |[t_])(?P<hour>\d\d?):(?P<minute>\d\d)(?::(?P<second>\d\d)(?:[.,]\d+)?)?"
    r" *(?P<half>[ap]m)? *(?P<utc>z|utc|gmt)?"
    r" *(?:(?P<sign>[+-])(?P<hours>[01]?\d):?(?P<minutes>[0-5]\d)?)?)?"
)
_WEEKDAY = r"(?:(?:mon|tue|wed|thu|fri|sat|sun)[a-z]*,? +)?"
_YEAR_LAST = re.compile(r"(?P<first>\d\d?)[-/.](?P<next>\d\d?)[-/.](?P<year>\d{4})" + _CLOCK)
_SPELLINGS = [
    re.compile(spelling)
    for spelling in (
        r"(?P<year>\d{4})[-/. 年](?P<month>\d\d?)[-/. 月](?P<day>\d\d?)日?" + _CLOCK,
        r"(?P<year>(?:19|2\d)\d\d)(?P<month>\d\d)(?P<day>\d\d)" + _CLOCK,
        _WEEKDAY + r"(?P<day>\d\d?)\.?[- /](?P<month>[a-z]+)\.?[- /](?P<year>\d{4})" + _CLOCK,
        _WEEKDAY + r"(?P<month>[a-z]+)\.? (?P<day>\d\d?),? (?P<year>\d{4})" + _CLOCK,
        r"(?P<year>(?:19|2\d)\d\d)-?(?P<month>\d\d)-?(?P<day>\d\d) ?"
        r"(?P<hour>\d\d)(?P<minute>\d\d)(?P<second>\d\d)?",
        r"(?P<year>\d{4})[- ](?P<month>\d\d?)[- ](?P<day>\d\d?)"
        r" (?P<hour>\d\d?)(?: (?P<minute>\d\d?)(?: (?P<second>\d\d?))?)?",
        _YEAR_LAST.pattern,
    )
]
_ISO_8601 = re.compile(
    r"\d{4}(?P<dash>-?)\d\d-?\d\d(?:[t ](?P<clock>\d\d[\d:.,]*)(?P<zone>z|[+-][\d:]+)?)?"
)
_UNREADABLE = {
    r"\d\d?[-/. ]\w+[-/. ]\d\d\b": "is ambiguous: its year has two digits; set time_format",
    r"\d\d?:\d\d[\d:]*$": "is not a date, only a time of day; name both columns in columns.time",
    r"[2-7]\d{4}\b": "is not a date but a spreadsheet's day number; format the column as dates",
}
_HHMM = re.compile(r"\d \d{3,4}$")
_UNPADDED_HHMM = re.compile(r"(?<=\d )\d{1,3}$")
_SINCE_1970 = re.compile(r"(?P<seconds>\d{9,10})(?:\.\d*)?|(?P<of_milliseconds>\d{10})\d{3}")
_DATE_AND_HOUR = re.compile(r"(199|20\d)\d(0[1-9]|1[0-2])(0[1-9]|[12]\d|3[01])([01]\d|2[0-4])")
_EXAMPLE = "2026-06-06T01:30:00Z"


class Stamp(NamedTuple):
    time: Time  # as if in UTC where `is_local`
    is_local: bool
    has_clock: bool = True
    is_iso: bool = False
    day_first: bool | None = None  # the file's order, for a date with the year last


def parse_stamps(
    texts: Sequence[str], time_format: str | None = None, *, day_first: bool | None = None
) -> list[Stamp | str]:
    """The stamp of each text of one file, or the reason why it has none.

    >>> [stamp.time for stamp in parse_stamps(["13/01/1970 00:00", "02/01/1970 1:00 AM"])]
    [1036800, 90000]
    """
    texts = [" ".join(text.split()) for text in texts]
    if not time_format:
        texts = [_FILLING.sub(" ", text, count=1) for text in texts]
    # Spreadsheets and loggers write the time 0010 as 10.
    if time_format.endswith(" %H%M") if time_format else any(map(_HHMM.search, texts)):
        texts = [_UNPADDED_HHMM.sub(lambda clock: clock[0].zfill(4), text) for text in texts]
    orders = set() if time_format else _day_orders(texts) | ({day_first} - {None})
    day_first = orders.pop() if len(orders) == 1 else None
    return [_stamp_or_fault(text, time_format, day_first) for text in texts]


def _day_orders(texts: Sequence[str]) -> set[bool | None]:
    """Whether the day comes first, as the dates with a day past the 12th show it."""
    orders: set[bool | None] = set()
    for text in texts:
        if parts := _YEAR_LAST.fullmatch(text.lower()):
            first, following = int(parts["first"]), int(parts["next"])
            if min(first, following) <= 12 < max(first, following) <= 31:
                orders.add(first > 12)
    return orders


def _stamp_or_fault(text: str, time_format: str | None, day_first: bool | None) -> Stamp | str:
    try:
        stamp = _parse_as(text, time_format) if time_format else _parse(text.lower(), day_first)
    except InputError as error:
        return f"time {quoted(text)} {error}"
    except ValueError:
        if time_format:
            return f"time {quoted(text)} does not fit the time_format {quoted(time_format)}"
        return f"time {quoted(text)} is not a date and time such as {_EXAMPLE}; set time_format"
    if not FIRST_TIME <= stamp.time <= LAST_TIME:
        return f"time {quoted(text)} is outside {TIME_RANGE}"
    return stamp


def _parse_as(text: str, time_format: str) -> Stamp:
    has_clock, days = "%H" in time_format or "%I" in time_format, 0
    try:
        moment = datetime.strptime(text, time_format)
    except ValueError:  # the day may end at 24:00
        moment, days = datetime.strptime(text, time_format.replace("%H", "24")), 1
        if moment.minute or moment.second:
            raise
    time = int(moment.replace(tzinfo=moment.tzinfo or UTC).timestamp()) + days * DAY_S
    return Stamp(time, moment.tzinfo is None, has_clock)


def _parse(text: str, day_first: bool | None) -> Stamp:
    if iso := _ISO_8601.fullmatch(text):
        try:
            return Stamp(parse_time(text), not iso["zone"], bool(iso["clock"]), bool(iso["dash"]))
        except InputError:
            pass  # such as 24:00
    if _DATE_AND_HOUR.fullmatch(text):
        raise InputError("is ambiguous: a date and hour, or seconds since 1970; set time_format")
    if count := _SINCE_1970.fullmatch(text):
        return Stamp(int(count["seconds"] or count["of_milliseconds"]), is_local=False)
    for spelling in _SPELLINGS:
        if parts := spelling.fullmatch(text):
            fields = {name: value for name, value in parts.groupdict().items() if value}
            time = _midnight(fields, day_first) + _seconds_into_utc_day(fields)
            is_local = "utc" not in fields and "sign" not in fields
            order = day_first if "first" in fields else None
            return Stamp(time, is_local, "hour" in fields, bool(iso and iso["dash"]), order)
    for start, fault in _UNREADABLE.items():
        if re.match(start, text):
            raise InputError(fault)
    raise ValueError(text)


def _midnight(fields: dict[str, str], day_first: bool | None) -> Time:
    if "first" in fields:
        first, following = int(fields["first"]), int(fields["next"])
        if max(first, following) > 12:
            day_first = first > 12
        if day_first is None and first != following:
            raise InputError(
                "has an ambiguous day/month order; set time_format, or day_first to true or false"
            )
        day, month = (first, following) if day_first else (following, first)
    else:
        day, month = int(fields["day"]), _MONTHS.get(fields["month"]) or int(fields["month"])
    return (date(int(fields["year"]), month, day) - date(1970, 1, 1)).days * DAY_S


def _seconds_into_utc_day(fields: dict[str, str]) -> int:
    hour, minute, second, hours, minutes = (
        int(fields.get(name, 0)) for name in ("hour", "minute", "second", "hours", "minutes")
    )
    if minute > 59 or second > 60 or (hour, minute, second) > (24, 0, 0):
        raise ValueError("no such time of day")
    if "half" in fields:
        if hour > 12:
            raise ValueError("no such time of day")
        hour = hour % 12 + 12 * (fields["half"] == "pm")
    offset_s = (hours * HOUR_S + minutes * MINUTE_S) * (-1 if fields.get("sign") == "-" else 1)
    return hour * HOUR_S + minute * MINUTE_S + second - offset_s
