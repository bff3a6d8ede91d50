"""The rain of one period as CF NetCDF."""

from collections.abc import Mapping
from pathlib import Path

import numpy as np

from rainfront.grid import Grid
from rainfront.products import cf
from rainfront.products.layers import Field
from rainfront.products.netcdf import add_amounts, add_time_axis, as_bytes
from rainfront.times import Time


def total_bytes(
    grid: Grid,
    total: Field,
    issue_time: Time,
    period: tuple[Time, Time],
    attributes: Mapping[str, str],
) -> bytes:
    start, end = period

    def write(path: Path) -> None:
        about = {"title": "Rain observed until the issue time, and then forecast", **attributes}
        with cf.new_file(path, grid, about) as file:
            file.createDimension("time", 1)
            add_time_axis(file, [end], end - start)
            cf.add_times(file, "forecast_reference_time", (), issue_time)
            amounts, fractions = add_amounts(file, grid, ("time",))
            amounts.coordinates = "forecast_reference_time"
            amounts[0], fractions[0] = total.values, np.asarray(total.known_fraction)

    return as_bytes(write)
