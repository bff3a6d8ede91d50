"""MODE: forecast rain objects matched with observed ones."""

import math
from collections.abc import Iterator
from dataclasses import asdict, dataclass
from typing import Any

import numpy as np
import scipy

from rainfront.arrays import Floats, Mask
from rainfront.domain import VerifySettings
from rainfront.earth import EARTH
from rainfront.errors import InputError
from rainfront.frames import Forecast
from rainfront.grid import Grid
from rainfront.products.contours import contour_features
from rainfront.verification.cases import Truth
from rainfront.verification.objects import RainObject, find_objects


@dataclass(frozen=True)
class Match:
    forecast_number: int
    observed_number: int
    centroid_distance_km: float
    boundary_distance_km: float
    angle_difference_deg: float
    area_ratio: float  # smaller over larger
    overlap: float  # the shared part of the smaller
    total_interest: float


@dataclass(frozen=True, eq=False)
class Mode:
    """The objects in the totals of the hour that ends at `lead_min`; the best match is first."""

    grid: Grid
    lead_min: int
    known: Mask
    forecast: list[RainObject]
    observed: list[RainObject]
    matches: list[Match]

    def objects(self) -> Iterator[tuple[str, RainObject, Match | None]]:
        """Each object, after its kind ("forecast" or "observed") and before its match."""
        for kind, objects in (("forecast", self.forecast), ("observed", self.observed)):
            matches = {getattr(match, f"{kind}_number"): match for match in self.matches}
            for rain in objects:
                yield kind, rain, matches.get(rain.number)


def mode_objects(
    forecast: Forecast, truth: Truth, settings: VerifySettings, *, lead_min: int = 60
) -> Mode:
    truth.check(forecast)
    hourly, grid = truth.hourly_grid, truth.observed.grid
    if hourly is None or lead_min not in hourly.leads_min:
        raise InputError(f"MODE needs a whole hour of the forecast; none ends at {lead_min} min")
    hour = hourly.leads_min.index(lead_min)
    pair = hourly.pair(forecast, slice(hour, hour + 1))
    said, seen = (
        find_objects(
            totals_mm[0],
            pair.known[0],
            grid,
            threshold_mm=settings.mode_threshold_mm,
            radius_km=settings.mode_radius_km,
        )
        for totals_mm in (pair.forecast, pair.observed)
    )
    return Mode(grid, lead_min, pair.known[0], said, seen, _matches(said, seen))


def mode_features(mode: Mode) -> list[dict[str, Any]]:
    """GeoJSON features whose `kind` is "forecast", "observed" or, where unobserved, "unknown"."""
    features = []
    for kind, rain, match in mode.objects():
        properties = {"kind": kind, **rain.attributes(), "match": match and asdict(match)}
        rows, columns, mask = _cropped(rain)
        features.append(_feature(mode.grid.crop(rows, columns), mask, properties))
    if not mode.known.all():
        features.append(_feature(mode.grid, ~mode.known, {"kind": "unknown"}))
    return features


def _feature(grid: Grid, mask: Mask, properties: dict[str, Any]) -> dict[str, Any]:
    (feature,) = contour_features(grid, mask.astype(np.float32), [1])
    return feature | {"properties": properties}


def _matches(said: list[RainObject], seen: list[RainObject]) -> list[Match]:
    """Of the pairs whose centroids are near for their size, the best; each object once."""
    candidates = [
        _compared(f, o, distance_km)
        for f in said
        for o in seen
        if (distance_km := EARTH.inv(f.lon, f.lat, o.lon, o.lat)[2] / 1000)
        < (math.sqrt(f.area_km2) + math.sqrt(o.area_km2)) / 2
    ]
    matches: list[Match] = []
    for match in sorted(candidates, key=lambda match: -match.total_interest):
        if all(
            match.forecast_number != better.forecast_number
            and match.observed_number != better.observed_number
            for better in matches
        ):
            matches.append(match)
    return matches


def _compared(f: RainObject, o: RainObject, centroid_km: float) -> Match:
    smaller, larger = sorted((f, o), key=lambda rain: len(rain.cells[0]))
    overlap = _share_inside(smaller, larger)
    boundary_km = 0.0
    if not overlap:
        apart_km, _ = scipy.spatial.KDTree(_edge(f) @ o.to_km).query(_edge(o) @ o.to_km)
        boundary_km = float(apart_km.min())
    turn_deg = abs((f.angle_deg - o.angle_deg + 90) % 180 - 90)
    area_ratio = min(f.area_km2, o.area_km2) / max(f.area_km2, o.area_km2)
    angle_confidence = math.sqrt(_elongation(f) * _elongation(o))
    # The defaults of MET 7.1: weight times confidence, and interest.
    weights, interests = zip(
        (2 * area_ratio, np.interp(centroid_km, [60, 600], [1, 0])),
        (4, np.interp(boundary_km, [0, 400], [1, 0])),
        (angle_confidence, np.interp(turn_deg, [30, 90], [1, 0])),
        (1, np.interp(area_ratio, [0, 0.8], [0, 1])),
        (2, np.interp(overlap, [0, 0.1, 0.25], [0, 0.5, 1])),
        strict=True,
    )
    interest = float(np.average(interests, weights=weights))
    return Match(
        f.number, o.number, centroid_km, boundary_km, turn_deg, area_ratio, overlap, interest
    )


def _elongation(rain: RainObject) -> float:
    """0 for a disc, whose axis means nothing."""
    return ((rain.aspect_ratio - 1) ** 2 / (rain.aspect_ratio**2 + 1)) ** 0.3


def _share_inside(rain: RainObject, other: RainObject) -> float:
    width = 1 + max(rain.cells[1].max(), other.cells[1].max())
    mine, theirs = (rows * width + columns for rows, columns in (rain.cells, other.cells))
    return float(np.isin(mine, theirs).mean())


def _edge(rain: RainObject) -> Floats:
    rows, columns, mask = _cropped(rain)
    inner = scipy.ndimage.binary_erosion(mask)
    return np.argwhere(mask & ~inner) + np.r_[rows.start, columns.start]


def _cropped(rain: RainObject) -> tuple[slice, slice, Mask]:
    rows, columns = (slice(index.min(), index.max() + 1) for index in rain.cells)
    mask = np.zeros((rows.stop - rows.start, columns.stop - columns.start), bool)
    mask[rain.cells[0] - rows.start, rain.cells[1] - columns.start] = True
    return rows, columns, mask
