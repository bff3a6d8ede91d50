"""What retention notes about each version of a domain."""

from dataclasses import dataclass, fields

from sqlalchemy import Connection, select

from rainfront.storage.database import upsert
from rainfront.storage.tables import retention_marks
from rainfront.times import Time


@dataclass(frozen=True)
class Marks:
    # Up to these, the data were stored by a release that deleted nothing.
    inherited_time: Time | None = None
    inherited_job_id: int | None = None
    # The whole hours in which scores may lack their finer sums.
    thinned_start_time: Time | None = None
    thinned_stop_time: Time | None = None
    # The version that runs in this one's place, and the time on its clock since when.
    successor_id: int | None = None
    replaced_time: Time | None = None


def read_marks(connection: Connection, domain_id: int) -> Marks:
    query = select(*(retention_marks.c[field.name] for field in fields(Marks)))
    row = connection.execute(query.where(retention_marks.c.domain_id == domain_id)).first()
    return Marks(*row or ())


def save_marks(connection: Connection, domain_id: int, **marks: int | None) -> None:
    upsert(connection, retention_marks, [{"domain_id": domain_id, **marks}])
