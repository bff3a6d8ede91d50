"""The periods of stored observations."""

from typing import NamedTuple

from sqlalchemy import ColumnElement, Table

from rainfront.domain import MAX_PERIOD_MIN
from rainfront.times import MINUTE_S, Time

_LONGEST_S = MAX_PERIOD_MIN * MINUTE_S


class Span(NamedTuple):
    """The `period_s` that end at `time`."""

    time: Time
    period_s: int


def overlapping(table: Table, domain_id: int, after: Time, until: Time) -> ColumnElement[bool]:
    """The rows that overlap (`after`, `until`], and those whose successor would."""
    return (
        (table.c.domain_id == domain_id)
        & table.c.time.between(after - _LONGEST_S, until + _LONGEST_S)  # for the index
        & (table.c.time + table.c.period_s >= after)
        & (table.c.time - table.c.period_s < until)
    )
