"""Part of a nowcast, unpacked chunk by chunk so that any cell's series is one look-up."""

from typing import Any

import numpy as np

from rainfront.chances import mesh_cells
from rainfront.grid import Grid
from rainfront.products.series.steps import Series
from rainfront.storage.packing import CHUNK_CELLS, Chunk, unpack_codes, unpack_mesh_block


class Region:
    """A square of whole chunks, less what lies off the grid. Indices count from its corner."""

    def __init__(self, grid: Grid, side_cells: int, first: Chunk) -> None:
        top, left = (cell - cell % side_cells for cell in (first.row_start, first.column_start))
        own = grid.crop(slice(top, top + side_cells), slice(left, left + side_cells))
        self._corner, self._mesh_corner, planes = (top, left), (0, 0), 0
        self._codes = np.empty((*own.shape, len(unpack_codes(first.packed))), np.uint16)
        self._mesh_rows, self._mesh_columns = (np.zeros(count, int) for count in own.shape)
        if first.chances:
            block = unpack_mesh_block(first.chances)
            rows, columns = mesh_cells(grid.remeshed(*block.mesh_shape), own)
            self._mesh_corner, planes = (rows[0], columns[0]), len(block.percent)
            self._mesh_rows, self._mesh_columns = rows - rows[0], columns - columns[0]
        mesh_shape = self._mesh_rows[-1] + 1, self._mesh_columns[-1] + 1
        self._percent = np.empty((*mesh_shape, planes), np.uint8)
        self._held = np.zeros((side_cells // CHUNK_CELLS,) * 2, bool)
        self.size_bytes = self._codes.nbytes + self._percent.nbytes
        self.add(first)

    def add(self, chunk: Chunk) -> None:
        row, column = np.subtract((chunk.row_start, chunk.column_start), self._corner)
        _paste(self._codes, row, column, unpack_codes(chunk.packed))
        if chunk.chances:
            block = unpack_mesh_block(chunk.chances)
            corner = np.subtract((block.row_start, block.column_start), self._mesh_corner)
            _paste(self._percent, corner[0], corner[1], block.percent)
        self._held[row // CHUNK_CELLS, column // CHUNK_CELLS] = True  # last, for other threads

    def holds(self, rows: Any, columns: Any) -> Any:
        """For one cell, or for arrays of them."""
        return self._held[rows // CHUNK_CELLS, columns // CHUNK_CELLS]

    def series(self, rows: Any, columns: Any) -> Series:
        """For one cell that it holds, or for arrays of them."""
        on_mesh = self._mesh_rows[rows], self._mesh_columns[columns]
        return _pick(self._codes, rows, columns), _pick(self._percent, *on_mesh)


def _pick(by_cell: np.ndarray, rows: Any, columns: Any) -> np.ndarray:
    """Faster than indexing, for cells that lie far apart in memory."""
    height, width, planes = by_cell.shape
    return by_cell.reshape(height * width, planes).take(rows * width + columns, axis=0)


def _paste(by_cell: np.ndarray, row: int, column: int, planes: np.ndarray) -> None:
    _, height, width = planes.shape
    by_cell[row : row + height, column : column + width] = planes.transpose(1, 2, 0)
