"""Deletes what has outlived its retention, once in each hour of a domain's clock."""

import threading
import time
from collections.abc import Callable, Iterator
from functools import cache

from sqlalchemy import Connection, Table

from rainfront.storage import domains, expiry, tables
from rainfront.storage.database import Database
from rainfront.storage.domains import StoredDomain
from rainfront.storage.expiry import ALWAYS, NEVER, Expiry
from rainfront.storage.retention_marks import read_marks, save_marks
from rainfront.storage.thinning import allow_thinning
from rainfront.times import HOUR_S, Time
from workers.backend import Backend
from workers.upkeep import succeeds

_LOOK_EVERY_S = 5


def prune_until(backend: Backend, stop: threading.Event) -> None:
    """A thread of each API process. Several may prune one domain at once."""
    pruned_hours: dict[int, float] = {}

    def prune_if_due(stored: StoredDomain) -> None:
        hour = (_now(backend.database, stored) or time.time()) // HOUR_S
        if pruned_hours.get(stored.id) != hour:
            _with_rests(prune(backend.database, stored), stop)
            pruned_hours[stored.id] = hour

    while not stop.wait(_LOOK_EVERY_S):
        for name, stored in backend.domains.items():
            succeeds(f"prune {name}", prune_if_due, stored)


def _with_rests(steps: Iterator[None], stop: threading.Event) -> None:
    """Rests as long as it has worked, so that other writers get in."""
    began = time.monotonic()
    for _ in steps:
        if stop.wait(time.monotonic() - began):
            return
        began = time.monotonic()


def prune(database: Database, stored: StoredDomain) -> Iterator[None]:
    """One pass over every version of a domain, which pauses after each short transaction."""
    if not stored.domain.retention.prune:
        return
    now = _now(database, stored)

    @cache
    def before(table: Table, days: float) -> Time:
        with database.read() as connection:
            return expiry.cutoff(connection, table, stored.id, now or NEVER, days)

    with database.write() as connection:
        replaced = _note_replaced(connection, stored, now)
    yield from _prune_version(database, stored, before)
    for old, replaced_time in replaced:
        yield from _prune_version(database, old, _all_or_nothing(before, replaced_time))


def _now(database: Database, stored: StoredDomain) -> float | None:
    with database.read() as connection:
        return domains.read_clock(connection, stored).now(time.time())


def _note_replaced(
    connection: Connection, stored: StoredDomain, now: float | None
) -> list[tuple[StoredDomain, Time]]:
    """The domain's other versions, each with the time at which this one took its place."""
    save_marks(connection, stored.id, successor_id=None, replaced_time=None)
    replaced = []
    for old in domains.other_versions(connection, stored):
        marks = read_marks(connection, old.id)
        if marks.successor_id == stored.id and marks.replaced_time is not None:
            replaced.append((old, marks.replaced_time))
        elif now is not None:
            save_marks(connection, old.id, successor_id=stored.id, replaced_time=int(now))
    return replaced


def _all_or_nothing(
    before: Callable[[Table, float], Time], replaced_time: Time
) -> Callable[[Table, float], Time]:
    """An old version's times may be of another clock, so its data are as old as the change."""
    return lambda _, days: ALWAYS if before(tables.frames, days) > replaced_time else NEVER


def _prune_version(
    database: Database, stored: StoredDomain, before: Callable[[Table, float], Time]
) -> Iterator[None]:
    with database.read() as connection:
        found = Expiry(connection, stored, before)
        all_expired, thinnable = list(found.expired()), found.thinnable()
    for expired in all_expired:
        keys = [NEVER]
        while keys := _next_keys(database, expired, keys[-1]):
            with database.write() as connection:
                domains.lock(connection, stored)
                expiry.delete_keys(connection, stored.id, expired, keys)
            yield
    # For the next pass, so that no reader loses a sum that it has just been told is there.
    with database.write() as connection:
        domains.lock(connection, stored)
        allow_thinning(connection, stored.id, *thinnable)


def _next_keys(database: Database, expired: expiry.Expired, after: int) -> list[int]:
    with database.read() as connection:
        return expiry.next_keys(connection, expired, after)
