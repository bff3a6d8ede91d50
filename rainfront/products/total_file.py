"""The rain of one period as CF NetCDF."""

from collections.abc import Mapping
from pathlib import Path

from rainfront.grid import Grid
from rainfront.products import cf
from rainfront.products.layers import Field
from rainfront.products.netcdf import add_amounts, add_time_axis, as_bytes
from rainfront.times import Time


def total_bytes(
    grid: Grid, total: Field, start: Time, end: Time, attributes: Mapping[str, str]
) -> bytes:
    def write(path: Path) -> None:
        about = {"title": "Rain observed until the issue time, and then forecast", **attributes}
        with cf.new_file(path, grid, about) as file:
            file.createDimension("time", 1)
            add_time_axis(file, [end], end - start)
            amounts, fractions = add_amounts(file, grid, ("time",))
            amounts[0], fractions[0] = total.values, total.known_fraction

    return as_bytes(write)
