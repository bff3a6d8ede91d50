"""Adds, replaces and removes watches, from the API and from a domain's file."""

from collections.abc import Collection, Mapping, Sequence

from sqlalchemy import Connection

from rainfront.errors import InputError, NotFoundError, TooLargeError
from rainfront.storage import alerts, watches
from rainfront.storage.domains import StoredDomain, domain_now, newest_tick
from rainfront.storage.watches import Listed, Origin
from rainfront.watches.definitions import DrawnWatch, check_count, count_cells, read_watch_file
from workers.backend import Backend
from workers.watches.ordering import order_after_edit

MAX_WATCHED_CELLS = 10_000_000


def load_watch_files(backend: Backend) -> None:
    """Make each domain's watches from a file those that the file has now."""
    for stored in backend.domains.values():
        drawn = read_watch_file(stored.domain)
        with backend.database.read() as connection:
            listed = watches.listed(connection, stored)
        gone = {key for key, each in listed.items() if each.origin == "file"}
        gone -= {each.watch.id for each in drawn}
        try:
            save_watches(backend, stored, drawn, gone, "file")
        except InputError as error:
            raise InputError(f"{stored.domain.alerts.watches_file}: {error}") from None


def save_watches(
    backend: Backend,
    stored: StoredDomain,
    drawn: Sequence[DrawnWatch],
    removed: Collection[str] = (),
    origin: Origin = "api",
) -> None:
    """All or nothing. An alert stands through an edit, unless its rule is removed."""
    with backend.database.read() as connection:
        before = watches.listed(connection, stored)
        since = int(min(domain_now(connection, stored), newest_tick(connection, stored)))
    _check_allowed(before, [each.watch.id for each in drawn], removed, origin)
    same = {(each.digest, each.origin) for each in before.values()}
    drawn = [each for each in drawn if (each.digest, origin) not in same]
    if not (drawn or removed):
        return
    entries, rows = {}, []
    for each in drawn:
        entries[each.watch.id] = Listed(
            each.digest, origin, count_cells(each, stored.domain), since
        )
        _check_limits(entries)  # before the rest is worked on
        rows.append(watches.as_rows(stored, each, entries[each.watch.id]))
    with backend.database.write() as connection:
        watches.lock(connection, stored)
        watches.remove(connection, stored, removed)
        watches.save(connection, rows)
        if drawn:
            _check_limits(watches.listed(connection, stored))
            order_after_edit(connection, stored)
        _withdraw_orphans(connection, stored, drawn, removed)


def _check_allowed(
    before: Mapping[str, Listed], saved: Collection[str], removed: Collection[str], origin: Origin
) -> None:
    for key in (*saved, *removed) if origin == "api" else ():
        if key in before and before[key].origin == "file":
            raise InputError(f"watch {key} comes from the domain's watches_file; change it there")
        if key not in before and key in removed:
            raise NotFoundError(f"no watch {key}")


def _check_limits(entries: Mapping[str, Listed]) -> None:
    check_count(len(entries))
    if sum(each.cells for each in entries.values()) > MAX_WATCHED_CELLS:
        raise TooLargeError(f"a domain's watches cover at most {MAX_WATCHED_CELLS:,} cells in all")


def _withdraw_orphans(
    connection: Connection,
    stored: StoredDomain,
    drawn: Sequence[DrawnWatch],
    removed: Collection[str],
) -> None:
    kept = {key: set[str]() for key in removed}
    kept |= {each.watch.id: {rule.id for rule in each.watch.rules} for each in drawn}
    name, now = stored.domain.name, domain_now(connection, stored)
    withdrawn = [
        alert.published("withdrawn", now)
        for alert in alerts.standing(connection, name)
        if alert.watch_id in kept and alert.rule.id not in kept[alert.watch_id]
    ]
    alerts.save(connection, name, withdrawn)
