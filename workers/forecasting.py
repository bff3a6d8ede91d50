"""From packed frames to a packed nowcast. Runs in a child process; only small bytes cross over."""

from models.run import make_forecast
from rainfront.domain import Domain
from rainfront.storage.frames import PackedFrames, unpack_frames
from rainfront.storage.nowcasts import Order, Provenance
from rainfront.storage.packing import Chunk, pack_chunks


def forecast_packed(
    domain: Domain, order: Order, packed_frames: PackedFrames
) -> tuple[Provenance, list[Chunk]]:
    past = unpack_frames(domain, domain.history_times(order.issue_time), packed_frames)
    made = make_forecast(order.requested_model, past, order.lead_steps)
    ran = Provenance(made.model, made.device, made.weights, made.fallback_reason, past.observed_by)
    return ran, pack_chunks(made.frames.rates_mm_h)
