"""Frames, scans, forecasts and hindcasts as CF NetCDF."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from itertools import islice
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any, get_args

import numpy as np
from netCDF4 import Dataset, Variable
from numpy.typing import ArrayLike

from rainfront.chances import RATES_MM_H, TOTALS_MM, Chances, to_percent
from rainfront.errors import RainfrontError
from rainfront.frames import Forecast, Frame, ObservedBy, known_total
from rainfront.grid import Grid
from rainfront.observations import Scan
from rainfront.products import cf
from rainfront.times import MINUTE_S, Time

HINDCAST_HOURS = (1, 2)
HINDCAST_THRESHOLDS_MM = (0.1, 1.0, 2.5, 8.0, 15.0)

_MEMORY_FOLDER = Path("/dev/shm")
_AMOUNT = {"standard_name": "lwe_thickness_of_precipitation_amount", "units": "mm"}
_RATE = {"standard_name": "lwe_precipitation_rate", "units": "mm h-1"}
_HOURLY_CHANCE = {
    "long_name": "probability that the hour that ends at the lead brings the threshold or more",
    "units": "1",
}


def write_forecast(
    forecast: Forecast,
    path: Path,
    attributes: Mapping[str, str] | None = None,
    thresholds_mm: Sequence[float] = TOTALS_MM,
    thresholds_mm_h: Sequence[float] = RATES_MM_H,
) -> None:
    """Write the `forecast` file, with further global `attributes`."""
    frames = forecast.frames
    about = {"title": "Rain nowcast", **provenance(forecast), **(attributes or {})}
    with cf.new_file(path, frames.grid, about) as file:
        _add_leads(file, forecast)
        rates = _add_rates(file, frames.grid)
        rates.coordinates = "forecast_reference_time forecast_period"
        rates[:] = frames.rates_mm_h
        if chances := forecast.chances:
            _add_rate_chances(file.createGroup("mesh"), forecast, chances, thresholds_mm_h)
            if len(chances.totals):
                _add_hourly_chances(file, frames.grid, chances, thresholds_mm)


def forecast_bytes(forecast: Forecast, *options: Any) -> bytes:
    """With the further arguments of `write_forecast`."""
    return as_bytes(lambda path: write_forecast(forecast, path, *options))


def scan_bytes(scan: Scan) -> bytes:
    """One scan as a file that reads back the same."""
    return as_bytes(lambda path: _write_scan(scan, path))


def write_frames(grid: Grid, step_min: int, frames: Iterable[Frame], path: Path) -> int:
    """Write the `grid` file, a chunk of frames at a time, and return their number."""
    times: list[Time] = []
    origins: list[tuple[ObservedBy, int, int]] = []
    with cf.new_file(path, grid, {"title": "Observed rain"}) as file:
        file.createDimension("time", None)
        rates = _add_rates(file, grid)
        remaining = iter(frames)
        while chunk := list(islice(remaining, int(rates.chunking()[0]))):
            rates[len(times) : len(times) + len(chunk)] = [frame.rates_mm_h for frame in chunk]
            times += [frame.time for frame in chunk]
            origins += [(f.observed_by, f.gauge_count, len(f.radars)) for f in chunk]
        add_time_axis(file, times, step_min * MINUTE_S)
        _add_origins(file, origins)
    return len(times)


def write_hindcast(
    grid: Grid, issue_times: Sequence[Time], forecasts: Iterable[Forecast], path: Path
) -> None:
    """Write the hourly totals of 2 h forecasts, one at a time.

    An issue time that has no forecast is wholly unknown.
    """
    unwritten = {time: index for index, time in enumerate(issue_times)}
    origins: dict[str, set[str]] = {}
    with cf.new_file(path, grid, {"title": "Hourly totals of past rain nowcasts"}) as file:
        amounts, fractions = _add_hourly_totals(file, grid, issue_times)
        _add_thresholds(file, HINDCAST_THRESHOLDS_MM)
        dimensions = ("forecast_reference_time", "lead_hour", "threshold")
        likely = cf.add_field(file, "exceedance_probability", dimensions, grid, **_HOURLY_CHANCE)
        for forecast in forecasts:
            index, step_min = unwritten.pop(forecast.issue_time), forecast.frames.step_min
            by_hour = forecast.frames.rates_mm_h.reshape(len(HINDCAST_HOURS), -1, *grid.shape)
            amounts[index], fractions[index] = known_total(by_hour.swapaxes(0, 1), step_min)
            if chances := forecast.chances:
                on_mesh = np.stack([chances.of_total(mm) for mm in HINDCAST_THRESHOLDS_MM], axis=1)
                for hour, fields in enumerate(on_mesh):
                    likely[index, hour] = chances.spread(fields, grid)
            for name, value in provenance(forecast).items():
                origins.setdefault(name, set()).add(value)
        for index in unwritten.values():
            fractions[index] = 0
        file.setncatts({name: "; ".join(sorted(values)) for name, values in origins.items()})


def provenance(forecast: Forecast) -> dict[str, str]:
    """What made a forecast, less what does not apply."""
    facts = {
        "model": forecast.model,
        "device": forecast.device,
        "weights": forecast.weights,
        "fallback_reason": forecast.fallback_reason,
        "observed_by": forecast.frames.observed_by,
    }
    return {name: value for name, value in facts.items() if value}


def _write_scan(scan: Scan, path: Path) -> None:
    about = {"title": "Observed rain", "observed_by": scan.observed_by}
    if scan.source:
        about["rainfront_source"] = scan.source
    if scan.needs_cleaning:
        about["rainfront_needs_cleaning"] = "true"
    with cf.new_file(path, scan.grid, about) as file:
        file.createDimension("time", 1)
        add_time_axis(file, [scan.time], scan.period_s)
        _add_rates(file, scan.grid)[0] = scan.rates_mm_h


def as_bytes(write: Callable[[Path], None]) -> bytes:
    # The library can write to memory, but such files are padded and cannot be edited later.
    try:
        return _by_way_of(None, write)
    except (OSError, RainfrontError):  # stored nowcasts are served from a full disk too
        if not _MEMORY_FOLDER.is_dir():
            raise
        return _by_way_of(_MEMORY_FOLDER, write)


def _by_way_of(parent: Path | None, write: Callable[[Path], None]) -> bytes:
    with TemporaryDirectory(dir=parent) as folder:
        write(path := Path(folder) / "rain.nc")
        return path.read_bytes()


def add_time_axis(file: Dataset, ends: ArrayLike, period_s: int | None) -> None:
    time = cf.add_times(file, "time", ("time",), ends)
    if period_s:
        cf.add_bounds(file, time, period_s)


def _add_leads(file: Dataset, forecast: Forecast) -> None:
    frames = forecast.frames
    file.createDimension("time", len(frames.times))
    add_time_axis(file, frames.times, frames.step_min * MINUTE_S)
    cf.add_times(file, "forecast_reference_time", (), forecast.issue_time)
    about = {"standard_name": "forecast_period", "units": "minutes"}
    cf.add_coordinate(file, "forecast_period", ("time",), forecast.leads_min, **about)


def _add_hours(file: Dataset, hours: Sequence[int]) -> None:
    file.createDimension("lead_hour", len(hours))
    # xarray would turn "hours" into time spans, and `lead_hour=1` miss.
    about = {"standard_name": "forecast_period", "units": "hour"}
    cf.add_bounds(file, cf.add_coordinate(file, "lead_hour", ("lead_hour",), hours, **about), 1)


def _add_thresholds(
    file: Dataset, levels: Sequence[float], about: Mapping[str, str] = _AMOUNT
) -> None:
    file.createDimension("threshold", len(levels))
    cf.add_coordinate(file, "threshold", ("threshold",), levels, **about)


def _add_hourly_chances(
    file: Dataset, grid: Grid, chances: Chances, thresholds_mm: Sequence[float]
) -> None:
    _add_hours(file, range(1, len(chances.totals) + 1))
    _add_thresholds(file, thresholds_mm)
    dimensions = ("lead_hour", "threshold")
    likely = cf.add_percent_field(
        file, "exceedance_probability", dimensions, grid, **_HOURLY_CHANCE
    )
    likely.coordinates = "forecast_reference_time"
    for n, amount_mm in enumerate(thresholds_mm):
        likely[:, n] = chances.spread(to_percent(chances.of_total(amount_mm)), grid)


def _add_rate_chances(
    group: Dataset, forecast: Forecast, chances: Chances, thresholds_mm_h: Sequence[float]
) -> None:
    """On their own mesh, since on a composite's grid they would double the time to write it."""
    cf.add_grid(group, chances.grid)
    _add_leads(group, forecast)
    _add_thresholds(group, thresholds_mm_h, _RATE)
    likely = cf.add_percent_field(
        group,
        "rate_exceedance_probability",
        ("time", "threshold"),
        chances.grid,
        long_name="probability that the period's mean rain rate is the threshold or more",
        units="1",
        coordinates="forecast_reference_time forecast_period",
    )
    for n, rate_mm_h in enumerate(thresholds_mm_h):
        likely[:, n] = to_percent(chances.of_rate(rate_mm_h))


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


def _add_rates(file: Dataset, grid: Grid) -> Variable:
    return cf.add_field(
        file,
        "precipitation_rate",
        ("time",),
        grid,
        **_RATE,
        long_name="mean rain rate over the period that ends at the time",
        cell_methods="time: mean",
    )


def _add_hourly_totals(
    file: Dataset, grid: Grid, issue_times: ArrayLike
) -> tuple[Variable, Variable]:
    dimensions = ("forecast_reference_time", "lead_hour")
    file.createDimension("forecast_reference_time", None)
    cf.add_times(file, "forecast_reference_time", dimensions[:1], issue_times)
    _add_hours(file, HINDCAST_HOURS)
    return add_amounts(file, grid, dimensions)


def add_amounts(
    file: Dataset, grid: Grid, dimensions: tuple[str, ...]
) -> tuple[Variable, Variable]:
    """Totals over the periods of the last of the `dimensions`, and their known fractions."""
    amounts = cf.add_field(
        file,
        "precipitation_amount",
        dimensions,
        grid,
        **_AMOUNT,
        long_name="rain in the known steps of the period",
        cell_methods=f"{dimensions[-1]}: sum",
        ancillary_variables="known_fraction",
    )
    about = {"long_name": "share of the period's steps that are known", "units": "1"}
    return amounts, cf.add_field(file, "known_fraction", dimensions, grid, **about)
