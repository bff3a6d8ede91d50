"""Nowcasts for past times, each made only from what had been observed by then."""

from collections import Counter
from collections.abc import Callable, Iterable, Iterator

import numpy as np

from models.catalog import FALLBACK
from models.run import make_forecast
from rainfront.archive.frames import ArchiveFrames
from rainfront.frames import Forecast
from rainfront.times import MINUTE_S, Time


def hindcasts(
    model: str,
    observed: ArchiveFrames,
    issue_times: Iterable[Time],
    lead_steps: int,
    tell: Callable[[str], None],
) -> Iterator[Forecast]:
    """A forecast for each issue time that has an observation behind it, of which one must."""
    forecast = None
    reasons: Counter[str | None] = Counter()
    for issue_time in issue_times:
        past = observed.past(issue_time)
        if not past.nothing_known():
            yield (forecast := make_forecast(model, past, lead_steps))
            reasons[forecast.fallback_reason] += 1
    if forecast is None:
        raise observed.nothing_observed()
    for reason, count in reasons.items():
        if reason:
            tell(f"{FALLBACK.name} made {count:,} of the forecasts, since {reason}")


def regular_issue_times(observed: ArchiveFrames, every_min: int) -> list[Time]:
    """Issue times on the clock, wherever an observation ends in the step before them."""
    domain, every_s, times = observed.domain, every_min * MINUTE_S, observed.times
    following = times + (domain.offset_s - times) % every_s
    due = np.unique(following[(following - times < domain.step_s) & (following <= times[-1])])
    return sorted({observed.issue_time_for(time) for time in due.tolist()})
