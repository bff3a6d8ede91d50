"""The JSON of the API's requests and replies."""

from typing import Annotated, Any, Literal

from pydantic import BaseModel, ConfigDict, Field, PlainSerializer, WithJsonSchema

from app.api.dependencies import TimeInput
from rainfront.frames import ObservedBy
from rainfront.grid import Grid
from rainfront.storage.jobs import Kind, State
from rainfront.storage.nowcasts import Role
from rainfront.times import format_time

Stamp = Annotated[
    float,
    PlainSerializer(format_time, return_type=str),
    WithJsonSchema({"type": "string", "format": "date-time", "examples": ["2026-06-06T01:30:00Z"]}),
]
Links = Annotated[dict[str, str], Field(examples=[{"self": "/v1/domains/guizhou"}])]


class Reply(BaseModel):
    model_config = ConfigDict(from_attributes=True)


class DomainReply(Reply):
    name: str = Field(examples=["guizhou"])
    version: str = Field(description="Changes with the grid or the step", examples=["5d41402abc4b"])
    grid: Grid
    bbox: tuple[float, float, float, float] = Field(
        description="West, south, east, north", examples=[(103.4375, 24.4375, 110.0625, 29.5625)]
    )
    step_min: int = Field(examples=[6])
    cadence_min: int = Field(examples=[1])
    horizon_min: int = Field(examples=[120])
    stale_after_min: float = Field(examples=[18])
    gauge_period_min: int | None = Field(description="Of readings that state none")
    model: str = Field(examples=["auto"])
    replay: bool
    synthetic: bool = Field(description="The rain is made up")
    now: Stamp | None = Field(description="The domain's clock; null in a replay with no data yet")
    latest_issue_time: Stamp | None
    stale: bool = Field(description="There is no current nowcast")
    jobs: dict[Kind, int] = Field(
        description="Jobs that are queued or running",
        examples=[{"ingest": 0, "inference": 1, "verify": 0}],
    )
    links: Links


class DomainList(Reply):
    domains: list[DomainReply]


class FrameReply(Reply):
    start: Stamp
    time: Stamp = Field(description="The end of the frame's step")
    revision: int = Field(examples=[1])
    settled: bool = Field(description="Late data no longer change it")
    observed_by: ObservedBy
    gauge_count: int = Field(description="The gauges that went into it", examples=[1792])
    radars: list[str] = Field(description="The radars that did, by site or area")
    known_fraction: float = Field(examples=[0.93])
    max_mm_h: float | None = Field(examples=[31.4])
    links: Links


class FrameList(Reply):
    frames: list[FrameReply]
    next: str | None = Field(description="The page of older frames")


class RejectionReply(Reply):
    where: str = Field(examples=["line 12"])
    reason: str = Field(examples=["rain_mm is negative"])


class IngestResult(Reply):
    accepted: int = Field(description="Readings or scans", examples=[1834])
    rejected_count: int = Field(examples=[1])
    rejected: list[RejectionReply] = Field(description="The first 100")
    notes: list[str]
    frames_made: int = 0
    frames_revised: int = 0
    nowcast_jobs: list[int] = Field([], description="The last 100 that it started")


class NowcastResult(Reply):
    nowcast_id: str


class VerifyResult(Reply):
    scored_models: list[str] = Field(description="None if nothing was observed after the nowcast")


class WatchResult(Reply):
    alert_changes: int = Field(description="Entries added to the alert feed", examples=[1])


class WatchVerifyResult(Reply):
    steps: int = Field(description="Observed steps that watches were verified on", examples=[1])


class JobReply(Reply):
    id: int = Field(examples=[17])
    domain: str = Field(examples=["guizhou"])
    kind: Kind
    state: State
    attempts: int = Field(examples=[1])
    created_at: Stamp
    finished_at: Stamp | None
    error: str | None = Field(description="Why it failed, or why its last attempt did")
    result: IngestResult | NowcastResult | VerifyResult | WatchResult | WatchVerifyResult | None
    links: Links


class NowcastRequest(BaseModel):
    model_config = ConfigDict(
        extra="forbid",
        json_schema_extra={"examples": [{}, {"model": "persistence"}]},
    )

    model: str | None = Field(None, description="The domain's model where left out")
    issue_time: TimeInput | None = Field(None, description="The newest frame's where left out")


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


class ScoresReply(Reply):
    domain: str = Field(examples=["guizhou"])
    table: str = Field(examples=["scores"])
    rows: list[dict[str, str | int | float | None]] = Field(
        description="An undefined score is null",
        examples=[
            [{"model": "optical-flow", "lead_min": 60, "threshold": 1, "events": 412, "ets": 0.41}]
        ],
    )


class Health(Reply):
    status: Literal["ok"] = "ok"


class Readiness(Reply):
    status: Literal["ok", "degraded"]
    problems: list[str] = Field(examples=[["no inference worker is running"]])
