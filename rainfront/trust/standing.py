"""One model beside another, on the cases that both have."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from rainfront.arrays import Floats, Mask
from rainfront.trust.evidence import Event, is_wet
from rainfront.verification.pointwise import equitable_threat

# A lead and threshold joins the mean once it has been observed this often, in this many events.
_LEAST_OBSERVED = 100
_LEAST_EVENTS_OBSERVED = 3


@dataclass(frozen=True)
class Standing:
    cases: int = 0
    failed_cases: int = 0  # where the reference gave a forecast
    last_failure: str | None = None
    rain_events: int = 0
    mean_ets: float | None = None
    reference_mean_ets: float | None = None
    # Of the difference between the two, from leaving out each rain event in turn.
    standard_error: float = 0
    frequency_bias: float = 1
    reference_frequency_bias: float = 1


def standing_of(model: str, reference: str, events: Sequence[Event]) -> Standing:
    cases, failures, sums, rainy = 0, [], [], []
    for event in events:
        trials = [each for block in event for each in block.trials]
        failures += [
            each
            for each in trials
            if model in each.failures and (reference in each.counts or reference == model)
        ]
        shared = [
            [e for e in block.trials if {model, reference} <= e.counts.keys()] for block in event
        ]
        if both := [each for block in shared for each in block]:
            cases += sum(each.cases for each in both)
            sums.append(np.sum([(each.counts[model], each.counts[reference]) for each in both], 0))
            rainy.append(any(map(is_wet, shared)))
    last_failure = failures[-1].failures[model] if failures else None
    counted = cases, sum(each.cases for each in failures), last_failure, sum(rainy)
    return Standing(*counted, *_scores(np.array(sums, float), np.array(rainy)))


def _scores(sums: Floats, rainy: Mask) -> tuple[float, ...]:
    """`sums` is (event, the two models, lead and threshold, count). Empty without enough rain."""
    if not rainy.any():
        return ()
    observed = sums[:, 0, :, -1]
    widely = np.count_nonzero(observed, axis=0) >= min(_LEAST_EVENTS_OBSERVED, rainy.sum())
    sums = sums[:, :, widely & (observed.sum(axis=0) >= _LEAST_OBSERVED)]
    if not sums.size:
        return ()
    pooled = sums.sum(axis=0)
    without_each = _mean_ets(pooled - sums[rainy])
    error = np.std(without_each[:, 0] - without_each[:, 1]) * np.sqrt(len(without_each) - 1)
    biases = (pooled[..., -2] / pooled[..., -1]).mean(axis=-1)
    return *_mean_ets(pooled).tolist(), float(error), *biases.tolist()


def _mean_ets(sums: Floats) -> Floats:
    """Where ETS is undefined, neither model has shown any skill."""
    return np.nan_to_num(equitable_threat(*np.moveaxis(sums, -1, 0))).mean(axis=-1)
