"""The jobs that evaluate watches: on a nowcast, or on the gauges alone."""

import logging

from sqlalchemy import Connection

from rainfront.clock import SKEW_S
from rainfront.domain import Domain
from rainfront.storage import alerts, jobs, nowcasts, watches
from rainfront.storage.database import Database
from rainfront.storage.domains import StoredDomain, newest_tick
from rainfront.storage.jobs import Job
from rainfront.storage.nowcasts import Nowcast
from rainfront.times import MINUTE_S
from rainfront.watches.alerts import (
    Alert,
    Evidence,
    Occasion,
    advance,
    blind_reason,
    blinded,
    status_of,
)
from rainfront.watches.definitions import DrawnWatch, Watch
from rainfront.watches.rules import Finding
from rainfront.watches.sight import NOT_EVALUATED, Board, Sight, why_stale, why_unsure
from rainfront.watches.survey import RuleKey, Survey
from workers.watches.reading import AtGauges, at_gauges, on_grid, survey_of

logger = logging.getLogger(__name__)


def evaluate_nowcast(
    database: Database, stored: StoredDomain, job: Job, nowcast: Nowcast, now: float
) -> None:
    domain = stored.domain
    with database.read() as connection:
        board = Board(nowcast.issue_time, nowcasts.job_of(connection, nowcast.id))
        wanted = _is_newest(connection, stored, board)
    # A late nowcast may still raise alerts, for as long as it forecasts anything.
    if not wanted or now > nowcast.issue_time + domain.horizon_min * MINUTE_S:
        _pass_over(database, job)
        return
    survey = survey_of(database, stored)
    gridded = on_grid(database, stored, survey, nowcast.issue_time, nowcast)
    gauged = at_gauges(database, stored, survey, _gauge_time(domain, now))
    stale_reason = why_stale(domain, nowcast.issue_time, now)
    with database.write() as connection:
        watches.lock(connection, stored)
        if not _is_newest(connection, stored, board):
            jobs.finish(connection, job, {"alert_changes": 0})
            return
        before = watches.read_board(connection, stored, sights=False).issue_time
        gap = why_stale(domain, before, nowcast.issue_time) is not None
        ledger = _Ledger(connection, stored, _occasion(domain, now, nowcast, follows_gap=gap))
        sights: dict[str, list[Sight]] = {}
        for drawn in _unedited(connection, stored, survey):
            try:
                sights[drawn.digest] = _weigh(ledger, drawn.watch, gridded, gauged, stale_reason)
            except Exception:
                logger.exception("watch %s could not be evaluated, and is blind", drawn.watch.id)
        ledger.blind_the_rest()
        watches.save_board(connection, stored, Board(board.issue_time, board.job_id, sights))
        ledger.close(job)


def _weigh(
    ledger: "_Ledger",
    watch: Watch,
    gridded: dict[RuleKey, Finding],
    gauged: AtGauges,
    stale_reason: str | None,
) -> list[Sight]:
    sights = []
    for rule in watch.rules:
        key = watch.id, rule.id
        found, unsure = gridded.get(key), gauged.unsure.get(key, frozenset())
        reason = stale_reason or why_unsure(watch, found, unsure)
        evidence = Evidence(watch, rule, found, gauged.findings.get(key), reason, unsure)
        sights.append(_sight(ledger.weigh(evidence), evidence))
    return sights


def evaluate_gauges(database: Database, stored: StoredDomain, job: Job, now: float) -> None:
    survey = survey_of(database, stored)
    gauged = at_gauges(database, stored, survey, _gauge_time(stored.domain, now))
    if not gauged.findings:
        _pass_over(database, job)
        return
    with database.write() as connection:
        watches.lock(connection, stored)
        board = watches.read_board(connection, stored)
        stale_reason = why_stale(stored.domain, board.issue_time, now)
        ledger = _Ledger(connection, stored, _occasion(stored.domain, now))
        for drawn in _unedited(connection, stored, survey):
            sights = board.sights_of(drawn.digest, len(drawn.watch.rules), stale_reason)
            for rule, sight in zip(drawn.watch.rules, sights, strict=True):
                key = drawn.watch.id, rule.id
                if found := gauged.findings.get(key):
                    unsure = gauged.unsure.get(key, frozenset())
                    ledger.weigh(
                        Evidence(drawn.watch, rule, None, found, sight.blind_reason, unsure)
                    )
        ledger.close(job)


def _pass_over(database: Database, job: Job) -> None:
    with database.write() as connection:
        jobs.finish(connection, job, {"alert_changes": 0})


def _gauge_time(domain: Domain, now: float) -> float:
    return now if domain.replay else now + SKEW_S


def _is_newest(connection: Connection, stored: StoredDomain, new: Board) -> bool:
    """Nowcasts may finish out of order, and a replay's clock may have been set back."""
    old = watches.read_board(connection, stored, sights=False)
    if old.issue_time is None or (new.issue_time, new.job_id) >= (old.issue_time, old.job_id):
        return True
    return old.issue_time > newest_tick(connection, stored)


def _unedited(connection: Connection, stored: StoredDomain, survey: Survey) -> list[DrawnWatch]:
    """An edit that came during the evaluation has ordered its own."""
    digests = watches.digests(connection, stored)
    return [each for each in survey.drawn if each.digest in digests]


def _occasion(
    domain: Domain, now: float, nowcast: Nowcast | None = None, *, follows_gap: bool = False
) -> Occasion:
    settings = domain.alerts
    made_by, issued = (nowcast.id, nowcast.issue_time) if nowcast else (None, None)
    hold_s = settings.hold_min * MINUTE_S
    return Occasion(
        int(now), status_of(domain), settings.cap_sender, hold_s, made_by, issued, follows_gap
    )


def _sight(alert: Alert | None, evidence: Evidence) -> Sight:
    found, known = evidence.strongest, evidence.on_grid.known_fraction if evidence.on_grid else 0
    total_mm = found.total_mm if found and (known or found.total_mm) else None
    return Sight(total_mm, known, blind_reason(alert, evidence))


class _Ledger:
    """The standing alerts of a domain, within one transaction."""

    def __init__(self, connection: Connection, stored: StoredDomain, occasion: Occasion) -> None:
        self._sql, self._name, self._occasion = connection, stored.domain.name, occasion
        self._standing: dict[RuleKey, Alert] = {}
        self._published: list[Alert] = []
        self._silent: list[Alert] = []
        for alert in alerts.standing(connection, self._name):
            # Replayed rain must never turn into a real alert, nor end one.
            if (alert.status == "Exercise") != (occasion.status == "Exercise"):
                self._published.append(alert.published("withdrawn", occasion.now))
            else:
                self._standing[alert.watch_id, alert.rule.id] = alert

    def weigh(self, evidence: Evidence) -> Alert | None:
        key = evidence.watch.id, evidence.rule.id
        new = advance(self._standing.get(key), evidence, self._occasion)
        old = self._standing.pop(key, None)
        if new is not None and new is not old:
            is_news = old is None or new.version > old.version
            (self._published if is_news else self._silent).append(new)
        return new

    def blind_the_rest(self) -> None:
        """Those that have not been weighed."""
        sighted = (alert for alert in self._standing.values() if not alert.blind_reason)
        self._published += [blinded(each, NOT_EVALUATED, self._occasion.now) for each in sighted]

    def close(self, job: Job) -> None:
        alerts.save(self._sql, self._name, self._published, self._silent)
        jobs.finish(self._sql, job, {"alert_changes": len(self._published)})
