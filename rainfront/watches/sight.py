"""What each watch saw in the last nowcast, and whether that still holds."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import NamedTuple

from rainfront.domain import Domain
from rainfront.times import MINUTE_S, Time, format_time
from rainfront.watches.definitions import Watch
from rainfront.watches.rules import Finding

NOT_EVALUATED = "No nowcast has evaluated it yet."


class Sight(NamedTuple):
    """Of one rule."""

    total_mm: float | None
    known_fraction: float
    blind_reason: str | None


@dataclass(frozen=True)
class Board:
    """The newest nowcast that has evaluated a domain's watches, if any has."""

    issue_time: Time | None = None
    job_id: int = 0
    # By the digest of the watch, so that one which has been edited since has none.
    sights: Mapping[str, list[Sight]] | None = None

    def sights_of(self, digest: str, rules: int, stale_reason: str | None) -> list[Sight]:
        seen = None if stale_reason else (self.sights or {}).get(digest)
        return seen or [Sight(None, 0, stale_reason or NOT_EVALUATED)] * rules


def why_stale(domain: Domain, issue_time: Time | None, now: float | None) -> str | None:
    if issue_time is None or now is None:
        return NOT_EVALUATED
    if now > issue_time + domain.stale_after_min * MINUTE_S:
        return f"Its last nowcast, of {format_time(issue_time)}, is stale."
    return None


def why_unsure(watch: Watch, on_grid: Finding | None, unsure_gauges: frozenset[str]) -> str | None:
    """Why a low total would be no all clear."""
    if on_grid is None:
        return "It lies outside the domain, or could not be evaluated; the log has the cause."
    if on_grid.known_fraction < watch.min_known_fraction:
        return f"Only {on_grid.known_fraction:.1%} of the rain in its window is known."
    if watch.gauges and unsure_gauges:
        return f"Gauge {min(unsure_gauges)} is silent or has gaps."
    return None
