"""How many requests the API processes have answered between them, and how fast."""

from collections.abc import Iterable
from typing import NamedTuple

from sqlalchemy import Connection, select
from sqlalchemy.dialects import postgresql, sqlite

from rainfront.storage.tables import request_counts

# A row's `bucket` is an index into these, and one past the end for anything slower.
BUCKETS_S = (0.005, 0.025, 0.1, 0.5, 2.5, 10.0)


class Count(NamedTuple):
    route: str
    status: int
    bucket: int
    requests: int
    seconds: float


def add(connection: Connection, counts: Iterable[Count]) -> None:
    dialect = sqlite if connection.dialect.name == "sqlite" else postgresql
    new = dialect.insert(request_counts)
    sums = {name: request_counts.c[name] + new.excluded[name] for name in ("requests", "seconds")}
    connection.execute(
        new.on_conflict_do_update(index_elements=request_counts.primary_key, set_=sums),
        [count._asdict() for count in sorted(counts)],  # in one order, or two writers can deadlock
    )


def totals(connection: Connection) -> list[Count]:
    return [Count(*row) for row in connection.execute(select(request_counts))]
