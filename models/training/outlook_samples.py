"""Batches for the `rainfront` network: evidence as the past, and context as the guide."""

import numpy as np

from models.outlook.case import OutlookCase
from models.outlook.context import context_widths
from models.outlook.events import LADDERS
from models.outlook.evidence import COMING_FIELD, FIELDS, OLD_FIELDS
from models.training.samples import Sampler
from models.training.selection import Windows
from rainfront.arrays import Floats

_SHORT_HISTORY_SHARE = 0.25
_MISSING_CHANNEL_SHARE = 0.2
# Crops that lie anywhere teach how seldom rain starts far from any other.
_ANYWHERE_SHARE = 0.1


class OutlookSampler(Sampler):
    @property
    def _layout(self) -> tuple[int, int]:
        return FIELDS, len(LADDERS)

    def _prepared(self, windows: Windows, n: int) -> Floats:
        case = OutlookCase(self._view, windows.past(n))
        observed = self._view.normalisation.to_values(case.observed(windows.future(n).rates_mm_h))
        return np.concatenate([case.inputs, observed])

    def _focus(self, case: Floats, random: np.random.Generator) -> Floats:
        anywhere = random.random() < _ANYWHERE_SHARE
        return np.square(case[COMING_FIELD].astype(np.float32)) * (not anywhere)

    def _filled(self, part: Floats) -> Floats:
        """Inputs run on past a small grid's edge, as they do when the network is served."""
        rows, columns = part.shape[1:]
        sample = np.pad(part, [(0, 0), (0, self._crop - rows), (0, self._crop - columns)], "edge")
        sample[-len(LADDERS) :, rows:] = sample[-len(LADDERS) :, :, columns:] = np.nan
        return sample

    def _varied(self, sample: Floats, random: np.random.Generator) -> Floats:
        if random.random() < _SHORT_HISTORY_SHARE:
            first_lost = random.choice(OLD_FIELDS)
            sample[first_lost : OLD_FIELDS.stop] = sample[first_lost - 1]
        context = sample[FIELDS : -len(LADDERS)]
        for fields in np.split(context, np.cumsum(context_widths(self._view.channels)))[1:-1]:
            fields *= random.random() >= _MISSING_CHANNEL_SHARE
        self._scale([sample[:FIELDS], sample[-len(LADDERS) :]], random)
        # A model with channels is for one place, and is meant to learn its geography.
        return sample if self._view.channels else self._turned(sample, random)
