"""The JSON of jobs, and of the request for a nowcast on demand."""

from pydantic import BaseModel, ConfigDict, Field

from app.api.dependencies import TimeInput
from app.api.schemas.base import Links, Reply, Stamp
from rainfront.storage.jobs import Kind, State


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
