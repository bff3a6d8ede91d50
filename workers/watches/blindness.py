"""Which watches are blind. It reads the clock, so it is right even if no job runs."""

from sqlalchemy import Connection

from rainfront.storage import alerts, jobs, watches
from rainfront.storage.domains import StoredDomain, domain_now
from rainfront.watches.alerts import blinded
from rainfront.watches.sight import why_stale
from workers.backend import Backend


def check_blindness(backend: Backend) -> None:
    """Say in the feed when standing alerts have lost their nowcasts. Called twice a second."""
    with backend.database.read() as connection:
        seeing = [
            backend.domains[n] for n in alerts.with_sighted_alerts(connection, backend.domains)
        ]
        turned = [stored for stored in seeing if _why_gone_blind(connection, stored)]
    for stored in turned:
        with backend.database.write() as connection:
            watches.lock(connection, stored)
            if reason := _why_gone_blind(connection, stored):
                name, now = stored.domain.name, domain_now(connection, stored)
                sighted = [
                    each for each in alerts.standing(connection, name) if not each.blind_reason
                ]
                alerts.save(connection, name, [blinded(each, reason, now) for each in sighted])


def _why_gone_blind(connection: Connection, stored: StoredDomain) -> str | None:
    issue_time = watches.read_board(connection, stored, sights=False).issue_time
    reason = why_stale(stored.domain, issue_time, domain_now(connection, stored))
    is_behind = (
        stored.domain.replay and reason and jobs.count_active(connection, stored.id)["inference"]
    )
    return None if is_behind else reason


def blind_watches(connection: Connection, stored: StoredDomain) -> dict[str, bool]:
    """Whether each watch is blind."""
    board = watches.read_board(connection, stored)
    stale_reason = why_stale(stored.domain, board.issue_time, domain_now(connection, stored))
    return {
        key: any(sight.blind_reason for sight in board.sights_of(digest, 1, stale_reason))
        for digest, key in watches.digests(connection, stored).items()
    }


def count_by_state(connection: Connection, stored: StoredDomain) -> dict[str, int]:
    """A blind watch with an alert counts as both."""
    blind = blind_watches(connection, stored)
    alerted = alerts.alerted_watches(connection, stored.domain.name)
    clear = sum(not is_blind and key not in alerted for key, is_blind in blind.items())
    return {"clear": clear, "alert": len(alerted), "blind": sum(blind.values())}
