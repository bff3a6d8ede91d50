"""What the network is told besides the rain."""

import logging
import math
from collections.abc import Sequence
from functools import cache

import numpy as np

from models.card import CLOCK, Channel
from rainfront.arrays import Floats
from rainfront.flow.smoothing import shrink_known
from rainfront.frames import Frames
from rainfront.times import DAY_S

log = logging.getLogger(__name__)

_USUAL_CELL_KM, _USUAL_STEP_MIN = 5, 6
_YEAR_S = 365.2425 * DAY_S
# A value further than this many standard deviations from those of training counts as this far.
_MOST_DEVIATIONS = 5


def context(past: Frames, mesh: tuple[int, int], channels: Sequence[Channel]) -> Floats:
    """(field, row, column): the cell size and the step, and then the fields of each channel.

    A channel that is missing is all zeros, as it is for a share of the samples in training.
    """
    cell_km = past.grid.cell_side_km * math.sqrt(math.prod(past.grid.shape) / math.prod(mesh))
    fields: list[float | Floats] = [
        math.log(cell_km / _USUAL_CELL_KM),
        math.log(past.step_min / _USUAL_STEP_MIN),
    ]
    for channel in channels:
        fields += _clock(past) if channel.name == CLOCK else _covariate(past, mesh, channel)
    return np.array([np.broadcast_to(each, mesh) for each in fields], np.float32)


def context_widths(channels: Sequence[Channel]) -> list[int]:
    """How many fields come first, and how many each channel then has."""
    return [2, *(4 if each.name == CLOCK else 2 for each in channels)]


def _clock(past: Frames) -> list[float | Floats]:
    turns = [int(past.times[-1]) / period_s for period_s in (DAY_S, _YEAR_S)]
    return [wave(math.tau * turn) for turn in turns for wave in (math.sin, math.cos)]


def _covariate(past: Frames, mesh: tuple[int, int], channel: Channel) -> list[float | Floats]:
    if (field := past.covariate(channel.name)) is None:
        _warn_once(channel.name)
        return [0, 0]
    values = (shrink_known(field, mesh) - channel.mean) / channel.spread
    return [np.nan_to_num(values.clip(-_MOST_DEVIATIONS, _MOST_DEVIATIONS)), np.isfinite(values)]


@cache
def _warn_once(name: str) -> None:
    log.warning("there are no current values of the channel %s, so the model runs without it", name)
