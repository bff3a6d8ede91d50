"""Routes that list and describe nowcasts."""

import time
from typing import Annotated

from fastapi import APIRouter, Query, Request, Response

from app.api.dependencies import TheBackend, TheDomain, TimeInput
from app.api.replies import NOT_MODIFIED, next_page, not_modified
from app.api.schemas.nowcasts import NowcastList, NowcastReply
from app.api.served import NOWCAST_ID, Served, TheNowcast
from rainfront.errors import InputError
from rainfront.storage import nowcasts
from rainfront.storage.domains import read_clock
from rainfront.storage.nowcasts import Role

router = APIRouter(prefix="/v1/domains/{domain}/nowcasts", tags=["nowcasts"])


@router.get("")
def list_nowcasts(
    request: Request,
    backend: TheBackend,
    stored: TheDomain,
    model: Annotated[str | None, Query(pattern=r"^[\w.-]{1,100}$")] = None,
    role: Role | None = None,
    start: TimeInput | None = None,
    end: TimeInput | None = None,
    limit: Annotated[int, Query(ge=1, le=1000)] = 100,
    after: Annotated[str | None, Query(pattern=NOWCAST_ID, description="Set by `next`")] = None,
) -> NowcastList:
    """Nowcasts issued from `start` to `end`, both included, newest first."""
    with backend.database.read() as connection:
        last_seen = nowcasts.get(connection, stored.id, after) if after else None
        if after and not last_seen:
            raise InputError(f"after: no nowcast {after}")
        found = nowcasts.page(
            connection,
            stored.id,
            model=model,
            role=role,
            start=start,
            end=end,
            after=last_seen,
            limit=limit + 1,
        )
        now = read_clock(connection, stored).now(time.time())
    older = next_page(request, after=found[limit - 1].id) if len(found) > limit else None
    described = [Served(stored, nowcast, now).describe() for nowcast in found[:limit]]
    return NowcastList(nowcasts=described, next=older)


@router.get("/{nowcast}", response_model=NowcastReply, responses=NOT_MODIFIED)
async def get_nowcast(request: Request, served: TheNowcast) -> Response:
    """Poll `latest` with `If-None-Match`: the ETag changes with the nowcast and with `stale`."""
    return not_modified(request, served.cache_headers) or served.json_reply(served.describe())
