"""GeoTIFF, which has no convention for unit, scaling or time: tags and settings supply them."""

import html
import re
from datetime import datetime

import numpy as np
import rasterio

from rainfront.arrays import Floats
from rainfront.errors import InputError, quoted
from rainfront.grid import Grid
from rainfront.readers.checks import check_shape, grid_from_corner
from rainfront.readers.radar.measures import Coding, find_measure
from rainfront.readers.radar.recognition import RadarFile
from rainfront.readers.radar.scans import SingleScan
from rainfront.readers.section_hint import needs_radar_setting
from rainfront.times import HOUR_S, Time, parse_time

# Not TIFFTAG_DATETIME, which is when the file was written.
_TIME_TAGS = ("observationtime", "validtime", "time", "datetime", "timestamp")
_ITEM = re.compile(r'<Item name="([^"<]*)"([^<>]*)>([^<]*)</Item>')
_STAMP = re.compile(r"(?<!\d)((?:19|20)\d\d-?\d\d-?\d\d)[T_-]?(\d\d[:-]?\d\d(?:[:-]?\d\d)?)(?!\d)")


def read(file: RadarFile) -> SingleScan:
    # Files that lie beside it must not change what it says.
    with rasterio.Env(GDAL_DISABLE_READDIR_ON_OPEN="EMPTY_DIR", GDAL_PAM_ENABLED="NO"):
        raster = file.closing.enter_context(rasterio.open(file.path.absolute(), driver="GTiff"))
        grid, tags = raster_grid(raster, file.settings.crs), _tags(raster)
    if raster.count != 1:
        raise InputError(
            f"a TIFF of {raster.count} bands; rain or reflectivity must be its only one"
        )
    unit = raster.units[0] or tags.get("unit") or tags.get("units")
    measure = find_measure(tags.get("quantity", "band 1"), unit, file.settings)
    coding = _coding(raster, tags).completed(file.settings)
    if coding.gain is None and np.dtype(raster.dtypes[0]).kind != "f":
        raise needs_radar_setting(
            "whole numbers with no scaling", "gain (1 if they need none) and offset"
        )

    def load() -> Floats:
        stored = raster.read(1, masked=True)
        if coding.nodata is None and raster.nodata is None and stored.dtype.kind != "f":
            top = np.iinfo(stored.dtype).max
            if (stored == top).any():  # it would pass for a cloudburst
                raise needs_radar_setting(
                    f"cells hold {top}, which may stand for no data", "nodata"
                )
        values = coding.decode(stored.data, measure)
        np.copyto(values, np.nan, where=stored.mask)
        return values

    time = _time(tags, file)
    return SingleScan("GeoTIFF", grid, measure, file.settings, load=load, time=time)


def raster_grid(raster: rasterio.DatasetReader, default_crs: str | None) -> Grid:
    for shape in raster.shape, raster.block_shapes[0]:
        check_shape(shape)
    place = raster.transform
    if place.is_identity or place.b or place.d:
        raise InputError("the TIFF has no place on the map, or a rotated one")
    code = raster.crs and raster.crs.to_epsg(confidence_threshold=100)
    crs = f"EPSG:{code}" if code else raster.crs.to_wkt() if raster.crs else default_crs
    if not crs:
        raise needs_radar_setting("no CRS", "crs")
    return grid_from_corner(crs, (place.c, place.f), (place.a, place.e), raster.shape)


def _tags(raster: rasterio.DatasetReader) -> dict[str, str]:
    """By their letters in lower case. FMI's are XML within one tag."""
    tags = raster.tags() | raster.tags(1)
    for name, attributes, text in _ITEM.findall(html.unescape(tags.get("GDAL_METADATA", ""))):
        tags[name] = text
        if name == "Quantity" and (unit := re.search(r'unit="([^"]*)"', attributes)):
            tags["unit"] = unit[1]
    return {re.sub(r"[^a-z]", "", name.lower()): text.strip() for name, text in tags.items()}


def _coding(raster: rasterio.DatasetReader, tags: dict[str, str]) -> Coding:
    gain, offset, nodata, undetect = (
        float(tags[name]) if name in tags else None
        for name in ("gain", "offset", "nodata", "undetect")
    )
    if (raster.scales[0], raster.offsets[0]) != (1, 0):
        gain, offset = raster.scales[0], raster.offsets[0]
    return Coding(gain, offset, nodata, undetect)


def _time(tags: dict[str, str], file: RadarFile) -> Time:
    if text := next((tags[name] for name in _TIME_TAGS if tags.get(name)), None):
        return parse_time(re.sub(r"^(\d{8})(\d{4}|\d{6})$", r"\1T\2", text))
    settings = file.settings
    if settings.time:
        return parse_time(settings.time.isoformat())
    if not file.name:
        raise needs_radar_setting(
            "no time in the TIFF's tags, and no file name to read one from", "time"
        )
    offset_s = round(settings.name_utc_offset_h * HOUR_S)
    return _time_in_name(file.name, settings.time_in_name) - offset_s


def _time_in_name(name: str, pattern: str | None) -> Time:
    """
    >>> _time_in_name("rain_19700101-0005.tif", None), _time_in_name("r.70001.tif", "r.%y%j.tif")
    (300, 0)
    """
    if pattern:
        try:
            moment = datetime.strptime(name, pattern)
        except ValueError:
            raise InputError(f"the name does not fit time_in_name, {quoted(pattern)}") from None
        return parse_time(moment.isoformat())
    stamps = _STAMP.findall(name)
    if len(stamps) != 1:
        fault = "no time in the TIFF's tags, and not exactly one like 202606060130 in its name"
        raise needs_radar_setting(fault, 'time_in_name to a pattern such as "rain_%d%m%y_%H%M.tif"')
    return parse_time("T".join(re.sub(r"\D", "", part) for part in stamps[0]))
