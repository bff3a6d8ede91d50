"""The inference job: frames from the ring in, a stored nowcast out."""

from rainfront.storage import jobs, nowcasts
from rainfront.storage.domains import StoredDomain
from rainfront.storage.jobs import Job
from rainfront.storage.nowcasts import Order
from workers.backend import Backend
from workers.child import Child
from workers.forecasting import forecast_packed

FORECAST_TIMEOUT_S = 120


def run(backend: Backend, child: Child, stored: StoredDomain, job: Job) -> None:
    order = Order.from_stored(job.payload)
    packed_frames = backend.recall_frames(stored, order.inputs)
    ran, chunks = child.call(
        forecast_packed, stored.domain, order, packed_frames, timeout_s=FORECAST_TIMEOUT_S
    )
    with backend.database.write() as connection:
        nowcast_id = nowcasts.save(connection, stored.id, order, ran, chunks)
        jobs.finish(connection, job, {"nowcast_id": nowcast_id})
