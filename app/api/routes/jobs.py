"""Routes that start jobs, and the one that follows them."""

import time
from typing import Annotated, Any

from fastapi import APIRouter, Depends, Path, Query, Request, Response
from sqlalchemy import Connection
from starlette.background import BackgroundTask
from starlette.exceptions import HTTPException
from starlette.requests import ClientDisconnect

from app.api.dependencies import TheBackend, TheDomain
from app.api.replies import BINARY_SCHEMA, NETCDF
from app.api.schemas.jobs import JobReply, NowcastRequest
from app.api.served import nowcast_path
from rainfront.errors import InputError, NotFoundError
from rainfront.readers.settings import choose_settings
from rainfront.storage import jobs
from rainfront.storage.domains import StoredDomain
from rainfront.storage.jobs import UploadLabel
from workers.backend import Backend
from workers.backlog import check_room
from workers.inference.ordering import order_on_demand
from workers.tracing import log_upload

router = APIRouter(prefix="/v1", tags=["jobs"])

# A nowcast on demand shares the workers with the served ones, which must not wait behind many.
MAX_QUEUED_NOWCASTS = 100

STARTS_A_JOB: dict[str, Any] = {
    "status_code": 202,
    "response_model": JobReply,
    "response_description": "Committed; `Location` is the job",
}
_FILE = {NETCDF: BINARY_SCHEMA}
_ROW = {"station": "57816", "time": "2026-06-06T01:30:00Z", "lat": 26.58, "lon": 106.73}
_ROWS = {
    "application/json": {
        "schema": {"type": "array", "items": {"type": "object"}},
        "example": [{**_ROW, "rain_mm": 0.4}],
    },
    "text/csv": {
        "schema": {"type": "string"},
        "example": f"{','.join(_ROW)},rain_mm\n{','.join(map(str, _ROW.values()))},0.4\n",
    },
}


async def _body(request: Request) -> bytes:
    if request.headers.get("content-type", "").lower().startswith("multipart/"):
        raise HTTPException(415, "send the file itself as the body, as in curl --data-binary @FILE")
    try:
        body = await request.body()
    except ClientDisconnect:
        raise InputError("the upload broke off") from None
    if not body:
        raise InputError("the body is empty")
    return body


Body = Annotated[bytes, Depends(_body)]
SourceName = Annotated[
    str | None, Query(description="The domain's source section that describes this file")
]
FileName = Annotated[
    str | None,
    Query(
        pattern=r"^[^\x00-\x1f]{1,255}$",
        description="Chooses a source by its `files`; some formats state their time only here",
    ),
]


@router.post(
    "/domains/{domain}/observations",
    openapi_extra={"requestBody": {"required": True, "content": _ROWS | _FILE}},
    **STARTS_A_JOB,
)
def post_observations(
    request: Request,
    backend: TheBackend,
    stored: TheDomain,
    body: Body,
    source: SourceName = None,
    name: FileName = None,
) -> Response:
    """Gauge readings: a table, JSON rows, NetCDF or BUFR. The job lists what it rejects."""
    return _take_upload(request, backend, stored, UploadLabel("observations", source, name), body)


@router.post(
    "/domains/{domain}/radar",
    openapi_extra={"requestBody": {"required": True, "content": _FILE}},
    **STARTS_A_JOB,
)
def post_radar(
    request: Request,
    backend: TheBackend,
    stored: TheDomain,
    body: Body,
    source: SourceName = None,
    name: FileName = None,
) -> Response:
    """One radar file, in any of the formats that Rainfront reads."""
    return _take_upload(request, backend, stored, UploadLabel("radar", source, name), body)


@router.post("/domains/{domain}/nowcasts", **STARTS_A_JOB)
def post_nowcast(
    backend: TheBackend, stored: TheDomain, wanted: NowcastRequest | None = None
) -> Response:
    """A nowcast on demand. It is stored and listed, but does not move `latest`."""
    wanted = wanted or NowcastRequest()
    with backend.database.write() as connection:
        check_room(connection, stored, "inference", MAX_QUEUED_NOWCASTS)
        job_id = order_on_demand(connection, stored, wanted.model, wanted.issue_time, time.time())
        return accepted(backend, connection, job_id)


@router.get("/jobs/{id}")
def get_job(
    backend: TheBackend, job_id: Annotated[int, Path(alias="id", ge=1, lt=2**53)]
) -> JobReply:
    with backend.database.read() as connection:
        return _describe(backend, connection, job_id)


def _take_upload(
    request: Request, backend: Backend, stored: StoredDomain, label: UploadLabel, body: bytes
) -> Response:
    choose_settings(stored.domain.sources, name=label.source)  # refuses an unknown name
    with backend.database.write() as connection:
        check_room(connection, stored, "ingest", request.app.state.settings.max_queue)
        job_id = jobs.add_upload(connection, stored.id, label, body)
        reply = accepted(backend, connection, job_id)
    log_upload(job_id, stored.domain.name, label.file_name, len(body))
    return reply


def accepted(backend: Backend, connection: Connection, job_id: int) -> Response:
    job = _describe(backend, connection, job_id)
    return Response(
        job.model_dump_json(),
        202,
        {"Location": job.links["self"]},
        "application/json",
        BackgroundTask(backend.queue.signal),  # after the reply, which must not wait for Redis
    )


def _describe(backend: Backend, connection: Connection, job_id: int) -> JobReply:
    job = jobs.get(connection, job_id)
    stored = backend.domain_by_id(job.domain_id) if job else None
    if job is None or stored is None:
        raise NotFoundError(f"no job {job_id}")
    links = {"self": f"/v1/jobs/{job.id}"}
    if job.result and "nowcast_id" in job.result:
        links["nowcast"] = nowcast_path(stored, job.result["nowcast_id"])
    return JobReply.model_validate(vars(job) | {"domain": stored.domain.name, "links": links})
