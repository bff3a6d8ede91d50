"""Between steps and longer periods: means over them, and totals shared out again."""

from collections.abc import Iterator, Sequence
from itertools import count

import numpy as np

from rainfront.arrays import Floats, Mask

_ROUNDS = 4
_TINY_MM_H = np.float32(1e-9)


def overlaps_min(step_min: int, steps: int, edges_min: Sequence[int]) -> Floats:
    """(period, step) minutes that each step shares with each period between the edges.

    >>> overlaps_min(6, 3, [0, 10, 20]).tolist()
    [[6.0, 4.0, 0.0], [0.0, 2.0, 6.0]]
    """
    ends_min, edges = step_min * np.arange(steps + 1), np.array(edges_min)[:, None]
    return np.diff(np.clip(ends_min, edges[:-1], edges[1:])).astype(np.float32)


def at_steps(periods: Floats, period_min: int, step_min: int) -> Iterator[Floats]:
    """Values for the middles of periods, drawn in straight lines to those of step after step.

    >>> steps = at_steps(np.array([0.0, 6.0]), period_min=30, step_min=15)
    >>> [float(next(steps)) for _ in range(5)]
    [0.0, 1.5, 4.5, 6.0, 6.0]
    """
    for lead in count():
        place = max(0, (lead + 0.5) * step_min / period_min - 0.5)
        before, after = (periods[min(int(place) + i, len(periods) - 1)] for i in range(2))
        yield before + place % 1 * (after - before)


def hourly_means(rates_mm_h: Floats | Mask, step_min: int) -> Floats:
    """(hour, row, column) means, to which an unknown step adds 0. The last hour may be short."""
    per_hour = 60 // step_min
    hours = [rates_mm_h[first : first + per_hour] for first in range(0, len(rates_mm_h), per_hour)]
    return np.stack(
        [sum(np.fmax(step, 0, dtype=np.float32) for step in hour) / len(hour) for hour in hours]
    )


def pace(rates_mm_h: Floats, means_mm_h: Floats, step_min: int) -> None:
    """Scale (lead, row, column) rates in place, so that they have these `hourly_means`.

    The gain is 1 at the issue time, and runs in straight lines through the middle of each hour.
    An hour in which `rates_mm_h` is dry stays dry.

    >>> pace(rates := np.ones((4, 1, 1), np.float32), np.float32([[[2]], [[4]]]), step_min=30)
    >>> rates.ravel().round(1)
    array([1.5, 2.5, 3.7, 4.3], dtype=float32)
    """
    hours = np.arange(len(rates_mm_h)) // (60 // step_min)
    middles_min = (np.arange(len(rates_mm_h)) + 0.5) * step_min
    knots_min = [0, *(middles_min[hours == hour].mean() for hour in range(len(means_mm_h)))]
    weights = np.transpose(
        [np.interp(middles_min, knots_min, one) for one in np.eye(len(knots_min))]
    ).astype(np.float32)

    # (hour, knot, row, column): what a gain of 1 at each knot adds to each hour's mean.
    shares = np.zeros((len(means_mm_h), len(knots_min), *rates_mm_h.shape[1:]), np.float32)
    for step, hour, weight in zip(rates_mm_h, hours, weights, strict=True):
        part = np.fmax(step, 0) / np.float32((hours == hour).sum())
        for knot in weight.nonzero()[0]:
            shares[hour, knot] += weight[knot] * part

    gains = np.ones_like(shares[0])
    shortfall = np.ones_like(means_mm_h)
    for _ in range(_ROUNDS + 1):
        gains[1:] *= shortfall
        reached_mm_h = np.einsum("hk...,k...->h...", shares, gains)
        shortfall = np.where(reached_mm_h > _TINY_MM_H, means_mm_h, 0) / (reached_mm_h + _TINY_MM_H)
    for step, hour, weight in zip(rates_mm_h, hours, weights, strict=True):
        step *= sum(weight[knot] * gains[knot] for knot in weight.nonzero()[0]) * shortfall[hour]
