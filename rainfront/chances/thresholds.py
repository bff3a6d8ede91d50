"""The thresholds whose probabilities are kept, and the curve between and beyond them."""

import math
from bisect import bisect_right

import numpy as np

from rainfront.arrays import Floats
from rainfront.chances.percent import rounded_chance

TOTALS_MM = (0.1, 1.0, 2.5, 8.0, 15.0, 25.0, 40.0)
RATES_MM_H = (0.1, 1.0, 5.0, 15.0)

# Past the last threshold the odds fall with this power of the amount, from at most 99 to 1.
_TAIL_POWER = 3
_SUREST = 0.99


def exceedance(probabilities: Floats, thresholds: tuple[float, ...], amount: float) -> Floats:
    """The probability of any amount, from those of the `thresholds` along axis 1.

    It is linear in the amount's logarithm between them, and that of the first below it.

    >>> exceedance(np.float32([[0.9, 0.5]]), (1.0, 4.0), 2.0)
    array([0.7], dtype=float32)
    """
    below = max(0, bisect_right(thresholds, amount) - 1)
    chance = probabilities[:, below]
    if amount <= thresholds[below]:
        return chance
    if below == len(thresholds) - 1:
        odds = _odds(chance) * (thresholds[-1] / amount) ** _TAIL_POWER
        return rounded_chance(odds / (1 + odds))
    low, high = thresholds[below : below + 2]
    share = math.log(amount / low) / math.log(high / low)
    return rounded_chance(chance + share * (probabilities[:, below + 1] - chance))


def amount_reached(probabilities: Floats, thresholds: tuple[float, ...], chance: float) -> Floats:
    """The largest amount whose `exceedance` is `chance` or more; 0 if the first threshold's is not.

    >>> amount_reached(np.float32([[0.9, 0.5], [0.6, 0.1]]), (1.0, 4.0), 0.7).round(3)
    array([2., 0.], dtype=float32)
    """
    wanted = np.float32(chance)
    passed = (probabilities >= wanted).sum(axis=1, dtype=np.int8)
    last = len(thresholds) - 1
    below, above = np.maximum(passed - 1, 0), np.minimum(passed, last)
    before, after = (
        np.take_along_axis(probabilities, index[:, None], axis=1)[:, 0] for index in (below, above)
    )
    levels = np.array(thresholds, np.float32)
    with np.errstate(divide="ignore", invalid="ignore", over="ignore"):
        between = (levels[above] / levels[below]) ** ((before - wanted) / (before - after))
        beyond = (_odds(before) / _odds(wanted)) ** np.float32(1 / _TAIL_POWER)
    amounts = levels[below] * np.where(passed > last, beyond, between)
    return np.where(passed > 0, amounts, 0 * before)  # NaN stays


def _odds(chance: Floats | np.floating) -> Floats:
    chance = np.minimum(chance, _SUREST)
    return chance / (1 - chance)
