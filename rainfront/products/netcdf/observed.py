"""Frames and scans."""

from collections.abc import Iterable
from itertools import islice
from pathlib import Path
from typing import get_args

import numpy as np
from netCDF4 import Dataset

from rainfront.frames import Frame, ObservedBy
from rainfront.grid import Grid
from rainfront.observations import Scan
from rainfront.products.netcdf import cf, variables
from rainfront.times import MINUTE_S, Time


def write_frames(grid: Grid, step_min: int, frames: Iterable[Frame], path: Path) -> int:
    """Write the `grid` file, a chunk of frames at a time, and return their number."""
    times: list[Time] = []
    origins: list[tuple[ObservedBy, int, int]] = []
    with cf.new_file(path, grid, {"title": "Observed rain"}) as file:
        file.createDimension("time", None)
        rates = variables.add_rates(file, grid)
        remaining = iter(frames)
        while chunk := list(islice(remaining, int(rates.chunking()[0]))):
            rates[len(times) : len(times) + len(chunk)] = [frame.rates_mm_h for frame in chunk]
            times += [frame.time for frame in chunk]
            origins += [(f.observed_by, f.gauge_count, len(f.radars)) for f in chunk]
        variables.add_time_axis(file, times, step_min * MINUTE_S)
        _add_origins(file, origins)
    return len(times)


def scan_bytes(scan: Scan) -> bytes:
    """One scan as a file that reads back the same."""
    return cf.as_bytes(lambda path: _write_scan(scan, path))


def _write_scan(scan: Scan, path: Path) -> None:
    about = {"title": "Observed rain", "observed_by": scan.observed_by}
    if scan.source:
        about["rainfront_source"] = scan.source
    if scan.needs_cleaning:
        about["rainfront_needs_cleaning"] = "true"
    with cf.new_file(path, scan.grid, about) as file:
        file.createDimension("time", 1)
        variables.add_time_axis(file, [scan.time], scan.period_s)
        variables.add_rates(file, scan.grid)[0] = scan.rates_mm_h


def _add_origins(file: Dataset, origins: list[tuple[ObservedBy, int, int]]) -> None:
    """What went into each frame: its observer, and its numbers of gauges and radars."""
    kinds, observers = get_args(ObservedBy), {origin[0] for origin in origins}
    file.observed_by = observers.pop() if len(observers) == 1 else "both"
    columns = np.reshape([(kinds.index(kind), *counts) for kind, *counts in origins], (-1, 3)).T
    about = {
        "observed_by": "what observed the frame",
        "gauge_count": "number of gauges in the frame",
        "radar_count": "number of radars or composites in the frame",
    }
    for (name, long_name), values in zip(about.items(), columns, strict=True):
        variable = file.createVariable(name, "i4", ("time",), chunksizes=[max(1, len(values))])
        variable.long_name, variable[:] = long_name, values
    file["observed_by"].flag_values = np.arange(len(kinds), dtype=np.int32)
    file["observed_by"].flag_meanings = " ".join(kinds)
    file["gauge_count"].units = file["radar_count"].units = "1"
