"""The German weather service's RADOLAN composites."""

import io
from datetime import UTC

import numpy as np
from wradlib.georef import create_crs, get_radolan_coordinates
from wradlib.io import parse_dwd_composite_header, read_radolan_composite, read_radolan_header

from rainfront.arrays import Floats
from rainfront.errors import InputError
from rainfront.grid import Grid
from rainfront.readers.checks import check_shape, checked_grid
from rainfront.readers.radar.measures import DBZ, Coding, find_measure
from rainfront.readers.radar.recognition import RadarFile
from rainfront.readers.radar.scans import SingleScan

_DEPTHS = "RY RZ RW RH RB RL RU RV RQ YW EY EZ EH EB EW SH SQ SF W1 W2 W3 W4"
_UNITS = dict.fromkeys(_DEPTHS.split(), "mm") | dict.fromkeys(("RX", "EX", "WX", "WN"), DBZ)
_HEADER_BYTES = 4096
_CLUTTER_MARK = 2490  # other cells that are flagged as clutter hold a corrected value


def read(file: RadarFile) -> SingleScan:
    with file.path.open("rb") as stream:
        header = parse_dwd_composite_header(
            read_radolan_header(io.BytesIO(stream.read(_HEADER_BYTES)))
        )
    product, shape = header["producttype"], (header["nrow"], header["ncol"])
    check_shape(shape)
    if product not in _UNITS or header["radarid"] != "10000":
        raise InputError(f"the RADOLAN product {product} is no composite of rain or reflectivity")
    if header.get("predictiontime"):
        raise InputError("this is a forecast (it has a lead time), not observed rain")
    if not 0 < header["datasize"] <= file.path.stat().st_size:
        raise EOFError("shorter than its header says")
    measure = find_measure(product, _UNITS[product], file.settings)
    coding = Coding(0.5, -32.5, undetect=0) if measure.unit == DBZ else Coding()

    def load() -> Floats:
        with file.path.open("rb") as stream:
            stored, about = read_radolan_composite(stream, missing=np.nan)
        clutter = about["cluttermask"]
        if measure.unit != DBZ:
            clutter = clutter[np.rint(stored.flat[clutter] / about["precision"]) == _CLUTTER_MARK]
        stored.flat[clutter] = np.nan
        return coding.decode(stored, measure)

    return SingleScan(
        "RADOLAN",
        _grid(shape, header.get("formatversion", 3)),
        measure,
        file.settings,
        load=load,
        time=int(header["datetime"].replace(tzinfo=UTC).timestamp()),
        period_s=header["intervalseconds"],
        has_both_ends=False,
    )


def _grid(shape: tuple[int, int], version: int) -> Grid:
    crs = create_crs("dwd-radolan-wgs84" if version >= 5 else "dwd-radolan-sphere")
    x, y = get_radolan_coordinates(*shape, crs=crs, mode="center")
    dx, dy = (round(axis[1] - axis[0]) for axis in (x, y))
    return checked_grid(
        crs=crs.to_proj4(), x_first=x[0], y_first=y[0], dx=dx, dy=dy, columns=len(x), rows=len(y)
    )
