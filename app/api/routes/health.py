"""Routes for probes. They need no key, so they name no domain."""

import time
from typing import Literal

from fastapi import APIRouter, HTTPException, Request
from pydantic import Field
from redis import RedisError, ResponseError

from app.api.dependencies import TheBackend
from app.api.probes import Probes
from app.api.problems import retry_after
from app.api.schemas.base import Reply
from app.api.served import find_latest
from rainfront.storage import jobs
from rainfront.storage.domains import read_clock
from rainfront.times import MINUTE_S
from workers.backend import Backend

router = APIRouter(tags=["health"])

_DATABASE_TIMEOUT_S, _REDIS_TIMEOUT_S = 5, 3
_NO_REDIS = "Redis does not answer"


class Health(Reply):
    status: Literal["ok"] = "ok"


class Readiness(Reply):
    status: Literal["ok", "degraded"]
    problems: list[str] = Field(examples=[["no inference worker is running"]])


@router.get("/healthz")
async def get_health() -> Health:
    """The process answers."""
    return Health()


@router.get("/readyz")
async def get_readiness(request: Request, backend: TheBackend) -> Readiness:
    """503 without the database.

    With it, stored nowcasts are served whatever else is wrong, so the reply is 200 and lists what
    is `degraded`.
    """
    probes: Probes = request.app.state.probes
    problems = await probes.ask(_feed_problems, _DATABASE_TIMEOUT_S)
    if problems is None:
        raise HTTPException(503, "the database does not answer; try again", retry_after(2))
    if backend.database.refuses_writes:
        problems.append("the database refuses writes; is its disk full?")
    of_workers = await probes.ask(_worker_problems, _REDIS_TIMEOUT_S)
    problems += [_NO_REDIS] if of_workers is None else of_workers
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
        backend.queue.check_writable()
        absent = [kind for kind in jobs.KINDS if not backend.queue.has_worker(kind)]
        failing = [kind for kind in jobs.KINDS if backend.queue.is_failing(kind)]
    except ResponseError:
        return ["Redis refuses writes; is its disk or memory full?"]
    except RedisError:
        return [_NO_REDIS]
    return [
        *(f"no {kind} worker is running" for kind in absent),
        *(f"{kind} jobs cannot be done; see the worker's log" for kind in failing),
    ]
