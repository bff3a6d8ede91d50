"""The JSON of series. Replies are written without these models, and tests hold them to them."""

from typing import Annotated, Any, Literal, NotRequired

from pydantic import BaseModel, ConfigDict, Field, with_config
from typing_extensions import TypedDict

from app.api.schemas.base import Reply, Stamp
from app.api.schemas.nowcasts import NowcastHeading
from rainfront.watches.areas import Located, MultiPolygon, Polygon

MAX_POINTS = 10_000
MAX_NAME_LENGTH = 200

_Number = float | None
_Probability = Annotated[float, Field(ge=0, le=1)]
_Probabilities = Annotated[
    list[_Probability] | None,
    Field(description="Of each threshold or more; null is unknown", examples=[[0.9, 0.6, 0.1, 0]]),
]


@with_config(ConfigDict(coerce_numbers_to_str=True, allow_inf_nan=False))
class Place(TypedDict):
    name: NotRequired[Annotated[str, Field(max_length=MAX_NAME_LENGTH)] | None]
    lat: Annotated[float, Field(ge=-90, le=90)]
    lon: Annotated[float, Field(ge=-180, le=360)]


class PointsRequest(BaseModel):
    model_config = ConfigDict(extra="forbid")

    points: list[Place] = Field(
        min_length=1,
        description=f"At most {MAX_POINTS:,}",
        examples=[[{"name": "Guiyang", "lat": 26.58, "lon": 106.71}]],
    )


class AreaFeature(Located):
    type: Literal["Feature"]
    geometry: Polygon | MultiPolygon = Field(discriminator="type")
    properties: dict[str, Any] | None = Field(None, examples=[{"name": "Nanming river"}])


class OneAreaCollection(Located):
    type: Literal["FeatureCollection"]
    features: list[AreaFeature] = Field(min_length=1, max_length=1)


AreaRequest = Polygon | MultiPolygon | AreaFeature | OneAreaCollection


class _Period(Reply):
    start: Stamp
    end: Stamp


class _SeriesReply(NowcastHeading):
    rate_thresholds_mm_h: list[float] = Field(examples=[[0.1, 1, 5, 15]])
    total_thresholds_mm: list[float] = Field(examples=[[0.1, 1, 2.5, 8, 15, 25, 40]])


class StepReply(_Period):
    lead_min: int = Field(examples=[6])
    rate_mm_h: _Number = Field(description="null is unknown, not dry", examples=[10.0])
    amount_mm: _Number = Field(examples=[1.0])
    probabilities: _Probabilities


class _Total(_Period):
    amount_mm: _Number = Field(description="The sum of the known steps", examples=[4.2])
    known_fraction: float = Field(examples=[1.0])
    at_least: bool = Field(description="Some steps are unknown")


class HourReply(_Total):
    probabilities: _Probabilities


class TotalReply(_Total):
    observed_mm: _Number = Field(description="Its part up to the issue time; null if none is known")
    forecast_mm: _Number = Field(description="Its part after that", examples=[4.2])


class SpellReply(Reply):
    outlook: Literal["rain", "dry", "unknown"] = Field(
        description="`dry` only if every step is known and below 0.1 mm/h"
    )
    start: Stamp | None = Field(description="The start of the first wet step")
    end: Stamp | None = Field(description="null if no dry step is known to follow")


class PointReply(_SeriesReply):
    lat: float = Field(examples=[26.58])
    lon: float = Field(examples=[106.71])
    cell_lat: float = Field(description="The centre of the cell", examples=[26.625])
    cell_lon: float = Field(examples=[106.75])
    observed: list[StepReply] = Field(description="From `start` to the issue time")
    series: list[StepReply]
    hourly_totals: list[HourReply]
    total: TotalReply = Field(description="From `start` to `end`")
    rain: SpellReply


class PointsReply(_SeriesReply):
    """From `name` on, each member has an entry for each point, in the request's order."""

    leads_min: list[int] = Field(examples=[[6, 12, 18]])
    total_start: Stamp
    total_end: Stamp
    name: list[str | None]
    lat: list[float]
    lon: list[float]
    rate_mm_h: list[list[_Number]] = Field(description="By lead; null is unknown, not dry")
    hourly_mm: list[list[_Number]] = Field(description="By hour, the sum of the known steps")
    hourly_known_fraction: list[list[float]]
    total_mm: list[_Number]
    total_known_fraction: list[float]
    rain_start_min: list[_Number] = Field(description="Of the first step known to be wet")
    hourly_probabilities: list[list[list[_Probability | None]]] | None = Field(
        description="By whole hour and threshold"
    )
    rate_probabilities: list[list[list[_Probability | None]]] | None = Field(
        description="By lead and threshold; only with `rate_threshold`"
    )


class AreaStep(_Period):
    lead_min: int = Field(examples=[6])
    mean_mm_h: _Number = Field(description="Of the known part", examples=[3.1])
    max_mm_h: _Number = Field(examples=[22.4])
    known_fraction: float = Field(description="Of the whole area", examples=[1.0])
    max_probabilities: _Probabilities


class AreaTotal(_Period):
    mean_mm: _Number = Field(description="Of the cells' known rain", examples=[4.2])
    max_mm: _Number = Field(description="The wettest cell's", examples=[17.0])
    known_fraction: float = Field(description="Of the whole area and period", examples=[1.0])


class AreaHour(AreaTotal):
    max_probabilities: _Probabilities


class AreaReply(_SeriesReply):
    name: str | None = Field(description="From the feature's properties")
    cells: int = Field(description="Those that the area touches", examples=[14])
    inside_fraction: float = Field(description="Its share that lies in the domain", examples=[1.0])
    observed: list[AreaStep] = Field(description="From `start` to the issue time")
    series: list[AreaStep]
    hourly_totals: list[AreaHour]
    total: AreaTotal = Field(description="From `start` to `end`")
