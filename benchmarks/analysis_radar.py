"""Leave-one-out error of the radar-gauge merging, and its speed against wradlib's kriging."""

import time
from pathlib import Path
from typing import NamedTuple

import netCDF4
import numpy as np

from benchmarks.analysis_gauges import REACH_KM, read_stations
from benchmarks.timing import best_times_s, report_speedup
from rainfront.analysis.merging import Pairs, at_stations, look_back_steps, merge
from rainfront.arrays import Floats
from rainfront.gauges.gridding import gridder_for
from rainfront.grid import WGS84, Grid, transformer
from rainfront.observations import Station

STEP_MIN = 5
STEPS_PER_HOUR = 60 // STEP_MIN
# A multiple of the spacing of the fit's nodes, so that a tile has the full grid's nodes.
TILE_CELLS = 12


class Case(NamedTuple):
    grid: Grid
    stations: tuple[Station, ...]
    radar_mm_h: Floats  # (step, row, column)
    gauge_mm_h: Floats  # (step, station)


def _read(radar_path: Path, gauge_path: Path) -> Case:
    """With the gauges still as amounts in their own steps."""
    with netCDF4.Dataset(radar_path) as radar, netCDF4.Dataset(gauge_path) as gauges:
        x, y = radar["x"][:], radar["y"][:]
        axes = {"x_first": x[0], "y_first": y[0], "dx": x[1] - x[0], "dy": y[1] - y[0]}
        grid = Grid(crs=radar["crs"].crs_wkt, columns=len(x), rows=len(y), **axes)
        radar_mm_h = radar["precipitation_rate"][:].filled(np.nan).astype(np.float32)
        amounts_mm = gauges["rainfall_amount"][:].filled(np.nan).T
        return Case(grid, read_stations(gauges), radar_mm_h, amounts_mm)


def read_radolan(folder: Path) -> Case:
    """Each gauge's hour is spread evenly over the twelve frames, as in service."""
    case = _read(folder / "radar.nc", folder / "gauges.nc")
    return case._replace(gauge_mm_h=case.gauge_mm_h.repeat(STEPS_PER_HOUR, axis=0))


def read_openmrg(folder: Path) -> Case:
    """The whole clock hours. Both files begin with a step that ends at midnight."""
    case = _read(folder / "openmrg_radar.nc", folder / "openmrg_gauges.nc")
    steps = (len(case.radar_mm_h) - 1) // STEPS_PER_HOUR * STEPS_PER_HOUR
    by_minute_mm = case.gauge_mm_h[1 : 1 + steps * STEP_MIN].reshape(steps, STEP_MIN, -1)
    return case._replace(
        radar_mm_h=case.radar_mm_h[1 : 1 + steps], gauge_mm_h=60 * by_minute_mm.mean(axis=1)
    )


def merged_frames(case: Case, seen_mm_h: Floats) -> Floats:
    """Frame by frame, from the past only. `seen_mm_h` is the radar at the stations."""
    gridder = gridder_for(case.grid, case.stations, REACH_KM)
    frames = np.empty_like(case.radar_mm_h)
    for step, radar_mm_h in enumerate(case.radar_mm_h):
        past = slice(max(0, step + 1 - look_back_steps(STEP_MIN)), step + 1)
        recent = Pairs(case.stations, STEP_MIN, case.gauge_mm_h[past], seen_mm_h[past])
        frames[step] = merge(case.grid, radar_mm_h, gridder(case.gauge_mm_h[step]), recent)
    return frames


def left_out_mm_h(case: Case) -> Floats:
    """(step, station) merged rates in each gauge's cell while that gauge is silent.

    Only the tiles around the gauge are merged, with all the other gauges: its cell is the same.
    """
    seen_mm_h = at_stations(case.grid, case.stations, case.radar_mm_h)
    estimates_mm_h = np.empty_like(case.gauge_mm_h)
    for number, station in enumerate(case.stations):
        row, column, _ = case.grid.cells_at(station.lon, station.lat)
        rows, columns = (
            slice(max(0, tile - 1) * TILE_CELLS, (tile + 2) * TILE_CELLS)
            for tile in (row // TILE_CELLS, column // TILE_CELLS)
        )
        others_mm_h = case.gauge_mm_h.copy()
        others_mm_h[:, number] = np.nan
        grid = case.grid.crop(rows, columns)
        near = Case(grid, case.stations, case.radar_mm_h[:, rows, columns], others_mm_h)
        frames = merged_frames(near, seen_mm_h)
        estimates_mm_h[:, number] = frames[:, row - rows.start, column - columns.start]
    return estimates_mm_h


def report_merging(title: str, case: Case) -> float:
    """Print the errors of the raw and the merged radar; return the merged hourly RMSE in mm."""
    raw_mm_h = at_stations(case.grid, case.stations, case.radar_mm_h)
    merged_mm_h = np.where(np.isnan(raw_mm_h), np.nan, left_out_mm_h(case))
    gauge_mm = _hourly_mm(case.gauge_mm_h)
    print(title)
    for name, rates_mm_h in ("raw radar", raw_mm_h), ("merged", merged_mm_h):
        totals_mm = _hourly_mm(rates_mm_h)
        rmse_mm = _rms(totals_mm - gauge_mm)
        print(
            f"  {name:10} RMSE {rmse_mm:.3f} mm per hour, "
            f"{_rms(rates_mm_h - case.gauge_mm_h):.3f} mm/h per step; "
            f"bias {np.nanmean(totals_mm - gauge_mm):+.3f} mm; "
            f"0.1 mm or more in {np.mean(totals_mm[gauge_mm == 0] >= 0.1):.1%} of dry hours"
        )
    return rmse_mm


def report_speed(case: Case, *, target: float) -> bool:
    """All twelve frames, gauge fields included, against one kriging of the hour's total."""

    def ours() -> None:
        merged_frames(case, at_stations(case.grid, case.stations, case.radar_mm_h))

    start = time.perf_counter()
    ours()
    print(f"First hour, with the weights to compute: {time.perf_counter() - start:.2f} s")
    times_s = best_times_s({"rainfront, 12 frames": ours}) | _kriging_times_s(case)
    return report_speedup(f"One hour on {case.grid.shape}, weights ready", times_s, target=target)


def _kriging_times_s(case: Case) -> dict[str, float]:
    """One run, as it is slow. Its neighbour search is left out, as are our weights."""
    from wradlib.ipol import ExternalDriftKriging

    drift_mm = np.nan_to_num(_hourly_mm(case.radar_mm_h)[0])
    lon, lat = np.array([(each.lon, each.lat) for each in case.stations]).T
    sites_m = np.column_stack(transformer(WGS84, case.grid.crs).transform(lon, lat))
    cells_m = np.stack(np.meshgrid(case.grid.x, case.grid.y), axis=-1).reshape(-1, 2)
    site_drift_mm = at_stations(case.grid, case.stations, drift_mm)
    kriging = ExternalDriftKriging(
        sites_m, cells_m, src_drift=site_drift_mm, trg_drift=drift_mm.ravel()
    )
    start = time.perf_counter()
    kriging(_hourly_mm(case.gauge_mm_h)[0])
    return {"wradlib external drift, 1 total": time.perf_counter() - start}


def _hourly_mm(rates_mm_h: Floats) -> Floats:
    return rates_mm_h.reshape(-1, STEPS_PER_HOUR, *rates_mm_h.shape[1:]).mean(axis=1)


def _rms(errors: Floats) -> float:
    return float(np.sqrt(np.nanmean(errors**2)))
