"""KNMI's own HDF5 composites."""

import re

import h5py

from rainfront.arrays import Floats
from rainfront.errors import InputError, quoted
from rainfront.grid import Grid
from rainfront.readers.checks import grid_from_corner
from rainfront.readers.radar.hdf5_access import attributes, image, in_metres, member
from rainfront.readers.radar.measures import Coding, Measure, find_measure
from rainfront.readers.radar.scans import SingleScan
from rainfront.readers.radar.section import RadarSection
from rainfront.readers.section_hint import needs_radar_setting
from rainfront.times import Time, parse_time

_MONTHS = ("JAN", "FEB", "MAR", "APR", "MAY", "JUN", "JUL", "AUG", "SEP", "OCT", "NOV", "DEC")
_FORMULA = re.compile(r"GEO=(?P<gain>[\d.eE+-]+)\*PV(\+?(?P<offset>-?[\d.eE+-]+))?")


def read_knmi(file: h5py.File, settings: RadarSection) -> SingleScan:
    about, overview = attributes(file, "image1"), attributes(file, "overview")
    if "image_datetime_valid" in attributes(file, "image2"):
        raise InputError("this is a forecast (its images have their own times), not observed rain")
    name, _, unit = str(about.get("image_geo_parameter", "")).partition("_[")
    measure = find_measure(name, unit.rstrip("]").lower(), settings)
    group = member(file, "image1")
    array, coding = image(group, "image_data"), _coding(group, measure, settings)
    start, end = (_time(overview[f"product_datetime_{side}"]) for side in ("start", "end"))
    missing = attributes(group, "calibration").get("calibration_missing_data")

    def load() -> Floats:
        stored = array[()]
        values = coding.decode(stored, measure)
        if missing:
            values[stored == missing] = float("nan")
        return values

    grid = _grid(file, array.shape)
    return SingleScan(
        "KNMI HDF5", grid, measure, settings, load=load, time=end, period_s=end - start
    )


def _coding(group: h5py.Group, measure: Measure, settings: RadarSection) -> Coding:
    calibration = attributes(group, "calibration")
    formula = _FORMULA.fullmatch(str(calibration.get("calibration_formulas")).replace(" ", ""))
    if not formula and settings.gain is None:
        raise needs_radar_setting("no linear calibration formula", "gain and offset")
    gain, offset = (
        (float(formula["gain"]), float(formula["offset"] or 0)) if formula else (None, None)
    )
    # The files call 0 missing, but in reflectivity it is all that has no echo.
    undetect = 0 if measure.kind == "reflectivity" else None
    nodata = calibration.get("calibration_out_of_image")
    return Coding(gain, offset, nodata, undetect).completed(settings)


def _time(text: str) -> Time:
    """strptime would read the month in the machine's language.

    >>> _time("02-JAN-1970;00:00:01.000")
    86401
    """
    day, month, year, clock = re.split("[-;]", text.upper())
    return parse_time(f"{year}-{_MONTHS.index(month) + 1:02}-{day}T{clock}")


def _grid(file: h5py.File, shape: tuple[int, int]) -> Grid:
    geo = attributes(file, "geographic")
    if (unit := geo.get("geo_dim_pixel", "KM,KM")) != "KM,KM":
        raise InputError(f"the cells are measured in {quoted(unit)}, not in km")
    proj = attributes(member(file, "geographic"), "map_projection")["projection_proj4_params"]
    dx, dy = (1000 * float(geo[f"geo_pixel_size_{axis}"]) for axis in "xy")
    corner = geo["geo_column_offset"] * dx, geo["geo_row_offset"] * dy
    return grid_from_corner(in_metres(proj).replace("+units=km", ""), corner, (dx, dy), shape)
