"""The stored bytes of grids and readings. Each starts with a tag that names its format."""

import hashlib
import struct
from typing import NamedTuple

import numpy as np
import zstandard
from numpy.typing import NDArray

from rainfront.arrays import Floats
from rainfront.observations import RAW, Readings, Station, plain_raw
from rainfront.precision import from_codes, to_codes
from rainfront.times import Time

CHUNK_CELLS = 128

_GRID_TAG = b"RFG1"
_GRID_HEADER = struct.Struct("<4s3I")
_READINGS_TAG = b"RFR1"
_RAW_READINGS_TAG = b"RFR2"  # the same records, followed by those of `Readings.raw`
_READING = np.dtype([("station", "<i4"), ("amount_mm", "<f4"), ("period_min", "<i2")])
_FLAGS_TAG = b"RFF1"
_LEVEL = 1


class Chunk(NamedTuple):
    """A block of a nowcast, with all its leads."""

    row_start: int
    row_stop: int
    column_start: int
    column_stop: int
    packed: bytes


def pack_frame(rates_mm_h: Floats) -> bytes:
    return _pack_codes(to_codes(rates_mm_h)[None])


def unpack_frame(packed: bytes) -> Floats:
    return from_codes(_unpack_codes(packed)[0])


def pack_chunks(rates_mm_h: Floats) -> list[Chunk]:
    """Cut (lead, row, column) rates into blocks."""
    _, rows, columns = rates_mm_h.shape
    chunks = []
    for row in range(0, rows, CHUNK_CELLS):
        for column in range(0, columns, CHUNK_CELLS):
            codes = to_codes(rates_mm_h[:, row : row + CHUNK_CELLS, column : column + CHUNK_CELLS])
            _, height, width = codes.shape
            chunks.append(Chunk(row, row + height, column, column + width, _pack_codes(codes)))
    return chunks


def unpack_chunks(chunks: list[Chunk], leads: list[int], rows: slice, columns: slice) -> Floats:
    """The (lead, row, column) rates in a window; `leads` count from 0."""
    shape = (len(leads), rows.stop - rows.start, columns.stop - columns.start)
    rates_mm_h = np.full(shape, np.nan, np.float32)
    for chunk in chunks:
        rows_from, rows_to = _overlap(chunk.row_start, chunk.row_stop, rows)
        columns_from, columns_to = _overlap(chunk.column_start, chunk.column_stop, columns)
        codes = _unpack_codes(chunk.packed)[leads, rows_from, columns_from]
        rates_mm_h[:, rows_to, columns_to] = from_codes(codes)
    return rates_mm_h


def _overlap(start: int, stop: int, window: slice) -> tuple[slice, slice]:
    """What a chunk and a window share, counted from the chunk's start and from the window's."""
    first = max(start, window.start)
    end = max(first, min(stop, window.stop))
    return slice(first - start, end - start), slice(first - window.start, end - window.start)


def _pack_codes(codes: NDArray[np.uint16]) -> bytes:
    header = _GRID_HEADER.pack(_GRID_TAG, *codes.shape)
    return header + zstandard.compress(np.ascontiguousarray(codes, "<u2").data, _LEVEL)


def _unpack_codes(packed: bytes) -> NDArray[np.uint16]:
    tag, *shape = _GRID_HEADER.unpack_from(packed)
    _check_tag(tag, _GRID_TAG)
    raw = zstandard.decompress(memoryview(packed)[_GRID_HEADER.size :])
    return np.frombuffer(raw, "<u2").reshape(shape)


def pack_minute(readings: Readings) -> bytes:
    """The readings of one minute."""
    columns = [readings.station, readings.amount_mm, readings.period_min]
    records = np.rec.fromarrays(columns, dtype=_READING)
    raw = b"" if readings.raw is None else readings.raw.tobytes()
    # The same readings give the same bytes, whichever others they were read with.
    if not raw or raw == plain_raw(len(readings)).tobytes():
        return _READINGS_TAG + zstandard.compress(records.tobytes(), _LEVEL)
    return _RAW_READINGS_TAG + zstandard.compress(records.tobytes() + raw, _LEVEL)


def unpack_minute(packed: bytes, time: Time, stations: tuple[Station, ...]) -> Readings:
    has_raw = packed[:4] == _RAW_READINGS_TAG
    if not has_raw:
        _check_tag(packed[:4], _READINGS_TAG)
    content = zstandard.decompress(packed[4:])
    count = len(content) // (_READING.itemsize + has_raw * RAW.itemsize)
    records = np.frombuffer(content, _READING, count)
    raw = np.frombuffer(content, RAW, offset=records.nbytes) if has_raw else None
    times = np.full(count, time, np.int64)
    return Readings(
        stations, records["station"], times, records["amount_mm"], records["period_min"], raw
    )


def pack_flags(flags: NDArray[np.uint8]) -> bytes:
    """The flag of each station in one minute."""
    return _FLAGS_TAG + zstandard.compress(flags.tobytes(), _LEVEL)


def unpack_flags(packed: bytes) -> NDArray[np.uint8]:
    _check_tag(packed[:4], _FLAGS_TAG)
    return np.frombuffer(zstandard.decompress(packed[4:]), np.uint8)


def digest_of(packed: bytes) -> str:
    return hashlib.sha256(packed).hexdigest()[:32]


def _check_tag(found: bytes, expected: bytes) -> None:
    if found != expected:
        raise ValueError(f"stored data has format {found!r}; this release reads {expected!r}")
