"""Gauge readings from a table of rows, whichever format held it."""

import numpy as np

from rainfront.arrays import Integers
from rainfront.domain import MAX_PERIOD_MIN
from rainfront.errors import InputError, quoted
from rainfront.gauges.counters import counter_rises_mm
from rainfront.observations import Readings, Rejection, Rejections, Station, plain_raw
from rainfront.readers import plausible
from rainfront.readers.section_hint import needs_station_setting
from rainfront.readers.sources import GaugeSource, GaugeSummary
from rainfront.readers.stations import meaning
from rainfront.readers.stations.columns import Heading, Table
from rainfront.readers.stations.events import with_dry_spells
from rainfront.readers.stations.names import station_name
from rainfront.readers.stations.positions import placed
from rainfront.readers.stations.row_times import parse_stamps
from rainfront.readers.stations.row_values import batches
from rainfront.readers.stations.rows import Codes, Faults, Rows, changes, join_rows
from rainfront.readers.stations.section import StationSection
from rainfront.times import MINUTE_S, Time

_UNNAMED = "unnamed"
_ANY_WAIT_MIN = 2**31
_LEAST_GAPS = 2
_RISES_OF_A_COUNTER = 20
_NEEDS_NAME = "the file names no station; set station or columns.station"
_NEEDS_POSITION = "no columns lat and lon; set lat and lon for one station, or station_table"
_NEEDS_QUANTITY = (
    "the rain never drops from one row to the next, like a running total; "
    'set quantity to "counter" or "amount"'
)
_NEEDS_CLOCK = "the times are dates without a time of day; name both columns in columns.time"


class TableGauges(GaugeSource):
    """Reads as far as a total even where `read` lacks something, so that `describe` can say so."""

    def __init__(self, table: Table, settings: StationSection) -> None:
        self._table, self._settings = table._replace(rows=()), settings
        self._is_counter = settings.quantity == "counter"
        self._faults = Faults()
        self._needs: list[str] = []
        self._unit_text, self._unit = meaning.rain_unit(table.heading, settings)
        rows, self._names = self._parse(table)
        self._as_read = rows
        rows = self._in_order(self._usable(placed(rows, self._names, settings)))
        if settings.events or settings.quantity == "tip":
            rows = with_dry_spells(rows, is_counter=self._is_counter)
        elif not self._needs and (self._is_counter or not rows.period_min.any()):
            self._needs.extend(_spacing_faults(rows))
            if not settings.quantity and _looks_like_counter(rows):
                self._needs.append(_NEEDS_QUANTITY)
        self.rejections = self._rejections()
        self._readings = self._as_readings(rows)
        self.stations, self.reading_count = self._readings.stations, len(self._readings)
        blanked = rows.select(rows.blanked)
        names = (self._names[name] for name in blanked.name)
        self.blanked = set(zip(names, plausible.nearest_minute(blanked.time).tolist(), strict=True))
        self.times = self._readings.time[changes(self._readings.time)]

    def read(self, after: Time, until: Time) -> Readings:
        if self._needs:
            raise needs_station_setting("; also, ".join(self._needs))
        span = np.searchsorted(self._readings.time, [after, until], side="right")
        return self._readings.select(slice(*span))

    def describe(self) -> GaugeSummary:
        rows = self._in_order(self._as_read)
        amounts_mm = rows.value
        if self._is_counter:
            known = rows.select(~np.isnan(rows.value))
            minutes = known.name.astype(np.int64) * 2 * _ANY_WAIT_MIN + known.time // MINUTE_S
            rollovers_mm = np.full(len(minutes), self._rollover_mm)
            amounts_mm = counter_rises_mm(minutes, known.value, rollovers_mm, _ANY_WAIT_MIN)
        return GaugeSummary(
            format=self._table.format,
            station_count=int(changes(rows.name).sum()),
            start=int(plausible.nearest_minute(rows.time).min()),
            end=int(plausible.nearest_minute(rows.time).max()),
            unit=self._unit_text,
            quantity=self._settings.quantity or ("rate" if self._unit.is_rate else "amount"),
            periods_min=tuple(np.unique(rows.period_min[rows.period_min > 0]).tolist()),
            total_mm=None if np.isnan(rows.value).all() else float(np.nansum(amounts_mm)),
            needs=tuple(self._needs),
        )

    @property
    def _rollover_mm(self) -> float:
        return (self._settings.rollover or 0) * self._unit.factor

    def _parse(self, table: Table) -> tuple[Rows, list[str]]:
        """The good rows in file order, in mm and UTC, and the names that they point to."""
        settings, faults, names, times = self._settings, self._faults, Codes(), Codes()
        parts = list(batches(table, settings, names, times, faults))
        if not parts:
            raise self._nothing_left()
        rows, distinct = _with_names(
            join_rows(parts), _names(names, table.heading, settings), faults
        )
        texts = list(times.of_text)
        stamps = parse_stamps(texts, settings.time_format, day_first=settings.day_first)
        rows = meaning.in_utc(rows, texts, stamps, table.heading, settings, faults)
        rows = meaning.in_mm(rows, self._unit, faults)
        if settings.time_marks == "start":
            rows = meaning.at_period_ends(rows, faults)
        if rows.blanked.all():
            raise self._nothing_left()
        readable = [stamp for stamp in stamps if not isinstance(stamp, str)]
        self.day_first = next((s.day_first for s in readable if s.day_first is not None), None)
        has_clock = any(stamp.has_clock for stamp in readable)
        if not has_clock and rows.period_min.max() <= MAX_PERIOD_MIN:
            self._needs.append(_NEEDS_CLOCK)
        if not (table.heading.has_stations or table.heading.station or settings.station):
            self._needs.append(_NEEDS_NAME)
        return rows, distinct

    def _in_order(self, rows: Rows) -> Rows:
        """By name and time. A repeated stamp corrects the earlier row, but tips add up."""
        settings = self._settings
        if not self._is_counter:
            # Within one minute, two rates or two totals over several minutes hold the same rain.
            overlap = (rows.period_min > 1) | self._unit.is_rate
            ends = plausible.nearest_minute(rows.time)
            rows = rows._replace(time=np.where(overlap, ends, rows.time))
        elif settings.events and not np.isnan(rows.value).all():
            rows = rows.select(~np.isnan(rows.value))  # the logger's notes of other events
        rows = rows.select(np.lexsort((rows.blanked, rows.time, rows.name)))
        if rows.blanked.any():  # a rejected value corrects nothing
            rows = rows.select(changes(rows.name, rows.time) | ~rows.blanked)
        is_first = changes(rows.name, rows.time)
        if is_first.all():
            return rows
        last = rows.select(np.roll(is_first, -1))
        if settings.quantity == "tip" or (settings.events and not self._is_counter):
            return last._replace(value=np.add.reduceat(rows.value, np.flatnonzero(is_first)))
        differs = np.abs(np.diff(rows.value))[~is_first[1:]] > 0
        if differs.any() and len(differs) > len(is_first) / 3:
            self._refuse_repeats()
        return last

    def _refuse_repeats(self) -> None:
        """So many corrections mean that a column which tells the rows apart was not found."""
        if not self._table.heading.has_stations:
            raise InputError("many rows share a time; name their stations in columns.station")
        if _NEEDS_CLOCK in self._needs:
            raise InputError(_NEEDS_CLOCK)

    def _usable(self, rows: Rows) -> Rows:
        """The rows that can become readings; all of them if the file as a whole cannot."""
        unplaced = np.isnan(rows.lat)
        too_long = (rows.period_min > MAX_PERIOD_MIN) & (not self._is_counter)
        if unplaced.all():
            self._needs.append(self._why_unplaced(rows.name[0]))
        if too_long.all():
            self._needs.append(plausible.period_fault(rows.period_min.min()))
        if self._needs:
            return rows
        rows = self._faults.reject(
            rows,
            (unplaced, lambda i: self._why_unplaced(rows.name[i])),
            (too_long, lambda i: plausible.period_fault(rows.period_min[i])),
        )
        too_much = (rows.value > plausible.most_rain_mm(rows.period_min)) & (not self._is_counter)
        usable = self._faults.blank(
            rows, (too_much, lambda i: plausible.amount_fault(rows.value[i], rows.period_min[i]))
        )
        if usable.blanked.all():
            raise self._nothing_left()
        return usable

    def _why_unplaced(self, name: int) -> str:
        station = f"station {quoted(self._names[name])}"
        if self._settings.station_table:
            return f"{station} has no position in the station_table"
        if self._settings.lat is not None:
            return f"{station} has no position: lat and lon are one station's; set station_table"
        return (
            f"{station} has no position" if self._table.heading.has_positions else _NEEDS_POSITION
        )

    def _as_readings(self, rows: Rows) -> Readings:
        minutes = plausible.nearest_minute(rows.time)
        order = np.argsort(minutes, kind="stable")
        stations, station = _number_stations(rows, self._names)
        amounts_mm, periods_min, raw = rows.value, rows.period_min, None
        if self._is_counter or (minutes != rows.time).any():
            raw = plain_raw(len(minutes))
            raw["offset_s"] = rows.time - minutes
            if self._is_counter:
                raw["counter_mm"], raw["rollover_mm"] = rows.value, self._rollover_mm
                amounts_mm, periods_min = np.full(len(raw), np.nan), np.zeros_like(periods_min)
        with np.errstate(over="ignore"):  # only in a file that `read` refuses
            amounts_mm = amounts_mm.astype(np.float32)
        return Readings(stations, station, minutes, amounts_mm, periods_min, raw).select(order)

    def _rejections(self) -> Rejections:
        counted_in = self._table.counted_in
        listed = [Rejection(f"{counted_in} {at}", why) for at, why in self._faults.first()]
        return Rejections(self._faults.count, listed)

    def _nothing_left(self) -> InputError:
        listed = self._rejections().listed
        return InputError(f"no valid row; {': '.join(listed[0])}" if listed else "no rows")


def _names(codes: Codes, heading: Heading, settings: StationSection) -> list[str]:
    if heading.has_stations:
        return list(map(station_name, codes.of_text))
    return [settings.station or heading.station or _UNNAMED] * len(codes.of_text)


def _with_names(rows: Rows, texts: list[str], faults: Faults) -> tuple[Rows, list[str]]:
    """Names are numbered in sorted order, so that the order of the rows does not matter."""
    reasons, index = list(map(plausible.name_fault, texts)), rows.name
    wrong = np.array(list(map(bool, reasons)))[index]
    rows = faults.reject(rows, (wrong, lambda i: str(reasons[index[i]])))
    names, codes = sorted(set(texts)), Codes()
    codes(names)
    return rows._replace(name=codes(texts)[rows.name]), names


def _spacing_faults(rows: Rows) -> list[str]:
    """Rows that come regularly and hours apart are long totals, not a few short ones."""
    gaps_min = np.diff(plausible.nearest_minute(rows.time))[np.diff(rows.name) == 0] // MINUTE_S
    if len(gaps_min) < _LEAST_GAPS or (least_min := gaps_min.min()) <= MAX_PERIOD_MIN:
        return []
    if np.mean(gaps_min == least_min) <= 0.5:
        return []
    return [
        f"the rows are {least_min} min apart, and nowcasts need periods from 1 to "
        f"{MAX_PERIOD_MIN} min; if each row covers no more than that, set period_min"
    ]


def _looks_like_counter(rows: Rows) -> bool:
    """Whether no station's values ever drop, and one's rise more often than rain's would."""
    known = rows.select(~np.isnan(rows.value))
    same_station = np.diff(known.name) == 0
    rises, names = np.diff(known.value)[same_station], known.name[1:][same_station]
    most_rises = np.bincount(names[rises > 0]).max(initial=0)
    return bool(most_rises >= _RISES_OF_A_COUNTER and (rises >= 0).all())


def _number_stations(rows: Rows, names: list[str]) -> tuple[tuple[Station, ...], Integers]:
    lat, lon = plausible.tidy_positions(rows.lat, rows.lon)
    order = np.lexsort((lon, lat, rows.name))
    is_first = changes(rows.name[order], *np.nan_to_num([lat[order], lon[order]]))
    station = np.empty(len(order), np.int32)
    station[order] = np.cumsum(is_first) - 1
    firsts = order[is_first]
    own_names = map(names.__getitem__, rows.name[firsts].tolist())
    return tuple(map(Station, own_names, lat[firsts].tolist(), lon[firsts].tolist())), station
