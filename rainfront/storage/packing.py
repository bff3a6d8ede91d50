"""The stored bytes of grids and readings. Each starts with a tag that names its format."""

import hashlib
import struct
from typing import Any, NamedTuple

import numpy as np
import zstandard
from numpy.typing import NDArray

from rainfront.arrays import Floats
from rainfront.chances import RATES_MM_H, TOTALS_MM, Chances, from_percent, mesh_cells, to_percent
from rainfront.grid import Grid
from rainfront.observations import RAW, Readings, Station, plain_raw
from rainfront.precision import from_codes, to_codes
from rainfront.times import Time

CHUNK_CELLS = 128

_GRID_TAG = b"RFG1"
_GRID_HEADER = struct.Struct("<4s3I")
_CHANCES_TAG = b"RFC1"  # it stands for the thresholds too
_CHANCES_HEADER = struct.Struct("<4s7I")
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
    chances: bytes | None = None  # of the mesh cells that its own cells lie in

    @property
    def window(self) -> tuple[slice, slice]:
        return slice(self.row_start, self.row_stop), slice(self.column_start, self.column_stop)


class MeshBlock(NamedTuple):
    """A chunk's probabilities in percent: each hour's thresholds, then each lead's."""

    mesh_shape: tuple[int, int]
    row_start: int
    column_start: int
    hours: int
    percent: NDArray[np.uint8]  # (plane, row, column)


def pack_frame(rates_mm_h: Floats) -> bytes:
    return _pack_codes(to_codes(rates_mm_h)[None])


def unpack_frame(packed: bytes, cells: Any = ...) -> Floats:
    """All of it, or the `cells` that a NumPy index picks."""
    return from_codes(unpack_codes(packed)[0][cells])


def pack_chunks(rates_mm_h: Floats, chances: Chances | None = None) -> list[Chunk]:
    """Cut (lead, row, column) rates, and their probabilities, into blocks."""
    _, rows, columns = rates_mm_h.shape
    chunks = []
    for row in range(0, rows, CHUNK_CELLS):
        for column in range(0, columns, CHUNK_CELLS):
            codes = to_codes(rates_mm_h[:, row : row + CHUNK_CELLS, column : column + CHUNK_CELLS])
            _, height, width = codes.shape
            chunks.append(Chunk(row, row + height, column, column + width, _pack_codes(codes)))
    if chances is None:
        return chunks
    grid = chances.grid.remeshed(rows, columns)
    return [each._replace(chances=_pack_chances(chances, grid, each)) for each in chunks]


def unpack_chunks(chunks: list[Chunk], leads: list[int], rows: slice, columns: slice) -> Floats:
    """The (lead, row, column) rates in a window; `leads` count from 0."""
    shape = (len(leads), rows.stop - rows.start, columns.stop - columns.start)
    rates_mm_h = np.full(shape, np.nan, np.float32)
    for chunk in chunks:
        rows_from, rows_to = _overlap(chunk.row_start, chunk.row_stop, rows)
        columns_from, columns_to = _overlap(chunk.column_start, chunk.column_stop, columns)
        codes = unpack_codes(chunk.packed)[leads, rows_from, columns_from]
        rates_mm_h[:, rows_to, columns_to] = from_codes(codes)
    return rates_mm_h


def _pack_chances(chances: Chances, grid: Grid, chunk: Chunk) -> bytes:
    rows, columns = _mesh_window(chances.grid, grid.crop(*chunk.window))
    size = rows.stop - rows.start, columns.stop - columns.start
    blocks = (to_percent(each[..., rows, columns]) for each in (chances.totals, chances.rates))
    place = *chances.grid.shape, rows.start, columns.start, len(chances.totals), *size
    content = zstandard.compress(b"".join(block.tobytes() for block in blocks), _LEVEL)
    return _CHANCES_HEADER.pack(_CHANCES_TAG, *place) + content


def unpack_mesh_block(packed: bytes) -> MeshBlock:
    tag, rows, columns, row, column, hours, *size = _CHANCES_HEADER.unpack_from(packed)
    _check_tag(tag, _CHANCES_TAG)
    raw = zstandard.decompress(memoryview(packed)[_CHANCES_HEADER.size :])
    percent = np.frombuffer(raw, np.uint8).reshape(-1, *size)
    return MeshBlock((rows, columns), row, column, hours, percent)


def unpack_chances(
    packed: list[bytes | None], grid: Grid, leads: list[int], rows: slice, columns: slice
) -> Chances | None:
    """The probabilities under a window of `grid`, for every hour and for `leads`, from 0."""
    blocks = [unpack_mesh_block(each) for each in packed if each]
    if not blocks:
        return None
    mesh_shape, hours = blocks[0].mesh_shape, blocks[0].hours
    mesh = grid if mesh_shape == grid.shape else grid.remeshed(*mesh_shape)
    rows, columns = _mesh_window(mesh, grid.crop(rows, columns))
    mesh, hourly, stepwise = mesh.crop(rows, columns), hours * len(TOTALS_MM), len(RATES_MM_H)
    planes = np.r_[:hourly, *(hourly + lead * stepwise + np.arange(stepwise) for lead in leads)]
    fields = np.full((len(planes), *mesh.shape), np.nan, np.float32)
    for _, row, column, _, percent in blocks:
        rows_from, rows_to = _overlap(row, row + percent.shape[1], rows)
        columns_from, columns_to = _overlap(column, column + percent.shape[2], columns)
        fields[:, rows_to, columns_to] = from_percent(percent[planes, rows_from, columns_from])
    return Chances(
        mesh,
        fields[:hourly].reshape(hours, len(TOTALS_MM), *mesh.shape),
        fields[hourly:].reshape(len(leads), stepwise, *mesh.shape),
    )


def _mesh_window(mesh: Grid, grid: Grid) -> tuple[slice, slice]:
    rows, columns = (cells.tolist() for cells in mesh_cells(mesh, grid))
    return slice(rows[0], rows[-1] + 1), slice(columns[0], columns[-1] + 1)


def _overlap(start: int, stop: int, window: slice) -> tuple[slice, slice]:
    """What a chunk and a window share, counted from the chunk's start and from the window's."""
    first = max(start, window.start)
    end = max(first, min(stop, window.stop))
    return slice(first - start, end - start), slice(first - window.start, end - window.start)


def _pack_codes(codes: NDArray[np.uint16]) -> bytes:
    header = _GRID_HEADER.pack(_GRID_TAG, *codes.shape)
    return header + zstandard.compress(np.ascontiguousarray(codes, "<u2").data, _LEVEL)


def unpack_codes(packed: bytes) -> NDArray[np.uint16]:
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
