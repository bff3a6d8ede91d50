"""The job that notes when each rule's total was reached, for the verification of alerts."""

from collections.abc import Iterator

from rainfront.storage import jobs, watch_truth, watches
from rainfront.storage.database import Database
from rainfront.storage.domains import StoredDomain
from rainfront.storage.jobs import Job
from rainfront.times import Time
from rainfront.watches.rules import Finding
from rainfront.watches.scoring import Spell, extended
from rainfront.watches.sight import why_unsure
from rainfront.watches.survey import RuleKey, Survey
from workers.watches.reading import at_gauges, on_grid, survey_of

_STEPS_PER_JOB = 30


def record_truth(database: Database, stored: StoredDomain, job: Job) -> None:
    """Goes on from the last settled frame that it saw."""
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
