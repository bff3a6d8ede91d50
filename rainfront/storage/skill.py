"""Questions about skill, answered by pooling the stored sums."""

import itertools
from collections import Counter, defaultdict
from collections.abc import Collection, Iterator
from typing import Literal, TypeAlias

import numpy as np
from sqlalchemy import Connection

from rainfront import verification
from rainfront.errors import InputError, NotFoundError
from rainfront.storage import scores
from rainfront.storage.domains import StoredDomain
from rainfront.storage.thinning import whole_sums
from rainfront.times import DAY_S, Time, format_time
from rainfront.verification import EtsMap, Filters, Tally
from rainfront.verification.rows import Row

Table: TypeAlias = Literal["scores", "fss", "reliability", "spectra"]
Period: TypeAlias = Literal["hour", "day", "month", "year"]

MAX_PERIODS = 400
MAX_ROWS = 50_000

_ROWS = {
    "scores": verification.score_rows,
    "fss": verification.fss_rows,
    "reliability": verification.reliability_rows,
    "spectra": verification.spectrum_rows,
}
_NUMPY_UNITS = {"hour": "h", "day": "D", "month": "M", "year": "Y"}


def score_table(
    connection: Connection,
    domain_id: int,
    *,
    table: Table,
    models: Collection[str] | None,
    filters: Filters,
    group_by: Collection[str],
    period: Period | None,
    start: Time | None,
    end: Time | None,
) -> list[Row]:
    """Rows for the nowcasts issued from `start` to `end`, both included."""
    rows: list[Row] = []
    for issued in _split(_scored_within(connection, domain_id, start, end), period):
        tallies: dict[str, Tally] = defaultdict(Tally)
        cases: Counter[str] = Counter()
        for each in scores.sums_covering(
            connection, domain_id, "tally", issued.start, issued.stop, models
        ):
            tallies[each.model] += Tally.from_bytes(each.packed)
            cases[each.model] += each.cases
        times = {"start": format_time(issued.start), "end": format_time(issued[-1])}
        for model in sorted(tallies):
            about = {"model": model, **times, "cases": cases[model]}
            made = _ROWS[table](tallies[model], filters=filters, group_by=group_by)
            rows += [about | row for row in made]
        if len(rows) > MAX_ROWS:
            raise InputError(f"that is over {MAX_ROWS:,} rows; filter, or group by less")
    return rows


def pooled_map(
    connection: Connection, stored: StoredDomain, model: str, start: Time | None, end: Time | None
) -> tuple[EtsMap, int, range]:
    """The map over whole UTC days, its number of cases, and the times that it spans."""
    issued = _scored_within(
        connection,
        stored.id,
        start and start - start % DAY_S,
        end and end - end % DAY_S + DAY_S - 1,
    )
    days = range(issued.start - issued.start % DAY_S, issued.stop + -issued.stop % DAY_S)
    pooled, cases = EtsMap(stored.domain.grid), 0
    if issued:
        for each in scores.sums_covering(connection, stored.id, "map", days[0], days.stop, [model]):
            pooled += EtsMap.from_bytes(each.packed)
            cases += each.cases
    if not pooled.layers:
        raise NotFoundError(f"no hour of model {model[:40]!r} has been scored in that period")
    return pooled, cases, days


def _scored_within(
    connection: Connection, domain_id: int, start: Time | None, end: Time | None
) -> range:
    if start is not None and end is not None and start > end:
        raise InputError("start is after end")
    first, last = scores.scored_period(connection, domain_id) or (0, -1)
    first = first if start is None else max(first, start)
    last = last if end is None else min(last, end)
    return whole_sums(connection, domain_id, range(first, last + 1))


def _split(times: range, period: Period | None) -> Iterator[range]:
    if not times:
        return
    if period is None:
        yield times
        return
    ends = np.array([times[0], times[-1]], "datetime64[s]")
    first, last = ends.astype(f"datetime64[{_NUMPY_UNITS[period]}]")
    if (last - first).astype(int) >= MAX_PERIODS:
        raise InputError(f"that is over {MAX_PERIODS} periods; set start and end, or a longer one")
    edges = np.arange(first, last + 2).astype("datetime64[s]").astype(int).tolist()
    for start, stop in itertools.pairwise(edges):
        yield range(max(start, times.start), min(stop, times.stop))
