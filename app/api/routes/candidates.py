"""Routes for a domain's models: what is served and why, and an operator's say in it."""

from typing import Annotated, Literal

from fastapi import APIRouter, Path
from pydantic import BaseModel, ConfigDict, Field

from app.api.dependencies import TheBackend, TheDomain
from app.api.schemas.base import Reply, Stamp
from rainfront.storage.candidates import Action
from workers.trust import candidates
from workers.trust.lineup import Origin
from workers.trust.overview import HISTORY_SHOWN, overview

router = APIRouter(prefix="/v1/domains/{domain}/models", tags=["models"])

ModelName = Annotated[str, Path(examples=["predrnn"])]


class ServedModel(Reply):
    model: str = Field(examples=["optical-flow"])
    chosen_by: Literal["default", "scores", "pin", "configuration"]
    reason: str
    since: Stamp | None = Field(description="An issue time; null if it has been from the start")


class CandidateReply(Reply):
    model: str = Field(examples=["tuned-3f9a1c2e"])
    origin: Origin
    served: bool
    weights: str | None
    verdict: str
    cases: int = Field(description="Recent ones that the reference has too", examples=[412])
    failed_cases: int = Field(description="Those in which it gave no forecast", examples=[0])
    rain_events: int = Field(examples=[3])
    mean_ets: float | None = Field(examples=[0.25])
    reference_mean_ets: float | None = Field(description="On the same cases", examples=[0.21])
    last_failure: str | None


class ChoiceReply(Reply):
    time: Stamp | None = Field(description="The first issue time that it holds for")
    action: Action
    model: str
    reason: str


class ModelsReply(Reply):
    domain: str = Field(examples=["guizhou"])
    served: ServedModel
    reference: str = Field(description="The model to beat: the one that is served without a pin")
    candidates: list[CandidateReply]
    history: list[ChoiceReply] = Field(description=f"The last {HISTORY_SHOWN}, newest first")
    on_demand: list[str] = Field(description="The models that a POST to nowcasts may name")


class PinRequest(BaseModel):
    model_config = ConfigDict(
        extra="forbid",
        json_schema_extra={"examples": [{"model": "optical-flow", "note": "new radar"}]},
    )

    model: str
    note: str = Field("", max_length=candidates.MAX_NOTE_CHARACTERS)


@router.get("")
def get_models(backend: TheBackend, stored: TheDomain) -> ModelsReply:
    """Which model is served and why, and how each candidate stands."""
    with backend.database.read() as connection:
        return ModelsReply.model_validate(overview(connection, stored))


@router.put("/pin")
def put_pin(backend: TheBackend, stored: TheDomain, wanted: PinRequest) -> ModelsReply:
    """Serve this model from the next nowcast on, whatever the scores say."""
    with backend.database.write() as connection:
        candidates.pin(connection, stored, wanted.model, wanted.note)
    return get_models(backend, stored)


@router.delete("/pin")
def delete_pin(backend: TheBackend, stored: TheDomain) -> ModelsReply:
    """Hand the choice back to the scores, or to the domain's `model` setting."""
    with backend.database.write() as connection:
        candidates.unpin(connection, stored)
    return get_models(backend, stored)


@router.put("/candidates/{model}")
def put_candidate(backend: TheBackend, stored: TheDomain, model: ModelName) -> ModelsReply:
    """Run a model in the shadow: a built-in one, or a folder in the domain's `trust.folder`."""
    entry = candidates.entry_named(stored.domain, model)
    with backend.database.write() as connection:
        candidates.add(connection, stored, entry)
    return get_models(backend, stored)


@router.delete("/candidates/{model}")
def delete_candidate(backend: TheBackend, stored: TheDomain, model: ModelName) -> ModelsReply:
    """Stop running a model that was added. Its scores stay."""
    with backend.database.write() as connection:
        candidates.remove(connection, stored, model)
    return get_models(backend, stored)
