"""Probabilities for a forecast that has none, from a neighbourhood that grows with lead.

The rain at a place may turn out like that forecast for any known place nearby, give or take a
factor. So each place votes on each threshold, and a probability is a Gaussian mean of the votes.
"""

from functools import lru_cache

import cv2
import numpy as np

from rainfront.arrays import Floats
from rainfront.chances import RATES_MM_H, TOTALS_MM, Chances, mesh_cells, mesh_for
from rainfront.frames import WET_MM_H, Frames, known_total
from rainfront.grid import Grid

# The Gaussian's sigma at lead 0, and its growth. Gauges place rain less well than radar does.
_RADAR_SIGMA_KM = 1
_GAUGE_SIGMA_KM = 15
_GROWTH_KM_H = 20
_REACH_SIGMAS = 2.5


def neighbourhood_chances(forecast: Frames) -> Chances:
    """Unknown where the forecast is, and for an hour that is dry only as far as it is known."""
    mesh, step_min = mesh_for(forecast.grid), forecast.step_min
    rates_mm_h = _at_centres(forecast, mesh)
    per_hour = 60 // step_min
    hours = len(rates_mm_h) // per_hour
    by_hour = rates_mm_h[: hours * per_hour].reshape(hours, per_hour, *mesh.shape)
    if not (rates_mm_h > 0).any():
        return Chances(mesh, _none(by_hour.sum(axis=1), TOTALS_MM), _none(rates_mm_h, RATES_MM_H))

    first_km = _GAUGE_SIGMA_KM if forecast.observed_by == "gauges" else _RADAR_SIGMA_KM
    known_mm, known_fraction = known_total(by_hour.swapaxes(0, 1), step_min)
    # The unknown steps of a wet hour are taken to be like its known ones, but it counts for less.
    weights = np.where((known_fraction == 1) | (known_mm >= WET_MM_H), known_fraction, 0)
    hourly = _kernels(mesh, first_km, 60, hours)
    stepwise = _kernels(mesh, first_km, step_min, len(rates_mm_h))
    return Chances.tidied(
        mesh,
        _polled(known_mm / known_fraction, weights, TOTALS_MM, hourly),
        _polled(rates_mm_h, rates_mm_h >= 0, RATES_MM_H, stepwise),
    )


def _at_centres(forecast: Frames, mesh: Grid) -> Floats:
    """Samples, not means, which would flatten the peaks that the high thresholds ask about."""
    if mesh == forecast.grid:
        return forecast.rates_mm_h
    rows, columns = mesh_cells(forecast.grid, mesh)
    return np.ascontiguousarray(forecast.rates_mm_h[:, rows[:, None], columns])


def _none(dry: Floats, thresholds: tuple[float, ...]) -> Floats:
    """Fields of 0 and NaN are their own probabilities."""
    return np.broadcast_to(dry[:, None], (len(dry), len(thresholds), *dry.shape[1:]))


@lru_cache(maxsize=64)
def _kernels(mesh: Grid, first_km: float, period_min: int, periods: int) -> list[list[Floats]]:
    """For the middle of each period, the Gaussian's weights down and across."""
    sigmas_km = first_km + _GROWTH_KM_H * (np.arange(periods) + 0.5) * period_min / 60
    return [
        [_gaussian(sigma, count) for sigma, count in zip(sigmas, mesh.shape, strict=True)]
        for sigmas in sigmas_km[:, None] / mesh.cell_km
    ]


def _gaussian(sigma_cells: float, count: int) -> Floats:
    reach = min(round(_REACH_SIGMAS * sigma_cells), count)
    return np.asarray(cv2.getGaussianKernel(2 * reach + 1, sigma_cells, cv2.CV_32F))


def _polled(
    rain: Floats, weights: np.ndarray, thresholds: tuple[float, ...], kernels: list[list[Floats]]
) -> Floats:
    """(period, threshold, row, column) means of the votes; NaN where a place has no weight."""
    cubes = np.array(thresholds, np.float32)[:, None, None] ** 3
    chances = np.empty((len(rain), len(thresholds), *rain.shape[1:]), np.float32)
    ballot = np.empty((1 + len(thresholds), *rain.shape[1:]), np.float32)
    for field, weight, (down, across), out in zip(rain, weights, kernels, chances, strict=True):
        # Rain of half the threshold, or of all of it, or of twice, votes 1/9, 1/2 or 8/9.
        cube = np.fmax(field, 0, dtype=np.float32)
        cube *= cube * cube
        ballot[0] = weight
        np.divide(cube * ballot[0], cube + cubes, out=ballot[1:])
        sums = cv2.sepFilter2D(
            cv2.merge([*ballot]), -1, across, down, borderType=cv2.BORDER_CONSTANT
        )
        turnout = np.where(weight, sums[..., 0], np.nan)
        np.divide(sums[..., 1:].transpose(2, 0, 1), turnout, out=out)
    return chances
