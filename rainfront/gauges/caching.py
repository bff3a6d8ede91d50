"""Keeps what is worked out for a grid and its stations, which can take hundreds of MB."""

from collections.abc import Callable
from threading import Lock
from typing import Generic, TypeVar

from rainfront.grid import Grid
from rainfront.observations import Station

_MOST_NETWORKS = 32

_Built = TypeVar("_Built")


class NetworkCache(Generic[_Built]):
    """Remembers a function of a grid, its stations and any further numbers.

    A domain's list of stations grows at its end with each new gauge, and the shorter list is not
    asked for again. So that one is dropped at once, or each new gauge would cost a whole copy.
    """

    def __init__(self, build: Callable[..., _Built]) -> None:
        self._build = build
        # Least recently used first.
        self._kept: dict[tuple[Grid, tuple[float, ...], tuple[Station, ...]], _Built] = {}
        self._lock = Lock()

    def __call__(self, grid: Grid, stations: tuple[Station, ...], *numbers: float) -> _Built:
        key = grid, numbers, stations
        with self._lock:
            if (built := self._kept.pop(key, None)) is None:
                self._kept = {
                    old: kept
                    for old, kept in list(self._kept.items())[1 - _MOST_NETWORKS :]
                    if old != (grid, numbers, stations[: len(old[-1])])
                }
                built = self._build(grid, stations, *numbers)
            self._kept[key] = built
            return built
