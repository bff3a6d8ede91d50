"""GeoJSON points and areas, and the cells that they cover."""

import re
from dataclasses import dataclass
from typing import Annotated, Any, Literal, TypeAlias

import numpy as np
import shapely
from pydantic import AfterValidator, BaseModel, ConfigDict, Field
from pydantic.json_schema import SkipJsonSchema
from pyproj.exceptions import ProjError
from shapely.geometry import shape

from rainfront.arrays import Floats, Integers
from rainfront.errors import InputError, TooLargeError
from rainfront.grid import WGS84, Grid, transformer

MAX_VERTICES = 20_000

# GeoJSON's edges are straight in degrees, so they bend in a projection.
_EDGE_DEG = 0.05
_MOST_EDGE_PIECES = 50_000
_NEGLIGIBLE = 1e-6
_EPSG_CODE = re.compile(r"EPSG(?:[:/][0-9.]*)?[:/]([0-9]{4,6})$", re.IGNORECASE)

_Position = Annotated[
    list[float], Field(min_length=2, max_length=4), AfterValidator(lambda position: position[:2])
]
_Rings = Annotated[list[Annotated[list[_Position], Field(min_length=4)]], Field(min_length=1)]


class _Crs(BaseModel):
    properties: dict[str, Any] = {}


class Located(BaseModel):
    """A GIS still writes the `crs` of 2008's GeoJSON for a layer that is not in WGS 84."""

    crs: SkipJsonSchema[_Crs | None] = Field(None, exclude=True)


class _GeoJson(Located):
    model_config = ConfigDict(frozen=True, allow_inf_nan=False)


class Point(_GeoJson):
    type: Literal["Point"]
    coordinates: _Position = Field(examples=[[106.73, 26.58]])


class Polygon(_GeoJson):
    type: Literal["Polygon"]
    coordinates: _Rings = Field(
        examples=[[[[106.5, 26.4], [106.9, 26.4], [106.7, 26.8], [106.5, 26.4]]]]
    )


class MultiPolygon(_GeoJson):
    type: Literal["MultiPolygon"]
    coordinates: list[_Rings] = Field(min_length=1)


Geometry: TypeAlias = Annotated[Point | Polygon | MultiPolygon, Field(discriminator="type")]


@dataclass(frozen=True)
class Footprint:
    """The cells that a shape touches, each with its share of the shape's area.

    The shares sum to less than 1 where the shape reaches beyond the grid.
    """

    rows: Integers
    columns: Integers
    weights: Floats

    @property
    def inside_fraction(self) -> float:
        return round(float(self.weights.sum()), 4)

    @property
    def window(self) -> tuple[slice, slice]:
        """The smallest block of rows and columns that holds the cells."""
        return (
            slice(int(self.rows.min()), int(self.rows.max()) + 1),
            slice(int(self.columns.min()), int(self.columns.max()) + 1),
        )


def to_shape(geometry: Geometry, *holders: Located) -> shapely.Geometry:
    """In WGS 84. The `holders` are its feature and its collection, which may name its system."""
    drawn = shape(geometry.model_dump())
    if crs := next((each.crs for each in (geometry, *holders) if each.crs), None):
        drawn = _reprojected(drawn, str(crs.properties.get("name")))
    if not (np.abs(shapely.get_coordinates(drawn)) <= (180, 90)).all():
        raise InputError(
            "a position is [longitude, latitude] in WGS 84 degrees, or [x, y] in the file's `crs`"
        )
    return repaired(drawn)


def _reprojected(drawn: shapely.Geometry, crs_name: str) -> shapely.Geometry:
    if crs_name.upper().endswith("CRS84"):
        return drawn
    code = _EPSG_CODE.search(crs_name)
    try:
        to_degrees = code and transformer(f"EPSG:{code[1]}", WGS84)
    except ProjError:
        to_degrees = None
    if not to_degrees:
        raise InputError(f"the crs {crs_name[:80]!r} is no known EPSG system; export it in WGS 84")
    return shapely.transform(drawn, to_degrees.transform, interleaved=False)


def repaired(drawn: shapely.Geometry) -> shapely.Geometry:
    """Rings may cross themselves, as digitised borders often do."""
    if shapely.get_num_coordinates(drawn) > MAX_VERTICES:
        raise TooLargeError(f"an area has at most {MAX_VERTICES:,} vertices; simplify it")
    valid = shapely.make_valid(drawn, method="structure", keep_collapsed=False)
    if valid.is_empty:
        raise InputError("the polygon has no area")
    return valid


def footprint(grid: Grid, place: shapely.Geometry) -> Footprint:
    """For a valid point or (multi)polygon in WGS 84. Raises if none of it is on the grid."""
    if isinstance(place, shapely.Point):
        rows, columns, inside = grid.cells_at([place.x], [place.y])
        found = Footprint(rows[inside], columns[inside], np.ones(1)[inside])
    else:
        found = _area_footprint(grid, place)
    if not found.weights.size:
        raise InputError("it lies outside the domain; a position is [longitude, latitude]")
    return found


def _area_footprint(grid: Grid, area: shapely.Geometry) -> Footprint:
    whole = _in_cell_units(grid, area)
    frame = shapely.box(0, 0, grid.columns, grid.rows)
    on_grid = whole if frame.covers(whole) else whole.intersection(frame)
    if not on_grid.area:
        return Footprint(np.empty(0, int), np.empty(0, int), np.empty(0))
    corner = np.floor(on_grid.bounds[:2]).astype(int)
    cover = _cover(shapely.transform(on_grid, lambda xy: xy - corner))
    rows, columns = np.nonzero(cover > _NEGLIGIBLE * cover.max())
    weights = cover[rows, columns]
    rows, columns = rows + corner[1], columns + corner[0]
    if grid.is_geographic:
        weights *= np.cos(np.radians(grid.y[rows]))
    return Footprint(rows, columns, weights / weights.sum() * on_grid.area / whole.area)


def _in_cell_units(grid: Grid, area: shapely.Geometry) -> shapely.Geometry:
    """Cell (row, column) becomes the unit square whose lower corner is x = column, y = row."""
    edges = shapely.segmentize(area, max(_EDGE_DEG, area.length / _MOST_EDGE_PIECES))
    rows, columns = grid.row_column(*shapely.get_coordinates(edges).T)
    if not (np.isfinite(rows).all() and np.isfinite(columns).all()):
        raise InputError("it reaches too far outside the domain")
    moved = shapely.set_coordinates(edges, np.column_stack([columns, rows]) + 0.5)
    if moved.is_valid:
        return moved
    return shapely.make_valid(moved, method="structure", keep_collapsed=False)


def _cover(area: shapely.Geometry) -> Floats:
    """The exact (row, column) share of each unit square that an area covers.

    By Green's theorem, each piece of an edge adds its signed height to all that lies right of it.
    """
    rings = shapely.get_rings(shapely.get_parts(shapely.orient_polygons(area, exterior_cw=True)))
    points, ring = shapely.get_coordinates(rings, return_index=True)
    joined = ring[1:] == ring[:-1]
    start, end = _cut_at_cell_borders(points[:-1][joined], points[1:][joined])
    middle, height = (start + end) / 2, (end - start)[:, 1]
    column, row = middle.astype(int).T
    rows, columns = int(area.bounds[3]) + 1, int(area.bounds[2]) + 2
    beyond = middle[:, 0] - column
    cell = row * columns + column
    changes = np.bincount(cell, height * (1 - beyond), rows * columns)
    changes += np.bincount(cell + 1, height * beyond, rows * columns)
    return changes.reshape(rows, columns).cumsum(axis=1)


def _cut_at_cell_borders(start: Floats, end: Floats) -> tuple[Floats, Floats]:
    """The ends of the pieces into which whole values of x and y cut some (edge, xy) segments."""
    numbers = np.arange(len(start))
    edges, shares = [numbers, numbers], [np.zeros(len(start)), np.ones(len(start))]
    for first, last in zip(start.T, end.T, strict=True):
        lowest = np.floor(np.minimum(first, last)) + 1
        counts = (np.ceil(np.maximum(first, last)) - lowest).clip(0).astype(int)
        edge = np.repeat(numbers, counts)
        border = lowest[edge] + np.arange(len(edge)) - (counts.cumsum() - counts)[edge]
        edges.append(edge)
        shares.append((border - first[edge]) / (last - first)[edge])
    edge, share = np.concatenate(edges), np.concatenate(shares)
    order = np.lexsort((share, edge))
    edge, share = edge[order], share[order]
    cuts = start[edge] + share[:, None] * (end - start)[edge]
    same = edge[1:] == edge[:-1]
    return cuts[:-1][same], cuts[1:][same]
