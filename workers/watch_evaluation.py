"""The jobs that evaluate watches: on a nowcast, on the gauges alone, and in hindsight."""

import time
from collections.abc import Iterator

from sqlalchemy import Connection

from rainfront.clock import SKEW_S
from rainfront.domain import Domain
from rainfront.storage import alerts, jobs, watch_truth, watches
from rainfront.storage.database import Database
from rainfront.storage.domains import StoredDomain, read_clock
from rainfront.storage.jobs import Job
from rainfront.storage.nowcasts import Nowcast
from rainfront.times import MINUTE_S, Time
from rainfront.watches.alerts import (
    Alert,
    Evidence,
    Occasion,
    advance,
    blind_reason,
    status_of,
)
from rainfront.watches.definitions import DrawnWatch
from rainfront.watches.rules import Finding
from rainfront.watches.scoring import Spell, extended
from rainfront.watches.sight import Board, Sight, why_stale, why_unsure
from rainfront.watches.survey import RuleKey, Survey
from workers.watch_reading import at_gauges, on_grid, survey_of

_STEPS_PER_JOB = 30


def evaluate_nowcast(
    database: Database, stored: StoredDomain, job: Job, nowcast: Nowcast, now: float
) -> None:
    domain = stored.domain
    with database.read() as connection:
        board = Board(nowcast.issue_time, watches.job_of(connection, nowcast.id))
        wanted = _is_newest(connection, stored, board)
    # A late nowcast may still raise alerts, for as long as it forecasts anything.
    if not wanted or now > nowcast.issue_time + domain.horizon_min * MINUTE_S:
        pass_over(database, job)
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
            for rule in drawn.watch.rules:
                key = drawn.watch.id, rule.id
                found, unsure = gridded.get(key), gauged.unsure.get(key, frozenset())
                reason = stale_reason or why_unsure(drawn.watch, found, unsure)
                evidence = Evidence(
                    drawn.watch, rule, found, gauged.findings.get(key), reason, unsure
                )
                sights.setdefault(drawn.digest, []).append(_sight(ledger.weigh(evidence), evidence))
        watches.save_board(connection, stored, Board(board.issue_time, board.job_id, sights))
        ledger.close(job)


def evaluate_gauges(database: Database, stored: StoredDomain, job: Job, now: float) -> None:
    survey = survey_of(database, stored)
    gauged = at_gauges(database, stored, survey, _gauge_time(stored.domain, now))
    if not gauged.findings:
        pass_over(database, job)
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


def pass_over(database: Database, job: Job) -> None:
    with database.write() as connection:
        jobs.finish(connection, job, {"alert_changes": 0})


def _gauge_time(domain: Domain, now: float) -> float:
    return now if domain.replay else now + SKEW_S


def _is_newest(connection: Connection, stored: StoredDomain, new: Board) -> bool:
    """Nowcasts may finish out of order, and a replay's clock may have been set back."""
    old = watches.read_board(connection, stored, sights=False)
    if old.issue_time is None or (new.issue_time, new.job_id) >= (old.issue_time, old.job_id):
        return True
    return old.issue_time > read_clock(connection, stored).newest_tick(time.time())


def _unedited(connection: Connection, stored: StoredDomain, survey: Survey) -> list[DrawnWatch]:
    """An edit that came during the evaluation has ordered its own."""
    digests = watches.digests(connection, stored)
    return [each for each in survey.drawn if each.digest in digests]


def _occasion(
    domain: Domain, now: float, nowcast: Nowcast | None = None, *, follows_gap: bool = False
) -> Occasion:
    settings, source = domain.alerts, (nowcast and nowcast.id, nowcast and nowcast.issue_time)
    hold_s = settings.hold_min * MINUTE_S
    return Occasion(int(now), status_of(domain), settings.cap_sender, hold_s, *source, follows_gap)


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
        old = self._standing.get((evidence.watch.id, evidence.rule.id))
        new = advance(old, evidence, self._occasion)
        if new is not None and new is not old:
            is_news = old is None or new.version > old.version
            (self._published if is_news else self._silent).append(new)
        return new

    def close(self, job: Job) -> None:
        alerts.save(self._sql, self._name, self._published, self._silent)
        jobs.finish(self._sql, job, {"alert_changes": len(self._published)})


def record_truth(database: Database, stored: StoredDomain, job: Job) -> None:
    """Go on through the settled frames, noting when each rule's total was reached."""
    survey, step_s = survey_of(database, stored), stored.domain.step_s
    with database.read() as connection:
        since = {key: each.since_time for key, each in watches.listed(connection, stored).items()}
        after = max(
            watch_truth.verified_time(connection, stored) or 0, min(since.values(), default=0)
        )
        steps = watch_truth.settled_steps(connection, stored, after, _STEPS_PER_JOB)
        open_spells = watch_truth.spells(connection, stored, after, after)
    last, changed = {key: each[-1] for key, each in open_spells.items()}, {}
    for step in steps:
        for key, spell in _truth_at(database, stored, survey, step):
            if step > since.get(key[0], step):
                last[key] = spell = extended(last.get(key), spell, step_s)
                changed[key, spell.start] = key, spell
    with database.write() as connection:
        if steps:
            watch_truth.save(connection, stored, changed.values(), steps[-1])
        if len(steps) == _STEPS_PER_JOB:
            jobs.add(connection, stored.id, "verify", job.payload)
        jobs.finish(connection, job, {"steps": len(steps)})


def _truth_at(
    database: Database, stored: StoredDomain, survey: Survey, step: Time
) -> Iterator[tuple[RuleKey, Spell]]:
    """Less the rules of which it is not known."""
    gridded = on_grid(database, stored, survey, step, None)
    gauged = at_gauges(database, stored, survey, step, hindsight=True)
    for watch in (each.watch for each in survey.drawn):
        for rule in watch.rules:
            key = watch.id, rule.id
            found: list[Finding | None] = [gridded.get(key), gauged.findings.get(key)]
            if onsets := [each.onset_time for each in found if each and each.onset_time]:
                yield key, Spell(min(onsets), step, reached=True)
            elif not why_unsure(watch, found[0], gauged.unsure.get(key, frozenset())):
                yield key, Spell(step, step, reached=False)
