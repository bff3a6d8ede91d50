"""Every error as an RFC 9457 problem, and the one table from exception to status."""

import logging
from collections.abc import Mapping
from http import HTTPStatus
from typing import Any

from fastapi import FastAPI, Request
from fastapi.exceptions import RequestValidationError
from fastapi.responses import JSONResponse
from pydantic import BaseModel, Field
from sqlalchemy import exc
from starlette.exceptions import HTTPException

from rainfront.errors import BusyError, InputError, NotFoundError, TooLargeError

logger = logging.getLogger(__name__)

MEDIA_TYPE = "application/problem+json"

_STATUSES: dict[type[Exception], int] = {NotFoundError: 404, TooLargeError: 413, InputError: 422}


def retry_after(seconds: int) -> dict[str, str]:
    return {"Retry-After": str(seconds)}


DATABASE_DOWN = 503, "the database is unavailable; try again", retry_after(2)


class Problem(BaseModel):
    type: str = "about:blank"
    title: str = Field(examples=["Not Found"])
    status: int = Field(examples=[404])
    detail: str = Field(examples=["no domain 'guizou'; there is guizhou"])


def problem(status: int, detail: str, headers: Mapping[str, str] | None = None) -> JSONResponse:
    printable = detail.encode(errors="replace").decode()  # it may quote a lone surrogate
    body = Problem(title=HTTPStatus(status).phrase, status=status, detail=printable)
    return JSONResponse(body.model_dump(), status, headers, MEDIA_TYPE)


def documented_problems() -> dict[int | str, dict[str, Any]]:
    content = {MEDIA_TYPE: {"schema": Problem.model_json_schema()}}
    return {
        "4XX": {"description": "The request is at fault; `detail` says how", "content": content},
        "5XX": {"description": "The service is at fault; try again", "content": content},
    }


def handle_problems(app: FastAPI) -> None:
    for kind, status in _STATUSES.items():
        app.add_exception_handler(kind, lambda _, error, status=status: problem(status, str(error)))
    app.add_exception_handler(BusyError, lambda _, error: problem(429, str(error), retry_after(2)))
    app.exception_handler(HTTPException)(_http_error)
    app.exception_handler(RequestValidationError)(_invalid_request)
    for kind in (exc.OperationalError, exc.InterfaceError, exc.TimeoutError):
        app.exception_handler(kind)(_database_down)
    app.exception_handler(Exception)(_unexpected)


async def _http_error(_: Request, error: HTTPException) -> JSONResponse:
    if isinstance(error.__cause__, RecursionError):
        return problem(413, "the JSON is nested too deeply")
    if isinstance(error.__cause__, UnicodeDecodeError):
        return problem(400, "the JSON is not in UTF-8; save it with that encoding")
    return problem(error.status_code, error.detail, error.headers)


async def _invalid_request(_: Request, error: RequestValidationError) -> JSONResponse:
    if isinstance(error.body, bytes):
        return problem(415, "send the body as JSON, with `Content-Type: application/json`")
    faults = (f"{'.'.join(map(str, each['loc']))}: {each['msg']}" for each in error.errors()[:10])
    return problem(422, "; ".join(faults))


async def _database_down(_: Request, error: Exception) -> JSONResponse:
    logger.error("the database failed: %s", getattr(error, "orig", error))
    return problem(*DATABASE_DOWN)


async def _unexpected(_: Request, __: Exception) -> JSONResponse:
    return problem(500, "the service failed; its log has the cause")
