"""Stored scores. Each case is added to sums over ever longer spans of issue times.

Any period is then a few rows: long spans in its middle and shorter ones towards its ends.
"""

from collections.abc import Collection, Iterator
from functools import cache
from itertools import pairwise
from typing import Any, Literal, NamedTuple, TypeAlias

from sqlalchemy import (
    BindParameter,
    ColumnElement,
    Connection,
    Select,
    and_,
    bindparam,
    func,
    insert,
    or_,
    select,
    update,
)

from rainfront.storage.tables import scores
from rainfront.times import DAY_S, HOUR_S, Time

Kind: TypeAlias = Literal["tally", "map"]

# Each divides the next. Maps are as large as the grid, so they are kept by the day.
SPANS_S: dict[Kind, tuple[int, ...]] = {
    "tally": (1, 900, HOUR_S, 6 * HOUR_S, DAY_S, 4 * DAY_S, 16 * DAY_S, 64 * DAY_S),
    "map": (DAY_S, 16 * DAY_S),
}


class Sum(NamedTuple):
    kind: Kind
    span_s: int
    start_time: Time
    model: str
    cases: int
    packed: bytes


class SumChangedError(Exception):
    """Another worker added to a sum between our reading and our writing it."""


_SPAN = ("kind", "span_s", "start", "stop")
_UPDATE_IF_UNCHANGED = update(scores).where(
    *(column == bindparam(f"was_{column.name}") for column in (*scores.primary_key, scores.c.cases))
)


def sums_holding(
    connection: Connection, domain_id: int, issue_time: Time, models: Collection[str]
) -> list[Sum]:
    """Every sum that a case belongs in; those that do not exist yet have no cases."""
    empty = [
        Sum(kind, span_s, issue_time - issue_time % span_s, model, 0, b"")
        for kind, spans_s in SPANS_S.items()
        for span_s in spans_s
        for model in models
    ]
    spans = {(each.kind, each.span_s, each.start_time, each.start_time + 1) for each in empty}
    found = {each[:4]: each for each in _load(connection, domain_id, spans, models)}
    return [found.get(each[:4], each) for each in empty]


def save(connection: Connection, domain_id: int, sums: list[Sum]) -> None:
    """Store sums that hold one case more than when they were read."""
    for each in sums:
        row = {"domain_id": domain_id, **each._asdict()}
        if each.cases == 1:
            connection.execute(insert(scores), row)
            continue
        was = {f"was_{column.name}": row[column.name] for column in scores.primary_key}
        new = {"was_cases": each.cases - 1, "cases": each.cases, "packed": each.packed}
        if not connection.execute(_UPDATE_IF_UNCHANGED, was | new).rowcount:
            raise SumChangedError


def scored_period(connection: Connection, domain_id: int) -> tuple[Time, Time] | None:
    """The first and the last issue time that has been scored."""
    cases = scores.c.domain_id == domain_id, scores.c.kind == "tally", scores.c.span_s == 1
    # Apart, so that SQLite takes each from an end of the index.
    ends = (select(end(scores.c.start_time)).where(*cases) for end in (func.min, func.max))
    first, last = connection.execute(select(*(end.scalar_subquery() for end in ends))).one()
    return None if first is None else (first, last)


def sums_covering(
    connection: Connection,
    domain_id: int,
    kind: Kind,
    start: Time,
    stop: Time,
    models: Collection[str] | None,
) -> Iterator[Sum]:
    """Sums that together hold each case in [`start`, `stop`) once. Maps need whole UTC days."""
    spans = [(kind, *span) for span in _cover(SPANS_S[kind], start, stop)]
    return _load(connection, domain_id, spans, models)


def _cover(spans_s: tuple[int, ...], start: Time, stop: Time) -> Iterator[tuple[int, Time, Time]]:
    for span_s, longer_s in pairwise(spans_s):
        inner_start, inner_stop = start + -start % longer_s, stop - stop % longer_s
        if inner_start >= inner_stop:
            yield span_s, start, stop
            return
        yield span_s, start, inner_start
        yield span_s, inner_stop, stop
        start, stop = inner_start, inner_stop
    yield spans_s[-1], start, stop


def _load(
    connection: Connection,
    domain_id: int,
    spans: Collection[tuple[Kind, int, Time, Time]],
    models: Collection[str] | None,
) -> Iterator[Sum]:
    wanted = [span for span in spans if span[2] < span[3]]
    values: dict[str, object] = {"domain_id": domain_id}
    for number, span in enumerate(wanted):
        values |= {f"{name}_{number}": each for name, each in zip(_SPAN, span, strict=True)}
    # One statement, so that a case that is added meanwhile is seen once or not at all.
    rows = connection.execute(_in_spans(len(wanted)), values) if wanted else ()
    return (each for each in map(Sum._make, rows) if models is None or each.model in models)


@cache  # building it takes longer than running it
def _in_spans(count: int) -> Select[Any]:
    def in_span(number: int) -> ColumnElement[bool]:
        bound: list[BindParameter[Any]] = [bindparam(f"{name}_{number}") for name in _SPAN]
        kind, span_s, start, stop = bound
        mine = scores.c.domain_id == bindparam("domain_id"), scores.c.kind == kind
        starts = scores.c.start_time >= start, scores.c.start_time < stop
        return and_(*mine, scores.c.span_s == span_s, *starts)

    return select(*(scores.c[name] for name in Sum._fields)).where(or_(*map(in_span, range(count))))
