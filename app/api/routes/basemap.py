"""The route for what a map draws under the rain."""

import threading
from typing import Any, Literal

from cachetools import cached
from fastapi import APIRouter, Request, Response
from pydantic import Field

from app.api import lanes
from app.api.dependencies import TheDomain
from app.api.replies import NO_CACHE, GeoJsonResponse
from app.api.schemas.base import Reply
from rainfront.grid import Grid
from rainfront.products.basemap import CREDIT, basemap_features, grid_edge

router = APIRouter(prefix="/v1/domains/{domain}", tags=["domains"])


class BaseTiles(Reply):
    url: str = Field(examples=["https://tiles.example.org/{z}/{x}/{y}.png"])
    credit: str


class BasemapReply(Reply):
    type: Literal["FeatureCollection"] = "FeatureCollection"
    credit: str = Field(description="To be shown with the features")
    tiles: BaseTiles | None = Field(description="The operator's base map, if one is set")
    edge: list[list[float]] = Field(description="The domain's outline, as a ring of lon, lat")
    features: list[dict[str, Any]] = Field(
        description="In drawing order; `kind` is water, land, river, state, border or town"
    )


@router.get(
    "/basemap.geojson",
    response_model=BasemapReply,
    response_class=GeoJsonResponse,
    dependencies=[lanes.MAPS],
)
def get_basemap(request: Request, stored: TheDomain) -> Response:
    """Coasts, borders, rivers and towns around the domain."""
    settings = request.app.state.settings
    url, credit = settings.base_map_url, settings.base_map_credit
    own = {"tiles": BaseTiles(url=url, credit=credit) if url else None}
    body = _offline_map(stored.domain.grid).model_copy(update=own).model_dump_json()
    return Response(body, headers=NO_CACHE, media_type=GeoJsonResponse.media_type)


# It takes seconds, and after a restart every dashboard asks at once.
@cached({}, condition=threading.Condition())
def _offline_map(grid: Grid) -> BasemapReply:
    features = basemap_features(grid)
    return BasemapReply(credit=CREDIT, tiles=None, edge=grid_edge(grid), features=features)
