"""Contingency tables and FSS for a 640 x 710 nowcast, beside pysteps and `scores`.

The radar frames of half an hour before stand in for the forecast. The peers make only the tables
and the FSS; Rainfront's time is that of a whole tally, with errors, SSIM and spectra as well.
All run on one thread, and must give the same tables and nearly the same FSS.
"""

import sys
from functools import partial

import cv2
import numpy as np
import xarray as xr
from pysteps.verification import detcatscores, spatialscores
from scores.categorical import ThresholdEventOperator
from scores.spatial import fss_2d

from benchmarks.composite import LEAD_STEPS, STEP_MIN, storm_frames
from benchmarks.timing import best_times_s, report_speedup
from rainfront.arrays import Floats
from rainfront.domain import VerifySettings
from rainfront.frames import Forecast, Frames
from rainfront.grid import Grid
from rainfront.verification import Filters, Tally, Truth, fss_rows, score_rows, tally_forecast

LAG = 6
SETTINGS = VerifySettings()
THRESHOLDS = {
    "hourly": SETTINGS.hourly_thresholds_mm,
    "rate": sorted({0.12, *SETTINGS.rate_thresholds_mm_h}),
}
WINDOWS = [int(scale_km) | 1 for scale_km in SETTINGS.fss_scales_km]
ROUNDING = 1e-4  # so that > and >= agree


def ours(grid: Grid, said: Floats, seen: Floats) -> Tally:
    times = 60 * STEP_MIN * np.arange(1, LEAD_STEPS + 1)
    forecast, observed = (Frames(grid, STEP_MIN, times, rates, "radar") for rates in (said, seen))
    return tally_forecast(Forecast(forecast, 0, "lagged"), Truth(observed), SETTINGS)


def our_scores(grid: Grid, said: Floats, seen: Floats) -> Floats:
    """For each field and threshold: the hits, then the FSS at each scale."""
    tally, rows = ours(grid, said, seen), []
    for quantity in THRESHOLDS:
        filters = Filters(quantity=quantity)
        hits = [row["hits"] for row in score_rows(tally, filters=filters)]
        fss = np.array([row["fss"] for row in fss_rows(tally, filters=filters)], float)
        rows.append(np.column_stack([hits, fss.reshape(len(hits), -1)]))
    return np.concatenate(rows)


def peer_scores(score, said: Floats, seen: Floats) -> Floats:
    said = np.where(np.isnan(said), 0, said)  # an unknown step adds nothing to a total
    hourly = (rates.reshape(2, -1, *seen.shape[1:]).mean(axis=1) for rates in (said, seen))
    fields = {"hourly": hourly, "rate": (said, seen)}
    return np.array(
        [
            score(f, o, threshold - ROUNDING)
            for quantity, thresholds in THRESHOLDS.items()
            for f, o in zip(*fields[quantity], strict=True)
            for threshold in thresholds
        ]
    )


def with_pysteps(f: Floats, o: Floats, threshold: float) -> list[float]:
    table = detcatscores.det_cat_fct_init(threshold)
    detcatscores.det_cat_fct_accum(table, f, o)
    with np.errstate(invalid="ignore"):
        return [table["hits"], *(spatialscores.fss(f, o, threshold, size) for size in WINDOWS)]


def with_scores(f: Floats, o: Floats, threshold: float) -> list[float]:
    pair = [xr.DataArray(field, dims=["y", "x"]) for field in (f, o)]
    table = ThresholdEventOperator().make_contingency_manager(*pair, event_threshold=threshold)
    fss = partial(fss_2d, *pair, event_threshold=threshold, spatial_dims=("y", "x"))
    return [table.counts["tp_count"], *(fss(window_size=(size, size)) for size in WINDOWS)]


def main() -> int:
    cv2.setNumThreads(1)
    storm = storm_frames()
    said, seen = storm.rates_mm_h[:LEAD_STEPS], storm.rates_mm_h[LAG : LAG + LEAD_STEPS]
    results = {}
    calls = {
        "rainfront": partial(our_scores, storm.grid, said, seen),
        "scores": partial(peer_scores, with_scores, said, seen),
        "pysteps": partial(peer_scores, with_pysteps, said, seen),
    }
    times_s = best_times_s(
        {name: lambda name=name: results.update({name: calls[name]()}) for name in calls}, rounds=1
    )
    for peer in ("scores", "pysteps"):
        np.testing.assert_array_equal(results["rainfront"][:, 0], results[peer][:, 0])
    # pysteps also centres windows on cells that the radars do not see.
    np.testing.assert_allclose(results["rainfront"], results["pysteps"], atol=0.02)
    faster = min("scores", "pysteps", key=times_s.__getitem__)
    times_s[faster] = times_s.pop(faster)  # the last is the one to beat
    title = (
        f"{len(results['rainfront'])} contingency tables, each with FSS at {len(WINDOWS)} scales"
    )
    return 0 if report_speedup(title, times_s, target=5) else 1


if __name__ == "__main__":
    sys.exit(main())
