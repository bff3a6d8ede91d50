"""The life of an alert. It rises at once, and falls only after a spell of known, low rain."""

import uuid
from dataclasses import dataclass
from typing import Any, Literal, NamedTuple, TypeAlias

from pydantic import BaseModel, ConfigDict

from rainfront.domain import Domain
from rainfront.times import MINUTE_S, Time
from rainfront.watches.definitions import Watch
from rainfront.watches.rules import HOLD_SHARE, SEVERITIES, Finding, Rule, Severity

Change: TypeAlias = Literal["raised", "updated", "acknowledged", "ended", "withdrawn"]
Basis: TypeAlias = Literal["forecast", "observed", "gauges"]
Status: TypeAlias = Literal["Actual", "Test", "Exercise"]

# Smaller moves of the total and the onset are no news.
_NEWS_SHARE = 0.25
_NEWS_S = 15 * MINUTE_S
_ALWAYS_NEWS = ("severity", "watch_name", "place", "rule", "status", "sender")


class Alert(BaseModel):
    """As last published, but for why it is blind and the last two fields. Stored as JSON."""

    model_config = ConfigDict(frozen=True)

    id: str
    version: int
    change: Change
    time: Time
    raised_time: Time
    status: Status
    sender: str
    watch_id: str
    watch_name: str
    place: str
    rule: Rule
    severity: Severity
    threshold_mm: float
    escalated_version: int  # that which last raised the severity
    basis: Basis
    gauge: str | None
    total_mm: float
    onset_time: Time
    peak_time: Time
    peak_mm_h: float
    nowcast_id: str | None
    issue_time: Time | None
    blind_reason: str | None
    acknowledged: bool = False
    acknowledged_by: str | None = None

    witnesses: tuple[str, ...] = ()  # gauges that bore it out, and have not since been seen low
    # For the severities up to its own, since when the rain has been too low to hold them.
    low_since: dict[Severity, Time] = {}

    @property
    def standing(self) -> bool:
        return self.change not in ("ended", "withdrawn")

    def published(self, change: Change, now: Time, **changes: Any) -> "Alert":
        changes |= {"version": self.version + 1, "change": change, "time": max(now, self.time)}
        return self.model_copy(update=changes)


@dataclass(frozen=True)
class Occasion:
    """One evaluation of a domain's watches: of a nowcast, or of the gauges alone."""

    now: Time
    status: Status
    sender: str
    hold_s: float
    nowcast_id: str | None = None
    issue_time: Time | None = None
    follows_gap: bool = False  # the nowcast before it had gone stale


class Evidence(NamedTuple):
    """What is known about one rule."""

    watch: Watch
    rule: Rule
    on_grid: Finding | None
    at_gauges: Finding | None
    blind_reason: str | None
    unsure_gauges: frozenset[str] = frozenset()  # silent, or with gaps in the window

    @property
    def strongest(self) -> Finding | None:
        if self.on_grid and self.at_gauges:
            return max(self.at_gauges, self.on_grid, key=lambda finding: finding.total_mm)
        return self.on_grid or self.at_gauges


def status_of(domain: Domain) -> Status:
    return "Exercise" if domain.replay or domain.synthetic else domain.alerts.cap_status


def advance(alert: Alert | None, evidence: Evidence, occasion: Occasion) -> Alert | None:
    """The rule's alert after the evidence. It has a new version if there is news."""
    found = evidence.strongest
    reached = found and evidence.rule.severity_of(found.total_mm)
    if alert is None:
        return _raised(evidence, found, reached, occasion) if found and reached else None
    alert = _with_witnesses(alert, evidence)
    reason = blind_reason(alert, evidence) if occasion.nowcast_id else alert.blind_reason
    news = _labels(evidence, occasion) | {"blind_reason": reason}
    if found and reached and _rank(reached) > _rank(alert.severity):
        news |= _figures(alert, evidence.rule, found, reached, occasion) | {"low_since": {}}
        news |= {"acknowledged": False, "acknowledged_by": None}
        return alert.published("updated", occasion.now, **news, escalated_version=alert.version + 1)

    held = found and evidence.rule.severity_of(found.total_mm, HOLD_SHARE)
    alert = _with_low_spells(alert, evidence.rule, held, reason, occasion)
    kept = _kept_severity(alert, evidence.rule, occasion)
    if found and kept is None:
        news |= {"total_mm": found.total_mm, **_source(found, occasion)}
        return alert.published("ended", occasion.now, **news)
    # Rain that is too low for any severity is about to end the alert, and does not lower it first.
    lowered = held is not None and kept != alert.severity
    # What is only partly known may add to an alert's figures, but takes nothing from them.
    whole = occasion.nowcast_id and not reason and _rank(held) >= _rank(alert.severity)
    if found and kept and held and (lowered or whole or found.total_mm > alert.total_mm):
        news |= _figures(alert, evidence.rule, found, kept, occasion)
    if _is_news(alert, news):
        return alert.published("updated", occasion.now, **news)
    return _noting(alert, "blind_reason", reason)


def blinded(alert: Alert, reason: str, now: Time) -> Alert:
    return alert.published("updated", now, blind_reason=reason, low_since={})


def blind_reason(alert: Alert | None, evidence: Evidence) -> str | None:
    """A gauge that saw the rain must itself see it end: the grid fills in for a drowned gauge."""
    lost = sorted(evidence.unsure_gauges.intersection(alert.witnesses)) if alert else []
    if evidence.blind_reason or not lost:
        return evidence.blind_reason
    return f"Gauge {lost[0]}, which measured the rain, is silent or has gaps."


def _rank(severity: Severity | None) -> int:
    return SEVERITIES.index(severity) if severity else -1


def _raised(evidence: Evidence, found: Finding, severity: Severity, occasion: Occasion) -> Alert:
    return Alert(
        id=uuid.uuid4().hex,
        version=1,
        escalated_version=1,
        change="raised",
        time=occasion.now,
        raised_time=occasion.now,
        watch_id=evidence.watch.id,
        blind_reason=evidence.blind_reason,
        witnesses=evidence.at_gauges.gauges if evidence.at_gauges else (),
        **_labels(evidence, occasion),
        **_figures(None, evidence.rule, found, severity, occasion),
    )


def _labels(evidence: Evidence, occasion: Occasion) -> dict[str, Any]:
    """What an operator may have changed since the alert was raised."""
    watch, sent = evidence.watch, {"status": occasion.status, "sender": occasion.sender}
    return {"watch_name": watch.name, "place": watch.place, "rule": evidence.rule, **sent}


def _source(found: Finding, occasion: Occasion) -> dict[str, Any]:
    return {
        "gauge": found.gauges[0] if found.gauges else None,
        "nowcast_id": occasion.nowcast_id,
        "issue_time": occasion.issue_time,
    }


def _figures(
    alert: Alert | None, rule: Rule, found: Finding, severity: Severity, occasion: Occasion
) -> dict[str, Any]:
    threshold_mm = rule.thresholds_mm.get(severity, rule.lowest_mm)
    has_fallen = found.observed_mm >= min(threshold_mm, found.total_mm)
    onset_time = found.onset_time
    if alert and (onset_time is None or max(alert.onset_time, onset_time) <= occasion.now):
        onset_time = min(alert.onset_time, onset_time or alert.onset_time)
    return {
        "severity": severity,
        "threshold_mm": threshold_mm,
        "basis": "gauges" if found.gauges else "observed" if has_fallen else "forecast",
        "total_mm": found.total_mm,
        "onset_time": onset_time,
        "peak_time": found.peak_time,
        "peak_mm_h": found.peak_mm_h,
        **_source(found, occasion),
    }


def _noting(alert: Alert, name: str, value: object) -> Alert:
    """With no new version, and the same object if nothing changes."""
    return alert if getattr(alert, name) == value else alert.model_copy(update={name: value})


def _with_witnesses(alert: Alert, evidence: Evidence) -> Alert:
    wet = evidence.at_gauges.gauges if evidence.at_gauges else ()
    witnesses = tuple(sorted({*wet, *evidence.unsure_gauges.intersection(alert.witnesses)}))
    return _noting(alert, "witnesses", witnesses)


def _severities_up_to(alert: Alert, rule: Rule) -> list[Severity]:
    """Highest first. An edited rule may have lost the alert's own."""
    lower = (each for each in reversed(rule.thresholds_mm) if _rank(each) < _rank(alert.severity))
    return [alert.severity, *lower]


def _with_low_spells(
    alert: Alert, rule: Rule, held: Severity | None, reason: str | None, occasion: Occasion
) -> Alert:
    """Only nowcasts start a spell, since the gauges alone are half of the evidence."""
    before = {} if occasion.follows_gap else alert.low_since
    low_since = {
        severity: since
        for severity in _severities_up_to(alert, rule)
        if not reason and _rank(severity) > _rank(held)
        if (since := before.get(severity, occasion.issue_time)) is not None
    }
    return _noting(alert, "low_since", low_since)


def _kept_severity(alert: Alert, rule: Rule, occasion: Occasion) -> Severity | None:
    """The highest that the rain has not been too low for during the whole hold."""
    if (time := occasion.issue_time) is None:
        return alert.severity
    for severity in _severities_up_to(alert, rule):
        if time - alert.low_since.get(severity, time) < occasion.hold_s:
            return severity
    return None


def _is_news(alert: Alert, news: dict[str, Any]) -> bool:
    def now(name: str) -> Any:
        return news.get(name, getattr(alert, name))

    moved_mm = abs(now("total_mm") - alert.total_mm)
    return (
        any(now(name) != getattr(alert, name) for name in _ALWAYS_NEWS)
        or (now("blind_reason") is None) != (alert.blind_reason is None)
        or (alert.basis == "forecast" and now("basis") != "forecast")
        or moved_mm >= _NEWS_SHARE * max(alert.total_mm, alert.threshold_mm)
        or abs(now("onset_time") - alert.onset_time) >= _NEWS_S
    )
