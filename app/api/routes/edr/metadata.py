"""What EDR says is there: a collection for each domain, and an instance for each nowcast."""

from contextlib import suppress
from typing import Annotated, Any

from fastapi import APIRouter, Query, Request
from pydantic import BaseModel, Field
from pyproj import CRS

from app.api.dependencies import TheBackend, TheDomain
from app.api.routes.edr import definition
from app.api.routes.edr.arguments import FORMAT, MEDIA_TYPE, EdrRoute
from app.api.routes.edr.queries import COLLECTION, INSTANCE
from app.api.routes.nowcasts import list_nowcasts
from app.api.schemas.nowcasts import NowcastReply
from app.api.served import NOWCAST_ID, TheNowcast, find_served
from rainfront.domain import Domain
from rainfront.errors import NotFoundError
from rainfront.products.series.coverage import CRS84, PARAMETERS
from rainfront.products.series.steps import Json
from rainfront.storage.domains import StoredDomain
from rainfront.times import format_time
from workers.backend import Backend

router = APIRouter(route_class=EdrRoute)

_JSON = "application/json"
_GREGORIAN = "http://www.opengis.net/def/uom/ISO-8601/0/Gregorian"
_CRS_DETAILS = [{"crs": CRS84, "wkt": CRS("OGC:CRS84").to_wkt("WKT1_GDAL")}]
_CLASSES = (
    "common-1/1.0/conf/core",
    "common-2/1.0/conf/collections",
    *(
        f"edr-1/{version}/conf/{name}"
        for version in ("1.0", "1.1")
        for name in ("core", "collections", "json", "covjson", "queries")
    ),
)
_QUERIES = {
    "position": "The series of the cell that holds each point",
    "area": "The series of the cells that an area touches",
    "instances": "The served nowcasts, newest first",
}


class Link(BaseModel):
    href: str
    rel: str = Field(examples=["self"])
    type: str = _JSON
    title: str


class LandingPage(BaseModel):
    title: str
    description: str
    links: list[Link]


class Conformance(BaseModel):
    conformsTo: list[str]


class Collection(BaseModel):
    id: str = Field(description="A domain's name, or an instance's nowcast id")
    title: str
    description: str
    links: list[Link]
    extent: dict[str, Any]
    data_queries: dict[str, Any]
    crs: list[str] = [CRS84]
    output_formats: list[str] = [FORMAT]
    parameter_names: dict[str, Any]


class Collections(BaseModel):
    links: list[Link]
    collections: list[Collection]


class Instances(BaseModel):
    links: list[Link]
    instances: list[Collection]


@router.get("/edr")
@router.get("/edr/", include_in_schema=False)  # as OWSLib asks for it
async def get_landing_page(request: Request) -> LandingPage:
    """OGC API - Environmental Data Retrieval."""
    links = [
        _link(request, "/edr", "self", "This page"),
        _link(request, definition.PATH, "service-desc", "Its definition", definition.MEDIA_TYPE),
        _link(request, "/docs", "service-doc", "The API's manual", "text/html"),
        _link(request, "/edr/conformance", "conformance", "The standards that it follows"),
        _link(request, "/edr/collections", "data", "The domains"),
    ]
    return LandingPage(title="Rainfront", description="Rain nowcasts", links=links)


@router.get("/edr/conformance")
async def get_conformance() -> Conformance:
    return Conformance(conformsTo=[f"http://www.opengis.net/spec/ogcapi-{c}" for c in _CLASSES])


@router.get("/edr/collections")
def list_collections(request: Request, backend: TheBackend) -> Collections:
    return Collections(
        links=[_link(request, "/edr/collections", "self", "The domains")],
        collections=[get_collection(request, backend, each) for each in backend.domains.values()],
    )


@router.get(COLLECTION)
def get_collection(request: Request, backend: TheBackend, stored: TheDomain) -> Collection:
    """A domain. Its times are those of its latest nowcast."""
    domain, latest = stored.domain, _latest(backend, stored)
    path, title = COLLECTION.format(domain=domain.name), f"Rain nowcast for {domain.name}"
    return _describe(request, domain, latest, domain.name, title, path, list(_QUERIES))


@router.get(f"{COLLECTION}/instances")
def list_instances(
    request: Request,
    backend: TheBackend,
    stored: TheDomain,
    limit: Annotated[int, Query(ge=1, le=1000)] = 20,
    after: Annotated[str | None, Query(pattern=NOWCAST_ID, description="Set by `next`")] = None,
) -> Instances:
    """Served nowcasts, newest first."""
    page = list_nowcasts(request, backend, stored, role="served", limit=limit, after=after)
    links = [Link(href=str(request.url), rel="self", title="This page")]
    if page.next:
        url = request.url.include_query_params(after=page.nowcasts[-1].id)
        links.append(Link(href=str(url), rel="next", title="Older nowcasts"))
    found = [_describe_instance(request, stored.domain, nowcast) for nowcast in page.nowcasts]
    return Instances(links=links, instances=found)


@router.get(INSTANCE)
async def get_instance(request: Request, served: TheNowcast) -> Collection:
    return _describe_instance(request, served.stored.domain, served.describe())


def _latest(backend: Backend, stored: StoredDomain) -> NowcastReply | None:
    with suppress(NotFoundError):
        return find_served(backend, stored, "latest").describe()
    return None


def _describe_instance(request: Request, domain: Domain, nowcast: NowcastReply) -> Collection:
    path = INSTANCE.format(domain=domain.name, nowcast=nowcast.id)
    title = format_time(nowcast.issue_time)
    return _describe(request, domain, nowcast, nowcast.id, title, path, ["position", "area"])


def _describe(
    request: Request,
    domain: Domain,
    nowcast: NowcastReply | None,
    name: str,
    title: str,
    path: str,
    query_types: list[str],
) -> Collection:
    links = {
        kind: _link(
            request,
            f"{path}/{kind}",
            "data",
            _QUERIES[kind],
            _JSON if kind == "instances" else MEDIA_TYPE,
        )
        for kind in query_types
    }
    return Collection(
        id=name,
        title=title,
        description=_summary(nowcast) if nowcast else "There is no nowcast yet",
        links=[_link(request, path, "self", title), *links.values()],
        extent=_extent(domain, nowcast),
        data_queries={kind: _data_query(kind, link) for kind, link in links.items()},
        parameter_names={name: each.describe(str) for name, each in PARAMETERS.items()},
    )


def _summary(nowcast: NowcastReply) -> str:
    notes = {"stale": nowcast.stale, "replayed": nowcast.replay, "made-up rain": nowcast.synthetic}
    issued = f"Issued {format_time(nowcast.issue_time)} by {nowcast.model}"
    return "; ".join([issued, *(note for note, holds in notes.items() if holds)])


def _extent(domain: Domain, nowcast: NowcastReply | None) -> Json:
    spatial = {"bbox": [[round(edge, 6) for edge in domain.grid.bbox()]], "crs": CRS84}
    if nowcast is None:
        return {"spatial": spatial}
    ends = domain.forecast_times(int(nowcast.issue_time), len(nowcast.leads_min))
    times = [format_time(end) for end in ends]
    temporal = {"interval": [[times[0], times[-1]]], "values": times, "trs": _GREGORIAN}
    return {"spatial": spatial, "temporal": temporal}


def _data_query(kind: str, link: Link) -> Json:
    variables: Json = {"query_type": kind, "title": kind.capitalize(), "description": link.title}
    if kind != "instances":
        variables |= {"output_formats": [FORMAT], "default_output_format": FORMAT}
        variables |= {"crs_details": _CRS_DETAILS}
    return {"link": dict(link) | {"variables": variables}}


def _link(request: Request, path: str, rel: str, title: str, media_type: str = _JSON) -> Link:
    href = str(request.base_url).rstrip("/") + path
    return Link(href=href, rel=rel, title=title, type=media_type)
