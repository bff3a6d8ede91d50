"""A stored nowcast as it stands now: whether it is stale, and what a cache may do with it."""

import time
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Annotated, Any

from fastapi import Depends, Path, Response
from pydantic import BaseModel
from sqlalchemy import Connection

from app.api.dependencies import TheBackend, TheDomain, domain_path
from app.api.replies import NO_CACHE
from app.api.schemas.nowcasts import NowcastHeading, NowcastReply
from rainfront.chances import RATES_MM_H, TOTALS_MM, Chances
from rainfront.clock import Clock
from rainfront.errors import InputError, NotFoundError
from rainfront.frames import Forecast
from rainfront.storage import nowcasts
from rainfront.storage.domains import StoredDomain, read_clock
from rainfront.storage.nowcasts import Nowcast, Window
from rainfront.storage.packing import unpack_chances
from rainfront.times import MINUTE_S
from workers.backend import Backend

NOWCAST_ID = r"^[0-9a-f]{32}$"


@dataclass(frozen=True)
class Served:
    stored: StoredDomain
    nowcast: Nowcast
    now: float | None

    @property
    def stale_after(self) -> float:
        return self.nowcast.issue_time + self.stored.domain.stale_after_min * MINUTE_S

    @property
    def stale(self) -> bool:
        return self.now is None or self.now > self.stale_after

    @property
    def leads_min(self) -> range:
        step_min = self.stored.domain.step_min
        return range(step_min, self.nowcast.lead_steps * step_min + 1, step_min)

    @property
    def cache_headers(self) -> dict[str, str]:
        """Turning stale changes the ETag, so that a 304 cannot hide a dead feed."""
        etag = f'W/"{self.nowcast.id}-{"stale" if self.stale else "current"}"'
        return {"ETag": etag, **NO_CACHE}

    def lead_step(self, lead_min: str) -> int:
        """The step, from 1, that a lead in a request names."""
        leads = self.leads_min
        steps = {str(lead): step for step, lead in enumerate(leads, 1)}
        if lead_min not in steps:
            raise InputError(
                f"no lead {lead_min[:20]!r}; there is one every {leads[0]} min up to {leads[-1]}"
            )
        return steps[lead_min]

    def heading(self) -> dict[str, Any]:
        nowcast, domain = self.nowcast, self.stored.domain
        return {
            "id": nowcast.id,
            "domain": domain.name,
            "issue_time": nowcast.issue_time,
            "model": nowcast.model,
            "fallback_reason": nowcast.fallback_reason,
            "stale": self.stale,
            "stale_after": self.stale_after,
            "replay": domain.replay,
            "synthetic": domain.synthetic,
        }

    def json_heading(self) -> dict[str, Any]:
        return NowcastHeading(**self.heading()).model_dump()

    def file_tags(self) -> dict[str, str]:
        """The heading as text, less what does not apply."""
        return {
            name: str(value).lower() if isinstance(value, bool) else value
            for name, value in self.json_heading().items()
            if value is not None
        }

    def describe(self) -> NowcastReply:
        domain, path = self.stored.domain, nowcast_path(self.stored, self.nowcast.id)
        links = {
            "self": path,
            "grid": f"{path}/grid.nc",
            "contours": f"{path}/contours.geojson?lead={self.leads_min[0]}",
            "point": f"{path}/point?lat={{lat}}&lon={{lon}}",
            "points": f"{path}/points",
            "area": f"{path}/area",
            "total": f"{path}/total.nc",
            "tiles": f"{path}/tiles/{{lead}}/{{z}}/{{x}}/{{y}}.png",
            "geotiff": f"{path}/grid.tif",
        }
        has_chances = self.nowcast.has_chances
        facts = {
            "domain_version": domain.version,
            "step_min": domain.step_min,
            "leads_min": list(self.leads_min),
            "input_frames": [ref._asdict() for ref in self.nowcast.inputs],
            "rate_thresholds_mm_h": RATES_MM_H if has_chances else (),
            "total_thresholds_mm": TOTALS_MM if has_chances else (),
            "probability_hours": range(1, self.leads_min[-1] // 60 + 1) if has_chances else (),
            "links": links,
        }
        return NowcastReply.model_validate(vars(self.nowcast) | self.heading() | facts)

    def load(
        self, backend: Backend, steps: Sequence[int] | None = None, window: Window | None = None
    ) -> Forecast:
        with backend.database.read() as connection:
            chunks = nowcasts.load_chunks(connection, self.nowcast.id, window)
        return nowcasts.unpack_forecast(self.stored.domain, self.nowcast, chunks, steps, window)

    def load_chances(
        self, backend: Backend, steps: Sequence[int], window: Window | None = None
    ) -> Chances | None:
        """The probabilities alone: those of every hour, and of some steps, which may be none."""
        grid = self.stored.domain.grid
        window = window or (slice(0, grid.rows), slice(0, grid.columns))
        with backend.database.read() as connection:
            packed = nowcasts.load_chances(connection, self.nowcast.id, window)
        return unpack_chances(packed, grid, [step - 1 for step in steps], *window)

    def json_reply(self, body: BaseModel, media_type: str = "application/json") -> Response:
        return Response(body.model_dump_json(), headers=self.cache_headers, media_type=media_type)


def nowcast_path(stored: StoredDomain, nowcast_id: str) -> str:
    return f"{domain_path(stored)}/nowcasts/{nowcast_id}"


def find_latest(connection: Connection, stored: StoredDomain, clock: Clock) -> Served | None:
    wall_time = time.time()
    now = clock.now(wall_time)
    if now is None:
        return None
    nowcast = nowcasts.latest(connection, stored.id, clock.newest_tick(wall_time))
    return Served(stored, nowcast, now) if nowcast else None


def find_served(
    backend: TheBackend,
    stored: TheDomain,
    nowcast: Annotated[str, Path(description="An id, or `latest`", examples=["latest"])],
) -> Served:
    with backend.database.read() as connection:
        clock = read_clock(connection, stored)
        if nowcast == "latest":
            if served := find_latest(connection, stored, clock):
                return served
            raise NotFoundError(f"domain {stored.domain.name} has no nowcast yet")
        if nowcast.isalnum() and (found := nowcasts.get(connection, stored.id, nowcast)):
            return Served(stored, found, clock.now(time.time()))
        raise NotFoundError(
            f"domain {stored.domain.name} has no nowcast {nowcast[:40]!r}; nowcasts are deleted "
            f"after {stored.domain.retention.nowcast_days:g} days, and one from before a change "
            "of grid is not served"
        )


TheNowcast = Annotated[Served, Depends(find_served)]
