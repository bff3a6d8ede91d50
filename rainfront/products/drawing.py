"""Maps in matplotlib: any grid with north up and true proportions, and unknown hatched."""

import math
from collections.abc import Sequence
from contextlib import AbstractContextManager
from typing import Any

import cv2
import numpy as np
from matplotlib import style
from matplotlib.axes import Axes
from matplotlib.cm import ScalarMappable
from matplotlib.colors import BoundaryNorm, ListedColormap, to_rgba_array
from matplotlib.figure import Figure
from matplotlib.patches import Patch, Rectangle
from matplotlib.ticker import MaxNLocator
from numpy.typing import NDArray

from rainfront.arrays import Floats, Mask
from rainfront.grid import Grid
from rainfront.products import colours
from rainfront.times import Time, format_time

INK = "#22282e"
_HATCH: dict[str, Any] = {"hatch": "////", "edgecolor": colours.HATCH_COLOUR}
_THIN: dict[str, Any] = {"linewidths": 0.4, "linestyles": "solid", "zorder": 4}
_STYLE = {
    "font.size": 9.5,
    "text.color": INK,
    "text.parse_math": False,  # a model's name may hold a $
    "axes.titlesize": 10,
    "axes.edgecolor": "#7b848c",
    "axes.linewidth": 0.7,
    "xtick.labelsize": 8.5,
    "ytick.labelsize": 8.5,
    "hatch.linewidth": 0.5,
    "legend.frameon": False,
    "figure.constrained_layout.use": True,
    "figure.constrained_layout.h_pad": 0.08,
    "figure.constrained_layout.w_pad": 0.07,
    "svg.hashsalt": "rainfront",
}
# A projection that leans less than this is drawn square to the page.
_UPRIGHT_DEG = 10


def house_style() -> AbstractContextManager[None]:
    """The same look, whatever the user's matplotlibrc says."""
    return style.context(["default", _STYLE])


def clock(time: Time) -> str:
    return format_time(time)[11:16]


def day_and_clock(time: Time) -> str:
    return f"{format_time(time)[:10]} {clock(time)}"


class MapView:
    """A grid seen in km east and north of its centre, as a raster whose long side is `pixels`."""

    def __init__(self, grid: Grid, pixels: int) -> None:
        self._grid = grid
        self._centre = (np.array(grid.shape) - 1) / 2
        to_km = _axes_on_page_km(grid, self._centre)
        self._to_cells = np.linalg.inv(to_km)
        self._half_km = np.array(grid.shape) / 2 @ np.abs(to_km)
        pixel_km = 2 * self._half_km.max() / pixels
        self._east_km, self._north_km = (
            half * ((2 * np.arange(count) + 1) / count - 1)
            for half in self._half_km
            for count in [max(2, round(2 * half / pixel_km))]
        )
        rows, columns = np.rint(self._cells(*np.meshgrid(self._east_km, self._north_km)))
        self._outside = (rows < 0) | (rows >= grid.rows) | (columns < 0) | (columns >= grid.columns)
        self._index = np.ravel_multi_index(
            (rows.astype(int), columns.astype(int)), grid.shape, mode="clip"
        )
        self._cells_per_pixel = [math.ceil(pixel_km / km) for km in np.hypot(*to_km.T)]
        self._meridians, self._parallels = self._graticule()

    def panel_inches(self, long_side: float) -> tuple[float, float]:
        """Room for one map. A narrow one gets more, for its title."""
        width, height = long_side * self._half_km / self._half_km.max()
        return max(width, 0.65 * long_side), max(height, 0.25 * long_side)

    def nearest(self, field: np.ndarray, outside: float) -> np.ndarray:
        return np.where(self._outside, np.array(outside, field.dtype), field.take(self._index))

    def highest(self, classes: NDArray[np.uint8], outside: int) -> np.ndarray:
        """Each pixel's highest class, so that a small heavy cell shows on a large grid."""
        return self.nearest(cv2.dilate(classes, np.ones(self._cells_per_pixel, np.uint8)), outside)

    def frame(self, axes: Axes) -> None:
        """Set the limits, and draw and label meridians and parallels."""
        for axis, (degrees, levels), half_km, edge, sides in (
            (axes.xaxis, self._meridians, self._half_km[0], np.s_[0], "EW"),
            (axes.yaxis, self._parallels, self._half_km[1], np.s_[:, 0], "NS"),
        ):
            lattice = (np.linspace(-half, half, len(degrees)) for half in self._half_km)
            axes.contour(*lattice, degrees, levels, colors=INK, alpha=0.25, **_THIN)
            places, labels = _crossings(degrees[edge], levels, half_km, sides)
            axis.set_ticks(places, labels)
        axes.tick_params(length=2, labelsize=8)
        axes.set(xlim=self.extent[:2], ylim=self.extent[2:], aspect="equal")

    def outline(self, axes: Axes, mask: Mask, **line: Any) -> None:
        if (shown := self.nearest(mask, False)).any():
            axes.contour(self._east_km, self._north_km, shown, [0.5], zorder=5, **line)

    def place_km(self, row: float, column: float) -> Floats:
        return (np.array([row, column]) - self._centre) @ np.linalg.inv(self._to_cells)

    @property
    def extent(self) -> tuple[float, float, float, float]:
        east, north = self._half_km
        return -east, east, -north, north

    def _cells(self, east_km: Floats, north_km: Floats) -> Floats:
        cells = np.stack([east_km, north_km], axis=-1) @ self._to_cells + self._centre
        return np.moveaxis(cells, -1, 0)

    def _graticule(self) -> list[tuple[Floats, Sequence[float]]]:
        """Longitudes and latitudes on a lattice over the view, each with its round values."""
        lattice = np.meshgrid(*(np.linspace(-half, half, 41) for half in self._half_km))
        lon, lat = np.ma.masked_invalid(self._grid.lon_lat(*self._cells(*lattice))).filled(np.nan)
        lon = (lon - lon[20, 20] + 180) % 360 - 180 + lon[20, 20]
        across, up = 5 * self._half_km / self._half_km.max()
        return [
            (lon, _round_levels(lon, lon[0], across)),
            (lat, _round_levels(lat, lat[:, 20], up)),
        ]


class MapPanel:
    """Colours on a map, hatched where they are not `known`. It can be painted again."""

    def __init__(self, axes: Axes, view: MapView) -> None:
        self._view = view
        # The hatching lies between two images, of which the upper has holes.
        self._under, self._over = (
            axes.imshow(
                np.zeros((1, 1, 4)),
                extent=view.extent,
                origin="lower",
                interpolation="nearest",
                zorder=layer,
            )
            for layer in (1, 3)
        )
        hatching = Rectangle((0, 0), 1, 1, fill=False, linewidth=0, zorder=2, **_HATCH)
        hatching.set_transform(axes.transAxes)
        axes.add_artist(hatching)
        view.frame(axes)
        for spine in axes.spines.values():
            spine.set_zorder(6)

    def paint(self, classes: np.ndarray, palette: Sequence[str], hatched: Mask) -> None:
        """`classes` and `hatched` are rasters of the view."""
        pixels = np.rint(255 * to_rgba_array(list(palette))).astype(np.uint8)[classes]
        self._under.set_data(pixels)
        pixels[hatched, 3] = 0
        self._over.set_data(pixels)

    def paint_rain(self, rain: Floats, known_fraction: Floats | None = None) -> None:
        """A total that lacks steps is hatched, over the colour of what is known to fall."""
        classes, view = colours.RAIN.classes(rain), self._view
        partial = np.zeros_like(classes)
        if known_fraction is not None:
            partial[known_fraction < 1] = colours.UNKNOWN
        shown = view.highest(np.maximum(classes, partial), colours.UNKNOWN)
        hatched = (shown == colours.UNKNOWN) | (view.highest(partial, 0) > 0)
        self.paint(shown, colours.RAIN.palette, hatched)


def add_scale(
    figure: Figure,
    palette: Sequence[str],
    levels: Sequence[float],
    label: str,
    keys: Sequence[Patch],
    *,
    extend: str = "max",
) -> None:
    """A strip along the foot of the figure: a colour bar, and beside it the other `keys`."""
    width, height = figure.get_size_inches()
    figure.set_layout_engine("constrained", rect=(0, 0.75 / height, 1, 1 - 0.75 / height))
    bar_inches = min(4.2, width - 2.6)
    left = (width - bar_inches - 2.1) / 2
    bar = figure.add_axes((left / width, 0.52 / height, bar_inches / width, 0.14 / height))
    norm = BoundaryNorm(levels, len(palette), extend=extend)  # type: ignore[arg-type]
    scale = ScalarMappable(norm, ListedColormap(list(palette)))
    figure.colorbar(
        scale, bar, orientation="horizontal", label=label, format="%g", extendfrac="auto"
    ).set_ticks(levels)
    place = ((left + bar_inches + 0.1) / width, 0.44 / height)
    figure.legend(handles=keys, loc="center left", bbox_to_anchor=place, fontsize=9)


def add_rain_scale(figure: Figure, label: str) -> None:
    scale = colours.RAIN
    dry = key(colours.DRY_COLOUR, f"dry (under {scale.levels[0]:g})")
    add_scale(figure, scale.colours, scale.levels, label, [dry, hatched_key("unknown")])


def key(colour: str, label: str) -> Patch:
    return Patch(facecolor=colour, edgecolor=_HATCH["edgecolor"], linewidth=0.6, label=label)


def hatched_key(label: str) -> Patch:
    return Patch(facecolor=colours.UNKNOWN_COLOUR, linewidth=0.6, label=label, **_HATCH)


def map_figure(
    view: MapView, rows: int, columns: int, inches: float, *, titled: bool = True
) -> tuple[Figure, np.ndarray]:
    """A figure with (row, column) axes for maps, and room for a scale."""
    width, height = view.panel_inches(inches)
    size = max(6.4, columns * (width + 0.15) + 0.6), rows * (height + 0.38) + 1.1
    figure = Figure(np.add(size, (0, titled * (0.3 + 0.15 * rows))).tolist())
    return figure, figure.subplots(rows, columns, squeeze=False, sharex=True, sharey=True)


def _axes_on_page_km(grid: Grid, centre: Floats) -> Floats:
    """(row, column) steps times this are km to the right and up."""
    azimuths_deg = np.degrees(np.arctan2(*grid.cell_axes_km(*centre).T))
    square_deg = 90 * np.round(azimuths_deg / 90)
    if np.abs(azimuths_deg - square_deg).max() < _UPRIGHT_DEG:
        azimuths_deg = square_deg
    azimuths = np.radians(azimuths_deg)
    return (np.array([np.sin(azimuths), np.cos(azimuths)]) * grid.cell_km).T


def _round_levels(degrees: Floats, labelled: Floats, count: float) -> Sequence[float]:
    """Round values over all `degrees`, of which about `count` fall among the `labelled` ones."""
    locator = MaxNLocator(max(2, round(count)), steps=[1, 2, 5, 10], min_n_ticks=1)
    ticks = locator.tick_values(float(np.nanmin(labelled)), float(np.nanmax(labelled)))
    step = ticks[1] - ticks[0]
    first, last = math.floor(np.nanmin(degrees) / step), math.ceil(np.nanmax(degrees) / step)
    return [step * n for n in range(first, last + 1)]


def _crossings(
    degrees: Floats, levels: Sequence[float], half_km: float, sides: str
) -> tuple[list[float], list[str]]:
    """Where the lines at `levels` cross an edge of the view, and their labels."""
    along_km = np.linspace(-half_km, half_km, len(degrees))
    places, labels = [], []
    for level in levels:
        before, after = degrees[:-1] - level, degrees[1:] - level
        for n in np.flatnonzero((before * after <= 0) & (before != after))[:1]:
            share = before[n] / (before[n] - after[n])
            places.append(along_km[n] + share * (along_km[1] - along_km[0]))
            signed = round((level + 180) % 360 - 180, 6)
            labels.append(f"{abs(signed):g}°{sides[int(signed < 0)] if signed % 180 else ''}")
    return places, labels
