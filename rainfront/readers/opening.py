"""Open a file of rain. Its content decides how: uploads have no name."""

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
_TAR_MARK = 257, b"ustar"
_NOT_READ = {
    (b"\xd0\xcf\x11\xe0",): "an Excel or other Office file; save the table as CSV",
    (b"\x89PNG", b"\xff\xd8\xff", b"GIF8"): "a picture; use the data that it was drawn from",
    (b"%PDF-",): "a PDF document; save the table as CSV",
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
    if head.startswith(_TAR_MARK[1], _TAR_MARK[0]) and b"\0" in head:
        raise InputError("a tar archive; unpack it and send each file by itself")
    for signatures, what in _NOT_READ.items():
        if head.startswith(signatures):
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
