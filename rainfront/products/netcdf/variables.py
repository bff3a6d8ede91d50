"""The axes and variables of rain that several kinds of file hold."""

from collections.abc import Mapping, Sequence

from netCDF4 import Dataset, Variable
from numpy.typing import ArrayLike

from rainfront.grid import Grid
from rainfront.products.netcdf import cf

AMOUNT = {"standard_name": "lwe_thickness_of_precipitation_amount", "units": "mm"}
RATE = {"standard_name": "lwe_precipitation_rate", "units": "mm h-1"}


def add_time_axis(file: Dataset, ends: ArrayLike, period_s: int | None) -> None:
    time = cf.add_times(file, "time", ("time",), ends)
    if period_s:
        cf.add_bounds(file, time, period_s)


def add_hours(file: Dataset, hours: Sequence[int]) -> None:
    file.createDimension("lead_hour", len(hours))
    # xarray would turn "hours" into time spans, and `lead_hour=1` miss.
    about = {"standard_name": "forecast_period", "units": "hour"}
    cf.add_bounds(file, cf.add_coordinate(file, "lead_hour", ("lead_hour",), hours, **about), 1)


def add_thresholds(
    file: Dataset, levels: Sequence[float], about: Mapping[str, str] = AMOUNT
) -> None:
    file.createDimension("threshold", len(levels))
    cf.add_coordinate(file, "threshold", ("threshold",), levels, **about)


def add_rates(file: Dataset, grid: Grid) -> Variable:
    return cf.add_field(
        file,
        "precipitation_rate",
        ("time",),
        grid,
        **RATE,
        long_name="mean rain rate over the period that ends at the time",
        cell_methods="time: mean",
    )


def add_amounts(
    file: Dataset, grid: Grid, dimensions: tuple[str, ...]
) -> tuple[Variable, Variable]:
    """Totals over the periods of the last of the `dimensions`, and their known fractions."""
    amounts = cf.add_field(
        file,
        "precipitation_amount",
        dimensions,
        grid,
        **AMOUNT,
        long_name="rain in the known steps of the period",
        cell_methods=f"{dimensions[-1]}: sum",
        ancillary_variables="known_fraction",
    )
    about = {"long_name": "share of the period's steps that are known", "units": "1"}
    return amounts, cf.add_field(file, "known_fraction", dimensions, grid, **about)
