"""Which radar format a file is in, judged by its content."""

import mmap
import re
from contextlib import ExitStack
from importlib import import_module
from pathlib import Path
from typing import NamedTuple

from rainfront.errors import InputError
from rainfront.readers.checks import damage_reported
from rainfront.readers.radar.section import RadarSection
from rainfront.readers.sources import GridSource


class RadarFile(NamedTuple):
    path: Path
    name: str | None  # as its sender called it
    settings: RadarSection
    closing: ExitStack  # closed when the source is no longer needed


class Format(NamedTuple):
    title: str
    module: str  # in this package, with a function `read(file: RadarFile)`


CFRADIAL = Format("CfRadial", "cfradial")
_HDF5 = Format("HDF5", "hdf5")
_SIGNATURES = {
    rb"II[*+]\0|MM\0[*+]": Format("GeoTIFF", "geotiff"),
    rb"GRIB...[\x01\x02]": Format("GRIB", "mrms"),
    rb"AR2V00\d\d\.|ARCHIVE2\.": Format("NEXRAD Level II", "nexrad"),
    rb"[A-Z%][A-Z\d]\d{15}BY[ \d]{7}": Format("RADOLAN", "radolan"),
    # The older files have no signature: they begin with a ray, the first of the first sweep.
    rb"RSTM.\0|.{14}\x01\0.{24}[\x00-\x04]\0..\x01\0": Format("CINRAD", "cinrad"),
}


def recognise(path: Path, head: bytes) -> Format | None:
    """None for NetCDF too, which needs no extra library."""
    if head.startswith(b"\x89HDF"):
        with path.open("rb") as file, mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ) as whole:
            return None if re.search(rb"_NCProperties|DIMENSION_SCALE", whole) else _HDF5
    matching = (f for signature, f in _SIGNATURES.items() if re.match(signature, head, re.DOTALL))
    return next(matching, None)


def open_radar(format: Format, file: RadarFile) -> GridSource:
    try:
        module = import_module(f"{__package__}.{format.module}")
    except ModuleNotFoundError as error:
        raise InputError(
            f"reading {format.title} needs {error.name}: in a clone, pip install '.[formats]'"
        ) from None
    with damage_reported(format.title):
        source: GridSource = module.read(file)
    return source
