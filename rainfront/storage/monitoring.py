"""Questions about how a domain is doing. Each reads the end of an index, however much is stored."""

from sqlalchemy import Connection, case, func, select

from rainfront.storage.jobs import Kind
from rainfront.storage.tables import gauge_minutes, jobs, nowcasts, scans
from rainfront.times import Time

_FAILURES_LOOKED_AT = 1000


def newest_observed(connection: Connection, domain_id: int) -> dict[str, Time]:
    """By kind of source, for the kinds that have sent anything."""
    newest = {
        source: connection.scalar(select(func.max(table.c.time)).filter_by(domain_id=domain_id))
        for source, table in (("gauges", gauge_minutes), ("radar", scans))
    }
    return {source: time for source, time in newest.items() if time is not None}


def first_issue(
    connection: Connection, domain_id: int, issue_time: Time
) -> tuple[float, float | None]:
    """When this time was first served, and when the upload that ordered it was received."""
    inference, ingest = jobs.alias(), jobs.alias()
    query = (
        select(nowcasts.c.created_at, ingest.c.created_at)
        .where(nowcasts.c.domain_id == domain_id, nowcasts.c.role == "served")
        .where(nowcasts.c.issue_time == issue_time)
        .outerjoin(inference, inference.c.id == nowcasts.c.job_id)
        .outerjoin(ingest, ingest.c.id == inference.c.after_job_id)
    )
    made_at, received_at = connection.execute(query.order_by(nowcasts.c.created_at).limit(1)).one()
    return made_at, received_at


def count_served(
    connection: Connection, domain_id: int, after: float
) -> list[tuple[str, bool, int]]:
    """Of the nowcasts issued after a time: the model that ran, whether it fell back, how many."""
    fell_back = case((nowcasts.c.fallback_reason.is_(None), 0), else_=1).label("fell_back")
    query = (
        select(nowcasts.c.model, fell_back, func.count())
        .filter_by(domain_id=domain_id, role="served")
        .where(nowcasts.c.issue_time > int(after))
        .group_by(nowcasts.c.model, "fell_back")
    )
    return [(model, bool(fell), count) for model, fell, count in connection.execute(query)]


def oldest_pending_at(connection: Connection, domain_id: int, kind: Kind) -> float | None:
    query = select(jobs.c.created_at).filter_by(state="pending", kind=kind, domain_id=domain_id)
    return connection.scalar(query.order_by(jobs.c.id).limit(1))


def count_failed(connection: Connection, domain_id: int, kind: Kind, after_at: float) -> int:
    failed = select(jobs.c.finished_at).filter_by(state="failed", kind=kind, domain_id=domain_id)
    newest = failed.order_by(jobs.c.id.desc()).limit(_FAILURES_LOOKED_AT).subquery()
    query = select(func.count()).where(newest.c.finished_at > after_at)
    return connection.execute(query).scalar_one()
