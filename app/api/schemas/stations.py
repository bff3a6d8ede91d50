"""The JSON of the routes for gauges."""

from typing import Literal

from pydantic import BaseModel, ConfigDict, Field

from app.api.schemas.base import Reply, Stamp
from rainfront.analysis.observed import Verdict
from rainfront.storage.station_states import State


class StationProperties(Reply):
    name: str = Field(examples=["57816"])
    state: State
    flag: str | None = Field(description="The check that it fails", examples=["stuck"])
    reason: str = Field(examples=["No check found a fault."])
    override: Verdict
    last_time: Stamp | None = Field(description="Of its last amount; null if over 2 hours ago")
    last_hour_mm: float | None = Field(
        description="The sum of its believed minutes", examples=[4.2]
    )
    known_fraction: float = Field(description="The share of the hour that those are", examples=[1])


class Point(Reply):
    type: Literal["Point"] = "Point"
    coordinates: tuple[float, float] = Field(examples=[(106.73, 26.58)])


class StationFeature(Reply):
    type: Literal["Feature"] = "Feature"
    id: str
    geometry: Point
    properties: StationProperties


class StationsReply(Reply):
    type: Literal["FeatureCollection"] = "FeatureCollection"
    time: Stamp | None = Field(description="On the domain's clock")
    features: list[StationFeature]


class ReadingReply(Reply):
    start: Stamp
    end: Stamp
    rain_mm: float | None = Field(examples=[0.4])
    flag: str | None = Field(description="Why it was left out of the frames", examples=["spike"])


class StationReadings(Reply):
    station: str
    readings: list[ReadingReply]


class OverrideRequest(BaseModel):
    model_config = ConfigDict(
        extra="forbid",
        json_schema_extra={"examples": [{"verdict": "blocked", "note": "Funnel being cleaned"}]},
    )

    verdict: Verdict
    note: str = Field("", max_length=500, pattern=r"^[^\x00]*$")


class OverrideEntry(Reply):
    station: str
    verdict: Verdict
    note: str
    created_at: Stamp


class OverrideLog(Reply):
    overrides: list[OverrideEntry]
