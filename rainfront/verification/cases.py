"""A forecast beside what fell. The rules for unknown values and for thresholds are all here."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import NamedTuple

import numpy as np

from rainfront.arrays import Floats, Integers, Mask
from rainfront.chances import RATES_MM_H, TOTALS_MM, exceedance
from rainfront.errors import InputError
from rainfront.frames import Forecast, Frames
from rainfront.observations import Station
from rainfront.times import MINUTE_S
from rainfront.verification.tally import Quantity, TruthName

# Gauge amounts land exactly on thresholds, and float sums fall just short of them.
_ROUNDING = 1e-4
# Small grids are scored many leads at once, and large ones lead by lead.
_CELLS_AT_ONCE = 100_000


class GaugeTruth(NamedTuple):
    """(lead, station) mean rates over the forecast's steps, as `Minutes.step_rates` gives them."""

    stations: Sequence[Station]
    rates_mm_h: Floats


class Pair(NamedTuple):
    """(lead, row, column) fields. Both are 0 wherever the observation is not `known`."""

    forecast: Floats
    observed: Floats
    known: Mask
    covered: Floats  # for each lead, how many known cells had a forecast


@dataclass(frozen=True)
class Series:
    """One quantity of one truth as (lead, row, column); gauges are the columns of one row."""

    truth: TruthName
    quantity: Quantity
    step_min: int
    observed: Floats
    gauge_cells: tuple[Integers, Integers] | None = None

    @property
    def steps(self) -> int:
        """How many of the forecast's steps make one field."""
        return 60 // self.step_min if self.quantity == "hourly" else 1

    @property
    def leads_min(self) -> tuple[int, ...]:
        return tuple(self.steps * self.step_min * (n + 1) for n in range(len(self.observed)))

    def sample(self, fields: Floats) -> Floats:
        """The values of (..., row, column) `fields` at the places of this truth."""
        if self.gauge_cells is None:
            return fields
        rows, columns = self.gauge_cells
        return fields[..., rows, columns][..., None, :]

    def batches(self) -> Iterator[slice]:
        """Every lead in order, a few at a time."""
        at_once = max(1, _CELLS_AT_ONCE // self.observed[0].size)
        for start in range(0, len(self.observed), at_once):
            yield slice(start, start + at_once)

    def chance(self, forecast: Forecast, leads: slice, threshold: float) -> Floats:
        """The forecast's probabilities at the places of this truth. Unknown counts as 0."""
        chances = forecast.chances
        assert chances is not None
        if self.quantity == "hourly":
            on_mesh = exceedance(chances.totals[leads], TOTALS_MM, threshold)
        else:
            on_mesh = exceedance(chances.rates[leads], RATES_MM_H, threshold)
        return self.sample(chances.spread(np.fmax(on_mesh, 0), forecast.frames.grid))

    def pair(self, forecast: Forecast, leads: slice) -> Pair:
        observed = self.observed[leads]
        known = np.isfinite(observed)
        rates = _grouped(self.sample(forecast.frames.rates_mm_h), self.steps)[leads]
        covered = count(np.isfinite(rates) & known[:, None]) / self.steps
        # fmax turns NaN into 0. The mean rate of an hour in mm/h is its total in mm.
        said = np.fmax(rates[:, 0], 0, dtype=np.float32)
        for step in range(1, self.steps):
            said += np.fmax(rates[:, step], 0)
        said *= known
        said /= self.steps
        return Pair(said, np.fmax(observed, 0, dtype=np.float32), known, covered)


@dataclass(frozen=True)
class Truth:
    """What fell at a forecast's times, all NaN where a frame is missing.

    It keeps what is worked out from the observations, so use one for all models of a case.
    """

    observed: Frames
    gauges: GaugeTruth | None = None
    spectra: dict[tuple[Quantity, int], Floats] = field(
        default_factory=dict, init=False, repr=False
    )

    @cached_property
    def cell_km(self) -> tuple[float, float]:
        return self.observed.grid.cell_km

    @cached_property
    def series(self) -> list[Series]:
        series = self._rates_and_totals("grid", self.observed.rates_mm_h, None)
        if self.gauges is not None:
            stations, rates_mm_h = self.gauges
            rows, columns, inside = self.observed.grid.cells_at(
                [station.lon for station in stations], [station.lat for station in stations]
            )
            if inside.any():
                cells = rows[inside], columns[inside]
                series += self._rates_and_totals("gauges", rates_mm_h[:, None, inside], cells)
        return series

    @property
    def hourly_grid(self) -> Series | None:
        """None for a horizon under an hour."""
        return next((s for s in self.series if (s.truth, s.quantity) == ("grid", "hourly")), None)

    def check(self, forecast: Forecast) -> None:
        frames, observed = forecast.frames, self.observed
        steps = np.arange(1, len(frames.times) + 1)
        if not np.array_equal(
            frames.times, forecast.issue_time + steps * observed.step_min * MINUTE_S
        ):
            raise InputError("a forecast is scored on all of its steps, from the first on")
        if frames.grid != observed.grid or not np.array_equal(frames.times, observed.times):
            raise InputError("the observations are not on the forecast's grid and times")
        if self.gauges is not None and len(self.gauges.rates_mm_h) != len(steps):
            raise InputError("the gauge rates are not at the forecast's times")

    def _rates_and_totals(
        self, truth: TruthName, rates_mm_h: Floats, cells: tuple[Integers, Integers] | None
    ) -> list[Series]:
        step_min = self.observed.step_min
        # One unknown step makes the hour's total unknown.
        totals_mm = _grouped(rates_mm_h, 60 // step_min).mean(axis=1)
        both = (
            Series(truth, "rate", step_min, rates_mm_h, cells),
            Series(truth, "hourly", step_min, totals_mm.astype(np.float32), cells),
        )
        return [series for series in both if len(series.observed)]


def _grouped(fields: Floats, steps: int) -> Floats:
    """(group, step, row, column), less the steps that do not fill a last group."""
    groups = len(fields) // steps
    return fields[: groups * steps].reshape(groups, steps, *fields.shape[1:])


def reaches(values: Floats, threshold: float) -> Mask:
    """Where there is an event.

    >>> reaches(np.array([sum([0.1] * 10), 0.999, np.nan]), 1.0)
    array([ True, False, False])
    """
    return values >= threshold - _ROUNDING


def count(masks: Mask) -> Integers:
    """The true cells of each lead; several times as fast as `count_nonzero` along an axis."""
    return np.array([np.count_nonzero(mask) for mask in masks])


def dot(first: Floats, second: Floats) -> Floats:
    """The sum of products for each lead. Only single rows are summed in float32."""
    return np.vecdot(first, second).sum(axis=-1, dtype=np.float64)


def box_around(masks: Mask, margin: tuple[int, int]) -> tuple[slice, slice, slice] | None:
    """The index that crops all leads to their true cells and a margin; None if there are none."""
    rows = np.flatnonzero(masks.any(axis=(0, 2)))
    if not rows.size:
        return None
    columns = np.flatnonzero(masks[:, rows[0] : rows[-1] + 1].any(axis=(0, 1)))
    return (
        slice(None),
        slice(max(rows[0] - margin[0], 0), rows[-1] + margin[0] + 1),
        slice(max(columns[0] - margin[1], 0), columns[-1] + margin[1] + 1),
    )
