"""Rain objects as MODE defines them, measured on the ground and not in rows and columns."""

import math
from dataclasses import dataclass, field
from typing import Any

import cv2
import numpy as np
import scipy

from rainfront.arrays import Floats, Integers, Mask
from rainfront.grid import Grid
from rainfront.verification.cases import reaches

# Speckle can make thousands; matching compares every pair.
MAX_OBJECTS = 200
_ATTRIBUTES = ("number", "area_km2", "lon", "lat", "angle_deg", "aspect_ratio", "mean_mm", "max_mm")


@dataclass(frozen=True, eq=False)
class RainObject:
    number: int  # from 1, the largest first
    area_km2: float
    lon: float
    lat: float
    angle_deg: float  # of the long axis, anticlockwise from true east, in [-90, 90)
    aspect_ratio: float  # width over length
    mean_mm: float
    max_mm: float
    cells: tuple[Integers, Integers] = field(repr=False)  # an index into the grid
    to_km: Floats = field(repr=False)  # (row, column) steps times this are km (east, north)

    def attributes(self) -> dict[str, Any]:
        """What users are shown of it."""
        return {name: getattr(self, name) for name in _ATTRIBUTES}


def find_objects(
    totals_mm: Floats, known: Mask, grid: Grid, *, threshold_mm: float, radius_km: float
) -> list[RainObject]:
    """The connected areas where the mean over a disc reaches the threshold, the largest first."""
    inside = known & reaches(_smoothed(totals_mm, known, grid, radius_km), threshold_mm)
    labels = scipy.ndimage.label(inside, np.ones((3, 3)))[0]
    areas = scipy.ndimage.value_indices(labels, ignore_value=0).values()
    largest = sorted(areas, key=lambda cells: -len(cells[0]))[:MAX_OBJECTS]
    return [_measured(n, cells, totals_mm, grid) for n, cells in enumerate(largest, 1)]


def _smoothed(totals_mm: Floats, known: Mask, grid: Grid, radius_km: float) -> Floats:
    """The mean of each disc's known cells, so that rain does not fade towards an edge."""
    down_km, across_km = (
        km * np.arange(-(reach := min(math.ceil(radius_km / km), size)), reach + 1)
        for km, size in zip(grid.cell_km, grid.shape, strict=True)
    )
    # The margin keeps a projection's slight distortion from cutting off the disc's rim.
    disc = (np.hypot(down_km[:, None], across_km) <= 1.005 * radius_km).astype(float)
    total, cells = (
        cv2.filter2D(values.astype(float), -1, disc, borderType=cv2.BORDER_CONSTANT)
        for values in (totals_mm, known)
    )
    return total / np.maximum(cells, 1)


def _measured(
    number: int, cells: tuple[Integers, Integers], totals_mm: Floats, grid: Grid
) -> RainObject:
    row, column = np.mean(cells, axis=1)
    lon, lat = grid.lon_lat(row, column)
    to_km = grid.cell_axes_km(row, column)
    # A cell is no point: it adds a variance of 1/12 along each of its sides.
    spread = np.cov(cells, bias=True) + np.eye(2) / 12
    variances, axes = np.linalg.eigh(to_km.T @ spread @ to_km)
    east, north = axes[:, 1]
    return RainObject(
        number=number,
        area_km2=len(cells[0]) * abs(float(np.linalg.det(to_km))),
        lon=(float(lon) + 180) % 360 - 180,
        lat=float(lat),
        angle_deg=(math.degrees(math.atan2(north, east)) + 90) % 180 - 90,
        aspect_ratio=math.sqrt(variances[0] / variances[1]),
        mean_mm=float(totals_mm[cells].mean()),
        max_mm=float(totals_mm[cells].max()),
        cells=cells,
        to_km=to_km,
    )
