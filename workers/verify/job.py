"""The verify job: score a nowcast as first issued, and its shadows, against settled frames."""

import logging
from dataclasses import dataclass, field

from sqlalchemy import Connection

from models.catalog import AUTO, BASELINES
from rainfront.errors import RainfrontError
from rainfront.storage import frames, jobs, nowcasts, scores, trials
from rainfront.storage.candidates import Choice
from rainfront.storage.domains import StoredDomain
from rainfront.storage.jobs import Job
from rainfront.storage.nowcasts import Nowcast
from rainfront.storage.observed import believed_minutes, stored_observed
from rainfront.storage.scores import Sum
from rainfront.trust.evidence import Block, block_start, trial_of
from workers.backend import Backend
from workers.child import Child, ChildError, MachineError
from workers.trust.lineup import Contender, line_up, meant_by, trial_key
from workers.trust.review import review, save_switch
from workers.trust.runnable import Runnable, runnable
from workers.verify.scoring import Case, Scored, add_case

logger = logging.getLogger(__name__)

SCORING_TIMEOUT_S = 900
SHADOW_TIMEOUT_S = 300


def run(backend: Backend, child: Child, stored: StoredDomain, job: Job) -> None:
    with backend.database.read() as connection:
        nowcast = nowcasts.awaited_by(connection, job)
        case = nowcast and _load_case(connection, stored, nowcast)
        scoring = case and _prepare(connection, stored, case)
    # All the arithmetic is done first, so that the transaction holds up no nowcast.
    if scoring:
        scoring.run(child)
    with backend.database.write() as connection:
        jobs.finish(connection, job, {"scored_models": sorted(scoring.scored) if scoring else []})
        if scoring:
            scoring.save(connection, stored)


@dataclass
class _Scoring:
    """One case's way through the child process. Failures go by the models' keys in the trials."""

    case: Case
    sums: list[Sum]
    block: Block
    switch: Choice | None
    judged: list[Contender]
    shadows: dict[str, Runnable]
    failures: dict[str, str]
    crashes: dict[str, str] = field(default_factory=dict)
    scored: dict[str, Scored] = field(default_factory=dict)

    def run(self, child: Child) -> None:
        """Each network has a call of its own, so that its crash costs no other model its scores."""
        safe = [Runnable(name, name) for name in sorted({self.case.nowcast.model, *BASELINES})]
        self.scored |= child.call(add_case, self.case, safe, self.sums, timeout_s=SCORING_TIMEOUT_S)
        for key, shadow in self.shadows.items():
            try:
                arguments = self.case, [shadow], self.sums
                self.scored |= child.call(add_case, *arguments, timeout_s=SHADOW_TIMEOUT_S)
            except MachineError:  # not the model's fault
                raise
            except RainfrontError as error:
                self.failures[key] = str(error)
            except ChildError as error:
                reason = shadow.without_location(f"{shadow.name} failed: {error}")
                self.failures[key] = self.crashes[key] = reason
                logger.warning("%s: the shadow %s", self.case.domain.name, reason)

    def save(self, connection: Connection, stored: StoredDomain) -> None:
        for each in self.scored.values():
            scores.save(connection, stored.id, each.sums)
        tallies = {
            trial_key(each.name, scored.weights): scored.tally
            for each in self.judged
            if (scored := self.scored.get(each.name))
        }
        trial = trial_of(tallies, self.failures)
        trials.save(connection, stored.id, self.block.plus(trial, self.crashes))
        if self.switch:
            save_switch(connection, stored, self.switch)


def _prepare(connection: Connection, stored: StoredDomain, case: Case) -> _Scoring:
    nowcast, start = case.nowcast, block_start(case.nowcast.issue_time)
    lineup = line_up(connection, stored, nowcast.observed_by)
    switch = review(connection, stored, lineup, nowcast)
    block = next(iter(trials.between(connection, stored.id, start, start)), Block(start))
    judged = [e for e in lineup if not e.added or e.added.may_be_judged_on(nowcast.issue_time)]
    wanted = meant_by(connection, stored, nowcast.requested_model, nowcast.issue_time)
    wanted = lineup[0].name if wanted == AUTO else wanted
    shadows, failures = {}, {}
    for each in judged:
        if each.name in (nowcast.model, *BASELINES):
            continue
        if each.name == wanted and nowcast.fallback_reason:  # whatever a second try would give
            failures[each.key] = nowcast.fallback_reason
        elif each.key in block.resting:
            failures[each.key] = block.resting[each.key]
        else:
            shadows[each.key] = runnable(connection, stored, each.name)
    models = {nowcast.model, *BASELINES, *(each.name for each in shadows.values())}
    sums = scores.sums_holding(connection, stored.id, nowcast.issue_time, models)
    return _Scoring(case, sums, block, switch, judged, shadows, failures)


def _load_case(connection: Connection, stored: StoredDomain, nowcast: Nowcast) -> Case | None:
    """None if nothing was observed after the nowcast. Reads the archive, to spare the ring."""
    domain = stored.domain
    times = domain.forecast_times(nowcast.issue_time, nowcast.lead_steps)
    observed = frames.refs_at(connection, stored.id, times)
    if not observed:
        return None
    return Case(
        domain,
        nowcast,
        nowcasts.load_chunks(connection, nowcast.id),
        frames.load_packed(connection, stored.id, nowcast.inputs),
        frames.load_packed(connection, stored.id, observed),
        believed_minutes(stored_observed(connection, stored), nowcast.issue_time, times[-1]),
    )
