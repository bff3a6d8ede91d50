"""The queries for a domain's next jobs of a kind. They take domain_id, kind, now and limit."""

from typing import Any

from sqlalchemy import Select, bindparam, case, select

from rainfront.storage.tables import jobs

# From the order in a nowcast's job. Both are null for any other job.
IS_SERVED = jobs.c.payload["role"].as_string() == "served"
ISSUE_TIME = jobs.c.payload["issue_time"].as_float()

# Bounds the sorting of a long backlog. Its older part follows as the newer is done.
_MOST_RANKED = 500


def _in_state(state: str) -> Select[Any]:
    other = jobs.alias()
    alike = other.c.kind == bindparam("kind"), other.c.domain_id == bindparam("domain_id")
    return select(other.c.id).where(other.c.state == state, *alike)


def _startable_queries() -> tuple[Select[Any], ...]:
    earlier = jobs.alias()
    awaited = select(earlier.c.id).where(
        earlier.c.id == jobs.c.after_job_id, earlier.c.finished_at.is_(None)
    )
    ready = select(jobs.c.id).where(jobs.c.held_until_at <= bindparam("now"), ~awaited.exists())
    pending = _in_state("pending")
    job_id = pending.selected_columns[0]
    oldest, newest = pending.order_by(job_id), pending.order_by(job_id.desc())
    urgency = case(
        # Or an overloaded domain would make nowcasts and never alert.
        (jobs.c.payload["watching"].as_string() == "nowcast", 2.0**53),
        (IS_SERVED, ISSUE_TIME),
        else_=0,
    )
    ranked = ready.where(jobs.c.id.in_(newest.limit(_MOST_RANKED)))
    return (
        ready.where(jobs.c.id.in_(oldest.limit(bindparam("limit")))).order_by(jobs.c.id),
        ranked.order_by(urgency.desc(), jobs.c.id).limit(bindparam("limit")),
        ready.where(jobs.c.id.in_(oldest.limit(1)), ~_in_state("running").exists()),
    )


# Built once: the dispatcher asks after every job.
OLDEST, MOST_URGENT, ONE_AT_A_TIME = _startable_queries()
