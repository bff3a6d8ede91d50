"""A forecast as a sheet of maps (PNG) or a loop (GIF)."""

import textwrap
from collections.abc import Iterator
from pathlib import Path

import numpy as np
from matplotlib.axes import Axes
from matplotlib.backends.backend_agg import FigureCanvasAgg
from matplotlib.colors import to_rgba_array
from matplotlib.figure import Figure
from PIL import Image

from rainfront.frames import Forecast, known_total
from rainfront.products.colours import RAIN
from rainfront.products.drawing import (
    MapPanel,
    MapView,
    add_rain_scale,
    clock,
    day_and_clock,
    house_style,
    map_figure,
)
from rainfront.publishing import published
from rainfront.times import HOUR_S, MINUTE_S

_DPI = 130
_SHEET_MAP_INCHES = 3.6
_LOOP_MAP_INCHES = 5.4
_FRAME_MS = 250
_LAST_FRAME_MS = 1500


def write_png(forecast: Forecast, path: Path) -> None:
    """Rates at four leads, and beside them the totals of the first two hours."""
    frames = forecast.frames
    steps, per_hour = len(frames.times), 60 // frames.step_min
    leads = sorted({0, *(max(0, steps // part - 1) for part in (4, 2, 1))})
    hours = range(min(2, steps // per_hour))
    view = MapView(frames.grid, round(_SHEET_MAP_INCHES * _DPI))
    rows = min(2, len(leads))
    rate_columns = -(-len(leads) // rows)
    with house_style():
        figure, axes = map_figure(view, rows, rate_columns + bool(hours), _SHEET_MAP_INCHES)
        for lead, panel in zip(leads, axes[:, :rate_columns].flat, strict=False):
            MapPanel(panel, view).paint_rain(frames.rates_mm_h[lead])
            panel.set_title(_rate_title(forecast, lead, "\n"))
        for hour in hours:
            _draw_total(forecast, hour, axes[hour, -1], view)
        for panel in axes.flat:
            panel.set_visible(bool(panel.images))
        _add_title(figure, forecast)
        add_rain_scale(figure, "Rate in mm/h; total in mm, at least that much where hatched")
        with published(path) as draft:
            figure.savefig(draft, format="png", dpi=_DPI)


def write_gif(forecast: Forecast, path: Path) -> None:
    """The rate at every lead."""
    durations_ms = [_FRAME_MS] * (len(forecast.frames.times) - 1) + [_LAST_FRAME_MS]
    with house_style():
        first, *others = _loop(forecast)
    with published(path) as draft:
        duration = durations_ms if others else _LAST_FRAME_MS
        first.save(draft, "GIF", append_images=others, duration=duration, loop=0, optimize=False)


def _loop(forecast: Forecast) -> Iterator[Image.Image]:
    view = MapView(forecast.frames.grid, round(_LOOP_MAP_INCHES * _DPI))
    figure, axes = map_figure(view, 1, 1, _LOOP_MAP_INCHES)
    figure.set_dpi(_DPI)
    canvas, panel, palette = FigureCanvasAgg(figure), MapPanel(axes[0, 0], view), _palette()
    _add_title(figure, forecast)
    add_rain_scale(figure, "Rain rate (mm/h)")
    for lead, rates_mm_h in enumerate(forecast.frames.rates_mm_h):
        panel.paint_rain(rates_mm_h)
        axes[0, 0].set_title(_rate_title(forecast, lead, ", "))
        canvas.draw()
        figure.set_layout_engine("none")  # or the map would shift from frame to frame
        picture = Image.fromarray(np.asarray(canvas.buffer_rgba())).convert("RGB")
        yield picture.quantize(palette=palette, dither=Image.Dither.NONE)


def _palette() -> Image.Image:
    """One for all frames: the scale's colours, and shades of them for lines and lettering."""
    rgb = to_rgba_array(RAIN.palette)[:, :3]
    shades = [rgb * share for share in (1, 0.9, 0.8, 0.7)]
    greys = np.linspace(0, 0.84, 22)[:, None].repeat(3, axis=1)
    palette = Image.new("P", (1, 1))
    palette.putpalette(np.rint(255 * np.vstack([*shades, greys])).astype(np.uint8).tobytes())
    return palette


def _draw_total(forecast: Forecast, hour: int, axes: Axes, view: MapView) -> None:
    frames, start = forecast.frames, forecast.issue_time + hour * HOUR_S
    per_hour = 60 // frames.step_min
    rates_mm_h = frames.rates_mm_h[hour * per_hour : (hour + 1) * per_hour]
    MapPanel(axes, view).paint_rain(*known_total(rates_mm_h, frames.step_min))
    axes.set_title(f"Total in hour {hour + 1}\n{clock(start)} to {clock(start + HOUR_S)} UTC")


def _rate_title(forecast: Forecast, lead: int, separator: str) -> str:
    end = forecast.frames.times[lead]
    start = end - forecast.frames.step_min * MINUTE_S
    return f"Rate at +{forecast.leads_min[lead]} min{separator}{clock(start)} to {clock(end)} UTC"


def _add_title(figure: Figure, forecast: Forecast) -> None:
    model = forecast.model + (" (fallback)" if forecast.fallback_reason else "")
    title = f"Rain nowcast issued {day_and_clock(forecast.issue_time)} UTC by {model}"
    figure.suptitle(textwrap.fill(title, int(10 * figure.get_figwidth())), size=11.5, weight="bold")
