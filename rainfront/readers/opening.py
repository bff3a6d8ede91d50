"""Open a file of rain. Its content decides how: uploads have no name."""

import re
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path

from rainfront.errors import InputError
from rainfront.readers.checks import damage_reported
from rainfront.readers.compressed import PACKED_SIGNATURES, most_unpacked_bytes, unpacked
from rainfront.readers.netcdf.access import NETCDF_SIGNATURES, open_netcdf
from rainfront.readers.netcdf.gauges import NetcdfGauges, holds_stations
from rainfront.readers.netcdf.grids import NetcdfGrids
from rainfront.readers.netcdf.rain import find_rain
from rainfront.readers.radar.recognition import CFRADIAL, RadarFile, open_radar, recognise
from rainfront.readers.settings import UNAIDED, ReadSettings
from rainfront.readers.sources import GaugeSource, GridSource
from rainfront.readers.stations.opening import open_stations

_HEAD_BYTES = 512
_MAX_PACKINGS = 2  # such as a zip that holds a gzip file
# Or else these would be taken for text, and the user asked for its encoding or its columns.
_NOT_READ = {
    rb"\xd0\xcf\x11\xe0": "an Excel or other Office file; save the table as CSV",
    rb"%PDF-": "a PDF document; save the table as CSV",
    rb"\x89PNG|\xff\xd8\xff|GIF8": "a picture; use the data that it was drawn from",
    rb"(?i)(\xef\xbb\xbf)?\s*<(!doctype|html|head|body|table|\?xml)\b": (
        "a web page or XML; check that a download did not fail, or save the table as CSV"
    ),
    rb".{257}ustar(  )?\0": "a tar archive; unpack it and send each file by itself",
    rb"\xfd7zXZ|\x28\xb5\x2f\xfd|7z\xbc\xaf|Rar!\x1a": (
        "packed with xz, zstd, 7-Zip or RAR; unpack it, or pack it with gzip"
    ),
    rb"CDF\x05": "NetCDF of the kind CDF-5; convert it with nccopy -k nc4",
}


@contextmanager
def open_source(
    path: Path, settings: ReadSettings = UNAIDED, *, file_name: str | None = None
) -> Iterator[GaugeSource | GridSource]:
    """The file's gauges or grids. Errors name the cause; the caller adds the file's name.

    `file_name` is what its sender called it. It is read only for a time that the content lacks.
    """
    with ExitStack() as closing:
        path, head, file_name = _unpack(path, file_name, closing)
        file = RadarFile(path, file_name, settings.radar, closing)
        if format := recognise(path, head):
            yield open_radar(format, file)
        elif head.startswith(NETCDF_SIGNATURES):
            yield _open_netcdf(file, settings)
        else:
            yield open_stations(path, settings.stations)


def _unpack(path: Path, name: str | None, closing: ExitStack) -> tuple[Path, bytes, str | None]:
    head = _read_head(path)
    most_bytes = most_unpacked_bytes(path.stat().st_size)
    for _ in range(_MAX_PACKINGS):
        if head.startswith(PACKED_SIGNATURES):
            path, name = closing.enter_context(unpacked(path, head, name, most_bytes))
            head = _read_head(path)
    if head.startswith(PACKED_SIGNATURES):
        raise InputError(f"compressed more than {_MAX_PACKINGS} times over")
    for signature, what in _NOT_READ.items():
        if re.match(signature, head, re.DOTALL):
            raise InputError(f"unsupported format: {what}")
    return path, head, name


def _read_head(path: Path) -> bytes:
    try:
        with path.open("rb") as file:
            return file.read(_HEAD_BYTES)
    except OSError as error:
        raise InputError(f"cannot be read: {error.strerror}") from None


def _open_netcdf(file: RadarFile, settings: ReadSettings) -> GaugeSource | GridSource:
    dataset = file.closing.enter_context(open_netcdf(file.path))
    if {"sweep_start_ray_index", "sweep_group_name"} & set(dataset.variables):
        return open_radar(CFRADIAL, file)
    with damage_reported("NetCDF"):
        rain = find_rain(dataset, file.path.stat().st_size)
        if holds_stations(rain):
            return NetcdfGauges(rain, settings.stations)
        return NetcdfGrids(rain, settings.radar)
