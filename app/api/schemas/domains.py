"""The JSON of domains and their frames."""

from pydantic import Field

from app.api.schemas.base import Links, Reply, Stamp
from rainfront.frames import ObservedBy
from rainfront.grid import Grid
from rainfront.storage.jobs import Kind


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
