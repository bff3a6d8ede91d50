"""The report's charts. Each takes the rows of one truth, and is None if it has nothing to show."""

import math
from collections.abc import Callable, Iterable, Iterator, Sequence
from itertools import cycle
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.ticker import MaxNLocator, NullLocator

from rainfront.products.drawing import INK
from rainfront.verification.rows import Row

# Okabe and Ito's colours, each with a marker of its own.
_COLOURS = ("#7f7f7f", "#0072b2", "#d55e00", "#009e73", "#cc79a7", "#e69f00", "#56b4e9")
_MARKERS = "sov^DP*X"
_GUIDE: dict[str, Any] = {"color": "#9aa3ab", "linewidth": 0.7, "linestyle": "--"}
_OBSERVED: dict[str, Any] = {"color": "#d3d8dc", "linewidth": 6, "zorder": 1.8}
_LABEL_ROOM = 0.05
_WIDTH_INCHES = 10.5
_MOST_COLUMNS = 4


class Charts:
    """Gives each model the same colour and marker throughout."""

    def __init__(self, models: Iterable[str]) -> None:
        self._looks: dict[str, dict[str, Any]] = {
            model: {"color": colour, "marker": marker, "markersize": 3.5, "linewidth": 1.5}
            for model, colour, marker in zip(models, cycle(_COLOURS), cycle(_MARKERS))
        }

    def skill_by_lead(self, rows: list[Row]) -> Figure | None:
        """From scores of rates, by lead and threshold."""
        thresholds = _values(_with_events(rows), "threshold")
        if not thresholds:
            return None
        lowest = _where(rows, threshold=thresholds[0])
        panels = [(f"ETS at {t:g} mm/h", _where(rows, threshold=t), "ets") for t in thresholds]
        panels += [
            ("RMSE (mm/h)", lowest, "rmse"),
            ("Volume bias", lowest, "volume_bias"),
            ("Coverage", lowest, "coverage"),
        ]
        figure, axes = self._figure(len(panels), 2.5)
        for panel, (title, shown, score) in zip(axes, panels, strict=True):
            self._lines(panel, shown, "lead_min", score)
            panel.set(title=title, xlabel="Lead (min)", xlim=(0, None))
            panel.xaxis.set_major_locator(MaxNLocator(5, steps=[1, 1.5, 3, 6, 10]))
            panel.axhline(score in ("volume_bias", "coverage"), **_GUIDE)
            if score == "ets":
                panel.set_ylim(min(-0.05, panel.get_ylim()[0]), 1.05)
        axes[-1].set_ylim(0, 1.05)
        return figure

    def performance(self, rows: list[Row]) -> Figure | None:
        """From scores of hourly totals."""
        rows = [row for row in _with_events(rows) if row["far"] is not None]
        if not rows:
            return None
        leads_min = _values(rows, "lead_min")
        figure, axes = self._figure(len(leads_min), 4.6, columns=2)
        for panel, lead_min in zip(axes, leads_min, strict=True):
            _performance_background(panel)
            shown = [row | {"success": 1 - row["far"]} for row in _where(rows, lead_min=lead_min)]
            self._lines(panel, shown, "success", "pod", markersize=5, linewidth=1, clip_on=False)
            for row in _spaced(shown):
                self._mark_threshold(panel, row)
            panel.set_title(f"Hour {lead_min // 60}", pad=14)
        return figure

    def fractions(self, rows: list[Row]) -> Figure | None:
        """From FSS rows of hourly totals. Each hour after the first is dashed."""

        def draw(panel: Axes, shown: list[Row]) -> None:
            self._lines_by_hour(panel, shown, "scale_km", "fss")
            first = shown[0]
            panel.axhline(0.5 + first["events"] / max(1, first["cells"]) / 2, **_GUIDE)
            panel.set(xscale="log", xlabel="Window (km)", ylim=(0, 1))
            _plain_ticks(panel, _values(shown, "scale_km"))

        return self._by_threshold(rows, draw, "FSS")

    def reliability(self, rows: list[Row]) -> Figure | None:
        def draw(panel: Axes, shown: list[Row]) -> None:
            panel.plot([0, 1], [0, 1], **_GUIDE)
            used = [row for row in shown if row["cells"]]
            self._lines_by_hour(panel, used, "mean_probability", "observed_frequency")
            panel.set(xlabel="Forecast probability", xlim=(0, 1), ylim=(0, 1))

        return self._by_threshold(rows, draw, "Observed frequency")

    def spectra(self, rows: list[Row]) -> Figure | None:
        """From spectra of rates."""
        rows = [row for row in rows if row["observed_power"]]
        if not rows:
            return None
        leads_min = _values(rows, "lead_min")
        leads_min = sorted({*leads_min[: _MOST_COLUMNS - 1], leads_min[-1]})
        observed = Line2D([], [], label="observed", **_OBSERVED)
        figure, axes = self._figure(len(leads_min), 3, keys=[observed], sharey=True)
        for panel, lead_min in zip(axes, leads_min, strict=True):
            shown = _where(rows, lead_min=lead_min)
            self._lines(panel, shown, "wavelength_km", "forecast_power", markersize=2.5)
            truth = _where(shown, model=shown[0]["model"])
            wavelengths_km = _column(truth, "wavelength_km")
            panel.plot(wavelengths_km, _column(truth, "observed_power"), **_OBSERVED)
            panel.set(xscale="log", title=f"+{lead_min} min", xlabel="Wavelength (km)")
            panel.set_yscale("log", nonpositive="mask")
            low, high = np.log2(wavelengths_km[[0, -1]])
            _plain_ticks(panel, list(2 ** np.arange(np.ceil(low), high + 0.01, 2)))
            panel.yaxis.set_major_formatter("{x:g}")
            panel.yaxis.set_minor_locator(NullLocator())
            panel.invert_xaxis()
        axes[0].set_ylabel("Power ((mm/h)² km²)")
        return figure

    def _mark_threshold(self, axes: Axes, row: Row) -> None:
        on_the_right = list(self._looks).index(row["model"]) % 2 == 0
        axes.annotate(
            f"{row['threshold']:g}",
            (row["success"], row["pod"]),
            (4, -8) if on_the_right else (-4, 4),
            textcoords="offset points",
            ha="left" if on_the_right else "right",
            size=7.5,
            color=self._looks[row["model"]]["color"],
        )

    def _by_threshold(
        self, rows: list[Row], draw: Callable[[Axes, list[Row]], None], label: str
    ) -> Figure | None:
        thresholds = _values(_with_events(rows), "threshold")
        if not thresholds:
            return None
        hours = [
            Line2D([], [], color=INK, linestyle=_dashes(lead_min), label=f"hour {lead_min // 60}")
            for lead_min in _values(rows, "lead_min")
        ]
        figure, axes = self._figure(len(thresholds), 2.5, keys=hours, rows=rows, sharey=True)
        for panel, threshold in zip(axes, thresholds, strict=True):
            draw(panel, _where(rows, threshold=threshold))
            panel.set_title(f"{threshold:g} mm in the hour")
        for panel in axes[::_MOST_COLUMNS]:
            panel.set_ylabel(label)
        return figure

    def _figure(
        self,
        panels: int,
        row_inches: float,
        *,
        columns: int = _MOST_COLUMNS,
        keys: Sequence[Line2D] = (),
        rows: list[Row] | None = None,
        sharey: bool = False,
    ) -> tuple[Figure, list[Axes]]:
        """The legend names the models of `rows`, or else all."""
        columns = min(columns, panels)
        lines = -(-panels // columns)
        figure = Figure((_WIDTH_INCHES, lines * (row_inches + 0.1) + 0.4))
        axes = list(figure.subplots(lines, columns, squeeze=False, sharey=sharey).flat)
        for panel in axes[panels:]:
            panel.remove()
        for panel in axes[:panels]:
            panel.spines[["top", "right"]].set_visible(False)
            panel.grid(color="#eceff1", linewidth=0.7)
        models = [m for m in self._looks if rows is None or _where(rows, model=m)]
        handles = [*(Line2D([], [], label=m, **self._looks[m]) for m in models), *keys]
        figure.legend(handles=handles, loc="outside upper center", ncols=min(6, len(handles)))
        return figure, axes[:panels]

    def _lines(self, axes: Axes, rows: list[Row], x: str, y: str, **look: Any) -> None:
        for model, usual in self._looks.items():
            if shown := _where(rows, model=model):
                axes.plot(_column(shown, x), _column(shown, y), **usual | look)

    def _lines_by_hour(self, axes: Axes, rows: list[Row], x: str, y: str) -> None:
        for lead_min in _values(rows, "lead_min"):
            shown = _where(rows, lead_min=lead_min)
            self._lines(axes, shown, x, y, linestyle=_dashes(lead_min), clip_on=False)


def _performance_background(axes: Axes) -> None:
    """Roebber's diagram: curves of equal CSI and rays of equal frequency bias."""
    success, pod = np.meshgrid(*2 * [np.linspace(0.005, 1, 120)])
    csi, levels = 1 / (1 / success + 1 / pod - 1), np.arange(1, 10) / 10
    axes.contour(success, pod, csi, levels, colors="#c5ccd2", linewidths=0.7)
    small: dict[str, Any] = {"size": 7.5, "color": "#69737c"}
    for level in levels:
        axes.text(0.97, 1 / (1 / level + 1 - 1 / 0.97), f"{level:g}", ha="right", **small)
    for bias in (0.25, 0.5, 1, 2, 4):
        end = min(1, 1 / bias), min(1, bias)
        axes.plot([0, end[0]], [0, end[1]], **_GUIDE)
        axes.annotate(f"bias {bias:g}", end, (2, 2), textcoords="offset points", **small)
    axes.grid(False)
    axes.spines[:].set_visible(True)
    axes.set(xlim=(0, 1), ylim=(0, 1), aspect="equal")
    axes.set(xlabel="Success ratio (1 - FAR)", ylabel="Probability of detection")


def _spaced(rows: list[Row]) -> Iterator[Row]:
    """The points of a performance diagram that have room for a label."""
    taken = [(0.0, 0.0)]
    for row in rows:
        place = row["success"], row["pod"]
        if all(math.dist(place, other) > _LABEL_ROOM for other in taken):
            taken.append(place)
            yield row


def _plain_ticks(axes: Axes, values: list[float]) -> None:
    axes.set_xticks(values, [f"{value:g}" for value in values])
    axes.xaxis.set_minor_locator(NullLocator())


def _dashes(lead_min: int) -> tuple[int, tuple[float, ...]]:
    hour = lead_min // 60
    return 0, () if hour == 1 else (6 / hour, 1.2)


def _with_events(rows: list[Row]) -> list[Row]:
    return [row for row in rows if row["events"]]


def _where(rows: list[Row], **wanted: object) -> list[Row]:
    return [row for row in rows if wanted.items() <= row.items()]


def _values(rows: list[Row], name: str) -> list[Any]:
    return sorted({row[name] for row in rows})


def _column(rows: list[Row], name: str) -> np.ndarray:
    return np.array([row[name] for row in rows], float)
