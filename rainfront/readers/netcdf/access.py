"""Read a NetCDF file that may be damaged or may declare more than it holds."""

import math
from pathlib import Path
from typing import Any

import numpy as np
import scipy
from netCDF4 import Dataset, Variable

from rainfront.arrays import Floats
from rainfront.errors import InputError, TooLargeError, quoted
from rainfront.readers.checks import check_chunks, damage_reported

NETCDF_SIGNATURES = (b"\x89HDF", b"CDF\x01", b"CDF\x02")


def open_netcdf(path: Path) -> Dataset:
    with damage_reported("NetCDF"):
        _check_classic_length(path)
        return Dataset(path.absolute())


def _check_classic_length(path: Path) -> None:
    """netCDF4 reads the lost end of a classic file as zeros, which would pass for dry.

    SciPy maps every variable as it opens the file, and fails if one is cut short.
    """
    with path.open("rb") as file:
        if file.peek(3).startswith(b"CDF"):
            scipy.io.netcdf_file(file, mmap=True).close()


def attributes(owner: Dataset | Variable) -> dict[str, Any]:
    return {name: owner.getncattr(name) for name in owner.ncattrs()}


def text_attribute(owner: Dataset | Variable, name: str) -> str:
    """Empty where it is absent."""
    return str(owner.getncattr(name)).strip() if name in owner.ncattrs() else ""


def check_size(variable: Variable, most_values: int) -> None:
    if math.prod(variable.shape) > most_values:
        shape = " x ".join(map(str, variable.shape))
        raise TooLargeError(
            f"{quoted(variable.name)} declares {shape} values; the limit is {most_values:,}"
        )
    check_chunks(chunk_shape(variable), np.dtype(variable.dtype).itemsize)


def chunk_shape(variable: Variable) -> list[int]:
    chunks = variable.chunking()
    return chunks if isinstance(chunks, list) else [1] * variable.ndim


def read_numbers(variable: Variable, most_values: int) -> Floats:
    """The whole variable as float64, NaN where it is missing."""
    check_size(variable, most_values)
    if np.dtype(variable.dtype).kind not in "iuf":
        raise InputError(f"{quoted(variable.name)} does not hold numbers")
    return np.ma.filled(np.ma.asarray(variable[...], np.float64), np.nan)
