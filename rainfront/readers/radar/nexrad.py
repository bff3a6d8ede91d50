"""NEXRAD Level II volumes, of message type 31 or the older type 1."""

import bz2
import io
import struct
from functools import partial
from typing import Any

import numpy as np
from xradar.io.backends.nexrad_level2 import NEXRADLevel2File

from rainfront.readers.checks import check_shape
from rainfront.readers.compressed import MAX_UNPACKED_BYTES, most_unpacked_bytes, too_large
from rainfront.readers.radar.measures import DBZ, Coding, Measure
from rainfront.readers.radar.polar import MAX_SWEEP_GATES, Cut, Sweep, Volume
from rainfront.readers.radar.recognition import RadarFile
from rainfront.times import DAY_S

_HEADER_BYTES = 24
_REFLECTIVITY = Measure("REF", DBZ)
_DEGREES_PER_UNIT = {31: 1, 1: 180 / 32768}  # by message type


def read(file: RadarFile) -> Volume:
    if file.path.stat().st_size > MAX_UNPACKED_BYTES:
        raise too_large(MAX_UNPACKED_BYTES)
    volume = NEXRADLevel2File(_unpacked(file.path.read_bytes()))
    sweeps = volume.msg_31_data_header
    cuts = [
        Cut(float(np.median(_angles_deg(volume, n, "elevation"))), partial(_sweep, volume, n))
        for n, sweep in enumerate(sweeps)
        if "REF" in sweep["msg_31_data_header"] and n not in volume.incomplete_sweeps
    ]
    if not cuts:
        raise EOFError("no whole sweep")
    first_ray, about = volume.msg_31_header[0][0], sweeps[0]["msg_31_data_header"]["VOL"]
    time = (first_ray["collect_date"] - 1) * DAY_S + first_ray["collect_ms"] // 1000
    site = about["lon"], about["lat"]
    return Volume("NEXRAD Level II", cuts, file.settings, time=time, site=site)


def _unpacked(content: bytes) -> bytes:
    """The records come in bzip2 blocks, which xradar would unpack with no limit."""
    if content[_HEADER_BYTES + 4 : _HEADER_BYTES + 7] != b"BZh":
        # xradar takes these four spare bytes for the size of a block.
        return content[:_HEADER_BYTES] + bytes(4) + content[_HEADER_BYTES + 4 :]
    stream, most_bytes = io.BytesIO(content), most_unpacked_bytes(len(content))
    parts, left = [stream.read(_HEADER_BYTES)], most_bytes
    while size := stream.read(4):
        block = stream.read(abs(struct.unpack(">i", size)[0]))
        parts.append(bz2.BZ2File(io.BytesIO(block)).read(left + 1))
        left -= len(parts[-1])
        if left < 0:
            raise too_large(most_bytes)
    parts[1] = bytes(4) + parts[1][4:]
    return b"".join(parts)


def _angles_deg(volume: NEXRADLevel2File, number: int, name: str) -> Any:
    unit_deg = _DEGREES_PER_UNIT[volume.msg_31_data_header[number]["msg_type"]]
    return unit_deg * np.array([ray[f"{name}_angle"] for ray in volume.msg_31_header[number]])


def _sweep(volume: NEXRADLevel2File, number: int) -> Sweep:
    azimuths_deg = _angles_deg(volume, number, "azimuth")
    volume.get_sweep(number, ["REF"])
    moment = volume.data[number]["sweep_data"]["REF"]
    check_shape((len(azimuths_deg), moment["ngates"]), MAX_SWEEP_GATES)
    volume.get_data(number, "REF")
    # 1 is an echo whose range is not known.
    coding = Coding(1 / moment["scale"], -moment["offset"] / moment["scale"], nodata=1, undetect=0)
    values = coding.decode(np.array(moment["data"]), _REFLECTIVITY)
    return Sweep(_REFLECTIVITY, values, azimuths_deg, moment["first_gate"], moment["gate_spacing"])
