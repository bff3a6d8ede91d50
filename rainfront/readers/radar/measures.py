"""What a radar file's numbers mean, and how they become mm/h.

Values are float32 in the file's own unit. No data is NaN; no echo is 0, or -inf in dBZ.
"""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any, Literal

import numpy as np
from numpy.typing import NDArray

from rainfront.arrays import Floats
from rainfront.errors import InputError, quoted
from rainfront.readers.radar.section import RadarSection
from rainfront.readers.section_hint import needs_radar_setting
from rainfront.readers.units import parse_rain_unit
from rainfront.times import HOUR_S

DBZ = "dBZ"


@dataclass(frozen=True)
class Measure:
    name: str  # the file's own
    unit: str
    kind: Literal["reflectivity", "rate", "depth"] = "reflectivity"
    factor: float = 1  # to mm/h for a rate, to mm for a depth


def is_dbz(unit: str) -> bool:
    return unit.lower() in ("dbz", "dbze", "dbzh")


def best_reflectivity(names: Iterable[str]) -> str | None:
    """Of variables in dBZ, one with a usual name for corrected reflectivity; else the first."""
    usual = ("corrected_reflectivity", "dbzh", "dbz", "reflectivity", "ref")
    ranks = {name: rank for rank, name in enumerate(usual)}
    return min(names, key=lambda name: ranks.get(name.lower(), len(ranks)), default=None)


def find_measure(name: str, stated_unit: str | None, settings: RadarSection) -> Measure:
    """The section's unit stands in for one that is absent or not understood."""
    fault = f"unknown unit of rain: {quoted(name)} states none"
    for unit in filter(None, (stated_unit, settings.unit)):
        if is_dbz(unit):
            return Measure(name, DBZ)
        try:
            factor, is_rate = parse_rain_unit(unit)
        except InputError:
            fault = f"unknown unit of rain {quoted(unit)}"
        else:
            return Measure(name, unit, "rate" if is_rate else "depth", factor)
    raise needs_radar_setting(fault, 'unit to one such as "dBZ", "mm/h" or "mm"')


def to_rates(values: Floats, measure: Measure, period_s: int, settings: RadarSection) -> Floats:
    """In place, since a composite takes 100 MB."""
    with np.errstate(over="ignore"):
        if measure.kind == "reflectivity":
            values -= np.float32(10 * np.log10(settings.zr_a))
            values *= np.float32(np.log(10) / (10 * settings.zr_b))
            return np.exp(values, out=values)
        factor = measure.factor * (HOUR_S / period_s if measure.kind == "depth" else 1)
        if factor != 1:
            values *= factor
    return values


@dataclass(frozen=True)
class Coding:
    """value = gain * stored + offset, but for the two stored codes."""

    gain: float | None = None
    offset: float | None = None
    nodata: float | None = None
    undetect: float | None = None

    def completed(self, settings: RadarSection) -> "Coding":
        return Coding(
            **{
                name: getattr(settings, name) if stated is None else stated
                for name, stated in vars(self).items()
            }
        )

    def decode(self, stored: NDArray[Any], measure: Measure) -> Floats:
        with np.errstate(over="ignore", invalid="ignore"):
            values = stored.astype(np.float32)
            values *= 1 if self.gain is None else self.gain
            values += self.offset or 0
        if measure.kind != "reflectivity" and self.offset and stored.dtype.kind in "iu":
            values[np.abs(values) < 1e-3 * abs(self.gain or 1)] = 0  # not a rounding below it
        no_echo = -np.inf if measure.kind == "reflectivity" else 0
        for code, value in ((self.undetect, no_echo), (self.nodata, np.nan)):
            if code is not None:
                values[stored == code] = value
        return values
