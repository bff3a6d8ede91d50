"""The JSON of nowcasts and their GeoJSON."""

from typing import Any, Literal

from pydantic import Field

from app.api.schemas.base import Links, Reply, Stamp
from rainfront.frames import ObservedBy
from rainfront.storage.nowcasts import Role


class NowcastHeading(Reply):
    """What every product says about the nowcast behind it."""

    id: str = Field(examples=["6f1ed002ab5595859014ebf0951522d9"])
    domain: str = Field(examples=["guizhou"])
    issue_time: Stamp
    model: str = Field(description="What really ran", examples=["optical-flow"])
    fallback_reason: str | None = Field(description="Why the requested model did not run")
    stale: bool = Field(description="Too old to be taken as current")
    stale_after: Stamp = Field(description="On the domain's clock")
    replay: bool
    synthetic: bool = Field(description="The rain is made up")


class InputFrame(Reply):
    time: Stamp
    revision: int = Field(examples=[1])


class NowcastReply(NowcastHeading):
    domain_version: str
    revision: int = Field(examples=[1])
    role: Role
    requested_model: str = Field(examples=["auto"])
    device: str = Field(examples=["cpu"])
    weights: str | None
    observed_by: ObservedBy
    created_at: Stamp = Field(description="On the wall clock")
    step_min: int = Field(examples=[6])
    leads_min: list[int] = Field(examples=[[6, 12, 18]])
    rate_thresholds_mm_h: list[float] = Field(
        description="Those whose probabilities are stored; none for a nowcast that has none",
        examples=[[0.1, 1, 5, 15]],
    )
    total_thresholds_mm: list[float] = Field(examples=[[0.1, 1, 2.5, 8, 15, 25, 40]])
    probability_hours: list[int] = Field(description="The whole hours", examples=[[1, 2]])
    input_frames: list[InputFrame]
    links: Links


class NowcastList(Reply):
    nowcasts: list[NowcastReply]
    next: str | None = Field(description="The page of older nowcasts")


class _Features(NowcastHeading):
    type: Literal["FeatureCollection"] = "FeatureCollection"
    lead_min: int = Field(examples=[30])
    start: Stamp
    end: Stamp
    features: list[dict[str, Any]]


class ContoursReply(_Features):
    layer: str = Field(examples=["rate"])
    threshold: float | None = Field(description="Of a probability, in mm/h or mm")


class ObjectsReply(_Features):
    settled: bool = Field(description="Late data no longer change the observed objects")
