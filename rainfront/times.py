"""Inside Rainfront a time is whole seconds since 1970 in UTC; these convert at the edges."""

import re
from datetime import UTC, datetime, timedelta
from typing import TypeAlias

from rainfront.errors import InputError, quoted

Time: TypeAlias = int

MINUTE_S = 60
HOUR_S = 3600
DAY_S = 86_400

_EPOCH = datetime(1970, 1, 1, tzinfo=UTC)
# An unescaped "+" in a URL arrives as a space.
_SPACED_OFFSET = re.compile(r"(?<=\d\d:\d\d) (?=\d\d(:?\d\d)?$)")


def parse_time(text: str) -> Time:
    """Read ISO 8601. A time with no offset is UTC.

    >>> parse_time("1970-01-01T08:01+08:00")
    60
    """
    try:
        moment = datetime.fromisoformat(_SPACED_OFFSET.sub("+", text.strip().upper()))
        in_utc = moment.astimezone(UTC) if moment.tzinfo else moment.replace(tzinfo=UTC)
    except (ValueError, OverflowError):
        raise InputError(
            f"{quoted(text)} is not an ISO 8601 time such as 2026-06-06T01:30:00Z"
        ) from None
    return (in_utc - _EPOCH) // timedelta(seconds=1)


def format_time(time: float) -> str:
    """Write ISO 8601 in UTC, to the second.

    >>> format_time(60)
    '1970-01-01T00:01:00Z'
    """
    return (_EPOCH + timedelta(seconds=int(time))).isoformat().replace("+00:00", "Z")
