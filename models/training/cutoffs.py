"""The probabilities from which an outlook forecasts each amount."""

from collections.abc import Callable, Sequence

import numpy as np
from scipy.special import expit

from models.outlook import events
from models.outlook.case import OutlookCase
from models.runtime.network import NetworkForecaster
from models.training.selection import Windows
from rainfront.arrays import Floats
from rainfront.verification.cases import reaches

# Threat scores are best for a little more rain than falls, and flat from there on.
_BIAS = 1.1
_LEAST_EVENTS = 500
# A level with too few events takes this share of the cut-off below it.
_NEXT_SHARE = 0.8
_FIRST, _LOWEST, _HIGHEST = 0.35, 0.03, 0.6
_BINS = 1000


def find_cutoffs(
    model: NetworkForecaster, sets: Sequence[Windows], show: Callable[[float], None]
) -> tuple[tuple[float, ...], ...]:
    """For each hour and level, that under which it is forecast `_BIAS` times as often as seen."""
    cells = np.zeros((events.HOURS, len(events.LEVELS_MM), _BINS + 1))
    seen = np.zeros(cells.shape[:2])
    cases = [(windows, n) for windows in sets for n in range(len(windows))]
    for done, (windows, n) in enumerate(cases):
        show(done / len(cases))
        case = OutlookCase(model.card.view, windows.past(n))
        chances = expit(events.split(model.single_pass.run(case.inputs))[0])
        totals_mm = case.observed(windows.future(n).rates_mm_h)
        for hour, level in np.ndindex(seen.shape):
            bins = chances[hour, level][np.isfinite(totals_mm[hour])] * _BINS
            cells[hour, level] += np.bincount(bins.astype(int), minlength=_BINS + 1)
            seen[hour, level] += reaches(totals_mm[hour], events.LEVELS_MM[level]).sum()
    return tuple(_of_hour(*each) for each in zip(cells, seen, strict=True))


def _of_hour(cells: Floats, seen: Floats) -> tuple[float, ...]:
    cutoffs = [_FIRST / _NEXT_SHARE]
    for by_bin, count in zip(cells, seen, strict=True):
        matched = (by_bin[::-1].cumsum() >= _BIAS * count).sum() / _BINS
        cutoff = matched if count >= _LEAST_EVENTS else _NEXT_SHARE * cutoffs[-1]
        cutoffs.append(round(float(np.clip(cutoff, _LOWEST, _HIGHEST)), 3))
    return tuple(cutoffs[1:])
