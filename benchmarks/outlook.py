"""A `rainfront` nowcast with its probabilities on 640 x 710, beside pysteps LK and STEPS."""

import contextlib
import io
import sys
import time

from benchmarks.optical_flow import (
    LEAD_STEPS,
    STEP_MIN,
    first_hour,
    motion,
    nowcasts,
    pysteps_forecast,
    to_decibels,
)
from benchmarks.timing import best_times_s, report_speedup
from models.run import make_forecast
from rainfront.frames import Frames

MEMBERS = 20


def forecast(past: Frames) -> None:
    made = make_forecast("rainfront", past, LEAD_STEPS)
    assert made.model == "rainfront", made.fallback_reason


def steps_time_s(past: Frames) -> float:
    """One run, as it takes minutes."""
    start, decibels = time.perf_counter(), to_decibels(past.rates_mm_h)
    options = {"precip_thr": -10, "kmperpixel": 1, "timestep": STEP_MIN, "seed": 1}
    with contextlib.redirect_stdout(io.StringIO()):
        velocity = motion.get_method("LK")(decibels)
        nowcasts.get_method("steps")(decibels, velocity, LEAD_STEPS, MEMBERS, **options)
    return time.perf_counter() - start


def main() -> int:
    past = first_hour()
    times_s = best_times_s(
        {
            "rainfront": lambda: forecast(past),
            "pysteps LK + extrapolation": lambda: pysteps_forecast(past.rates_mm_h, LEAD_STEPS),
        },
        rounds=3,
    )
    title = f"Frames to forecast, {LEAD_STEPS} steps on {past.grid.rows} x {past.grid.columns}"
    met = report_speedup(title, times_s, target=2)
    times_s = {"rainfront": times_s["rainfront"], "pysteps STEPS": steps_time_s(past)}
    return 0 if report_speedup(title, times_s, target=100) and met else 1


if __name__ == "__main__":
    sys.exit(main())
