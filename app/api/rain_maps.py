"""One layer over one period, from a nowcast, from observed frames or from both."""

import hashlib
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Annotated, Self

from fastapi import Query

from app.api.replies import NO_CACHE
from app.api.served import Served
from rainfront.arrays import Floats
from rainfront.chances import TOTALS_MM
from rainfront.errors import InputError, NotFoundError, TooLargeError
from rainfront.frames import MAX_RATE_MM_H
from rainfront.products.layers import LAYERS, Field, LayerName, RainLayer, RunningTotal
from rainfront.storage import frames, nowcasts
from rainfront.storage.domains import StoredDomain
from rainfront.storage.frames import StoredFrame
from rainfront.storage.nowcasts import Window
from rainfront.storage.packing import CHUNK_CELLS, unpack_chunks, unpack_frame
from rainfront.times import HOUR_S, MINUTE_S, Time, format_time
from workers.backend import Backend

MAX_TOTAL_MIN = 72 * 60
# Observed frames times their cells: a day of 5-minute frames of 2200 x 1900 fits.
MAX_SUMMED_CELLS = 1_500_000_000

Minutes = Annotated[
    int | None,
    Query(ge=1, le=MAX_TOTAL_MIN, description="The length of a `total`; a multiple of the step"),
]
Threshold = Annotated[
    float | None,
    Query(ge=TOTALS_MM[0], le=MAX_RATE_MM_H, description="Of a probability, in mm/h or mm"),
]


@dataclass(frozen=True)
class RainMap:
    stored: StoredDomain
    layer: LayerName
    start: Time
    end: Time
    observed: Sequence[StoredFrame]  # those of its steps that exist
    served: Served | None = None
    threshold: float | None = None

    @classmethod
    def of_frames(
        cls,
        backend: Backend,
        stored: StoredDomain,
        layer: RainLayer,
        end: Time,
        minutes: int | None,
    ) -> Self:
        start = end - _length_s(stored, layer, minutes, total_s=HOUR_S)
        observed = _frames_at_steps(backend, stored, start, end)
        if not observed or observed[0].time != end:
            raise NotFoundError(f"domain {stored.domain.name} has no frame at {format_time(end)}")
        return cls(stored, layer, start, end, observed)

    @classmethod
    def of_nowcast(
        cls,
        backend: Backend,
        served: Served,
        layer: LayerName,
        step: int,
        minutes: int | None,
        threshold: float | None,
    ) -> Self:
        """A total that starts before the issue time takes that part from the observed frames."""
        stored, issue_time = served.stored, served.nowcast.issue_time
        lead_s = step * stored.domain.step_s
        if bool(LAYERS[layer].thresholds) != (threshold is not None):
            raise InputError("`threshold` is needed for the probability layers, and only for them")
        if layer == "total-probability" and lead_s % HOUR_S:
            raise InputError("total-probability is of whole hours, so the lead is 60, 120, ...")
        end = issue_time + lead_s
        start = end - _length_s(stored, layer, minutes, total_s=lead_s)
        observed = _frames_at_steps(backend, stored, start, min(end, issue_time))
        return cls(stored, layer, start, end, observed, served, threshold)

    @cached_property
    def identity(self) -> tuple[object, ...]:
        """Maps with the same identity have the same values."""
        nowcast_id = self.served and self.served.nowcast.id
        return nowcast_id, self.layer, self.start, self.end, self.threshold, self._frames_digest

    @property
    def cache_headers(self) -> dict[str, str]:
        """The ETag also changes when an observed frame is revised, or a missing one arrives."""
        if self.served is None:
            return {"ETag": f'W/"{self._frames_digest}"', **NO_CACHE}
        etag = self.served.cache_headers["ETag"]
        if self._observed_steps:
            etag = f'{etag[:-1]}-{self._frames_digest}"'
        return {**self.served.cache_headers, "ETag": etag}

    @property
    def is_final(self) -> bool:
        return sum(frame.settled for frame in self.observed) == self._observed_steps

    @property
    def whole_grid(self) -> Window:
        rows, columns = self.stored.domain.grid.shape
        return slice(0, rows), slice(0, columns)

    def load(self, backend: Backend, window: Window) -> Field:
        if self.served and self.threshold:
            return Field(self._chances(backend, self.served, self.threshold, window))
        if self.layer == "total":
            return self._total(backend, window)
        if self.served:
            return Field(_rates(backend, self.served, self._forecast_steps, window)[0])
        return Field(self._frame(backend, self.observed[0], window))

    def _total(self, backend: Backend, window: Window) -> Field:
        (rows, columns), domain = window, self.stored.domain
        total = RunningTotal((rows.stop - rows.start, columns.stop - columns.start))
        for frame in self.observed:
            total.add(self._frame(backend, frame, window))
        if self.served and self._forecast_steps:
            # In strips, because all leads of a composite would take hundreds of MB.
            for top in range(rows.start, rows.stop, CHUNK_CELLS):
                strip = slice(top, min(top + CHUNK_CELLS, rows.stop))
                for rates_mm_h in _rates(
                    backend, self.served, self._forecast_steps, (strip, columns)
                ):
                    total.add(rates_mm_h, slice(top - rows.start, strip.stop - rows.start))
        return total.over((self.end - self.start) // domain.step_s, domain.step_min)

    def _frame(self, backend: Backend, frame: StoredFrame, window: Window) -> Floats:
        with backend.database.read() as connection:
            packed = frames.load_packed(connection, self.stored.id, [frame.ref])[frame.ref]
        return unpack_frame(packed, window)

    def _chances(
        self, backend: Backend, served: Served, threshold: float, window: Window
    ) -> Floats:
        of_rate = self.layer == "rate-probability"
        chances = served.load_chances(backend, self._forecast_steps if of_rate else [], window)
        if chances is None:
            raise NotFoundError(f"nowcast {served.nowcast.id} has no probabilities")
        hour = (self.start - self._seam) // HOUR_S
        on_mesh = chances.of_rate(threshold)[0] if of_rate else chances.of_total(threshold)[hour]
        return chances.spread(on_mesh, self.stored.domain.grid.crop(*window))

    @property
    def _seam(self) -> Time:
        """Rain up to this time is observed, and after it forecast."""
        return self.served.nowcast.issue_time if self.served else self.end

    @property
    def _observed_steps(self) -> int:
        return max(0, min(self._seam, self.end) - self.start) // self.stored.domain.step_s

    @property
    def _forecast_steps(self) -> range:
        first, last = (
            (t - self._seam) // self.stored.domain.step_s for t in (self.start, self.end)
        )
        return range(max(first, 0) + 1, last + 1)

    @cached_property
    def _frames_digest(self) -> str:
        digests = [self.stored.domain.version, *(frame.digest for frame in self.observed)]
        return hashlib.sha256("".join(digests).encode()).hexdigest()[:32]


def load_maps(backend: Backend, maps: Sequence[RainMap], window: Window) -> list[Field]:
    """Maps of one layer. A nowcast's leads are packed together, so its rates are read at once."""
    if (served := maps[0].served) and maps[0].layer == "rate":
        steps = [step for each in maps for step in each._forecast_steps]
        return [Field(rates_mm_h) for rates_mm_h in _rates(backend, served, steps, window)]
    return [each.load(backend, window) for each in maps]


def _rates(backend: Backend, served: Served, steps: Sequence[int], window: Window) -> Floats:
    """`Served.load` would unpack the probabilities too."""
    with backend.database.read() as connection:
        chunks = nowcasts.load_chunks(connection, served.nowcast.id, window)
    return unpack_chunks(chunks, [step - 1 for step in steps], *window)


def check_work(maps: Sequence[RainMap]) -> None:
    grid = maps[0].stored.domain.grid
    count = sum(len(each.observed) for each in maps)
    if count > (most := MAX_SUMMED_CELLS // (grid.rows * grid.columns)):
        raise TooLargeError(
            f"this would add up {count} observed frames; on a grid of {grid.rows} x "
            f"{grid.columns} the limit is {most}"
        )


def _length_s(stored: StoredDomain, layer: LayerName, minutes: int | None, total_s: int) -> int:
    """`total_s` is a total's length where `minutes` is left out."""
    step_min = stored.domain.step_min
    if minutes is None:
        return {"total": total_s, "total-probability": HOUR_S}.get(layer, stored.domain.step_s)
    if layer != "total":
        raise InputError("`minutes` is only for layer=total")
    if minutes % step_min:
        raise InputError(f"`minutes` must be a multiple of the step, which is {step_min} min")
    return minutes * MINUTE_S


def _frames_at_steps(
    backend: Backend, stored: StoredDomain, start: Time, end: Time
) -> list[StoredFrame]:
    """Newest first. With a cadence under the step, frames overlap, and only these may be added."""
    if start >= end:
        return []
    step_s = stored.domain.step_s
    with backend.database.read() as connection:
        found = frames.between(connection, stored.id, start + step_s, end)
    return [frame for frame in found if (end - frame.time) % step_s == 0]
