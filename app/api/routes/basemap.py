"""The route for what a map draws under the rain."""

from functools import cache
from typing import Any, Literal

from fastapi import APIRouter, Request, Response
from pydantic import Field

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


@router.get("/basemap.geojson", response_model=BasemapReply, response_class=GeoJsonResponse)
def get_basemap(request: Request, stored: TheDomain) -> Response:
    """Coasts, borders, rivers and towns around the domain."""
    settings = request.app.state.settings
    body = _body(stored.domain.grid, settings.base_map_url, settings.base_map_credit)
    return Response(body, headers=NO_CACHE, media_type=GeoJsonResponse.media_type)


@cache
def _body(grid: Grid, tiles_url: str | None, tiles_credit: str) -> str:
    return BasemapReply(
        credit=CREDIT,
        tiles=BaseTiles(url=tiles_url, credit=tiles_credit) if tiles_url else None,
        edge=grid_edge(grid),
        features=basemap_features(grid),
    ).model_dump_json()
