"""The report's maps."""

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.patheffects import withStroke

from rainfront.products import colours
from rainfront.products.drawing import (
    INK,
    MapPanel,
    MapView,
    add_rain_scale,
    add_scale,
    hatched_key,
    map_figure,
)
from rainfront.report.results import Evaluation, HeaviestCase
from rainfront.verification.objects import RainObject

DPI = 150
_MAP_INCHES = 3.3
_MOST_COLUMNS = 3
_ETS_LEVELS = (0, 0.1, 0.2, 0.3, 0.4, 0.5, 0.6, 0.8, 1)
_ETS_COLOURS = (
    "#fffbe6", "#fee9a8", "#fdc971", "#f9a04f", "#ea7340",
    "#cb4a45", "#9c2c52", "#661b52", "#2d1040",
)  # fmt: skip
_FORECAST_OUTLINE = "#e8590c"
_NUMBERED_OBJECTS = 8


def ets_maps(evaluation: Evaluation) -> tuple[Figure, float] | None:
    """Each model's ETS by hour, and its threshold: the one nearest to 1 mm that had events."""
    any_map = next(iter(evaluation.models.values())).ets_map
    had_events = np.flatnonzero(any_map.events().any(axis=(0, 2, 3)))
    if not had_events.size:
        return None
    threshold = min(had_events, key=lambda n: abs(np.log(any_map.thresholds_mm[n])))
    view = MapView(any_map.grid, round(_MAP_INCHES * DPI))
    models, leads_min = evaluation.models, any_map.leads_min[:2]
    figure, axes = map_figure(view, len(leads_min), len(models), _MAP_INCHES, titled=False)
    for (name, scored), column in zip(models.items(), axes.T, strict=True):
        by_hour = scored.ets_map.ets()[:, threshold]
        for panel, lead_min, ets in zip(column, leads_min, by_hour, strict=False):
            shown = view.nearest(ets, np.nan)
            classes = np.where(np.isnan(shown), -1, np.digitize(shown, _ETS_LEVELS[:-1]))
            palette = *_ETS_COLOURS, colours.UNKNOWN_COLOUR
            MapPanel(panel, view).paint(classes, palette, np.isnan(shown))
            panel.set_title(f"{name}, hour {lead_min // 60}")
    keys = [hatched_key("undefined")]
    add_scale(figure, _ETS_COLOURS, _ETS_LEVELS, "Equitable threat score", keys, extend="min")
    return figure, any_map.thresholds_mm[threshold]


def heaviest_case(case: HeaviestCase) -> Figure:
    any_mode = next(iter(case.forecasts.values())).mode
    view = MapView(any_mode.grid, round(_MAP_INCHES * DPI))
    figure, (first, *others) = _figure(view, 1 + len(case.forecasts))
    MapPanel(first, view).paint_rain(case.observed_mm)
    first.set_title("observed")
    shape = case.observed_mm.shape
    _outline(first, view, shape, any_mode.observed, INK)
    _number(first, view, any_mode.observed, INK)
    for panel, (name, hour) in zip(others, case.forecasts.items(), strict=True):
        MapPanel(panel, view).paint_rain(hour.total_mm, hour.known_fraction)
        panel.set_title(name)
        _outline(panel, view, shape, hour.mode.observed, INK)
        _outline(panel, view, shape, hour.mode.forecast, _FORECAST_OUTLINE)
        _number(panel, view, hour.mode.forecast, _FORECAST_OUTLINE)
    add_rain_scale(figure, "Total in mm, at least that much where hatched")
    return figure


def _figure(view: MapView, panels: int) -> tuple[Figure, list[Axes]]:
    rows = -(-panels // _MOST_COLUMNS)
    columns = -(-panels // rows)
    figure, axes = map_figure(view, rows, columns, _MAP_INCHES, titled=False)
    for panel in axes.flat[panels:]:
        panel.remove()
    return figure, list(axes.flat[:panels])


def _outline(
    axes: Axes, view: MapView, shape: tuple[int, ...], objects: list[RainObject], colour: str
) -> None:
    inside = np.zeros(shape, bool)
    for rain in objects:
        inside[rain.cells] = True
    view.outline(axes, inside, colors=colour, linewidths=1)


def _number(axes: Axes, view: MapView, objects: list[RainObject], colour: str) -> None:
    halo = [withStroke(linewidth=2.5, foreground="white")]
    for rain in objects[:_NUMBERED_OBJECTS]:
        east_km, north_km = view.place_km(*np.mean(rain.cells, axis=1))
        label = axes.text(east_km, north_km, str(rain.number), ha="center", va="center", zorder=7)
        label.set(color=colour, fontweight="bold", path_effects=halo, in_layout=False)
