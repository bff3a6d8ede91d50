"""From a gauge's wall clock to UTC."""

from datetime import datetime, timedelta, tzinfo
from itertools import pairwise

import numpy as np

from rainfront.arrays import Integers, Mask
from rainfront.times import DAY_S

SKIPPED = (
    "does not exist in that time_zone, whose clocks went forward; "
    "for a logger that keeps standard time, give an offset such as UTC+1"
)
REPEATED = (
    "comes twice in that time_zone, whose clocks went back, "
    "and the order of the rows does not show which is meant; add its offset"
)

_EPOCH = datetime(1970, 1, 1)


def offsets_s(wall_times: Integers, zone: tzinfo) -> tuple[Integers, Integers]:
    """Each time's offset from UTC before and after the clocks change, if they do just then.

    The first is the greater where the time comes twice, and the smaller where it was skipped.
    """
    if (fixed := zone.utcoffset(None)) is not None:
        offsets = np.full(len(wall_times), int(fixed.total_seconds()))
        return offsets, offsets
    minutes, index = np.unique(wall_times // 60, return_inverse=True)
    moments = [_EPOCH + timedelta(minutes=minute) for minute in minutes.tolist()]
    before, after = (
        np.array([zone.utcoffset(moment.replace(fold=fold)) for moment in moments], "m8[s]")
        for fold in (0, 1)
    )
    return before.astype(np.int64)[index], after.astype(np.int64)[index]


def second_pass(station: Integers, wall_times: Integers, twice: Mask) -> tuple[Mask, Mask]:
    """Of rows in file order: which lie in the repeat of an hour, and which might.

    A gauge's rows in that hour show it by turning back exactly once.
    """
    later, unsure = np.zeros_like(twice), twice.copy()
    order = np.argsort(station, kind="stable")
    edges = np.flatnonzero(np.diff(station[order], prepend=-1, append=-1))
    for start, stop in pairwise(edges):
        own = order[start:stop]
        if np.sign(np.diff(wall_times[own])).sum() < 0:
            own = own[::-1]  # newest first
        own = own[twice[own]]
        nights = np.flatnonzero(np.abs(np.diff(wall_times[own])) > DAY_S) + 1
        for night in np.split(own, nights):
            turns = np.flatnonzero(np.diff(wall_times[night]) <= 0)
            if len(turns) == 1:
                later[night[turns[0] + 1 :]], unsure[night] = True, False
    return later, unsure
