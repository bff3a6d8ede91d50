"""Motion and two hours of advection on a 640 x 710 composite, beside pysteps."""

import contextlib
import io
import sys

import numpy as np
import xarray as xr

from benchmarks.timing import best_times_s, report_speedup
from models.extrapolation import OpticalFlow
from rainfront.arrays import Floats
from rainfront.frames import WET_MM_H, Frames
from rainfront.grid import Grid
from tests.support import DATA

with contextlib.redirect_stdout(io.StringIO()):  # pysteps prints where its settings are
    from pysteps import motion, nowcasts

COMPOSITE = DATA / "radar" / "test" / "switzerland_20150515.nc"
STEP_MIN = 5
LEAD_STEPS = 24
DRY_DB = -15.0


def first_hour() -> Frames:
    with xr.open_dataset(COMPOSITE) as composite:
        rain = composite.precipitation_rate[: 60 // STEP_MIN].astype(np.float32).load()
        x, y = rain.x.values, rain.y.values
        grid = Grid(
            crs=composite.crs.crs_wkt,
            x_first=x[0],
            y_first=y[0],
            dx=x[1] - x[0],
            dy=y[1] - y[0],
            columns=len(x),
            rows=len(y),
        )
    times = rain.time.values.astype("datetime64[s]").astype(np.int64)
    return Frames(grid, STEP_MIN, times, rain.values, "radar")


def to_decibels(rates_mm_h: Floats) -> Floats:
    """The last three frames, as pysteps takes them."""
    recent = np.nan_to_num(rates_mm_h[-3:]).astype(float)
    return np.where(recent >= WET_MM_H, 10 * np.log10(np.maximum(recent, WET_MM_H)), DRY_DB)


def pysteps_forecast(rates_mm_h: Floats, lead_steps: int) -> Floats:
    """Lucas-Kanade on three frames in decibels, then extrapolation, with pysteps' defaults."""
    velocity = motion.get_method("LK")(to_decibels(rates_mm_h))
    latest = np.nan_to_num(rates_mm_h[-1]).astype(float)
    return nowcasts.get_method("extrapolation")(latest, velocity, lead_steps)


def main() -> int:
    past = first_hour()
    times_s = best_times_s(
        {
            "optical-flow": lambda: OpticalFlow().predict(past, LEAD_STEPS),
            "pysteps LK + extrapolation": lambda: pysteps_forecast(past.rates_mm_h, LEAD_STEPS),
        }
    )
    title = f"Motion and {LEAD_STEPS} steps on {past.grid.rows} x {past.grid.columns}"
    return 0 if report_speedup(title, times_s, target=30) else 1


if __name__ == "__main__":
    sys.exit(main())
