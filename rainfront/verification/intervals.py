"""How sure a difference between two models is, from resampling whole days.

Nowcasts of one day share their rain, so drawing single cases would give far too narrow intervals.
"""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np
import scipy

from rainfront.arrays import Floats
from rainfront.verification.pointwise import equitable_threat
from rainfront.verification.rows import Filters, Row, score_rows
from rainfront.verification.tally import Tally, TruthName

CONFIDENCE = 0.95
MIN_RAINY_DAYS = 5
RESAMPLES = 2000
_SEED = 1


class DaySums(NamedTuple):
    """What resampling needs of one day's hourly totals against one truth."""

    labels: tuple[tuple[int, float], ...]  # lead in minutes, and threshold in mm
    sums: Floats  # (label, sum): cells, hits, forecast events, events, squared error


def day_sums(tally: Tally, truth: TruthName) -> DaySums:
    rows = score_rows(tally, filters=Filters(truth, "hourly"))
    sums = [
        (
            row["cells"],
            row["hits"],
            row["hits"] + row["false_alarms"],
            row["events"],
            row["cells"] * (row["mse"] or 0),
        )
        for row in rows
    ]
    return DaySums(tuple((row["lead_min"], row["threshold"]) for row in rows), np.array(sums))


def difference_rows(model: Sequence[DaySums], baseline: Sequence[DaySums]) -> list[Row]:
    """The model's mean ETS, ETS and RMSE less the baseline's, on the same days.

    `low` and `high` are None where fewer than `MIN_RAINY_DAYS` days had an observed event.
    """
    labels = model[0].labels
    if not labels:
        return []
    days = len(model)
    draws = np.random.default_rng(_SEED).multinomial(days, np.full(days, 1 / days), RESAMPLES)
    weights = np.vstack([np.ones(days), draws])  # the first row is the days as they were
    by_day = [np.array([day.sums for day in each]) for each in (model, baseline)]
    mine, theirs = (_scores(np.tensordot(weights, sums, 1), labels) for sums in by_day)
    events = by_day[0][..., 3]
    return [
        label | _interval(values - others, int(np.count_nonzero(events[:, used].sum(axis=1))))
        for (label, used, values), (_, _, others) in zip(mine, theirs, strict=True)
    ]


def _scores(
    sums: Floats, labels: tuple[tuple[int, float], ...]
) -> Iterator[tuple[Row, list[int], Floats]]:
    """Each score's label, the indices of `labels` behind it, and its value in each resample."""
    cells, hits, forecast_events, events, squares = np.moveaxis(sums, -1, 0)
    ets = equitable_threat(cells, hits, forecast_events, events)
    counted = (events > 0) & np.isfinite(ets)
    with np.errstate(invalid="ignore"):
        mean_ets = ets.sum(axis=1, where=counted) / counted.sum(axis=1)
        rmse = np.sqrt(squares / cells)
    yield _label("mean_ets"), list(range(len(labels))), mean_ets
    for n, (lead_min, threshold) in enumerate(labels):
        yield _label("ets", lead_min, threshold), [n], ets[:, n]
    for n, (lead_min, threshold) in enumerate(labels):
        if threshold == labels[0][1]:
            yield _label("rmse", lead_min), [n], rmse[:, n]


def _label(score: str, lead_min: int | None = None, threshold: float | None = None) -> Row:
    return {"score": score, "lead_min": lead_min, "threshold": threshold}


def _interval(differences: Floats, rainy_days: int) -> Row:
    actual, resampled = float(differences[0]), differences[1:]
    low = high = None
    if rainy_days >= MIN_RAINY_DAYS and np.isfinite(actual):
        # Plain percentiles are too narrow for few days; these widen as Student's t does.
        widened = scipy.special.stdtrit(rainy_days - 1, (1 - CONFIDENCE) / 2)
        tail = scipy.special.ndtr(widened * np.sqrt(rainy_days / (rainy_days - 1)))
        low, high = np.nanquantile(resampled, [tail, 1 - tail]).tolist()
    difference = actual if np.isfinite(actual) else None
    return {"difference": difference, "low": low, "high": high, "rainy_days": rainy_days}
