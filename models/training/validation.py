"""Hourly totals of held-out cases beside what fell: their scores, and a calibration from them."""

import math
from collections.abc import Callable, Iterable, Sequence
from typing import NamedTuple

import numpy as np

from models.card import Curve
from models.forecaster import Forecaster
from models.training.selection import Windows
from rainfront.arrays import Floats
from rainfront.times import Time
from rainfront.verification.cases import reaches
from rainfront.verification.pointwise import equitable_threat

THRESHOLDS_MM = (0.1, 1.0, 2.5, 8.0, 15.0)

# Cases are kept at a lattice of their cells, so that all of them fit in memory.
_CELLS_KEPT = 1_000_000
_KNOTS_MM = np.array([0.03, 0.1, 0.3, 1, 2.5, 5, 8, 15, 30])
_LEAST_EVENTS = 100
_ROUNDS = 4


class Outcome(NamedTuple):
    """One case, at the cells whose totals are known, by hour."""

    time: Time
    rates_mm_h: list[Floats]  # (step, cell) forecast; NaN where it is unknown
    observed_mm: list[Floats]

    def totals_mm(self, hour: int, curve: Curve | None = None) -> Floats:
        rates_mm_h = np.nan_to_num(self.rates_mm_h[hour])
        if curve:
            curve.apply(rates_mm_h)
        return np.asarray(rates_mm_h.mean(axis=0))


def outcomes(
    model: Forecaster, sets: Sequence[Windows], show: Callable[[float], None]
) -> list[Outcome]:
    cells = sum(len(each) * math.prod(each.recording.grid.shape) for each in sets)
    stride = max(1, round(math.sqrt(cells / _CELLS_KEPT)))
    lattice = np.s_[:, ::stride, ::stride]
    found: list[Outcome] = []
    for windows in sets:
        per_hour = 60 // windows.recording.step_min
        for n in range(len(windows)):
            show(len(found) / sum(map(len, sets)))
            forecast = model.predict(windows.past(n), windows.lead_steps)[lattice]
            observed = windows.future(n).rates_mm_h[lattice]
            found.append(outcome := Outcome(windows.time(n), [], []))
            for hour in range(windows.lead_steps // per_hour):
                steps = slice(hour * per_hour, (hour + 1) * per_hour)
                fell_mm = observed[steps].mean(axis=0)
                outcome.rates_mm_h.append(forecast[steps][:, np.isfinite(fell_mm)])
                outcome.observed_mm.append(fell_mm[np.isfinite(fell_mm)])
    return found


def sums_of(cases: Iterable[Outcome], calibration: Sequence[Curve] = ()) -> Floats:
    """(hour, threshold, sum): cells, hits, forecast events, events and squared error."""
    return np.sum(
        [
            [
                _sums(case.totals_mm(hour, calibration[hour] if calibration else None), fell_mm)
                for hour, fell_mm in enumerate(case.observed_mm)
            ]
            for case in cases
        ],
        axis=0,
    )


def _sums(said_mm: Floats, fell_mm: Floats) -> list[list[float]]:
    squares = float(np.square(said_mm - fell_mm).sum())
    masks = [(reaches(said_mm, each), reaches(fell_mm, each)) for each in THRESHOLDS_MM]
    return [
        [len(said), (said & seen).sum(), said.sum(), seen.sum(), squares] for said, seen in masks
    ]


def scores(sums: Floats) -> dict[str, float | None]:
    """Mean ETS is over the hours and thresholds that had events."""
    cells, hits, said, seen, squares = np.moveaxis(sums, -1, 0)
    ets = equitable_threat(cells, hits, said, seen)
    counted = (seen > 0) & np.isfinite(ets)
    rmse_mm = round(float(np.sqrt(squares.sum() / cells.sum())), 4) if cells.any() else None
    if not counted.any():
        return {"mean_ets": None, "rmse_mm": rmse_mm}
    bias = said[counted] / seen[counted]
    found = {"mean_ets": ets[counted].mean(), "least_bias": bias.min(), "most_bias": bias.max()}
    return {name: round(float(value), 4) for name, value in found.items()} | {"rmse_mm": rmse_mm}


def calibrate(cases: Sequence[Outcome]) -> tuple[Curve, ...]:
    """For each hour, a curve on the rates under which totals are reached as often as observed."""
    return tuple(_curve(cases, hour) for hour in range(len(cases[0].observed_mm)))


def _curve(cases: Sequence[Outcome], hour: int) -> Curve:
    """A curve acts on steps and is judged on their sums, so it is found in a few rounds."""
    # Rain that comes in from outside is no reason to make the rest heavier.
    forecast = np.concatenate([np.isfinite(case.rates_mm_h[hour]).all(axis=0) for case in cases])
    fell_mm = np.concatenate([case.observed_mm[hour] for case in cases])[forecast]
    events = np.array([reaches(fell_mm, each).sum() for each in _KNOTS_MM])
    usable = (events >= _LEAST_EVENTS) & (events < len(fell_mm))
    curve = Curve(until_min=60 * (hour + 1), raw_mm_h=(1,), calibrated_mm_h=(1,))
    for _ in range(_ROUNDS):
        said_mm = np.concatenate([case.totals_mm(hour, curve) for case in cases])[forecast]
        as_frequent_mm = np.sort(said_mm)[::-1][events[usable] - 1]
        raw_mm_h = np.round(_inverse(curve, as_frequent_mm), 4)
        rising = np.diff(raw_mm_h, prepend=0) > 0
        if rising.any():
            points = raw_mm_h[rising].tolist(), _KNOTS_MM[usable][rising].tolist()
            curve = Curve(until_min=curve.until_min, raw_mm_h=points[0], calibrated_mm_h=points[1])
    return _dry_below(curve)


def _dry_below(curve: Curve) -> Curve:
    """A network hedges with drizzle everywhere, which the first line, drawn on to 0, cuts off."""
    raw, calibrated = curve.raw_mm_h, curve.calibrated_mm_h
    if len(raw) < 2:
        return curve
    dry_mm_h = round(
        raw[0] - calibrated[0] * (raw[1] - raw[0]) / (calibrated[1] - calibrated[0]), 5
    )
    if not 0 < dry_mm_h < raw[0]:
        return curve
    return Curve(
        until_min=curve.until_min, raw_mm_h=(dry_mm_h, *raw), calibrated_mm_h=(0, *calibrated)
    )


def _inverse(curve: Curve, rates_mm_h: Floats) -> Floats:
    within = np.interp(rates_mm_h, (0, *curve.calibrated_mm_h), (0, *curve.raw_mm_h))
    return np.asarray(within * np.maximum(rates_mm_h / curve.calibrated_mm_h[-1], 1))
