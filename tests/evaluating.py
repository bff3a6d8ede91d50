"""Small made-up archives, and evaluations of them."""

import numpy as np

from models.evaluation import evaluate
from rainfront.archive.cases import ArchiveCases
from rainfront.archive.stream import open_archive
from rainfront.domain import make_domain
from rainfront.frames import Frame
from rainfront.grid import Grid
from rainfront.products.netcdf import write_frames
from rainfront.times import format_time, parse_time

GRID = Grid(x_first=10, y_first=50, dx=0.06, dy=0.04, columns=14, rows=12)
MIDNIGHT = parse_time("2024-06-01T00:00Z")


def small_domain(**settings):
    return make_domain("small", **{"grid": GRID, "step_min": 15} | settings)


def shower(column, peak_mm_h=12):
    rows, columns = np.indices(GRID.shape)
    rates_mm_h = peak_mm_h * np.exp(-((rows - 6) ** 2 + (columns - column) ** 2) / 8)
    return np.where(rates_mm_h > 0.1, rates_mm_h, 0).astype(np.float32)


def write_radar(path, fields, step_min=15):
    """`fields` are by the number of steps after `MIDNIGHT`."""
    frames = (Frame(MIDNIGHT + n * step_min * 60, f, "radar") for n, f in sorted(fields.items()))
    write_frames(GRID, step_min, frames, path)
    return path


def write_gauges(path, amounts_mm, period_min):
    """(time, 3) amounts; NaN is a silent gauge."""
    places = [(50.1, 10.1), (50.3, 10.4), (50.2, 10.7)]
    lines = [
        f"g{n},{format_time(MIDNIGHT + (t + 1) * period_min * 60)},{lat},{lon},{row[n]}"
        for t, row in enumerate(amounts_mm)
        for n, (lat, lon) in enumerate(places)
        if np.isfinite(row[n])
    ]
    path.write_text("\n".join(["station,time,lat,lon,rain_mm", *lines]))
    return path


def evaluated(path, domain, models=()):
    with open_archive([path], print) as archive:
        cases = ArchiveCases(archive, domain)
        return evaluate(models, cases, cases.live_issue_times(), lambda share: None)
