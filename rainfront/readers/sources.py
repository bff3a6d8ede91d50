"""What an opened file offers. Opening reads little; the rain is read piece by piece."""

from abc import ABC, abstractmethod
from dataclasses import dataclass

from rainfront.arrays import Integers
from rainfront.frames import ObservedBy
from rainfront.grid import Grid
from rainfront.observations import Readings, Rejections, Scan, Station
from rainfront.times import Time


@dataclass(frozen=True)
class GaugeSummary:
    """What a file of gauge readings holds."""

    format: str
    station_count: int
    start: Time  # the first and the last end of a period
    end: Time
    unit: str  # the file's own
    quantity: str  # "amount", "rate", "counter" or "tip"
    periods_min: tuple[int, ...]  # those that are stated
    total_mm: float | None  # over all stations, before any cap or cleaning; None if all unknown
    needs: tuple[str, ...]  # why `read` refuses the file, if it does


class GaugeSource(ABC):
    """A file of gauge readings."""

    stations: tuple[Station, ...]
    times: Integers  # the distinct times of its readings, ascending and never empty
    reading_count: int
    blanked: set[tuple[str, Time]]  # the readings so far that are NaN as their amount was rejected
    rejections: Rejections  # grows as the file is read
    day_first: bool | None = None  # the order of its dates, if they are written like 13/02/2026

    @abstractmethod
    def read(self, after: Time, until: Time) -> Readings:
        """The readings whose time lies in (`after`, `until`], without repeats."""

    @abstractmethod
    def describe(self) -> GaugeSummary:
        """Reads the whole file, a piece at a time; also one that `read` refuses."""


@dataclass(frozen=True)
class Peak:
    """The heaviest rain in a file. Of equal cells, the first."""

    value: float  # in the file's own unit
    rate_mm_h: float
    time: Time
    lon: float
    lat: float


@dataclass(frozen=True)
class GridSummary:
    """A file's scans as they are, before hail cap and cleaning; of a volume, the sweep in use."""

    format: str
    quantity: str  # the file's own name for it
    unit: str
    start: Time  # the time of the first scan
    end: Time  # and of the last
    nodata_share: float
    peak: Peak | None  # None where there is no echo or nothing is known
    site: tuple[float, float] | None = None  # a polar volume's lon and lat
    elevation_deg: float | None = None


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

    @abstractmethod
    def describe(self) -> GridSummary:
        """Reads every scan, one at a time."""
