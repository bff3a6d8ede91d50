"""Routes for probes. They need no key, so they name no domain."""

import time

from fastapi import APIRouter
from redis import RedisError

from app.api.dependencies import TheBackend
from app.api.schemas import Health, Readiness
from app.api.serving import find_latest
from rainfront.storage import jobs
from rainfront.storage.domains import read_clock
from rainfront.times import MINUTE_S
from workers.backend import Backend

router = APIRouter(tags=["health"])


@router.get("/healthz")
async def get_health() -> Health:
    """The process answers."""
    return Health()


@router.get("/readyz")
def get_readiness(backend: TheBackend) -> Readiness:
    """503 without the database.

    With it, uploads are kept and stored nowcasts are served whatever else is wrong, so the reply
    is 200 and lists what is `degraded`.
    """
    problems = [*_feed_problems(backend), *_worker_problems(backend)]
    return Readiness(status="degraded" if problems else "ok", problems=problems)


def _feed_problems(backend: Backend) -> list[str]:
    stale = 0
    with backend.database.read() as connection:
        for stored in backend.domains.values():
            latest = find_latest(connection, stored, read_clock(connection, stored))
            domain, waited_min = stored.domain, (time.time() - backend.opened_at) / MINUTE_S
            # Nobody need feed a replay or a demo, but a live feed that never began has failed.
            overdue = (
                not (domain.replay or domain.synthetic) and waited_min > domain.stale_after_min
            )
            stale += latest.stale if latest else overdue
    return [f"{stale} of {len(backend.domains)} domains are stale"] if stale else []


def _worker_problems(backend: Backend) -> list[str]:
    try:
        absent = [kind for kind in jobs.KINDS if not backend.queue.has_worker(kind)]
    except RedisError:
        return ["Redis does not answer"]
    return [f"no {kind} worker is running" for kind in absent]
