"""From the text of station rows to checked columns of numbers."""

import re
from collections.abc import Callable, Sequence
from itertools import count

import numpy as np

from rainfront.arrays import Floats, Integers, Mask
from rainfront.domain import MAX_PERIOD_MIN
from rainfront.observations import MAX_LISTED_REJECTIONS
from rainfront.readers import plausible
from rainfront.readers.plausible import quoted

_UNSTATED = {"", "nan", "na", "n/a", "#n/a", "null", "none"}
_NUMBER = re.compile(r"[+-]?(\d+([.,]\d*)?|[.,]\d+)(e[+-]?\d+)?")
_MAYBE_THOUSANDS = re.compile(r"\s*[1-9]\d{0,2},\d{3}\s*")
# Loggers' marks for "missing" that would pass for an hour's rain.
_MISSING_MARKS_MM = (999, 999.9)


class Faults:
    """The rows left out of a file. Only those that may come to be listed are described."""

    def __init__(self) -> None:
        self.count = 0
        self._described: list[tuple[int, str]] = []

    def add(self, number: int, reason: str) -> None:
        self.count += 1
        self._described.append((number, reason))
        if len(self._described) > 2 * MAX_LISTED_REJECTIONS:
            self._described = self.first()

    def add_all(self, numbers: Integers, wrong: Mask, reason: Callable[[int], str]) -> None:
        """`numbers` ascend, and `reason` takes an index into them."""
        indices = np.flatnonzero(wrong)
        for index in indices[:MAX_LISTED_REJECTIONS]:
            self.add(int(numbers[index]), reason(index))
        self.count += len(indices[MAX_LISTED_REJECTIONS:])

    def first(self) -> list[tuple[int, str]]:
        return sorted(self._described)[:MAX_LISTED_REJECTIONS]


class Codes:
    """Numbers each distinct text, so that it is checked once however often it comes."""

    def __init__(self) -> None:
        self.of_text: dict[str, int] = {}

    def __call__(self, texts: Sequence[str]) -> Integers:
        known = self.of_text
        new = [text for text in dict.fromkeys(texts) if text not in known]
        known.update(zip(new, count(len(known))))
        return np.fromiter(map(known.__getitem__, texts), np.int32, len(texts))


def read_values(
    numbers: Integers, columns: Sequence[Sequence[str]], faults: Faults
) -> tuple[Mask, Floats, Floats, Floats, Integers]:
    """From the texts of lat, lon, rain and period: which rows are good, and their values."""
    lats, lons, amounts, periods = columns
    lat, lon, amount_mm, period = map(_numbers, columns)
    has_period = np.isin(period, range(1, MAX_PERIOD_MIN + 1))
    period_min = np.where(has_period, period, 0).astype(np.int16)
    checks: list[tuple[Mask, Callable[[int], str]]] = [
        (
            ~plausible.is_position(lat, lon),
            lambda i: f"{quoted(lats[i])}, {quoted(lons[i])} {plausible.BAD_POSITION}",
        ),
        (
            ~has_period & ~np.isnan(period),
            lambda i: (
                f"period_min {quoted(periods[i])} is not a whole number from 1 to {MAX_PERIOD_MIN}"
            ),
        ),
        (np.isinf(amount_mm), lambda i: f"rain_mm {quoted(amounts[i])} is not a number"),
        (
            _maybe_thousands(amounts, lats),
            lambda i: f"rain_mm {quoted(amounts[i])} is ambiguous: a decimal comma, or thousands",
        ),
        (
            (amount_mm < 0)
            | (amount_mm > plausible.most_rain_mm(period_min))
            | np.isin(amount_mm, _MISSING_MARKS_MM),
            lambda i: plausible.amount_fault(amount_mm[i], period_min[i]),
        ),
    ]
    good = np.ones(len(numbers), bool)
    for wrong, reason in checks:
        faults.add_all(numbers, wrong & good, reason)
        good &= ~wrong
    return good, lat, lon, amount_mm, period_min


def _numbers(texts: Sequence[str]) -> Floats:
    """NaN where no value is stated, and infinite where the text is not a number."""
    try:
        if "_" not in "".join(texts):  # Python would read 1_0 as 10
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


def _maybe_thousands(amounts: Sequence[str], lats: Sequence[str]) -> Mask:
    """An amount such as 1,234 is clear only where its row's latitude has a decimal comma."""
    if "," not in "".join(amounts):
        return np.zeros(len(amounts), bool)
    return np.array(
        [
            "," not in lat and bool(_MAYBE_THOUSANDS.fullmatch(amount))
            for amount, lat in zip(amounts, lats, strict=True)
        ]
    )
