"""Read a NetCDF file that may be damaged or may declare more than it holds."""

import math
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np
from netCDF4 import Dataset, Variable

from rainfront.arrays import Floats
from rainfront.errors import InputError, TooLargeError
from rainfront.readers.plausible import quoted

NETCDF_SIGNATURES = (b"\x89HDF", b"CDF\x01", b"CDF\x02", b"CDF\x05")
MAX_CHUNK_BYTES = 400_000_000


@contextmanager
def damage_reported() -> Iterator[None]:
    """The library raises any of these on broken bytes or on attributes of the wrong type."""
    try:
        yield
    except (OSError, RuntimeError, ValueError, TypeError, LookupError, AttributeError) as error:
        cause = getattr(error, "strerror", None) or str(error)  # strerror leaves the path out
        raise InputError(f"truncated or corrupt NetCDF file ({quoted(cause)})") from error


@contextmanager
def open_netcdf(path: Path) -> Iterator[Dataset]:
    with damage_reported():
        dataset = Dataset(path.absolute())
    with dataset:
        with damage_reported():
            is_classic = dataset.data_model.startswith("NETCDF3")
            if is_classic and path.stat().st_size < _classic_bytes(dataset):
                raise InputError("truncated NetCDF file: it is shorter than its header says")
        yield dataset


def _classic_bytes(dataset: Dataset) -> int:
    """The least size of a classic file, whose lost end the library would read as dry."""
    count = 8 if dataset.data_model == "NETCDF3_64BIT_DATA" else 4
    offset = 4 if dataset.data_model == "NETCDF3_CLASSIC" else 8

    def padded(size: int) -> int:
        return -(-size // 4) * 4

    def name_bytes(name: str) -> int:
        return count + padded(len(name.encode()))

    def attribute_bytes(owner: Dataset | Variable) -> int:
        size = 4 + count
        for name, value in attributes(owner).items():
            value_bytes = len(value) if isinstance(value, str | bytes) else value.nbytes
            size += name_bytes(name) + 4 + count + padded(value_bytes)
        return size

    size = 12 + 3 * count + attribute_bytes(dataset)
    size += sum(name_bytes(name) + count for name in dataset.dimensions)
    for name, variable in dataset.variables.items():
        size += name_bytes(name) + count * (2 + variable.ndim) + attribute_bytes(variable)
        size += 4 + offset + math.prod(variable.shape) * variable.dtype.itemsize
    return size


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
    # A chunk is unpacked whole, however little of it is asked for.
    if math.prod(chunk_shape(variable)) * np.dtype(variable.dtype).itemsize > MAX_CHUNK_BYTES:
        raise TooLargeError(
            f"{quoted(variable.name)} is stored in chunks of more than {MAX_CHUNK_BYTES:,} bytes"
        )


def chunk_shape(variable: Variable) -> list[int]:
    chunks = variable.chunking()
    return chunks if isinstance(chunks, list) else [1] * variable.ndim


def read_numbers(variable: Variable, most_values: int) -> Floats:
    """The whole variable as float64, NaN where it is missing."""
    check_size(variable, most_values)
    if np.dtype(variable.dtype).kind not in "iuf":
        raise InputError(f"{quoted(variable.name)} does not hold numbers")
    return np.ma.filled(np.ma.asarray(variable[...], np.float64), np.nan)
