"""What an opened file offers. Opening reads little; the rain is read piece by piece."""

from abc import ABC, abstractmethod

from rainfront.arrays import Integers
from rainfront.frames import ObservedBy
from rainfront.grid import Grid
from rainfront.observations import Readings, Rejections, Scan, Station
from rainfront.times import Time


class GaugeSource(ABC):
    """A file of gauge readings."""

    stations: tuple[Station, ...]
    times: Integers  # the distinct times of its readings, ascending and never empty
    reading_count: int
    rejections: Rejections  # grows as the file is read

    @abstractmethod
    def read(self, after: Time, until: Time) -> Readings:
        """The readings whose time lies in (`after`, `until`], without repeats."""


class GridSource(ABC):
    """A file of gridded rain: radar scans, or frames that `rainfront grid` wrote."""

    grid: Grid
    times: Integers  # the ends of its scans' periods, ascending, distinct and never empty
    period_s: int | None
    observed_by: ObservedBy
    rejections: Rejections  # grows as the file is read

    @abstractmethod
    def read(self, index: int) -> Scan:
        """The scan that ends at `times[index]`."""
