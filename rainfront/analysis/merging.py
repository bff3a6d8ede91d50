"""Gauges correct a radar frame: by the mean-field bias, then by a local regression.

Both rest on the gauges' and the radar's rain over a short look-back, which evens out single tips
and the time that rain takes to fall. docs/data/analysis.md gives the method and its measured skill.
"""

import math
from typing import NamedTuple

import cv2
import numpy as np

from rainfront.arrays import Floats, Integers, Mask
from rainfront.gauges.caching import NetworkCache
from rainfront.gauges.gridding import cell_tree, distance_weights, station_points_km
from rainfront.grid import Grid
from rainfront.observations import Station

LOOK_BACK_MIN = 15

_FEWEST_GAUGES = 3
# The network's rain in the look-back at which the correction sets in, and is whole. One tip of a
# coarse bucket is no evidence, and a frozen network must not dry the radar out.
_EVIDENCE_MM = (1.0, 3.0)
# Added to both totals, so that little rain gives a bias near 1.
_BIAS_PRIOR_MM = 30.0
_BIAS_LIMITS = (0.5, 2.0)
_LOCAL_LIMITS = (0.5, 3.0)
# Added to the variance and covariance, so that the slope is 1 where the radar varies little.
_SLOPE_PRIOR_MM2_H2 = 1.0
_RADIUS_KM = 45.0
_SOFTENING_KM = 3.0
# The local correction is half its size where the gauges together weigh this much.
_HALF_TRUST_WEIGHT = 0.01
# The fit is smooth, so on a fine grid it is made at nodes at most this far apart.
_NODE_KM = 3.5


class Pairs(NamedTuple):
    """(step, station) rates of the last `look_back_steps` steps, the frame's own among them.

    NaN marks a silent or flagged gauge, or no radar. The radar is uncorrected: see `at_stations`.
    """

    stations: tuple[Station, ...]
    step_min: int
    gauge_mm_h: Floats
    radar_mm_h: Floats


def look_back_steps(step_min: int) -> int:
    return math.ceil(LOOK_BACK_MIN / step_min)


def at_stations(grid: Grid, stations: tuple[Station, ...], rates_mm_h: Floats) -> Floats:
    """(..., row, column) to (..., station): each station's own cell, or NaN off the grid."""
    rows, columns, inside = _cells_of(grid, stations)
    return np.where(inside, rates_mm_h[..., rows, columns], np.nan)


def merge(grid: Grid, radar_mm_h: Floats, gauged_mm_h: Floats, recent: Pairs) -> Floats:
    """One (row, column) frame from its radar field and its gridded gauges.

    Where the radar is unknown the gauge field stands, and where both are, the result is NaN.
    """
    paired = np.isfinite(recent.gauge_mm_h) & np.isfinite(recent.radar_mm_h)
    hours = paired.sum(axis=0) * recent.step_min / 60
    gauge_mm, radar_mm = (
        np.where(paired, rates_mm_h, 0).sum(axis=0, dtype=float) * recent.step_min / 60
        for rates_mm_h in (recent.gauge_mm_h, recent.radar_mm_h)
    )
    evidence = float(np.interp(gauge_mm.sum(), _EVIDENCE_MM, (0, 1)))
    merged_mm_h = radar_mm_h.astype(np.float32)
    if evidence and np.count_nonzero(hours) >= _FEWEST_GAUGES:
        bias = _mean_field_bias(gauge_mm, radar_mm)
        fit = _local_fit(_nodes_for(grid, recent.stations), gauge_mm, bias * radar_mm, hours)
        corrected_mm_h = _corrected(bias * merged_mm_h, gauged_mm_h, *fit)
        merged_mm_h = (1 - evidence) * merged_mm_h + evidence * corrected_mm_h
    np.copyto(merged_mm_h, gauged_mm_h, where=np.isnan(radar_mm_h))
    return merged_mm_h


def _mean_field_bias(gauge_mm: Floats, radar_mm: Floats) -> float:
    ratio = (gauge_mm.sum() + _BIAS_PRIOR_MM) / (radar_mm.sum() + _BIAS_PRIOR_MM)
    return float(np.clip(ratio, *_BIAS_LIMITS))


class _Nodes:
    """The centres of square blocks of cells, and the weight of each station at each."""

    def __init__(self, grid: Grid, stations: tuple[Station, ...]) -> None:
        self._grid = grid
        self._stride = max(1, int(_NODE_KM / max(grid.cell_km)))
        self._shape = tuple(math.ceil(cells / self._stride) for cells in grid.shape)
        nodes = cell_tree(grid, *(np.indices(self._shape) + 0.5) * self._stride - 0.5)
        self.weights = distance_weights(nodes, station_points_km(stations), [_RADIUS_KM], _weight)

    def to_cells(self, values: Floats) -> Floats:
        coarse = values.astype(np.float32).reshape(self._shape)
        fine = cv2.resize(coarse, None, fx=self._stride, fy=self._stride)
        return fine[: self._grid.rows, : self._grid.columns].astype(np.float32, copy=False)


_nodes_for = NetworkCache(_Nodes)


def _weight(distance_km: Floats) -> Floats:
    return (1 - (distance_km / _RADIUS_KM) ** 2) ** 2 / (1 + (distance_km / _SOFTENING_KM) ** 2)


def _local_fit(nodes: _Nodes, gauge_mm: Floats, radar_mm: Floats, hours: Floats) -> list[Floats]:
    """Fields of the slope and offset of gauge on radar rates, and of the gauges' mean rate.

    A weighted least-squares line at each node, which fades to 1:1 away from the gauges.
    """
    paired = hours > 0
    gauge, radar = np.array([gauge_mm, radar_mm]) / np.where(paired, hours, 1)
    total, *sums = (
        nodes.weights @ term for term in (1.0 * paired, gauge, radar, gauge * radar, radar**2)
    )
    mean_gauge, mean_radar, mean_product, mean_square = sums / np.where(total > 0, total, 1)
    covariance = mean_product - mean_gauge * mean_radar + _SLOPE_PRIOR_MM2_H2
    variance = mean_square - mean_radar**2 + _SLOPE_PRIOR_MM2_H2
    slope = np.clip(covariance / variance, *_LOCAL_LIMITS)
    trust = total / (total + _HALF_TRUST_WEIGHT)
    fit = 1 + trust * (slope - 1), trust * (mean_gauge - slope * mean_radar), mean_gauge
    return [nodes.to_cells(values) for values in fit]


def _corrected(
    radar_mm_h: Floats, gauged_mm_h: Floats, slope: Floats, offset_mm_h: Floats, mean_mm_h: Floats
) -> Floats:
    """The fitted rate, held near the radar's."""
    lowest, highest = _LOCAL_LIMITS
    # Rain that the radar misses is added only while the gauges report it, and only up to their
    # mean over the look-back: a shower leaves no trail, and a tip raises no spike.
    missed_mm_h = np.fmax(np.minimum(gauged_mm_h, mean_mm_h), 0, dtype=np.float32)
    fitted_mm_h = np.maximum(slope * radar_mm_h + offset_mm_h, lowest * radar_mm_h)
    return np.minimum(fitted_mm_h, highest * radar_mm_h + missed_mm_h)


@NetworkCache
def _cells_of(grid: Grid, stations: tuple[Station, ...]) -> tuple[Integers, Integers, Mask]:
    return grid.cells_at([each.lon for each in stations], [each.lat for each in stations])
