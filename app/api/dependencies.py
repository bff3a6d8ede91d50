"""What routes ask for: the backend, a domain, a time from the query."""

from typing import Annotated, Any

from fastapi import Depends, Path, Query, Request
from pydantic import BeforeValidator, WithJsonSchema

from rainfront.errors import InputError, NotFoundError
from rainfront.storage.domains import StoredDomain
from rainfront.times import Time, parse_time
from workers.backend import Backend


async def _backend(request: Request) -> Backend:
    return request.scope["caller"].backend


TheBackend = Annotated[Backend, Depends(_backend)]


async def _domain(
    request: Request, domain: Annotated[str, Path(examples=["guizhou"])]
) -> StoredDomain:
    domains = request.scope["caller"].backend.domains
    if domain not in domains:
        raise NotFoundError(f"no domain {domain[:64]!r}; there is {', '.join(domains)}")
    return domains[domain]


TheDomain = Annotated[StoredDomain, Depends(_domain)]


def _read_time(text: Any) -> Time:
    try:
        return parse_time(str(text))
    except InputError as error:  # as a ValueError, the reply also names the parameter
        raise ValueError(str(error)) from None


TimeInput = Annotated[
    Time,
    BeforeValidator(_read_time),
    WithJsonSchema(
        {
            "type": "string",
            "description": "ISO 8601; UTC unless it has an offset",
            "examples": ["2026-06-06T01:30:00Z"],
        }
    ),
]


def domain_path(stored: StoredDomain) -> str:
    return f"/v1/domains/{stored.domain.name}"


BboxQuery = Annotated[
    str | None, Query(description="west,south,east,north", examples=["106,26,107,27"])
]
LeadsQuery = Annotated[
    list[str] | None, Query(description="Minutes, with commas", examples=[["6,30,120"]])
]


def read_bbox(text: str) -> tuple[float, float, float, float]:
    try:
        west, south, east, north = map(float, text.split(","))
    except ValueError:
        raise InputError("bbox must be four numbers: west,south,east,north") from None
    if not (-90 <= south <= north <= 90 and all(-180 <= lon <= 360 for lon in (west, east))):
        raise InputError("bbox must be west,south,east,north in degrees, with south <= north")
    return west, south, east, north


def listed(texts: list[str] | None) -> list[str]:
    """The items of a query parameter that is repeated, has commas, or both."""
    return [item.strip() for item in ",".join(texts or []).split(",") if item.strip()]
