"""The nearest gauges that can bear witness, whatever other stations are on the list."""

from collections.abc import Callable
from functools import lru_cache
from typing import TypeAlias

import numpy as np
import scipy

from rainfront.arrays import Floats, Integers, Mask
from rainfront.gauges.gridding import station_points_km
from rainfront.observations import Station

WITNESSES = 5
REACH_KM = 30.0
NOBODY = -1
_CACHED_WIDTH = 32

# Given some of the cases and a (rank, case) table of stations, says which of these may witness.
Qualifies: TypeAlias = Callable[[Integers | slice, Integers], Mask]


class Network:
    def __init__(self, stations: tuple[Station, ...]) -> None:
        self._points_km = station_points_km(stations)
        self._tree = scipy.spatial.KDTree(self._points_km)
        # Equal distances are settled by name and place, never by position in the list.
        self._precedence = np.argsort(sorted(range(len(stations)), key=stations.__getitem__))
        self._others, self._apart_km = self._nearest(np.arange(len(stations)), _CACHED_WIDTH)

    def witnesses(
        self, subjects: Integers, qualifies: Qualifies, reach_km: float = REACH_KM
    ) -> Integers:
        """(rank, case): the nearest others that qualify for each subject, padded with NOBODY."""
        others = self._others[:WITNESSES].take(subjects, axis=1)
        in_reach = self._apart_km[:WITNESSES].take(subjects, axis=1) <= reach_km
        found = np.where(in_reach, others, NOBODY)
        settled = ~in_reach | (qualifies(slice(None), others) & (others != NOBODY))
        cases = np.flatnonzero(~settled.all(axis=0))
        width = _CACHED_WIDTH // 4
        while cases.size:
            others, apart_km = self._table(subjects[cases], width)
            fit = (apart_km <= reach_km) & (others != NOBODY) & qualifies(cases, others)
            found[:, cases] = _first_fit(others, fit)
            cases = cases[(found[-1, cases] == NOBODY) & (apart_km[-1] <= reach_km)]
            width *= 2
        return found

    def distance_km(self, subjects: Integers, others: Integers) -> Floats:
        return np.linalg.norm(self._points_km[others] - self._points_km[subjects], axis=-1)

    def _table(self, subjects: Integers, width: int) -> tuple[Integers, Floats]:
        if width <= _CACHED_WIDTH:
            others, apart_km = self._others[:width], self._apart_km[:width]
        else:
            distinct, subjects = np.unique(subjects, return_inverse=True)
            others, apart_km = self._nearest(distinct, width)
        return others.take(subjects, axis=1), apart_km.take(subjects, axis=1)

    def _nearest(self, subjects: Integers, width: int) -> tuple[Integers, Floats]:
        """(rank, subject) stations and distances, which are NaN once the stations run out.

        Those as far as the last are given as NOBODY: the table may hold only some of that tie.
        """
        apart_km, others = self._tree.query(self._points_km[subjects], width + 1)
        others[apart_km == apart_km[:, -1:]] = NOBODY
        is_self = others == subjects[:, None]
        order = np.lexsort((self._precedence[others], apart_km, is_self))[:, :width]
        apart_km[np.isinf(apart_km)] = np.nan
        others, apart_km = (np.take_along_axis(each, order, 1) for each in (others, apart_km))
        return others.T.copy(), apart_km.T.copy()


@lru_cache(maxsize=16)
def network_of(stations: tuple[Station, ...]) -> Network:
    return Network(stations)


def _first_fit(others: Integers, fit: Mask) -> Integers:
    found = np.full((WITNESSES + 1, others.shape[1]), NOBODY)
    place = np.zeros(others.shape[1], np.intp)
    cases = np.arange(others.shape[1])
    for candidates, fits in zip(others, fit, strict=True):
        found[place, cases] = np.where(fits, candidates, NOBODY)
        place += fits & (place < WITNESSES)
    return found[:WITNESSES]
