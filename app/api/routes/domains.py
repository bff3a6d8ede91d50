"""Routes for domains and their frames."""

import time
from typing import Annotated

from fastapi import APIRouter, Path, Query, Request, Response
from sqlalchemy import Connection

from app.api import lanes
from app.api.dependencies import TheBackend, TheDomain, TimeInput, domain_path
from app.api.replies import NETCDF, NO_CACHE, netcdf_reply, next_page, sends_file
from app.api.schemas.domains import DomainList, DomainReply, FrameList, FrameReply
from app.api.served import find_latest
from rainfront.errors import NotFoundError
from rainfront.observations import Scan
from rainfront.products.netcdf import scan_bytes
from rainfront.storage import frames, jobs
from rainfront.storage.domains import StoredDomain, read_clock
from rainfront.storage.frames import StoredFrame
from rainfront.storage.packing import unpack_frame
from rainfront.times import format_time

router = APIRouter(prefix="/v1/domains", tags=["domains"])

_COLLECTIONS = (
    "nowcasts",
    "frames",
    "stations",
    "scores",
    "watches",
    "alerts",
    "observations",
    "radar",
)


@router.get("")
def list_domains(backend: TheBackend) -> DomainList:
    with backend.database.read() as connection:
        return DomainList(
            domains=[_describe(connection, each) for each in backend.domains.values()]
        )


@router.get("/{domain}")
def get_domain(backend: TheBackend, stored: TheDomain) -> DomainReply:
    with backend.database.read() as connection:
        return _describe(connection, stored)


@router.get("/{domain}/frames")
def list_frames(
    request: Request,
    backend: TheBackend,
    stored: TheDomain,
    start: TimeInput | None = None,
    end: TimeInput | None = None,
    limit: Annotated[int, Query(ge=1, le=1000)] = 100,
) -> FrameList:
    """Observed frames from `start` to `end`, both included, newest first."""
    with backend.database.read() as connection:
        found = frames.between(connection, stored.id, start, end, limit + 1)
    older = next_page(request, end=format_time(found[limit].time)) if len(found) > limit else None
    return FrameList(frames=[_describe_frame(stored, each) for each in found[:limit]], next=older)


@router.get(
    "/{domain}/frames/{time}/grid.nc",
    response_class=Response,
    responses=sends_file(NETCDF),
    dependencies=[lanes.MAPS],
)
def get_frame_grid(
    backend: TheBackend, stored: TheDomain, end: Annotated[TimeInput, Path(alias="time")]
) -> Response:
    """A frame's current revision as CF NetCDF."""
    domain = stored.domain
    with backend.database.read() as connection:
        refs = frames.refs_at(connection, stored.id, [end])
        if not refs:
            raise NotFoundError(f"domain {domain.name} has no frame at {format_time(end)}")
        rates_mm_h = unpack_frame(frames.load_packed(connection, stored.id, refs)[refs[0]])
    body = scan_bytes(Scan(domain.grid, end, domain.step_s, rates_mm_h, refs[0].observed_by))
    return netcdf_reply(body, f"{domain.name}-frame", end, NO_CACHE)


def _describe(connection: Connection, stored: StoredDomain) -> DomainReply:
    domain, path = stored.domain, domain_path(stored)
    clock = read_clock(connection, stored)
    # Jobs first: whoever sees that none is left must also see the nowcast that the last one made.
    active_jobs = jobs.count_active(connection, stored.id)
    latest = find_latest(connection, stored, clock)
    links = {"self": path, "latest": f"{path}/nowcasts/latest"}
    links |= {name: f"{path}/{name}" for name in _COLLECTIONS}
    links |= {"legends": "/v1/legends", "edr": f"/edr/collections/{domain.name}"}
    facts = {
        "version": domain.version,
        "bbox": [round(edge, 6) for edge in domain.grid.bbox()],
        "gauge_period_min": domain.gauges.period_min,
        "now": clock.now(time.time()),
        "latest_issue_time": latest.nowcast.issue_time if latest else None,
        "stale": latest.stale if latest else True,
        "jobs": active_jobs,
        "links": links,
    }
    return DomainReply.model_validate(dict(domain) | facts)


def _describe_frame(stored: StoredDomain, frame: StoredFrame) -> FrameReply:
    path = f"{domain_path(stored)}/frames/{format_time(frame.time)}"
    facts = {
        "start": frame.time - stored.domain.step_s,
        "known_fraction": round(frame.known_fraction, 4),
        "links": {
            "grid": f"{path}/grid.nc",
            "geotiff": f"{path}/grid.tif",
            "tiles": f"{path}/tiles/{{z}}/{{x}}/{{y}}.png",
        },
    }
    return FrameReply.model_validate(vars(frame) | facts)
