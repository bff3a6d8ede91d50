"""Bands of rain rate or probability as GeoJSON (RFC 7946).

What is contoured is the number of each cell's band, not its value. So every cell centre lies well
inside the band of its value, even where that equals a level, and no band is so thin that rounding
its corners folds it.
"""

import math
from collections.abc import Sequence
from itertools import pairwise
from typing import Any, Literal

import contourpy
import cv2
import numpy as np
import shapely
from numpy.typing import NDArray
from shapely import MultiPolygon
from shapely.affinity import translate

from rainfront.arrays import Floats, Integers
from rainfront.earth import KM_PER_DEGREE
from rainfront.errors import InputError
from rainfront.grid import Grid
from rainfront.products.colours import RATE_LEVELS_MM_H

_LIMIT_NAMES = {
    "rain": ("min_mm_h", "max_mm_h"),
    "probability": ("min_probability", "max_probability"),
}


def contour_features(
    grid: Grid,
    values: Floats,
    levels: Sequence[float] = RATE_LEVELS_MM_H,
    *,
    kind: Literal["rain", "probability"] = "rain",
) -> list[dict[str, Any]]:
    """A MultiPolygon for each band [level, next level) that occurs, and one for the unknown area.

    `values` is (row, column), and the levels ascend. What no feature covers is below the
    first level.
    """
    if not all(0 < low < high for low, high in pairwise([*levels, math.inf])):
        raise InputError("contour levels must be above 0 and ascend")
    tracer = _Tracer(grid, len(levels))
    is_unknown = np.isnan(values)
    unknown = (tracer.areas(is_unknown.astype(np.uint8)) or [MultiPolygon()])[0]
    shapely.prepare(unknown)

    bands = np.zeros(grid.shape, np.uint16)
    for level in np.array(levels, values.dtype):
        bands += values >= level
    # Rain runs on under the unknown area and is cut there, or a dry strip would part the two.
    np.copyto(bands, cv2.dilate(bands, np.ones((3, 3), np.uint8)), where=is_unknown)

    limits = pairwise([*map(float, levels), None])
    lowest, highest = _LIMIT_NAMES[kind]
    areas: list[tuple[MultiPolygon, dict[str, Any]]] = [
        (tracer.without(area, unknown), {"kind": kind, lowest: low, highest: high})
        for area, (low, high) in zip(tracer.areas(bands), limits, strict=False)
    ]
    areas.append((unknown, {"kind": "unknown", lowest: None, highest: None}))
    return [
        {"type": "Feature", "geometry": tracer.geojson(area), "properties": properties}
        for area, properties in areas
        if not area.is_empty
    ]


class _Tracer:
    """Makes valid areas in longitude and latitude, rounded to a small part of a cell.

    Longitudes run on past 180 until `geojson` cuts the area there.
    """

    def __init__(self, grid: Grid, band_count: int) -> None:
        if not grid.is_geographic and grid.cells_at([0, 0], [90, -90])[2].any():
            raise InputError("a projected grid that holds a pole cannot be drawn as GeoJSON")
        self._grid = grid
        narrowest_degrees = min(grid.cell_km) / KM_PER_DEGREE / max(band_count, 5)
        self._decimals = math.ceil(-math.log10(narrowest_degrees / 10))
        self._precision = 10.0**-self._decimals

    def areas(self, numbers: Integers) -> list[MultiPolygon]:
        """The areas of the cells numbered 1, 2 and so on, up to the highest number."""
        if not numbers.any():
            return []
        # A rim on the grid's outer edge gives the outermost cells their full size.
        rows, columns = (np.r_[-0.5, np.arange(size), size - 0.5] for size in numbers.shape)
        contours = contourpy.contour_generator(
            columns, rows, np.pad(numbers, 1, "edge"), fill_type="ChunkCombinedOffsetOffset"
        )
        filled = (contours.filled(n - 0.5, n + 0.5) for n in range(1, int(numbers.max()) + 1))
        return [self._area(*(part[0] for part in parts)) for parts in filled]

    def without(self, area: MultiPolygon, other: MultiPolygon) -> MultiPolygon:
        polygons = shapely.get_parts(area)
        meeting = shapely.intersects(other, polygons)
        if not meeting.any():
            return area
        cut = shapely.difference(MultiPolygon(polygons[meeting]), other, grid_size=self._precision)
        return self._valid(_polygons([*polygons[~meeting], cut]))

    def geojson(self, area: MultiPolygon) -> dict[str, Any]:
        oriented = shapely.orient_polygons(self._cut_at_antimeridian(area))
        _, points, (ring_starts, polygon_starts, _) = shapely.to_ragged_array([oriented])
        positions = points.round(self._decimals).tolist()
        rings = [positions[start:end] for start, end in pairwise(ring_starts.tolist())]
        polygons = [rings[start:end] for start, end in pairwise(polygon_starts.tolist())]
        return {"type": "MultiPolygon", "coordinates": polygons}

    def _area(self, points: Any, ring_starts: Any, polygon_starts: Any) -> MultiPolygon:
        if points is None:
            return MultiPolygon()
        starts = (ring_starts.astype(np.int64), polygon_starts.astype(np.int64))
        positions = self._positions(points[:, 1], points[:, 0]).round(self._decimals)
        polygons = shapely.from_ragged_array(shapely.GeometryType.POLYGON, positions, starts)
        return self._valid(shapely.multipolygons(polygons))

    def _positions(self, rows: Floats, columns: Floats) -> NDArray[np.float64]:
        grid, middle = self._grid, (self._grid.columns - 1) / 2
        lon, lat = grid.lon_lat(rows, columns)
        if not np.isfinite(lon).all():
            raise InputError("a grid that reaches off the Earth cannot be drawn as GeoJSON")
        near = grid.lon_lat((grid.rows - 1) / 2, middle)[0]
        if grid.is_geographic:
            near = near + (columns - middle) * grid.dx
        return np.stack([lon - 360 * np.round((lon - near) / 360), lat.clip(-90, 90)], axis=1)

    def _valid(self, area: MultiPolygon) -> MultiPolygon:
        if area.is_valid:
            return area
        mended = shapely.make_valid(area, method="structure", keep_collapsed=False)
        return _polygons([shapely.set_precision(mended, self._precision)])

    def _cut_at_antimeridian(self, area: MultiPolygon) -> MultiPolygon:
        west, _, east, _ = area.bounds
        if west >= -180 and east <= 180:
            return area
        turns = range(math.floor((west + 180) / 360), math.ceil((east + 180) / 360))
        world = shapely.box(-180, -90, 180, 90)
        pieces = [
            shapely.intersection(translate(area, -360 * turn), world, grid_size=self._precision)
            for turn in turns
        ]
        return self._valid(_polygons(pieces))


def _polygons(shapes: Sequence[shapely.Geometry]) -> MultiPolygon:
    """The polygons among `shapes`, without the lines and points that cutting leaves."""
    parts = shapely.get_parts(shapes)
    return MultiPolygon(list(parts[shapely.area(parts) > 0]))
