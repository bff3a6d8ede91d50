"""Probabilities are smooth, so on a fine grid they are kept on a coarser mesh."""

import math
from functools import lru_cache

import numpy as np

from rainfront.arrays import Integers
from rainfront.grid import Grid

MESH_KM = 4
# A cell centre on the edge of a mesh cell must fall the same way in every crop of the two grids.
_TIE_CELLS = 1e-6


@lru_cache(maxsize=64)
def mesh_for(grid: Grid) -> Grid:
    """Cells of about `MESH_KM` over the same area, or the grid's own if they are no finer."""
    rows, columns = (
        math.ceil(count / max(1, round(MESH_KM / size_km)))
        for count, size_km in zip(grid.shape, grid.cell_km, strict=True)
    )
    return grid if (rows, columns) == grid.shape else grid.remeshed(rows, columns)


def mesh_cells(mesh: Grid, grid: Grid) -> tuple[Integers, Integers]:
    """The row of `mesh` that holds each row of `grid`, and likewise the columns."""
    rows = np.floor((grid.y - mesh.y_first) / mesh.dy + 0.5 + _TIE_CELLS)
    columns = np.floor((grid.x - mesh.x_first) / mesh.dx + 0.5 + _TIE_CELLS)
    return rows.astype(int), columns.astype(int)
