"""The inference job: frames from the ring in, a stored nowcast out."""

import logging
from dataclasses import replace

from models.catalog import FALLBACK
from rainfront.storage import jobs, nowcasts
from rainfront.storage.database import take_turns
from rainfront.storage.domains import StoredDomain
from rainfront.storage.frames import PackedFrames
from rainfront.storage.jobs import Job
from rainfront.storage.nowcasts import Order, Provenance
from rainfront.storage.packing import Chunk
from workers.backend import Backend
from workers.child import Child, ChildError
from workers.inference.forecasting import forecast_packed
from workers.tracing import note
from workers.trust.lineup import is_fallback, meant_by
from workers.trust.runnable import runnable

logger = logging.getLogger(__name__)

FORECAST_TIMEOUT_S = 120
# Any other model has half the time to the next issue, and this at most. The rest is for optical
# flow, should the model hang.
MODEL_DEADLINE_S = 60


def run(backend: Backend, child: Child, stored: StoredDomain, job: Job) -> None:
    order = Order.from_stored(job.payload)
    frames = backend.recall_frames(stored, order.inputs)
    ran, chunks = _forecast(backend, child, stored, order, frames)
    note(model=ran.model)
    if ran.fallback_reason:
        logger.warning("%s: %s; used %s", stored.domain.name, ran.fallback_reason, ran.model)
    with backend.database.write() as connection:
        take_turns(connection, f"nowcasts {stored.id}")  # a first issue and its revision may race
        nowcast_id = nowcasts.save(connection, job, order, ran, chunks)
        jobs.finish(connection, job, {"nowcast_id": nowcast_id})


def _forecast(
    backend: Backend, child: Child, stored: StoredDomain, order: Order, frames: PackedFrames
) -> tuple[Provenance, list[Chunk]]:
    """The child deals with a model's errors; its crashes and hangs can be seen only from here."""
    domain, gave_up = stored.domain, None
    with backend.database.read() as connection:
        name = meant_by(connection, stored, order.requested_model, order.issue_time)
    if not is_fallback(domain, name, {ref.observed_by for ref in frames}):
        deadline_s = min(MODEL_DEADLINE_S, domain.cadence_s / 2)
        try:
            with backend.database.read() as connection:
                model = runnable(connection, stored, name)
            ran, chunks = child.call(
                forecast_packed, domain, order, frames, model.location, timeout_s=deadline_s
            )
            return model.named(ran), chunks
        except ChildError as error:
            gave_up = f"{name} failed: {error}"
    ran, chunks = child.call(
        forecast_packed, domain, order, frames, FALLBACK.name, timeout_s=FORECAST_TIMEOUT_S
    )
    return replace(ran, fallback_reason=gave_up or ran.fallback_reason), chunks
