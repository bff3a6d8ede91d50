"""The limit on work that waits. It holds for work from outside, never for the service's own."""

from sqlalchemy import Connection

from rainfront.errors import BusyError
from rainfront.storage import jobs
from rainfront.storage.domains import StoredDomain


def check_room(connection: Connection, stored: StoredDomain, kind: jobs.Kind, limit: int) -> None:
    if jobs.count_active(connection, stored.id)[kind] >= limit:
        raise BusyError(
            f"the {kind} queue of domain {stored.domain.name} is at its limit of {limit:,} jobs; "
            "send this again later"
        )
