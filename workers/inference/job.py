"""The inference job: frames from the ring in, a stored nowcast out."""

import logging

from models.catalog import FALLBACK
from rainfront.domain import Domain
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
from workers.trust.runnable import runnable_for

logger = logging.getLogger(__name__)

FORECAST_TIMEOUT_S = 120
# Any other model has half the time to the next issue, and this at most. The rest is for optical
# flow, should the model hang.
MODEL_DEADLINE_S = 60


def run(backend: Backend, child: Child, stored: StoredDomain, job: Job) -> None:
    order = Order.from_stored(job.payload)
    with backend.database.read() as connection:
        model = runnable_for(connection, stored, order)
    frames = backend.recall_frames(stored, order.inputs)
    ran, chunks = _forecast(child, stored.domain, model.located(order), frames)
    ran = model.named(ran)
    note(model=ran.model)
    if ran.fallback_reason:
        logger.warning("%s: %s; used %s", stored.domain.name, ran.fallback_reason, ran.model)
    with backend.database.write() as connection:
        take_turns(connection, f"nowcasts {stored.id}")  # a first issue and its revision may race
        nowcast_id = nowcasts.save(connection, job, order, ran, chunks)
        jobs.finish(connection, job, {"nowcast_id": nowcast_id})


def _forecast(
    child: Child, domain: Domain, order: Order, frames: PackedFrames
) -> tuple[Provenance, list[Chunk]]:
    """The child deals with a model's errors; its crashes and hangs can be seen only from here."""
    gave_up = None
    if order.requested_model != FALLBACK.name:
        deadline_s = min(MODEL_DEADLINE_S, domain.cadence_s / 2)
        try:
            return child.call(forecast_packed, domain, order, frames, timeout_s=deadline_s)
        except ChildError as error:
            gave_up = f"{order.requested_model} failed: {error}"
    return child.call(forecast_packed, domain, order, frames, gave_up, timeout_s=FORECAST_TIMEOUT_S)
