"""The verify job: score a nowcast as first issued, and the baselines, against settled frames."""

from sqlalchemy import Connection

from models.catalog import BASELINES
from rainfront.storage import frames, jobs, nowcasts, scores
from rainfront.storage.domains import StoredDomain
from rainfront.storage.jobs import Job
from rainfront.storage.nowcasts import Nowcast
from rainfront.storage.observed import believed_minutes, stored_observed
from workers.backend import Backend
from workers.child import Child
from workers.scoring import Case, add_case

SCORING_TIMEOUT_S = 900


def run(backend: Backend, child: Child, stored: StoredDomain, job: Job) -> None:
    with backend.database.read() as connection:
        nowcast = _first_issued(connection, stored, job)
        case = nowcast and _load_case(connection, stored, nowcast)
        if case:
            models = {case.nowcast.model, *BASELINES}
            sums = scores.sums_holding(connection, stored.id, case.nowcast.issue_time, models)
    # All the arithmetic is done first, so that the transaction holds up no nowcast.
    sums = child.call(add_case, case, sums, timeout_s=SCORING_TIMEOUT_S) if case else []
    with backend.database.write() as connection:
        scores.save(connection, stored.id, sums)
        jobs.finish(connection, job, {"scored_models": sorted({each.model for each in sums})})


def _first_issued(connection: Connection, stored: StoredDomain, job: Job) -> Nowcast | None:
    issuing = job.after_job_id and jobs.get(connection, job.after_job_id)
    if not (issuing and issuing.result):
        return None
    return nowcasts.get(connection, stored.id, issuing.result["nowcast_id"])


def _load_case(connection: Connection, stored: StoredDomain, nowcast: Nowcast) -> Case | None:
    """None if nothing was observed after the nowcast. Reads the archive, to spare the ring."""
    domain = stored.domain
    times = domain.forecast_times(nowcast.issue_time, nowcast.lead_steps)
    observed = frames.refs_at(connection, stored.id, times)
    if not observed:
        return None
    return Case(
        domain,
        nowcast,
        nowcasts.load_chunks(connection, nowcast.id),
        frames.load_packed(connection, stored.id, nowcast.inputs),
        frames.load_packed(connection, stored.id, observed),
        believed_minutes(stored_observed(connection, stored), nowcast.issue_time, times[-1]),
    )
