"""The probabilities from which an outlook forecasts each amount."""

from collections.abc import Callable, Sequence

import numpy as np

from models.outlook import events
from models.outlook.case import OutlookCase
from models.runtime.network import NetworkForecaster
from models.training.selection import Windows
from rainfront.arrays import Floats
from rainfront.verification.cases import reaches

# Threat scores are best for a little more rain than falls. `events.raised` takes some of it away
# again; to make all of that good, cut-offs would have to be so low that the scores suffer.
_BIAS, _LEAST_BIAS_WHEN_RAISED = 1.1, 0.9
_LEAST_EVENTS = 500
# A level with too few events takes this share of the cut-off below it.
_NEXT_SHARE = 0.8
_FIRST, _LOWEST, _HIGHEST = 0.35, 0.02, 0.6
_BINS = 1000


def find_cutoffs(
    model: NetworkForecaster, sets: Sequence[Windows], show: Callable[[float], None]
) -> tuple[tuple[float, ...], ...]:
    """For each hour and level, that under which it is forecast `_BIAS` times as often as seen."""
    cells = np.zeros((events.HOURS, len(events.LEVELS_MM), 2, _BINS + 1))
    seen = np.zeros(cells.shape[:2])
    cases = [(windows, n) for windows in sets for n in range(len(windows))]
    for done, (windows, n) in enumerate(cases):
        show(done / len(cases))
        case = OutlookCase(model.card.view, windows.past(n))
        chances = events.to_chances(events.split(model.single_pass.run(case.inputs))[0])
        totals_mm = case.observed(windows.future(n).rates_mm_h)
        for hour, (of_hour, total_mm) in enumerate(zip(chances, totals_mm, strict=False)):
            known = np.isfinite(total_mm)
            most = events.most_cells(of_hour[:, known], case.cell_km2)
            for level, amount_mm in enumerate(events.LEVELS_MM):
                bins = np.bincount((of_hour[level, known] * _BINS).astype(int), minlength=_BINS + 1)
                passing = bins[::-1].cumsum()[::-1]
                cells[hour, level] += passing, np.minimum(passing, most[level])
                seen[hour, level] += reaches(total_mm, amount_mm).sum()
    return tuple(_of_hour(*each) for each in zip(cells, seen, strict=True))


def _of_hour(cells: Floats, seen: Floats) -> tuple[float, ...]:
    cutoffs = [_FIRST / _NEXT_SHARE]
    for (passing, left), count in zip(cells, seen, strict=True):
        enough = (passing >= _BIAS * count) & (left >= _LEAST_BIAS_WHEN_RAISED * count)
        matched = enough.sum() / _BINS
        cutoff = matched if count >= _LEAST_EVENTS else _NEXT_SHARE * cutoffs[-1]
        cutoffs.append(round(float(np.clip(cutoff, _LOWEST, _HIGHEST)), 3))
    return tuple(cutoffs[1:])
