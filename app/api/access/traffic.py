"""Counts this process's requests in memory, and adds them to the service's totals in SQL."""

from bisect import bisect_left
from contextlib import suppress

from sqlalchemy.exc import SQLAlchemyError

from rainfront.storage import request_counts
from rainfront.storage.database import Database
from rainfront.storage.request_counts import BUCKETS_S, Count

SAVE_EVERY_S = 5

_Sums = dict[tuple[str, int, int], tuple[int, float]]


class Traffic:
    """The event loop counts and one thread saves. Neither changes what the other does."""

    def __init__(self, database: Database) -> None:
        self._database = database
        self._counted: _Sums = {}
        self._saved: _Sums = {}

    def count(self, route: str, status: int, seconds: float) -> None:
        kind = route, status, bisect_left(BUCKETS_S, seconds)
        requests, total_s = self._counted.get(kind, (0, 0))
        self._counted[kind] = requests + 1, total_s + seconds

    def save(self) -> None:
        counted, new = self._counted.copy(), []
        for kind, (requests, total_s) in counted.items():
            saved_requests, saved_s = self._saved.get(kind, (0, 0))
            if requests > saved_requests:
                new.append(Count(*kind, requests - saved_requests, total_s - saved_s))
        if new:
            with suppress(SQLAlchemyError):  # they are added once the database is back
                with self._database.write() as connection:
                    request_counts.add(connection, new)
                self._saved = counted
