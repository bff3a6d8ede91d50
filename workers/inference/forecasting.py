"""From packed frames to a packed nowcast. Runs in a child process; only small bytes cross over."""

import numpy as np

from models.catalog import FALLBACK
from models.run import make_forecast
from rainfront.domain import Domain
from rainfront.storage.frames import PackedFrames, unpack_frames
from rainfront.storage.nowcasts import Order, Provenance
from rainfront.storage.packing import Chunk, pack_chunks


def forecast_packed(
    domain: Domain, order: Order, packed_frames: PackedFrames, model: str
) -> tuple[Provenance, list[Chunk]]:
    past = unpack_frames(domain, domain.history_times(order.issue_time), packed_frames)
    if past.nothing_known():
        # A command refuses this. Here a correction has withdrawn the rain, and the nowcast that
        # showed it must not stay the latest.
        unknown = np.broadcast_to(np.float32(np.nan), (order.lead_steps, *domain.grid.shape))
        ran = Provenance(FALLBACK.name, "cpu", None, "nothing is known", past.observed_by)
        return ran, pack_chunks(unknown)
    made = make_forecast(model, past, order.lead_steps)
    ran = Provenance(made.model, made.device, made.weights, made.fallback_reason, past.observed_by)
    return ran, pack_chunks(made.frames.rates_mm_h, made.chances)
