"""Gauge series in NetCDF, as the OpenSense convention lays them out: rain by station and time."""

import numpy as np
from netCDF4 import Variable, chartostring

from rainfront.arrays import Floats, Integers
from rainfront.domain import MAX_PERIOD_MIN
from rainfront.errors import InputError, TooLargeError, quoted
from rainfront.observations import MAX_LISTED_REJECTIONS, Readings, Rejections, Station
from rainfront.readers import plausible
from rainfront.readers.netcdf.access import check_size, read_numbers, text_attribute
from rainfront.readers.netcdf.axes import is_lon_or_lat
from rainfront.readers.netcdf.rain import RainArray
from rainfront.readers.netcdf.times import TimeAxis, read_time_axis
from rainfront.readers.section_hint import needs_station_setting
from rainfront.readers.sources import GaugeSource, GaugeSummary
from rainfront.readers.stations.section import StationSection
from rainfront.readers.units import RainUnit, parse_rain_unit, unit_size
from rainfront.spacing import commonest
from rainfront.times import MINUTE_S, Time, format_time

MAX_STATIONS = 100_000
MAX_READINGS_AT_ONCE = 50_000_000

_ID_NAMES = ("id", "station", "station_id", "station_name", "name")
_MAX_ID_BYTES = 256
_SUMMED_AT_ONCE = 1_000_000
_SETTINGS_ALLOWED = ("files", "period_min", "time_marks", "unit", "day_first")


def holds_stations(rain: Variable) -> bool:
    return _find_positions(rain) is not None


class NetcdfGauges(GaugeSource):
    def __init__(self, rain: Variable, settings: StationSection) -> None:
        _refuse_settings_for_tables(settings)
        self.rejections, self.blanked = Rejections(), set()
        self._unit, (factor, self._is_rate) = _rain_unit(rain, settings)
        positions = _find_positions(rain)
        assert positions is not None
        self.stations, self._columns = _read_stations(*positions, self.rejections)
        axis = read_time_axis(rain, is_rate=self._is_rate)
        if axis.dimension in positions[0].dimensions and rain.size > 1:
            raise InputError("a list of readings; gauge NetCDF must hold rain by station and time")
        self._rain = RainArray(rain, axis.dimension, positions[0].dimensions, factor)
        self._indices = axis.indices
        self.times, self._periods_min = _ends_and_periods_min(axis, settings)
        longest_min = self._periods_min.max()
        self._needs = (plausible.period_fault(longest_min),) if longest_min > MAX_PERIOD_MIN else ()
        if not np.diff(self.times).all():
            raise InputError("two times fall in one minute; sum the rain by the minute first")
        if self._is_rate and not self._periods_min.all():
            raise needs_station_setting(
                "a rate at gauges with no period; add time bounds, or set period_min"
            )
        self.reading_count = len(self.times) * len(self.stations)
        self._reported = np.zeros(len(self.times), bool)

    def read(self, after: Time, until: Time) -> Readings:
        if self._needs:
            raise InputError(self._needs[0])
        span = slice(*np.searchsorted(self.times, [after, until], side="right"))
        times, periods_min, count = self.times[span], self._periods_min[span], len(self.stations)
        if len(times) * count > MAX_READINGS_AT_ONCE:
            raise TooLargeError(f"more than {MAX_READINGS_AT_ONCE:,} readings at once")
        amounts_mm = self._read_amounts(span)
        self._reject_impossible(amounts_mm, span)
        return Readings(
            self.stations,
            np.tile(np.arange(count, dtype=np.int32), len(times)),
            np.repeat(times, count),
            amounts_mm.ravel(),
            np.repeat(periods_min.astype(np.int16), count),
        )

    def describe(self) -> GaugeSummary:
        total_mm, at_once = 0.0, max(1, _SUMMED_AT_ONCE // len(self.stations))
        any_known = False
        for start in range(0, len(self.times), at_once):
            span = slice(start, start + at_once)
            amounts_mm = self._read_amounts(span)
            wet_mm = amounts_mm[amounts_mm > 0]
            total_mm += wet_mm[np.isfinite(wet_mm)].sum(dtype=np.float64)
            self._reject_impossible(amounts_mm, span)
            any_known = any_known or not np.isnan(amounts_mm).all()
        return GaugeSummary(
            format="OpenSense NetCDF",
            station_count=len(self.stations),
            start=int(self.times[0]),
            end=int(self.times[-1]),
            unit=self._unit,
            quantity="rate" if self._is_rate else "amount",
            periods_min=tuple(np.unique(self._periods_min[self._periods_min > 0]).tolist()),
            total_mm=float(total_mm) if any_known else None,
            needs=self._needs,
        )

    def _read_amounts(self, span: slice) -> Floats:
        """(time, station), read in runs of times that follow each other in the file."""
        indices = self._indices[span]
        amounts_mm = np.empty((len(indices), len(self.stations)), np.float32)
        runs = np.split(np.arange(len(indices)), np.flatnonzero(np.diff(indices) != 1) + 1)
        for run in filter(len, runs):
            stored = self._rain.read(indices[run[0]], indices[run[-1]] + 1)
            amounts_mm[run[0] : run[-1] + 1] = stored.reshape(len(run), -1)[:, self._columns]
        if self._is_rate:
            amounts_mm *= self._periods_min[span, None] / 60
        return amounts_mm

    def _reject_impossible(self, amounts_mm: Floats, span: slice) -> None:
        times, periods_min = self.times[span], self._periods_min[span]
        most_mm = plausible.most_rain_mm(periods_min).astype(np.float32)
        wrong = (amounts_mm < 0) | (amounts_mm > most_mm[:, None])
        if wrong.any():
            news = np.argwhere(wrong & ~self._reported[span, None])
            for time, station in news[:MAX_LISTED_REJECTIONS]:
                self.rejections.add(
                    f"station {self.stations[station].name} at {format_time(times[time])}",
                    plausible.amount_fault(amounts_mm[time, station], periods_min[time]),
                )
            self.rejections.count += len(news[MAX_LISTED_REJECTIONS:])
            self.blanked.update((self.stations[at].name, int(times[time])) for time, at in news)
            amounts_mm[wrong] = np.nan
        self._reported[span] = True


def _refuse_settings_for_tables(settings: StationSection) -> None:
    defaults = dict(StationSection())
    stated = [name for name, value in settings if value != defaults[name]]
    if unused := [name for name in stated if name not in _SETTINGS_ALLOWED]:
        raise InputError(
            f"its section sets {', '.join(unused)}, which NetCDF cannot use; remove that, or "
            'limit the section to tables, as with files = "*.csv"'
        )


def _rain_unit(rain: Variable, settings: StationSection) -> tuple[str, RainUnit]:
    """The unit as it is written, and its size."""
    stated = text_attribute(rain, "units")
    if not stated and settings.unit:
        return settings.unit, unit_size(settings.unit)
    if not stated:
        raise needs_station_setting(f"unknown unit of rain: {quoted(rain.name)} has none; set unit")
    unit = parse_rain_unit(stated)
    if settings.unit and unit_size(settings.unit) != unit:
        raise InputError(f"the rain is in {stated}, but unit is set to {settings.unit}")
    return stated, unit


def _ends_and_periods_min(axis: TimeAxis, settings: StationSection) -> tuple[Integers, Integers]:
    """Unless the file states both ends, the section counts."""
    times = plausible.nearest_minute(axis.ends)
    periods_min = plausible.nearest_minute(axis.periods_s) // MINUTE_S
    if axis.has_both_ends:
        return times, periods_min
    if settings.period_min:
        periods_min = np.full(len(times), settings.period_min)
    if settings.time_marks == "end":
        return times, periods_min
    if not (usual_min := commonest(periods_min)):
        raise needs_station_setting('time_marks = "start" needs period_min')
    return times + usual_min * MINUTE_S, np.full(len(times), usual_min)


def _find_positions(rain: Variable) -> tuple[Variable, Variable] | None:
    """A latitude and a longitude that share a dimension of the rain, or one station's scalars."""
    places = [(name,) for name in rain.dimensions] if rain.ndim <= 2 else []
    for dimensions in [*places, ()] if rain.ndim == 1 else places:
        along = [v for v in rain.group().variables.values() if v.dimensions == dimensions]
        lat, lon = (next((v for v in along if is_lon_or_lat(v, axis)), None) for axis in "yx")
        if lat is not None and lon is not None:
            return lat, lon
    return None


def _read_stations(
    lat: Variable, lon: Variable, rejections: Rejections
) -> tuple[tuple[Station, ...], Integers | slice]:
    """The usable stations, and where they are among the file's."""
    lats, lons = (read_numbers(variable, MAX_STATIONS).ravel() for variable in (lat, lon))
    placed = plausible.is_position(lats, lons)
    columns: dict[str, int] = {}
    for column, name in enumerate(_read_names(lat)):
        fault = plausible.name_fault(name)
        if not fault and not placed[column]:
            fault = f"{lats[column]:g}, {lons[column]:g} {plausible.BAD_POSITION}"
        if fault:
            rejections.add(f"station {quoted(name)}", fault)
            continue
        if name in columns:
            rejections.add(f"station {quoted(name)}", "a later station has the same id")
        columns[name] = column
    if not columns:
        raise InputError(f"no valid station; {': '.join(rejections.listed[0])}")
    kept = np.array(list(columns.values()))
    positions = (axis.tolist() for axis in plausible.tidy_positions(lats[kept], lons[kept]))
    return tuple(map(Station, columns, *positions)), slice(None) if len(kept) == len(lats) else kept


def _read_names(lat: Variable) -> list[str]:
    variables = lat.group().variables
    marked = [v for v in variables.values() if text_attribute(v, "cf_role") == "timeseries_id"]
    named = [variables[name] for name in (*lat.dimensions, *_ID_NAMES) if name in variables]
    for ids in marked + named:
        in_characters = ids.dtype == "S1"
        if (ids.dimensions[:-1] if in_characters else ids.dimensions) == lat.dimensions:
            check_size(ids, lat.size * _MAX_ID_BYTES)
            ids.set_auto_chartostring(False)
            ids.set_auto_mask(False)
            names = chartostring(ids[...], "utf-8") if in_characters else ids[...]
            return [str(name).strip() for name in np.ravel(names)]
    raise InputError("the stations have no ids; expected a variable named id")
