"""China's CINRAD base data: the standard format, and the older SA, SB and CB.

The layouts are read here because neither library for them installs beside Rainfront: pycwr needs
an older pandas, and cinrad has no wheel and does not build in isolation.
"""

import struct
from collections import defaultdict
from functools import partial
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from rainfront.errors import InputError, TooLargeError
from rainfront.readers.checks import check_shape
from rainfront.readers.radar.measures import DBZ, Coding, Measure
from rainfront.readers.radar.polar import MAX_SWEEP_GATES, Cut, Sweep, Volume
from rainfront.readers.radar.recognition import RadarFile
from rainfront.times import DAY_S

MAX_RAYS = 100_000

_REFLECTIVITY = Measure("REF", DBZ)

_RECORD_BYTES = (2432, 4132, 3132)
_RECORD_FIELDS = {
    "kind": ("<u2", 14),
    "ms": ("<u4", 28),
    "day": ("<u2", 32),
    "azimuth": ("<u2", 36),
    "elevation": ("<i2", 42),
    "cut": ("<u2", 44),
    "first_gate_m": ("<i2", 46),
    "gate_m": ("<u2", 50),
    "gates": ("<u2", 54),
    "pointer": ("<u2", 64),
}
_POINTER_BASE = 28
_DEGREES_PER_UNIT = 180 / 32768
_RECORD_CODING = Coding(0.5, -33, nodata=1, undetect=0)

_HEADER = struct.Struct("<8xi60xff244xi4xii76x")  # kind, lat, lon, scan type, time, cuts
_CUT = struct.Struct("<24xf16xi12xi192x")  # elevation, gate length, start of the first gate
_RAY = struct.Struct("<16xif16xi20x")  # cut from 1, azimuth, moments
_MOMENT = struct.Struct("<iiih2xi12x")  # kind, scale, offset, bytes in a gate, bytes
_BASE_DATA, _CORRECTED_DBZ, _RHI_SCANS = 1, 2, (2, 5)
_FIRST_VALUE = 5  # 0 is no echo; 1 to 4 are kinds of no data


class _Ray(NamedTuple):
    azimuth_deg: float
    stored: NDArray[Any]
    coding: Coding


def read(file: RadarFile) -> Volume:
    content = np.memmap(file.path, mode="r")
    return (_standard if bytes(content[:4]) == b"RSTM" else _records)(content, file)


def _records(content: NDArray[np.uint8], file: RadarFile) -> Volume:
    """One record of fixed length for each ray."""
    headers = _record_headers(content)
    records = content.reshape(len(headers), -1)

    def sweep(rays: NDArray[np.integer]) -> Sweep:
        first: Any = headers[rays[0]]
        check_shape((len(rays), int(first["gates"])), MAX_SWEEP_GATES)
        start = _POINTER_BASE + int(first["pointer"])
        stored = np.asarray(records[rays, start : start + int(first["gates"])])
        return Sweep(
            _REFLECTIVITY,
            _RECORD_CODING.decode(stored, _REFLECTIVITY),
            headers["azimuth"][rays] * _DEGREES_PER_UNIT,
            float(first["first_gate_m"] + first["gate_m"] / 2),
            float(first["gate_m"]),
        )

    cuts = []
    for number in np.unique(headers["cut"][headers["gates"] > 0]):
        rays = np.flatnonzero((headers["cut"] == number) & (headers["gates"] > 0))
        elevation_deg = float(np.median(headers["elevation"][rays])) * _DEGREES_PER_UNIT
        cuts.append(Cut(elevation_deg, partial(sweep, rays)))
    time = (int(headers["day"][0]) - 1) * DAY_S + int(headers["ms"][0]) // 1000
    return Volume("CINRAD", cuts, file.settings, time=time, site=None)


def _record_headers(content: NDArray[np.uint8]) -> NDArray[Any]:
    for size in _RECORD_BYTES:
        if len(content) % size == 0:
            _check_rays(len(content) // size)
            formats, offsets = zip(*_RECORD_FIELDS.values(), strict=True)
            layout = {"names": list(_RECORD_FIELDS), "formats": formats, "offsets": offsets}
            headers: Any = np.frombuffer(content, np.dtype(layout | {"itemsize": size}))  # type: ignore[call-overload]
            if (headers["kind"] == 1).all():
                return headers
    raise EOFError("not a whole number of rays")


def _check_rays(count: int) -> None:
    if count > MAX_RAYS:
        raise TooLargeError(f"the volume is past the limit of {MAX_RAYS:,} rays")


def _standard(content: NDArray[np.uint8], file: RadarFile) -> Volume:
    view = memoryview(content)  # type: ignore[arg-type]
    kind, lat, lon, scan_type, time, cut_count = _HEADER.unpack_from(view)
    if kind != _BASE_DATA or scan_type in _RHI_SCANS:
        raise InputError("a CINRAD file that is not base data of horizontal sweeps from a dish")
    cuts = []
    for number, rays in _reflectivity_rays(view, _HEADER.size + cut_count * _CUT.size).items():
        elevation_deg, *gates_m = _CUT.unpack_from(view, _HEADER.size + (number - 1) * _CUT.size)
        cuts.append(Cut(elevation_deg, partial(_standard_sweep, rays, *gates_m)))
    return Volume("CINRAD", cuts, file.settings, time=time, site=(lon, lat))


def _reflectivity_rays(view: memoryview, position: int) -> dict[int, list[_Ray]]:
    """By the number of their cut."""
    rays: dict[int, list[_Ray]] = defaultdict(list)
    count = 0
    while position != len(view):
        _check_rays(count := count + 1)
        cut, azimuth_deg, moments = _RAY.unpack_from(view, position)
        position += _RAY.size
        if not 0 < moments <= 64:
            raise ValueError("a ray with no moments")
        for _ in range(moments):
            kind, scale, offset, width, length = _MOMENT.unpack_from(view, position)
            position += _MOMENT.size
            if length < 0:
                raise ValueError("a moment of negative length")
            if kind == _CORRECTED_DBZ:
                stored = np.frombuffer(view, f"<u{width}", length // width, position)
                coding = Coding(1 / scale, -offset / scale, undetect=0)
                rays[cut].append(_Ray(azimuth_deg, stored, coding))
            position += length
    return rays


def _standard_sweep(rays: list[_Ray], gate_m: int, start_m: int) -> Sweep:
    shape = len(rays), max(len(ray.stored) for ray in rays)
    check_shape(shape, MAX_SWEEP_GATES)
    values = np.full(shape, np.nan, np.float32)
    for row, (_, stored, coding) in zip(values, rays, strict=True):
        known = (stored == 0) | (stored >= _FIRST_VALUE)
        row[: len(stored)] = np.where(known, coding.decode(stored, _REFLECTIVITY), np.nan)
    azimuths_deg = np.array([ray.azimuth_deg for ray in rays])
    return Sweep(_REFLECTIVITY, values, azimuths_deg, start_m + gate_m / 2, gate_m)
