"""Gauge readings from a table of rows, whichever text format held it."""

from collections.abc import Iterator
from itertools import islice
from typing import NamedTuple

import numpy as np

from rainfront.arrays import Floats, Integers, Mask
from rainfront.errors import InputError
from rainfront.observations import Readings, Rejection, Rejections, Station
from rainfront.readers import plausible
from rainfront.readers.sources import GaugeSource
from rainfront.readers.stations.columns import Table
from rainfront.readers.stations.row_times import parse_times
from rainfront.readers.stations.row_values import Codes, Faults, read_values
from rainfront.times import Time

# Text takes ten times the memory of the numbers that it becomes.
_ROWS_AT_ONCE = 2000


class _Rows(NamedTuple):
    number: Integers
    name: Integers  # an index into the file's names
    time: Integers  # at first an index into its texts of times
    lat: Floats
    lon: Floats
    amount_mm: Floats
    period_min: Integers

    def select(self, which: Mask | Integers) -> "_Rows":
        return _Rows._make(column[which] for column in self)


class StationRows(GaugeSource):
    def __init__(self, table: Table) -> None:
        faults, names, times = Faults(), Codes(), Codes()
        batches = list(_batches(table, names, times, faults))
        if batches:
            rows = _Rows._make(map(np.concatenate, zip(*batches, strict=True)))
            rows = _with_times(rows, list(times.of_text), faults)
            rows, distinct_names = _with_names(rows, list(names.of_text), faults)
            rows = _one_per_minute(rows, faults)
        listed = [Rejection(f"{table.counted_in} {at}", why) for at, why in faults.first()]
        if not (batches and len(rows.time)):
            raise InputError(f"no valid row; {': '.join(listed[0])}" if listed else "no rows")
        self.rejections = Rejections(faults.count, listed)
        self.stations, station = _number_stations(rows, distinct_names)
        self._readings = Readings(
            self.stations, station, rows.time, rows.amount_mm.astype(np.float32), rows.period_min
        )
        self.times = np.unique(rows.time)
        self.reading_count = len(rows.time)

    def read(self, after: Time, until: Time) -> Readings:
        span = np.searchsorted(self._readings.time, [after, until], side="right")
        return self._readings.select(slice(*span))


def _batches(table: Table, names: Codes, times: Codes, faults: Faults) -> Iterator[_Rows]:
    """The rows whose numbers are good."""

    def split_rows() -> Iterator[tuple[int, tuple[str, ...]]]:
        for number, row in table.rows:
            if isinstance(row, str):
                faults.add(number, row)
            else:
                yield number, row

    remaining = split_rows()
    while batch := list(islice(remaining, _ROWS_AT_ONCE)):
        row_numbers, rows = zip(*batch, strict=True)
        name_texts, time_texts, *columns = zip(*rows, strict=True)
        numbers = np.array(row_numbers)
        good, *values = read_values(numbers, columns, faults)
        yield _Rows._make([numbers, names(name_texts), times(time_texts), *values]).select(good)


def _with_times(rows: _Rows, texts: list[str], faults: Faults) -> _Rows:
    parsed = parse_times(texts)
    wrong = np.array([isinstance(time, str) for time in parsed])[rows.time]
    faults.add_all(rows.number, wrong, lambda i: str(parsed[rows.time[i]]))
    times = np.array([0 if isinstance(time, str) else time for time in parsed], np.int64)
    return rows._replace(time=times[rows.time]).select(~wrong)


def _with_names(rows: _Rows, texts: list[str], faults: Faults) -> tuple[_Rows, list[str]]:
    """Names are numbered in sorted order, so that the order of the rows does not matter."""
    texts = [text.strip() for text in texts]
    reasons = list(map(plausible.name_fault, texts))
    wrong = np.array([reason is not None for reason in reasons])[rows.name]
    faults.add_all(rows.number, wrong, lambda i: str(reasons[rows.name[i]]))
    names, codes = sorted(set(texts)), Codes()
    codes(names)
    return rows._replace(name=codes(texts)[rows.name]).select(~wrong), names


def _changes(*sorted_columns: Integers | Floats) -> Mask:
    """Which rows differ from the one before."""
    changed = np.ones(len(sorted_columns[0]), bool)
    changed[1:] = np.any([column[1:] != column[:-1] for column in sorted_columns], axis=0)
    return changed


def _one_per_minute(rows: _Rows, faults: Faults) -> _Rows:
    """Sorted by time. A repeated stamp corrects the earlier row; other stamps in a minute add."""
    rows = rows.select(np.lexsort((rows.time, rows.name, plausible.nearest_minute(rows.time))))
    rows = rows.select(np.roll(_changes(rows.name, rows.time), -1))
    rows = rows._replace(time=plausible.nearest_minute(rows.time))
    is_first = _changes(rows.name, rows.time)
    if is_first.all():
        return rows
    firsts = np.flatnonzero(is_first)
    known_mm = np.add.reduceat(np.nan_to_num(rows.amount_mm), firsts)
    # Known rain is kept; 0 beside an unknown amount is not known to be dry.
    amount_mm = np.where(known_mm > 0, known_mm, np.add.reduceat(rows.amount_mm, firsts))
    rows = rows.select(np.roll(is_first, -1))._replace(amount_mm=amount_mm)
    wrong = amount_mm > plausible.most_rain_mm(rows.period_min)
    for number, total_mm, period_min in zip(
        rows.number[wrong], amount_mm[wrong], rows.period_min[wrong], strict=True
    ):
        fault = plausible.amount_fault(total_mm, period_min)
        faults.add(int(number), f"with the station's other rows of that minute, {fault}")
    return rows.select(~wrong)


def _number_stations(rows: _Rows, names: list[str]) -> tuple[tuple[Station, ...], Integers]:
    lat, lon = plausible.tidy_positions(rows.lat, rows.lon)
    order = np.lexsort((lon, lat, rows.name))
    is_first = _changes(rows.name[order], lat[order], lon[order])
    station = np.empty(len(order), np.int32)
    station[order] = np.cumsum(is_first) - 1
    firsts = order[is_first]
    own_names = map(names.__getitem__, rows.name[firsts].tolist())
    return tuple(map(Station, own_names, lat[firsts].tolist(), lon[firsts].tolist())), station
