"""Leave-one-out error of the gauge gridding, and how much of a storm a gauge's cell keeps."""

from collections.abc import Iterable
from pathlib import Path
from typing import NamedTuple

import netCDF4
import numpy as np
from scipy.spatial.distance import cdist

from rainfront.analysis.merging import at_stations
from rainfront.archive.grid_fitting import Resolution, fit_network
from rainfront.arrays import Floats
from rainfront.domain import GaugeSettings
from rainfront.earth import earth_centred_km
from rainfront.gauges.gridding import Gridder, station_points_km
from rainfront.grid import Grid
from rainfront.observations import Station

REACH_KM = GaugeSettings().reach_km
WET_MM, WET_GAUGES = 1, 5
STORM_MM = 25
IDW_GAUGES = 8
HOURS_AT_ONCE = 240


class WetHours(NamedTuple):
    stations: tuple[Station, ...]
    totals_mm: Floats  # (hour, station)


def read_stations(file: netCDF4.Dataset) -> tuple[Station, ...]:
    return tuple(map(Station, file["id"][:], file["lat"][:].tolist(), file["lon"][:].tolist()))


def read_wet_hours(path: Path) -> WetHours:
    """The clock hours with 1 mm at five gauges or more; NaN where part of one is missing."""
    with netCDF4.Dataset(path) as file:
        first_min, second_min = file["time"][:2].tolist()
        step_min = second_min - first_min
        steps, amounts = 60 // step_min, file["rainfall_amount"]
        amounts.set_auto_maskandscale(False)  # summed as packed: a year is 160 million values
        start = (step_min - first_min) % 60 // step_min
        end = amounts.shape[1] - (amounts.shape[1] - start) % steps
        blocks = []
        for step in range(start, end, HOURS_AT_ONCE * steps):
            packed = amounts[:, step : min(end, step + HOURS_AT_ONCE * steps)]
            packed = packed.reshape(len(packed), -1, steps)
            totals_mm = (packed.sum(axis=2) * float(amounts.scale_factor)).round(2)
            blocks.append(np.where(packed.min(axis=2) < 0, np.nan, totals_mm).T)
        totals_mm = np.concatenate(blocks)
        wet = (totals_mm >= WET_MM).sum(axis=1) >= WET_GAUGES
        return WetHours(read_stations(file), totals_mm[wet])


def nearest_neighbour(distances_km: Floats, totals_mm: Floats) -> Floats:
    """(target, station) distances and (hour, station) totals to (hour, target) estimates."""
    estimates_mm = np.full((len(totals_mm), len(distances_km)), np.nan)
    for nearest in np.argsort(distances_km)[:, :IDW_GAUGES].T:
        estimates_mm = np.where(np.isnan(estimates_mm), totals_mm[:, nearest], estimates_mm)
    return estimates_mm


def inverse_distance(distances_km: Floats, totals_mm: Floats) -> Floats:
    """Weights of 1 / distance squared for the eight nearest gauges."""
    near = distances_km <= np.sort(distances_km)[:, [IDW_GAUGES - 1]]
    weights = (near / (distances_km**2 + 1e-6)).T
    with np.errstate(invalid="ignore"):
        return (np.nan_to_num(totals_mm) @ weights) / (np.isfinite(totals_mm) @ weights)


def left_out_mm(grid: Grid, hours: WetHours) -> Floats:
    """(hour, station) estimates in a cell of the grid's size around each gauge, without it."""
    estimates_mm = np.empty_like(hours.totals_mm)
    for number, station in enumerate(hours.stations):
        place = {"x_first": station.lon, "y_first": station.lat, "rows": 1, "columns": 1}
        others = hours.stations[:number] + hours.stations[number + 1 :]
        gridder = Gridder(grid.model_copy(update=place), others, REACH_KM)
        estimates_mm[:, number] = gridder(np.delete(hours.totals_mm, number, axis=1))[:, 0, 0]
    return estimates_mm


def errors_and_shares(hours: WetHours, resolution: Resolution | None) -> tuple[Floats, Floats]:
    """(method, case) errors in mm, and shares of a storm kept: ours, inverse distance, nearest."""
    stations, totals_mm = hours
    grid, _ = fit_network(stations, print, resolution=resolution)
    peers = inverse_distance, nearest_neighbour
    sites_km = station_points_km(stations)
    apart_km = cdist(sites_km, sites_km)
    np.fill_diagonal(apart_km, np.inf)
    estimates_mm = [left_out_mm(grid, hours), *(peer(apart_km, totals_mm) for peer in peers)]
    errors_mm = np.array(estimates_mm) - totals_mm

    storms_mm = totals_mm[(totals_mm >= STORM_MM).any(axis=1)]
    lon, lat = np.array([(each.lon, each.lat) for each in stations]).T
    to_cells_km = cdist(earth_centred_km(*grid.lon_lat(*grid.cells_at(lon, lat)[:2])), sites_km)
    ours_mm = at_stations(grid, stations, Gridder(grid, stations, REACH_KM)(storms_mm))
    kept_mm = np.array([ours_mm, *(peer(to_cells_km, storms_mm) for peer in peers)])
    storm = storms_mm >= STORM_MM
    return errors_mm[:, np.isfinite(errors_mm).all(axis=0)], kept_mm[:, storm] / storms_mm[storm]


def report_gridding(
    title: str, years: Iterable[WetHours], resolution: Resolution | None = None
) -> tuple[Floats, Floats]:
    """Print and return the RMSE and the mean share kept: ours, inverse distance, nearest."""
    results = zip(*(errors_and_shares(hours, resolution) for hours in years), strict=True)
    errors_mm, shares = map(np.hstack, results)
    rmse_mm, kept = np.sqrt(np.mean(errors_mm**2, axis=1)), shares.mean(axis=1)
    print(f"{title}: {errors_mm.shape[1]:,} gauge-hours, {shares.shape[1]} of {STORM_MM} mm")
    names = "rainfront", "inverse distance", "nearest neighbour"
    for name, error_mm, share in zip(names, rmse_mm, kept, strict=True):
        gain = 1 - error_mm / rmse_mm[-1]
        print(f"  {name:18} RMSE {error_mm:.3f} mm, {gain:5.1%} below nearest; keeps {share:.1%}")
    return rmse_mm, kept
