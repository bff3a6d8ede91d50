"""A forecast, the total of one period, and the hourly totals of past forecasts."""

from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np
from netCDF4 import Dataset, Variable
from numpy.typing import ArrayLike

from rainfront.chances import RATES_MM_H, TOTALS_MM, Chances, to_percent
from rainfront.frames import Forecast, known_total
from rainfront.grid import Grid
from rainfront.products.layers import Field
from rainfront.products.netcdf import cf, variables
from rainfront.times import MINUTE_S, Time

HINDCAST_HOURS = (1, 2)
HINDCAST_THRESHOLDS_MM = (0.1, 1.0, 2.5, 8.0, 15.0)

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
    about = {"title": "Rain nowcast", **forecast.provenance(), **(attributes or {})}
    with cf.new_file(path, frames.grid, about) as file:
        _add_leads(file, forecast)
        rates = variables.add_rates(file, frames.grid)
        rates.coordinates = "forecast_reference_time forecast_period"
        rates[:] = frames.rates_mm_h
        if chances := forecast.chances:
            _add_rate_chances(file.createGroup("mesh"), forecast, chances, thresholds_mm_h)
            if len(chances.totals):
                _add_hourly_chances(file, frames.grid, chances, thresholds_mm)


def forecast_bytes(forecast: Forecast, *options: Any) -> bytes:
    """With the further arguments of `write_forecast`."""
    return cf.as_bytes(lambda path: write_forecast(forecast, path, *options))


def total_bytes(
    grid: Grid,
    total: Field,
    issue_time: Time,
    period: tuple[Time, Time],
    attributes: Mapping[str, str],
) -> bytes:
    start, end = period

    def write(path: Path) -> None:
        about = {"title": "Rain observed until the issue time, and then forecast", **attributes}
        with cf.new_file(path, grid, about) as file:
            file.createDimension("time", 1)
            variables.add_time_axis(file, [end], end - start)
            cf.add_times(file, "forecast_reference_time", (), issue_time)
            amounts, fractions = variables.add_amounts(file, grid, ("time",))
            amounts.coordinates = "forecast_reference_time"
            amounts[0], fractions[0] = total.values, np.asarray(total.known_fraction)

    return cf.as_bytes(write)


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
        variables.add_thresholds(file, HINDCAST_THRESHOLDS_MM)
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
            for name, value in forecast.provenance().items():
                origins.setdefault(name, set()).add(value)
        for index in unwritten.values():
            fractions[index] = 0
        file.setncatts({name: "; ".join(sorted(values)) for name, values in origins.items()})


def _add_leads(file: Dataset, forecast: Forecast) -> None:
    frames = forecast.frames
    file.createDimension("time", len(frames.times))
    variables.add_time_axis(file, frames.times, frames.step_min * MINUTE_S)
    cf.add_times(file, "forecast_reference_time", (), forecast.issue_time)
    about = {"standard_name": "forecast_period", "units": "minutes"}
    cf.add_coordinate(file, "forecast_period", ("time",), forecast.leads_min, **about)


def _add_hourly_chances(
    file: Dataset, grid: Grid, chances: Chances, thresholds_mm: Sequence[float]
) -> None:
    variables.add_hours(file, range(1, len(chances.totals) + 1))
    variables.add_thresholds(file, thresholds_mm)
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
    variables.add_thresholds(group, thresholds_mm_h, variables.RATE)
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


def _add_hourly_totals(
    file: Dataset, grid: Grid, issue_times: ArrayLike
) -> tuple[Variable, Variable]:
    dimensions = ("forecast_reference_time", "lead_hour")
    file.createDimension("forecast_reference_time", None)
    cf.add_times(file, "forecast_reference_time", dimensions[:1], issue_times)
    variables.add_hours(file, HINDCAST_HOURS)
    return variables.add_amounts(file, grid, dimensions)
