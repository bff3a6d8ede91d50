"""From the text of station rows to checked columns of numbers."""

import re
from collections.abc import Iterator, Sequence
from itertools import islice

import numpy as np

from rainfront.arrays import Floats, Mask
from rainfront.errors import quoted
from rainfront.readers import plausible
from rainfront.readers.stations.columns import Table, check_row_count
from rainfront.readers.stations.rows import Codes, Faults, Rows
from rainfront.readers.stations.section import MAX_STATED_PERIOD_MIN, StationSection

# Text takes ten times the memory of the numbers that it becomes.
_ROWS_AT_ONCE = 2000
_UNSTATED = frozenset({"", "nan", "na", "n/a", "#n/a", "null", "none", "-", "--", "---"})
_NUMBER = re.compile(r"[+-]?(\d+([.,]\d*)?|[.,]\d+)(e[+-]?\d+)?")
_MAYBE_THOUSANDS = re.compile(r"\s*[1-9]\d{0,2},\d{3}\s*")
# Loggers' marks for "missing" that would pass for rain. A counter may rest on those below 1000.
_MISSING_MARKS = (999, 999.9, 999.99, 6999, 7999, 9999, 9999.9, 32767, 65535, 99999, 999999)


def batches(
    table: Table, settings: StationSection, names: Codes, times: Codes, faults: Faults
) -> Iterator[Rows]:
    """The rows whose positions and periods are good."""

    def split_rows() -> Iterator[tuple[int, tuple[str, ...]]]:
        for number, row in table.rows:
            if isinstance(row, str):
                faults.add(number, row)
            else:
                yield number, row

    remaining, count = split_rows(), 0
    while batch := list(islice(remaining, _ROWS_AT_ONCE)):
        check_row_count(count := count + len(batch))
        numbers, texts = zip(*batch, strict=True)
        name_texts, time_texts, lats, lons, values, periods = zip(*texts, strict=True)
        columns = (
            read_numbers(lats),
            read_numbers(lons),
            _rain(values, table.heading.unit, settings),
        )
        stated_min: np.ndarray = read_numbers(periods)  # whole numbers once they are checked
        keys = np.array(numbers), names(name_texts), times(time_texts)
        rows = Rows(*keys, *columns, stated_min, blanked=np.zeros(len(batch), bool))
        rows = _with_values_checked(rows, values, lats, settings, faults)
        rows = _checked(rows, (lats, lons, periods), faults)
        periods_min = np.where(np.isnan(rows.period_min), settings.period_min or 0, rows.period_min)
        yield rows._replace(period_min=periods_min.astype(np.int16))


def _checked(rows: Rows, texts: tuple[Sequence[str], ...], faults: Faults) -> Rows:
    lats, lons, periods = texts
    period = rows.period_min
    is_period = (period >= 1) & (period <= MAX_STATED_PERIOD_MIN) & (period == period.round())
    return faults.reject(
        rows,
        (
            ~plausible.is_position(rows.lat, rows.lon) & ~(np.isnan(rows.lat) & np.isnan(rows.lon)),
            lambda i: f"{quoted(lats[i])}, {quoted(lons[i])} {plausible.BAD_POSITION}",
        ),
        (
            ~is_period & ~np.isnan(period),
            lambda i: f"period_min {quoted(periods[i])} is not a whole number of minutes",
        ),
    )


def _with_values_checked(
    rows: Rows, values: Sequence[str], lats: Sequence[str], settings: StationSection, faults: Faults
) -> Rows:
    is_mark = rows.value >= _MISSING_MARKS[0] + (settings.quantity == "counter")
    is_mark[is_mark] = (rows.value[is_mark, None] == _MISSING_MARKS).any(axis=1)
    return faults.blank(
        rows,
        (
            np.isinf(rows.value),
            lambda i: f"rain {quoted(values[i])} is not a number; if it marks a gap, set missing",
        ),
        (
            _maybe_thousands(values, lats) & (not settings.decimal_comma),
            lambda i: f"rain {quoted(values[i])} is ambiguous; if no thousands, set decimal_comma",
        ),
        (rows.value < 0, lambda i: f"negative rain ({rows.value[i]:g})"),
        (
            is_mark,
            lambda i: f"impossible rain ({rows.value[i]:g}), a usual mark for a gap",
        ),
    )


def _rain(texts: Sequence[str], unit: str | None, settings: StationSection) -> Floats:
    if settings.quantity == "tip":
        return np.ones(len(texts))
    suffix = settings.rain_suffix or unit or settings.unit or ""
    if suffix in "".join(texts):
        texts = [text.strip().removesuffix(suffix) for text in texts]
    if not settings.missing:
        return read_numbers(texts)
    marks = [str(mark).strip().lower() for mark in settings.missing]
    values = read_numbers(["" if text.strip().lower() in marks else text for text in texts])
    return np.where(np.isin(values, read_numbers(marks)) & np.isfinite(values), np.nan, values)


def read_numbers(texts: Sequence[str]) -> Floats:
    """NaN where no value is stated, and infinite where the text is not a number."""
    joined = "".join(texts)
    if not joined:
        return np.full(len(texts), np.nan)
    try:
        if "_" not in joined:  # Python would read 1_0 as 10
            return np.fromiter(map(float, texts), np.float64, len(texts))
    except ValueError:
        pass
    values = {text: _number(text) for text in set(texts)}
    return np.fromiter(map(values.__getitem__, texts), np.float64, len(texts))


def _number(text: str) -> float:
    text = text.strip().lower().replace("\N{MINUS SIGN}", "-")
    if text in _UNSTATED:
        return np.nan
    return float(text.replace(",", ".")) if _NUMBER.fullmatch(text) else np.inf


def _maybe_thousands(values: Sequence[str], lats: Sequence[str]) -> Mask:
    """A value such as 1,234 is clear only among numbers that plainly have decimal commas."""
    if "," not in "".join(values):
        return np.zeros(len(values), bool)
    unclear = np.array([bool(_MAYBE_THOUSANDS.fullmatch(value)) for value in values])
    others = "".join([*lats, *(v for v, maybe in zip(values, unclear, strict=True) if not maybe)])
    return unclear & ("," not in others or "." in others)
