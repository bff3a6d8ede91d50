"""The parts that all our CF NetCDF files share: the grid, coordinates and compressed fields."""

import warnings
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from functools import lru_cache
from importlib.metadata import version
from pathlib import Path
from tempfile import TemporaryDirectory
from threading import RLock
from typing import Any

import numpy as np
from netCDF4 import Dataset, Variable
from numpy.typing import ArrayLike

from rainfront.chances import UNKNOWN_PERCENT
from rainfront.errors import RainfrontError
from rainfront.grid import Grid
from rainfront.publishing import published

_SOURCE = f"Rainfront {version('rainfront')}"
_CHUNK_CELLS = 100_000
_CACHE_BYTES = 4 * 2**20
_MEMORY_FOLDER = Path("/dev/shm")
# The netCDF and HDF5 libraries are not thread-safe, even on different files.
_LOCK = RLock()


@contextmanager
def new_file(path: Path, grid: Grid, attributes: Mapping[str, str]) -> Iterator[Dataset]:
    """An open file that holds the grid's axes and `crs`; it is published when the block ends."""
    about = {"Conventions": "CF-1.8", "source": _SOURCE, "history": f"Written by {_SOURCE}"}
    try:
        with _LOCK, published(path) as draft, Dataset(draft, "w") as file:
            file.setncatts({**about, **attributes})
            add_grid(file, grid)
            yield file
    except RuntimeError as error:
        if not str(error).startswith("NetCDF: HDF error"):  # all it says of a failed write
            raise
        raise RainfrontError(f"cannot write {path}; the disk may be full") from error


def as_bytes(write: Callable[[Path], None]) -> bytes:
    # The library can write to memory, but such files are padded and cannot be edited later.
    try:
        return _by_way_of(None, write)
    except (OSError, RainfrontError):  # stored nowcasts are served from a full disk too
        if not _MEMORY_FOLDER.is_dir():
            raise
        return _by_way_of(_MEMORY_FOLDER, write)


def _by_way_of(parent: Path | None, write: Callable[[Path], None]) -> bytes:
    with TemporaryDirectory(dir=parent) as folder:
        write(path := Path(folder) / "rain.nc")
        return path.read_bytes()


def add_coordinate(
    file: Dataset, name: str, dimensions: tuple[str, ...], values: ArrayLike, **about: str
) -> Variable:
    # Along an unlimited dimension the default chunk can be one value, at kilobytes of memory each.
    chunks = np.maximum(np.shape(values), 1).tolist() if dimensions else None
    variable = file.createVariable(name, "f8", dimensions, chunksizes=chunks)
    variable.setncatts(about)
    variable[...] = values
    return variable


def add_times(file: Dataset, name: str, dimensions: tuple[str, ...], times: ArrayLike) -> Variable:
    """A time coordinate, whose `name` is also its standard name."""
    units = "seconds since 1970-01-01 00:00:00"
    return add_coordinate(
        file, name, dimensions, times, standard_name=name, units=units, calendar="standard"
    )


def add_bounds(file: Dataset, ends: Variable, length: float) -> None:
    """State that each value of a coordinate is the end of a period of this length."""
    if "bounds" not in file.dimensions:
        file.createDimension("bounds", 2)
    ends.bounds = f"{ends.name}_bounds"
    periods = np.stack([ends[...] - length, ends[...]], axis=-1)
    add_coordinate(file, ends.bounds, (*ends.dimensions, "bounds"), periods)


def add_field(
    file: Dataset, name: str, dimensions: tuple[str, ...], grid: Grid, **about: str
) -> Variable:
    """A compressed float32 variable over `dimensions` and the grid, NaN where unknown."""
    return _add_field(file, name, dimensions, grid, np.float32(np.nan), about)


def add_percent_field(
    file: Dataset, name: str, dimensions: tuple[str, ...], grid: Grid, **about: str
) -> Variable:
    """Probabilities packed into bytes, to be written as `to_percent` gives them."""
    variable = _add_field(file, name, dimensions, grid, np.int8(UNKNOWN_PERCENT), about)
    # A double: times a float32 0.01, 40 falls short of 0.4.
    variable.scale_factor = 0.01
    return variable


def _add_field(
    file: Dataset,
    name: str,
    dimensions: tuple[str, ...],
    grid: Grid,
    unknown: Any,
    about: Mapping[str, str],
) -> Variable:
    first = file.dimensions[dimensions[0]]
    fields_per_chunk = max(1, _CHUNK_CELLS // (grid.rows * grid.columns))
    if not first.isunlimited():
        fields_per_chunk = min(fields_per_chunk, len(first))
    chunks = [fields_per_chunk, *(1 for _ in dimensions[1:])]
    variable = file.createVariable(
        name,
        unknown.dtype,
        (*dimensions, *_axes(grid)),
        compression="zlib",
        complevel=1,
        shuffle=False,  # rates repeat as whole values, which shuffling would hide from zlib
        chunksizes=(*chunks, *grid.shape),
        fill_value=unknown,
        chunk_cache=_CACHE_BYTES,
    )
    variable.setncatts({**about, "grid_mapping": "crs"})
    variable.set_auto_maskandscale(False)
    return variable


def add_grid(file: Dataset, grid: Grid) -> None:
    for (name, about), values in zip(_axes(grid).items(), (grid.y, grid.x), strict=True):
        file.createDimension(name, len(values))
        add_coordinate(file, name, (name,), values, **about)
    file.createVariable("crs", "i4").setncatts(_grid_mapping(grid))


def _axes(grid: Grid) -> dict[str, dict[str, str]]:
    if grid.is_geographic and grid.projection.is_derived:  # degrees about a rotated pole
        return {
            "y": {"standard_name": "grid_latitude", "units": "degrees", "axis": "Y"},
            "x": {"standard_name": "grid_longitude", "units": "degrees", "axis": "X"},
        }
    if grid.is_geographic:
        return {
            "lat": {"standard_name": "latitude", "units": "degrees_north", "axis": "Y"},
            "lon": {"standard_name": "longitude", "units": "degrees_east", "axis": "X"},
        }
    unit_m = grid.projection.axis_info[0].unit_conversion_factor
    units = {1: "m", 1000: "km"}.get(unit_m, f"{unit_m!r} m")  # type: ignore[call-overload]
    return {
        "y": {"standard_name": "projection_y_coordinate", "units": units, "axis": "Y"},
        "x": {"standard_name": "projection_x_coordinate", "units": units, "axis": "X"},
    }


@lru_cache(maxsize=64)
def _grid_mapping(grid: Grid) -> dict[str, Any]:
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")  # about parameters that CF lacks, which `crs_wkt` keeps
        mapping = grid.projection.to_cf()
    name = mapping.get("grid_mapping_name")
    if name == "polar_stereographic" and "standard_parallel" in mapping:
        mapping["latitude_of_projection_origin"] = np.copysign(90.0, mapping["standard_parallel"])
    if name == "lambert_conformal_conic":
        mapping.setdefault("latitude_of_projection_origin", mapping["standard_parallel"])
    if name == "oblique_mercator":  # the name that compliance-checker asks for
        mapping["azimuth"] = mapping["azimuth_of_central_line"]
    return mapping
