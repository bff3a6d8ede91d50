"""NOAA's MRMS composites in GRIB2."""

import struct
from datetime import UTC, datetime
from functools import partial

import eccodes
import numpy as np

from rainfront.arrays import Floats
from rainfront.errors import InputError, TooLargeError
from rainfront.grid import Grid
from rainfront.readers.checks import check_shape, checked_grid
from rainfront.readers.radar.measures import DBZ, Measure, find_measure
from rainfront.readers.radar.recognition import RadarFile
from rainfront.readers.radar.scans import SingleScan
from rainfront.times import HOUR_S

_DISCIPLINE = 209
# ecCodes lacks NOAA's local table. By category and number: name, unit and period.
_PRODUCTS = {
    (6, 1): ("PrecipRate", "mm/h", 0),
    (6, 2): ("RadarOnly_QPE_01H", "mm", HOUR_S),
    (6, 37): ("MultiSensor_QPE_01H_Pass2", "mm", HOUR_S),
    (3, 57): ("ReflectivityAtLowestAltitude", DBZ, 0),
    (8, 8): ("SeamlessHSR", DBZ, 0),
    (10, 0): ("MergedReflectivityQCComposite", DBZ, 0),
}
_NO_ECHO_DBZ = -99
_BY_ROWS = (0, 64)  # the scanning modes that run west to east, from the north or the south


def read(file: RadarFile) -> SingleScan:
    stream = file.closing.enter_context(file.path.open("rb"))
    discipline, edition, length = struct.unpack(">6xBBQ", stream.read(16))
    if (discipline, edition) != (_DISCIPLINE, 2):
        raise InputError("a GRIB file that is not from MRMS")
    if length > file.path.stat().st_size:
        raise EOFError("shorter than its header says")
    stream.seek(0)
    content = stream.read(length)
    if b"GRIB" in stream.read(256):
        raise InputError("several GRIB messages in one file; send each by itself")
    message = eccodes.codes_new_from_message(content)
    file.closing.callback(eccodes.codes_release, message)
    grid = _grid(message)
    _check_packed_size(message, content, grid)
    get = partial(eccodes.codes_get_long, message)
    key = get("parameterCategory"), get("parameterNumber")
    name, unit, period_s = _PRODUCTS.get(key, ("MRMS product {}.{}".format(*key), None, 0))
    measure = find_measure(name, unit, file.settings)
    # The seconds tell when the mosaic was made; its nominal time is the whole minute.
    year, month, day, hour, minute = map(get, ("year", "month", "day", "hour", "minute"))
    time = int(datetime(year, month, day, hour, minute, tzinfo=UTC).timestamp())
    load = partial(_values, message, grid, measure)
    return SingleScan(
        "MRMS GRIB2", grid, measure, file.settings, load=load, time=time, period_s=period_s
    )


def _grid(message: int) -> Grid:
    get = partial(eccodes.codes_get, message)
    if get("gridType") != "regular_ll" or get("scanningMode") not in _BY_ROWS:
        raise InputError("the GRIB grid is not one of longitudes and latitudes, row by row")
    check_shape((get("Nj"), get("Ni")))
    return checked_grid(
        x_first=round((get("longitudeOfFirstGridPointInDegrees") + 180) % 360 - 180, 5),
        y_first=round(get("latitudeOfFirstGridPointInDegrees"), 5),
        dx=get("iDirectionIncrementInDegrees"),
        dy=get("jDirectionIncrementInDegrees") * (1 if get("scanningMode") else -1),
        columns=get("Ni"),
        rows=get("Nj"),
    )


def _check_packed_size(message: int, content: bytes, grid: Grid) -> None:
    """ecCodes allocates by these counts, and by that of the PNG within, not by the grid's."""
    counts = [eccodes.codes_get(message, key) for key in ("numberOfValues", "numberOfDataPoints")]
    if eccodes.codes_get(message, "packingType") == "grid_png" and b"IHDR" in content:
        width, height = struct.unpack_from(">II", content, content.index(b"IHDR") + 4)
        counts.append(width * height)
    if max(counts) > grid.rows * grid.columns:
        raise TooLargeError(f"the file declares {max(counts):,} values, past its grid's limit")


def _values(message: int, grid: Grid, measure: Measure) -> Floats:
    eccodes.codes_set(message, "missingValue", -999)  # for cells that a bitmap leaves out
    values = eccodes.codes_get_values(message).astype(np.float32).reshape(grid.shape)
    if measure.kind == "reflectivity":
        values[values < _NO_ECHO_DBZ] = np.nan
        values[values == _NO_ECHO_DBZ] = -np.inf
    else:
        values[values < 0] = np.nan  # -1 is missing, and -3 no coverage
    return values
