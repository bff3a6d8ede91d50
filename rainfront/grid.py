"""A regular grid in any coordinate reference system."""

from functools import lru_cache
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike
from pydantic import BaseModel, ConfigDict, Field, field_validator, model_validator
from pyproj import CRS, Transformer
from pyproj.exceptions import CRSError

from rainfront.arrays import Floats, Integers, Mask
from rainfront.earth import EARTH
from rainfront.errors import InputError

WGS84 = "EPSG:4326"
MAX_CELLS = 50_000_000

_LATTICE = 129


@lru_cache(maxsize=64)
def _parse_crs(crs: str) -> CRS:
    return CRS.from_user_input(crs)


@lru_cache(maxsize=64)
def _is_geographic(crs: str) -> bool:
    return _parse_crs(crs).is_geographic


@lru_cache(maxsize=64)
def transformer(source_crs: str, target_crs: str) -> Transformer:
    """A cached transformer that takes and gives (x, y) or (lon, lat)."""
    return Transformer.from_crs(_parse_crs(source_crs), _parse_crs(target_crs), always_xy=True)


class Grid(BaseModel):
    """Cell (row, column) is centred on (`y_first` + row * `dy`, `x_first` + column * `dx`).

    Coordinates are in the unit of the CRS, which is degrees or, as a rule, metres.
    `dy` is negative where the first row is the northern one.
    """

    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False)

    crs: str = WGS84
    x_first: float
    y_first: float
    dx: float
    dy: float
    columns: int = Field(ge=1)
    rows: int = Field(ge=1)

    @field_validator("crs")
    @classmethod
    def _check_crs(cls, crs: str) -> str:
        try:
            parsed = _parse_crs(crs)
        except CRSError:
            raise ValueError("not an EPSG code, PROJ string or WKT that PROJ knows") from None
        if not (parsed.is_geographic or parsed.is_projected):
            raise ValueError("must be a geographic or a projected CRS")
        return crs

    @model_validator(mode="after")
    def _check_extent(self) -> Self:
        if self.dx == 0 or self.dy == 0:
            raise ValueError("dx and dy must not be 0")
        if self.rows * self.columns > MAX_CELLS:
            raise ValueError(f"{self.rows} x {self.columns} is more than {MAX_CELLS:,} cells")
        if self.is_geographic and np.abs(self.y).max() > 90:
            raise ValueError("latitudes (y) must lie between -90 and 90")
        return self

    @property
    def shape(self) -> tuple[int, int]:
        return self.rows, self.columns

    @property
    def projection(self) -> CRS:
        return _parse_crs(self.crs)

    @property
    def is_geographic(self) -> bool:
        return _is_geographic(self.crs)

    @property
    def x(self) -> Floats:
        return self.x_first + self.dx * np.arange(self.columns)

    @property
    def y(self) -> Floats:
        return self.y_first + self.dy * np.arange(self.rows)

    @property
    def cell_km(self) -> tuple[float, float]:
        """The (height, width) on the ground of the central cell."""
        row, column = (self.rows - 1) / 2, (self.columns - 1) / 2
        start = self.lon_lat([row - 0.5, row], [column, column - 0.5])
        end = self.lon_lat([row + 0.5, row], [column, column + 0.5])
        height_m, width_m = EARTH.inv(*start, *end)[2]
        return float(height_m) / 1000, float(width_m) / 1000

    @property
    def cell_side_km(self) -> float:
        """The side of a square as large as the central cell."""
        return float(np.sqrt(np.prod(self.cell_km)))

    def cell_axes_km(self, row: float, column: float) -> Floats:
        """The km (east, north) of a step to the next row, and of one to the next column."""
        step = 0.01
        start = self.lon_lat([row, row], [column, column])
        end = self.lon_lat([row + step, row], [column, column + step])
        azimuth_deg, _, metres = EARTH.inv(*start, *end)
        azimuth = np.radians(azimuth_deg)
        return (np.array([np.sin(azimuth), np.cos(azimuth)]) * metres / 1000 / step).T

    def lon_lat(self, row: ArrayLike, column: ArrayLike) -> tuple[Floats, Floats]:
        """WGS 84 positions of fractional indices; whole numbers are cell centres."""
        x, y = np.broadcast_arrays(
            self.x_first + self.dx * np.asarray(column, float),
            self.y_first + self.dy * np.asarray(row, float),
        )
        lon, lat = transformer(self.crs, WGS84).transform(x, y)
        return np.asarray(lon), np.asarray(lat)

    def row_column(self, x: ArrayLike, y: ArrayLike, crs: str = WGS84) -> tuple[Floats, Floats]:
        """Fractional indices of positions; not finite where the projection has no such place."""
        x, y = transformer(crs, self.crs).transform(np.asarray(x, float), np.asarray(y, float))
        with np.errstate(invalid="ignore"):
            return self._indices(np.asarray(x), np.asarray(y))

    def _indices(self, x: Any, y: Any) -> tuple[Any, Any]:
        """From numbers or arrays in the grid's own CRS."""
        if self.is_geographic:  # the grid may count 0-360 or run across the antimeridian
            middle = self.x_first + self.dx * (self.columns - 1) / 2
            x = x - 360 * ((x - middle + 180) // 360)
        return (y - self.y_first) / self.dy, (x - self.x_first) / self.dx

    def cells_at(self, lon: ArrayLike, lat: ArrayLike) -> tuple[Integers, Integers, Mask]:
        """The row and column that hold each position (0 if none does), and which are inside."""
        row, column = (np.floor(index + 0.5) for index in self.row_column(lon, lat))
        inside = (row >= 0) & (row < self.rows) & (column >= 0) & (column < self.columns)
        row, column = (np.where(inside, index, 0).astype(int) for index in (row, column))
        return row, column, inside

    def cell_at(self, lon: float, lat: float) -> tuple[int, int] | None:
        """`cells_at` for one position, in a tenth of its time; None if it is outside."""
        row, column = self._indices(*transformer(WGS84, self.crs).transform(lon, lat))
        if 0 <= row + 0.5 < self.rows and 0 <= column + 0.5 < self.columns:
            return int(row + 0.5), int(column + 0.5)
        return None

    def centre(self, row: int, column: int) -> tuple[float, float]:
        """`lon_lat` for one cell."""
        x, y = self.x_first + self.dx * column, self.y_first + self.dy * row
        return transformer(self.crs, WGS84).transform(x, y)

    def bbox(self) -> tuple[float, float, float, float]:
        """(west, south, east, north) of the outer edges; west > east across the antimeridian."""
        left, right = sorted((self.x[0] - self.dx / 2, self.x[-1] + self.dx / 2))
        bottom, top = sorted((self.y[0] - self.dy / 2, self.y[-1] + self.dy / 2))
        bounds = transformer(self.crs, WGS84).transform_bounds(left, bottom, right, top)
        west, south, east, north = bounds
        if east - west >= 360:
            west, east = -180, 180
        return (west + 180) % 360 - 180, max(south, -90), 180 - (180 - east) % 360, min(north, 90)

    def window(self, west: float, south: float, east: float, north: float) -> tuple[slice, slice]:
        """The smallest block of rows and columns that holds the grid's share of a lon/lat box."""
        width = east - west if east >= west else east - west + 360
        # The block ends on the outline of the box, or else on the grid's own.
        box_rows, box_columns, inside = self.cells_at(*self._outline(west, south, width, north))
        rows, columns = np.meshgrid(
            *(np.linspace(0, count - 1, min(count, _LATTICE)).round() for count in self.shape)
        )
        own_lon, own_lat = self.lon_lat(rows, columns)
        with np.errstate(invalid="ignore"):  # cells off the Earth
            in_box = ((own_lon - west) % 360 <= width) & (own_lat >= south) & (own_lat <= north)
        hit_rows = np.concatenate([box_rows[inside], rows[in_box]])
        hit_columns = np.concatenate([box_columns[inside], columns[in_box]])
        if not hit_rows.size:
            raise InputError("the bbox lies outside the domain; it is west,south,east,north")
        return (
            slice(int(hit_rows.min()), int(hit_rows.max()) + 1),
            slice(int(hit_columns.min()), int(hit_columns.max()) + 1),
        )

    def _outline(self, west: float, south: float, width: float, north: float) -> Floats:
        """(lon or lat, point) along a box's edges, close together wherever the grid may be."""
        own_west, own_south, own_east, own_north = self.bbox()
        fine, coarse = np.linspace(0, 1, 2 * sum(self.shape)), np.linspace(0, 1, _LATTICE)
        with np.errstate(invalid="ignore"):  # a grid that reaches off the Earth has no bbox
            own_lon = own_west + ((own_east - own_west) % 360 or 360) * fine
            eastward = np.r_[width * coarse, (own_lon - west) % 360]
            lat = np.r_[
                south + (north - south) * coarse, own_south + (own_north - own_south) * fine
            ]
        lon, lat = west + eastward[eastward <= width], lat[(lat >= south) & (lat <= north)]
        edges = (lon, south), (lon, north), (west, lat), (west + width, lat)
        return np.hstack([np.broadcast_arrays(*edge) for edge in edges])

    def crop(self, rows: slice, columns: slice) -> "Grid":
        x, y = self.x[columns], self.y[rows]
        corner = {"x_first": float(x[0]), "y_first": float(y[0])}
        return self.model_copy(update={**corner, "columns": len(x), "rows": len(y)})

    def remeshed(self, rows: int, columns: int) -> "Grid":
        """The same area, cut into other cells."""
        dx, dy = self.dx * self.columns / columns, self.dy * self.rows / rows
        corner = {
            "x_first": self.x_first + (dx - self.dx) / 2,
            "y_first": self.y_first + (dy - self.dy) / 2,
        }
        cells = {"dx": dx, "dy": dy, "columns": columns, "rows": rows}
        return self.model_copy(update=corner | cells)
