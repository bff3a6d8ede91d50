"""Find the rain among a NetCDF file's variables, and read it by time."""

import math
import re

import numpy as np
from netCDF4 import Dataset, Variable

from rainfront.arrays import Floats
from rainfront.errors import InputError, quoted
from rainfront.readers.checks import MAX_CHUNK_BYTES, damage_reported
from rainfront.readers.netcdf.access import (
    attributes,
    check_size,
    chunk_shape,
    text_attribute,
)
from rainfront.readers.radar.measures import best_reflectivity, is_dbz

# zlib packs at most about 1,000 bytes into one.
MAX_VALUES_PER_BYTE = 10_000

_OWN_NAMES = ("precipitation_rate", "rainfall_amount")
_STANDARD_RATE = re.compile(r"(lwe_)?(precipitation|rainfall)_(rate|flux)")
_STANDARD_AMOUNT = re.compile(r"((lwe_)?thickness_of_)?(precipitation|rainfall)_amount")
_USUAL_NAME = re.compile(
    r"(precip(itation)?|rain(fall)?|prcp)_?(rate|intensity|amount|depth|mm)?|rr?|pr|prate|tp",
    re.IGNORECASE,
)
_MM_PER_HOUR = re.compile(r"mm ?(/ ?(h|hr|hour)|[ .](h|hr|hour)\^?-1)", re.IGNORECASE)


def find_rain(dataset: Dataset, file_bytes: int) -> Variable:
    """The variable that holds rain, or else reflectivity."""
    if "forecast_reference_time" in dataset.variables:
        raise InputError("this is a forecast (it has forecast_reference_time), not observed rain")
    name = _rain_name(dataset) or _reflectivity_name(dataset) or _lone_rate_name(dataset)
    if name is None:
        raise InputError(
            "no rain variable; rename it precipitation_rate or rainfall_amount, "
            "or give it a CF standard_name such as lwe_precipitation_rate"
        )
    rain = dataset.variables[name]
    check_size(rain, MAX_VALUES_PER_BYTE * file_bytes)
    if not math.prod(rain.shape):
        raise InputError(f"{quoted(rain.name)} is empty")
    return rain


def _rain_name(dataset: Dataset) -> str | None:
    ranks = {name: _rank(variable) for name, variable in dataset.variables.items()}
    best = max(ranks.values(), default=0)
    names = [name for name, rank in ranks.items() if rank == best > 0]
    if len(names) > 1:
        raise InputError(
            f"both {quoted(names[0])} and {quoted(names[1])} hold rain; "
            "name the one to use precipitation_rate or rainfall_amount"
        )
    return names[0] if names else None


def _reflectivity_name(dataset: Dataset) -> str | None:
    return best_reflectivity(
        name
        for name, variable in dataset.variables.items()
        if variable.ndim > 1 and is_dbz(text_attribute(variable, "units"))
    )


def _lone_rate_name(dataset: Dataset) -> str | None:
    """The only variable in mm/h, unless it says that it is something else."""
    names = [
        name
        for name, variable in dataset.variables.items()
        if variable.ndim > 1
        and _MM_PER_HOUR.fullmatch(text_attribute(variable, "units"))
        and not text_attribute(variable, "standard_name")
    ]
    return names[0] if len(names) == 1 else None


def _rank(variable: Variable) -> int:
    """How surely a variable is the rain; 0 if it is not."""
    if not (variable.ndim and isinstance(variable.datatype, np.dtype)):
        return 0
    standard_name = text_attribute(variable, "standard_name")
    signs = (
        _USUAL_NAME.fullmatch(variable.name),
        _STANDARD_AMOUNT.fullmatch(standard_name),
        _STANDARD_RATE.fullmatch(standard_name),
        *(variable.name == name for name in _OWN_NAMES),
    )
    return max((rank for rank, sign in enumerate(signs, 1) if sign), default=0)


class RainArray:
    """A rain variable seen as (time, *space), whatever the order of its dimensions."""

    def __init__(
        self, variable: Variable, time: str | None, space: tuple[str, ...], factor: float = 1
    ) -> None:
        for name, size in zip(variable.dimensions, variable.shape, strict=True):
            if size > 1 and name != time and name not in space:
                raise InputError(
                    f"{quoted(variable.name)} has a dimension {quoted(name)} of {size} "
                    "that is neither time nor place"
                )
        self._variable, self._time = variable, time
        self._space_shape = [variable.shape[variable.dimensions.index(name)] for name in space]
        self._order = np.argsort(
            [space.index(d) if d in space else -1 for d in variable.dimensions]
        )
        packing = attributes(variable)
        # The library unpacks several times slower, and is left only the rare case.
        if "_Unsigned" in packing:
            packing = {}
        else:
            variable.set_auto_scale(False)
        self._scale = float(packing.get("scale_factor", 1)) * factor
        self._offset = float(packing.get("add_offset", 0)) * factor
        # Packing with an offset seldom has a code for exactly 0.
        packed_with_offset = self._offset and variable.dtype.kind in "iu"
        self._dry_within = abs(self._scale) * 0.501 if packed_with_offset else 0
        self._cache_one_layer_of_chunks()

    def _cache_one_layer_of_chunks(self) -> None:
        """Or else a chunk that spans many times is unpacked again for each of them."""
        variable = self._variable
        if (
            self._time
            and (times := chunk_shape(variable)[variable.dimensions.index(self._time)]) > 1
        ):
            layer_bytes = times * math.prod(self._space_shape) * variable.dtype.itemsize
            variable.set_var_chunk_cache(size=min(2 * layer_bytes, MAX_CHUNK_BYTES))

    def read(self, start: int, stop: int) -> Floats:
        """The float32 values times `factor`, at the file's times `start` to `stop`, or NaN."""
        index = tuple(
            slice(start, stop) if name == self._time else slice(None)
            for name in self._variable.dimensions
        )
        with damage_reported("NetCDF"), np.errstate(over="ignore", invalid="ignore"):
            stored = self._variable[index].transpose(self._order)
            rain = np.empty(stored.shape, np.float32)
            np.multiply(np.ma.getdata(stored), np.float64(self._scale), out=rain)
        if self._offset:
            rain += self._offset
            rain[np.abs(rain) <= self._dry_within] = 0
        np.copyto(rain, np.nan, where=np.ma.getmask(stored))
        return rain.reshape(-1, *self._space_shape)
