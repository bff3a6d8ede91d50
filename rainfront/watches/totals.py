"""Rules against the grid: totals over every window that ends from now to `ahead_min` from now.

A window that is no whole number of steps takes its share of the oldest one.
"""

import math
from collections.abc import Callable, Hashable, Iterator, Sequence
from dataclasses import dataclass, field
from itertools import chain, islice, repeat

import numpy as np

from rainfront.arrays import Floats, Integers
from rainfront.frames import Forecast
from rainfront.times import MINUTE_S, Time
from rainfront.watches.areas import Footprint
from rainfront.watches.cells import Cells, Step, Window
from rainfront.watches.rules import HOLD_SHARE, Finding, Rule


@dataclass(frozen=True)
class Past:
    """The frames up to `time`. A key names one revision of one, so what it gave can be kept."""

    time: Time
    keys: Sequence[Hashable | None]  # one step apart, newest first; None for a missing frame
    load: Callable[[Hashable], Floats]


@dataclass
class _Memory:
    """What a panel kept from the last frames with the same place within a step."""

    samples: dict[Hashable, Floats] = field(default_factory=dict)
    cell_rates: dict[Hashable, Floats] = field(default_factory=dict)
    summed: set[Hashable] = field(default_factory=set)
    cell_sums: Floats | None = None


def panel_key(rule: Rule, footprint: Footprint) -> Hashable:
    """Rules with equal keys can share a `Panel`."""
    if rule.statistic == "mean" or len(footprint.weights) == 1:
        return rule.probability, rule.rain == "observed"
    return rule.probability, rule.rain, rule.window_min


class Panel:
    """Rules that are evaluated together, each on its footprint.

    A mean is linear, so a series of one number a step gives the total of any window. The wettest
    cell of a window need not be that of any step, so a maximum needs a running sum for each cell.
    """

    def __init__(
        self, rules: Sequence[Rule], footprints: Sequence[Footprint], window: Window, step_min: int
    ) -> None:
        distinct = {id(each): each for each in footprints}
        places = {key: place for place, key in enumerate(distinct)}
        self._rules, self._step_min = rules, step_min
        self._cells = Cells(list(distinct.values()), window)
        self._column = np.array([places[id(each)] for each in footprints])
        self._statistic = rules[0].statistic if len(footprints[0].weights) > 1 else "mean"
        self._length = np.array([rule.window_min / step_min for rule in rules])
        self._ahead = np.array([math.ceil(rule.ahead_min / step_min) for rule in rules])
        self._has_past = np.array([rule.rain != "forecast" for rule in rules])
        self._lowest_mm = np.array([rule.lowest_mm for rule in rules])
        self.depth = math.ceil((self._length * self._has_past).max())  # in frames
        self.lead_steps = int(self._ahead.max())
        if rules[0].probability:  # which is that of whole hours
            self.lead_steps += -self.lead_steps % (60 // step_min)
        self._memories: dict[int, _Memory] = {}

    def forget(self) -> None:
        self._memories.clear()

    def findings(self, past: Past, forecast: Forecast | None) -> list[Finding]:
        memory = self._memories.setdefault(past.time % (self._step_min * MINUTE_S), _Memory())
        steps = int(self._ahead.max())
        samples = self._observed_samples(past, memory)
        sliding = self._sliding_sums(past, memory, steps) if self._statistic == "max" else None
        for step in self._future(forecast, steps):
            samples.append(self._cells.sample(step, self._statistic))
            if sliding:
                sliding.add(step.rates_mm_h)
        rates_mm_h, unknown = np.stack(samples, axis=1)
        ends = self.depth + np.arange(steps + 1)[:, None]
        starts = np.maximum(ends - self._length, np.where(self._has_past, 0, self.depth))
        if sliding:
            sums = np.array(sliding.greatest)[:, self._column]
        else:
            sums = _window_sums(rates_mm_h, starts, ends, self._column)
        hidden = _window_sums(unknown, starts, ends, self._column) / np.maximum(ends - starts, 1e-9)
        in_reach = ends <= self.depth + self._ahead
        totals_mm = np.round(sums.astype(float).clip(0) * self._step_min / 60 * in_reach, 2)
        # Rounded down, so that the smallest gap shows.
        known = np.floor(1000 * (1 - (hidden * in_reach).max(axis=0)) + 1e-9).clip(0) / 1000
        return self._describe(past.time, totals_mm, known, rates_mm_h, starts)

    def _describe(
        self, now: Time, totals_mm: Floats, known: Floats, rates_mm_h: Floats, starts: Floats
    ) -> list[Finding]:
        step_s, largest_mm = self._step_min * MINUTE_S, totals_mm.max(axis=0)
        found = list(map(Finding, largest_mm.tolist(), totals_mm[0].tolist(), known.tolist()))
        wettest, reached = totals_mm.argmax(axis=0), totals_mm >= self._lowest_mm
        onsets = now + step_s * reached.argmax(axis=0)
        for rule in np.flatnonzero(largest_mm + 1e-9 >= HOLD_SHARE * self._lowest_mm).tolist():
            first = int(starts[wettest[rule], rule])
            rates = rates_mm_h[first : self.depth + wettest[rule], self._column[rule]]
            heaviest = int(rates.argmax())
            peak = (
                now + step_s * (first + heaviest + 1 - self.depth),
                round(rates.item(heaviest), 1),
            )
            onset = int(onsets[rule]) if reached[:, rule].any() else None
            found[rule] = Finding(*found[rule][:3], onset, *peak)
        return found

    def _observed_samples(self, past: Past, memory: _Memory) -> list[Floats]:
        """Oldest first. Only new frames and new revisions are read."""
        keys = past.keys[: self.depth]
        memory.samples = {
            key: memory.samples[key] if key in memory.samples else self._sample(past.load(key))
            for key in keys
            if key is not None
        }
        missing = np.repeat([[0.0], [1.0]], self._column.max() + 1, axis=1)
        return [memory.samples.get(key, missing) for key in reversed(keys)]

    def _sample(self, field: Floats) -> Floats:
        return self._cells.sample(self._cells.pick(field), self._statistic)

    def _future(self, forecast: Forecast | None, steps: int) -> Iterator[Step]:
        """Steps beyond the forecast's horizon are unknown."""
        probability, cells = self._rules[0].probability, len(self._cells)
        given = self._cells.forecast_steps(forecast, steps, probability) if forecast else ()
        beyond = Step(np.zeros(cells, np.float32), *[np.ones(cells, bool)] * 2)
        return islice(chain(given, repeat(beyond)), steps)

    def _sliding_sums(self, past: Past, memory: _Memory, steps: int) -> "_SlidingSums":
        length, keys = float(self._length[0]), past.keys[: self.depth]
        held = memory.cell_rates

        def rates_of(key: Hashable) -> Floats:
            return held[key] if key in held else self._cells.pick(past.load(key)).rates_mm_h

        backs = [back for back in range(max(0, int(length) - steps), len(keys)) if keys[back]]
        memory.cell_rates = {keys[back]: rates_of(keys[back]) for back in backs}
        held |= memory.cell_rates
        sums = self._running_sums(memory, set(keys[: int(length)]) - {None}, rates_of)
        return _SlidingSums(self._cells, length, sums, {-back: held[keys[back]] for back in backs})

    def _running_sums(
        self, memory: _Memory, wanted: set[Hashable], rates_of: Callable[[Hashable], Floats]
    ) -> Floats:
        """Each cell's sum over the `wanted` frames, from the last such sum and what has changed."""
        if memory.cell_sums is None or len(memory.summed ^ wanted) >= len(wanted):
            memory.summed, memory.cell_sums = set(), np.zeros(len(self._cells))
        for key in memory.summed ^ wanted:
            operation = np.add if key in wanted else np.subtract
            operation(memory.cell_sums, rates_of(key), out=memory.cell_sums)
            memory.summed ^= {key}
        return memory.cell_sums.astype(np.float32)


class _SlidingSums:
    """Each cell's sum over a window that moves ahead, and the greatest in each footprint."""

    def __init__(
        self, cells: Cells, length: float, sums: Floats, leaving: dict[int, Floats]
    ) -> None:
        """`leaving` has the rates, by step from now, of the frames that the window will leave."""
        self._cells, self._sums, self._leaving = cells, sums, leaving
        self._whole, self._share = int(length), length % 1
        self.greatest: list[Floats] = []
        self._note(leaving.pop(-self._whole, None))

    def add(self, rates: Floats) -> None:
        step = len(self.greatest)
        self._leaving[step] = rates
        self._sums += rates
        if (oldest := self._leaving.pop(step - self._whole, None)) is not None:
            self._sums -= oldest
        self._note(oldest)

    def _note(self, oldest: Floats | None) -> None:
        sums = (
            self._sums if oldest is None or not self._share else self._sums + self._share * oldest
        )
        self.greatest.append(self._cells.greatest(sums))


def _window_sums(series: Floats, starts: Floats, ends: Integers, columns: Integers) -> Floats:
    """Sums of a (step, footprint) series from fractional `starts`, for each (window, rule)."""
    so_far = np.zeros((len(series) + 1, series.shape[1]))
    np.cumsum(series, axis=0, out=so_far[1:])
    first = np.ceil(starts).astype(int)
    partial = (first - starts) * series[first - 1, columns]
    return so_far[ends, columns] - so_far[first, columns] + partial
