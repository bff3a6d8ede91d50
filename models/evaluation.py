"""Models scored on the cases of an archive, as the service scores them live."""

from bisect import bisect
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import replace
from itertools import combinations, groupby

import numpy as np

from models.catalog import BASELINES, choose
from models.run import make_forecast
from rainfront.archive.cases import ArchiveCases, Case
from rainfront.domain import Domain
from rainfront.errors import InputError
from rainfront.frames import Forecast, Frames, known_total
from rainfront.report.results import TRUTHS, Evaluation, HeaviestCase, HourTotal, Scored
from rainfront.times import DAY_S, Time
from rainfront.verification import map_forecast, mode_objects, tally_forecast
from rainfront.verification.intervals import day_sums


def evaluate(
    models: Sequence[str],
    archive: ArchiveCases,
    issue_times: Sequence[Time],
    show_progress: Callable[[float], None],
) -> Evaluation:
    """Score `models` and the baselines at those of the ascending `issue_times` that are cases."""

    def cases() -> Iterator[Case]:
        for case in archive.cases(issue_times):
            show_progress(bisect(issue_times, case.issue_time) / len(issue_times))
            yield case

    scorer = _Scorer([*BASELINES, *models], archive.domain)
    for _, of_day in groupby(cases(), lambda case: case.issue_time // DAY_S):
        scorer.add_day(of_day)
    if not scorer.result.models:
        raise InputError(
            f"{archive.archive.name}: nothing to score; a case needs a frame at its issue time "
            "and one after it"
        )
    if scorer.heaviest_time is not None:
        scorer.result.heaviest = scorer.in_detail(next(archive.cases([scorer.heaviest_time])))
    return scorer.result


class _Scorer:
    def __init__(self, models: list[str], domain: Domain) -> None:
        self.result = Evaluation(domain)
        self.heaviest_time: Time | None = None
        self._heaviest_mm = 0.0
        self._models = models
        self._domain = domain
        self._dry: tuple[Frames, list[Forecast]] | None = None

    def add_day(self, cases: Iterable[Case]) -> None:
        # By which models ran: one that falls back misses cases, and is compared on the rest.
        by_models: dict[tuple[str, ...], dict[str, Scored]] = {}
        for case in cases:
            scored = self._score(case)
            _pool(by_models.setdefault(tuple(scored), {}), scored)
            self._note(case)
        for scored in by_models.values():
            _pool(self.result.models, scored)
        for baseline, model in combinations(self.result.models, 2):
            both: dict[str, Scored] = {}
            for scored in by_models.values():
                if model in scored and baseline in scored:
                    _pool(both, scored)
            for truth in TRUTHS if both else ():
                mine, theirs = (day_sums(both[name].tally, truth) for name in (model, baseline))
                days = self.result.days.setdefault((model, baseline, truth), [])
                days.append((both[model].cases, mine, theirs))

    def in_detail(self, case: Case) -> HeaviestCase:
        step_min, hourly = self._domain.step_min, case.truth.hourly_grid
        assert hourly is not None
        forecasts = {
            forecast.model: HourTotal(
                *known_total(forecast.frames.rates_mm_h[: hourly.steps], step_min),
                mode_objects(forecast, case.truth, self._domain.verify),
            )
            for forecast in self._forecasts(case.past)
        }
        return HeaviestCase(case.issue_time, hourly.observed[0], forecasts)

    def _score(self, case: Case) -> dict[str, Scored]:
        scored: dict[str, Scored] = {}
        first_dry: Forecast | None = None
        for forecast in self._forecasts(case.past):
            if forecast.fallback_reason:
                self.result.fallbacks[forecast.fallback_reason] += case.repeats
            if first_dry and _say_the_same(first_dry, forecast):
                scored[forecast.model] = scored[first_dry.model]
            elif forecast.model not in scored:
                scored[forecast.model] = _repeated(self._score_once(forecast, case), case.repeats)
            if self._dry:  # on a dry past, models as a rule agree
                first_dry = first_dry or forecast
        return scored

    def _score_once(self, forecast: Forecast, case: Case) -> Scored:
        arguments = forecast, case.truth, self._domain.verify
        return Scored(1, tally_forecast(*arguments), map_forecast(*arguments))

    def _note(self, case: Case) -> None:
        self.result.first_issue_time = self.result.first_issue_time or case.issue_time
        self.result.last_issue_time = case.last_issue_time
        hourly = case.truth.hourly_grid
        if hourly is None or np.isnan(hourly.observed[0]).all():
            return
        self.result.hourly_cases += case.repeats
        if (fell_mm := float(np.nansum(hourly.observed[0]))) > self._heaviest_mm:
            self.heaviest_time, self._heaviest_mm = case.issue_time, fell_mm

    def _forecasts(self, past: Frames) -> Iterable[Forecast]:
        """One at a time, as they can be large; those of a dry past are kept until it changes."""
        names = dict.fromkeys(
            choose(model, past, self._domain.lead_steps).name for model in self._models
        )
        made = (make_forecast(name, past, self._domain.lead_steps) for name in names)
        if (past.rates_mm_h > 0).any():
            self._dry = None
            return made
        if self._dry is None or not _alike(self._dry[0], past):
            self._dry = past, list(made)
        return [_reissued(forecast, int(past.times[-1])) for forecast in self._dry[1]]


def _alike(first: Frames, second: Frames) -> bool:
    return first.observed_by == second.observed_by and np.array_equal(
        first.rates_mm_h, second.rates_mm_h, equal_nan=True
    )


def _say_the_same(first: Forecast, second: Forecast) -> bool:
    """A network can give rain a chance where it forecasts none."""
    mine, theirs = first.chances, second.chances
    return (
        mine is not None
        and theirs is not None
        and _alike(first.frames, second.frames)
        and np.array_equal(mine.totals, theirs.totals, equal_nan=True)
        and np.array_equal(mine.rates, theirs.rates, equal_nan=True)
    )


def _reissued(forecast: Forecast, issue_time: Time) -> Forecast:
    times = forecast.frames.times + (issue_time - forecast.issue_time)
    return replace(forecast, frames=replace(forecast.frames, times=times), issue_time=issue_time)


def _pool(pooled: dict[str, Scored], more: dict[str, Scored]) -> None:
    for name, scored in more.items():
        pooled[name] = pooled[name] + scored if name in pooled else scored


def _repeated(scored: Scored, times: int) -> Scored:
    if times == 1:
        return scored
    even = _repeated(scored + scored, times // 2)
    return even + scored if times % 2 else even
