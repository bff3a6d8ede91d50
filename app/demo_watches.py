"""The demo's watches. One lies under the heaviest rain, so that there is an alert to see."""

from typing import Any

import numpy as np
import shapely
from shapely.geometry import mapping

from rainfront.domain import Domain
from rainfront.synthetic import synthetic_scan
from rainfront.times import Time

_HOURLY = {"window_min": 60, "thresholds_mm": {"minor": 5, "moderate": 15, "severe": 30}}
_EDGE_CELLS = 25  # rain nearer the edge soon leaves the domain, or comes from beyond it
_TOWNS = {"Guiyang": (106.72, 26.58), "Zunyi": (106.91, 27.69), "Kaili": (107.98, 26.59)}


def demo_watches(domain: Domain, now: Time) -> dict[str, Any]:
    """A FeatureCollection for `POST watches`."""
    towns = [_watch(name, shapely.Point(place), _HOURLY) for name, place in _TOWNS.items()]
    basin = _watch("Upland basin", _catchment(105.2, 26.5, 0.4), _HOURLY)
    heaviest = _catchment(*_wettest_place(domain, now), 0.22)
    valley = _watch("Storm valley", heaviest, _HOURLY | {"statistic": "max"})
    return {"type": "FeatureCollection", "features": [*towns, basin, valley]}


def _wettest_place(domain: Domain, now: Time) -> tuple[float, float]:
    ends = domain.history_times(now)[-4:]
    rain = sum(synthetic_scan(domain.grid, end, domain.step_s).rates_mm_h for end in ends)
    inner = np.asarray(rain)[_EDGE_CELLS:-_EDGE_CELLS, _EDGE_CELLS:-_EDGE_CELLS]
    row, column = np.add(np.unravel_index(inner.argmax(), inner.shape), _EDGE_CELLS)
    lon, lat = domain.grid.lon_lat(row, column)
    return float(lon), float(lat)


def _catchment(lon: float, lat: float, radius_deg: float) -> shapely.Polygon:
    """A made-up, lobed outline."""
    angles = np.linspace(0, 2 * np.pi, 48, endpoint=False)
    radii = radius_deg * (1 + 0.2 * np.sin(2 * angles) + 0.12 * np.sin(5 * angles + lon))
    return shapely.Polygon(np.c_[lon + radii * np.cos(angles), lat + radii * np.sin(angles)])


def _watch(name: str, shape: shapely.Geometry, rule: dict[str, Any]) -> dict[str, Any]:
    return {
        "type": "Feature",
        "id": name.lower().replace(" ", "-"),
        "geometry": mapping(shape),
        "properties": {"name": name, "rules": [rule]},
    }
