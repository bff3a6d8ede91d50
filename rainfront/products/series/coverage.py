"""A forecast as CoverageJSON. NaN is left in the values, to be written as null."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import partial

import numpy as np

from rainfront.arrays import Floats, Integers
from rainfront.chances import RATES_MM_H, TOTALS_MM
from rainfront.earth import within_180
from rainfront.frames import Forecast
from rainfront.grid import WGS84, Grid
from rainfront.products.series.steps import Json
from rainfront.times import MINUTE_S, format_time

CRS84 = "http://www.opengis.net/def/crs/OGC/1.3/CRS84"
REFERENCING = [
    {"coordinates": ["x", "y"], "system": {"type": "GeographicCRS", "id": CRS84}},
    {"coordinates": ["t"], "system": {"type": "TemporalRS", "calendar": "Gregorian"}},
]

_STANDARD_NAMES = "http://vocab.nerc.ac.uk/standard_name"
_UCUM = "http://www.opengis.net/def/uom/UCUM/"


@dataclass(frozen=True)
class Parameter:
    label: str
    unit: str
    values: Callable[[Forecast], Floats]  # (time, row, column)
    standard_name: str | None = None

    def describe(self, in_words: Callable[[str], object] = lambda text: {"en": text}) -> Json:
        """CoverageJSON names the language of its labels, and EDR's metadata does not."""
        observed = {"label": in_words(self.label)}
        if self.standard_name:
            observed["id"] = f"{_STANDARD_NAMES}/{self.standard_name}/"
        unit = {"label": in_words(self.unit), "symbol": {"value": self.unit, "type": _UCUM}}
        return {"type": "Parameter", "observedProperty": observed, "unit": unit}


def _rates(forecast: Forecast) -> Floats:
    return forecast.frames.rates_mm_h.astype(float).round(2)


def _amounts(forecast: Forecast) -> Floats:
    return _rates(forecast) * forecast.frames.step_min / 60


def _rate_chances(rate_mm_h: float, forecast: Forecast) -> Floats:
    if (chances := forecast.chances) is None:
        return np.full_like(forecast.frames.rates_mm_h, np.nan)
    return chances.spread(chances.of_rate(rate_mm_h), forecast.frames.grid)


def _hourly_chances(amount_mm: float, forecast: Forecast) -> Floats:
    at_leads = np.full_like(forecast.frames.rates_mm_h, np.nan)
    if chances := forecast.chances:
        hours, beyond_min = np.divmod(forecast.leads_min, 60)
        on_mesh = chances.of_total(amount_mm)[hours[beyond_min == 0] - 1]
        at_leads[beyond_min == 0] = chances.spread(on_mesh, forecast.frames.grid)
    return at_leads


PARAMETERS = {
    "precipitation_rate": Parameter(
        "Mean rain rate in the step that ends at the time", "mm/h", _rates, "lwe_precipitation_rate"
    ),
    "precipitation_amount": Parameter(
        "Rain in the step that ends at the time",
        "mm",
        _amounts,
        "lwe_thickness_of_precipitation_amount",
    ),
    **{
        f"probability_rate_{rate:g}": Parameter(
            f"Probability of {rate:g} mm/h or more in the step that ends at the time",
            "1",
            partial(_rate_chances, rate),
        )
        for rate in RATES_MM_H
    },
    **{
        f"probability_hourly_{mm:g}": Parameter(
            f"Probability of {mm:g} mm or more in the hour that ends at the time, "
            "at leads of whole hours only",
            "1",
            partial(_hourly_chances, mm),
        )
        for mm in TOTALS_MM
    },
}


def point_series(forecast: Forecast, names: Sequence[str], lon: float, lat: float) -> Json:
    """From a forecast of one cell."""
    axes = {"x": {"values": [lon]}, "y": {"values": [lat]}}
    return _coverage(forecast, names, "PointSeries", axes, ["t"], lambda values: values[:, 0, 0])


def area_series(
    forecast: Forecast, names: Sequence[str], rows: Integers, columns: Integers
) -> Json:
    """Some cells: in their block where that is a grid in CRS84, or else as a list of points."""
    grid = forecast.frames.grid
    if axes := _grid_axes(grid):
        chosen = np.zeros(grid.shape, bool)
        chosen[rows, columns] = True
        pick = partial(_only_where, chosen)
        return _coverage(forecast, names, "Grid", axes, ["t", "y", "x"], pick)
    lon, lat = grid.lon_lat(rows, columns)
    places = np.column_stack([within_180(lon), lat]).round(6).tolist()
    axes = {"composite": {"dataType": "tuple", "coordinates": ["x", "y"], "values": places}}
    return _coverage(
        forecast, names, "MultiPointSeries", axes, ["t", "composite"], lambda v: v[:, rows, columns]
    )


def collection(coverages: Sequence[Json]) -> Json:
    """Of coverages with the same type of domain."""
    first = coverages[0]
    shared = {"domainType": first["domain"]["domainType"], "parameters": first["parameters"]}
    members = [{k: v for k, v in each.items() if k != "parameters"} for each in coverages]
    return {"type": "CoverageCollection", **shared, "coverages": members}


def _only_where(chosen: np.ndarray, values: Floats) -> Floats:
    return np.where(chosen, values, np.nan)


def _grid_axes(grid: Grid) -> Json | None:
    lon = within_180(grid.x)
    crosses_antimeridian = (np.diff(lon) * grid.dx < 0).any()
    if not grid.projection.equals(WGS84, ignore_axis_order=True) or crosses_antimeridian:
        return None
    return {"x": {"values": lon.round(6).tolist()}, "y": {"values": grid.y.round(6).tolist()}}


def _coverage(
    forecast: Forecast,
    names: Sequence[str],
    domain_type: str,
    axes: Mapping[str, Json],
    axis_names: list[str],
    pick: Callable[[Floats], Floats],
) -> Json:
    ends, step_s = forecast.frames.times.tolist(), forecast.frames.step_min * MINUTE_S
    times = {
        "values": [format_time(end) for end in ends],
        "bounds": [format_time(time) for end in ends for time in (end - step_s, end)],
    }
    domain = {"domainType": domain_type, "axes": {**axes, "t": times}, "referencing": REFERENCING}
    return {
        "type": "Coverage",
        "domain": {"type": "Domain", **domain},
        "parameters": {name: PARAMETERS[name].describe() for name in names},
        "ranges": {
            name: _array(pick(PARAMETERS[name].values(forecast)), axis_names) for name in names
        },
    }


def _array(values: Floats, axis_names: list[str]) -> Json:
    layout = {"dataType": "float", "axisNames": axis_names, "shape": values.shape}
    return {"type": "NdArray", **layout, "values": values.astype(float).round(6).ravel().tolist()}
