"""The units in which files give rain, lengths and times."""

import re
from typing import NamedTuple

from rainfront.errors import InputError, quoted
from rainfront.times import DAY_S, HOUR_S, MINUTE_S


def _spelt(*units: tuple[str, float]) -> dict[str, float]:
    return {name: size for names, size in units for name in names.split()}


_METRES = _spelt(
    ("m meter meters metre metres", 1),
    ("km kilometer kilometers kilometre kilometres", 1000),
    ("ft foot feet", 0.3048),
    ("us_survey_foot us_survey_feet", 1200 / 3937),
)
SECONDS = _spelt(
    ("ns nanosecond nanoseconds", 1e-9),
    ("us microsecond microseconds", 1e-6),
    ("ms millisecond milliseconds", 1e-3),
    ("s sec secs second seconds", 1),
    ("min mins minute minutes", MINUTE_S),
    ("h hr hrs hour hours", HOUR_S),
    ("d day days", DAY_S),
)
_MILLIMETRES = _spelt(
    ("mm millimeter millimeters millimetre millimetres kg/m2 l/m2", 1),
    ("cm", 10),
    ("m meter meters metre metres", 1000),
    ("in inch inches", 25.4),
)


def length_m(unit: str) -> float | None:
    """The size of a unit of length; None if it is not one.

    >>> length_m("0.5 km")
    500.0
    """
    factor, _, name = unit.lower().rpartition(" ")
    if name in _METRES and re.fullmatch(r"(\d+(\.\d*)?)?", factor):
        return float(factor or 1) * _METRES[name]
    return None


class RainUnit(NamedTuple):
    factor: float  # to mm/h for a rate, to mm for an amount
    is_rate: bool


def parse_rain_unit(text: str) -> RainUnit:
    """Read a depth, or a depth per time, as UDUNITS or people write it.

    >>> parse_rain_unit("kg m**-2 s**-1"), parse_rain_unit("mm/5min").factor
    (RainUnit(factor=3600.0, is_rate=True), 12.0)
    """
    plain = re.sub(r"\*\*|\^", "", text[:80].lower()).replace(" per ", "/")
    plain = re.sub(r"[ .*]*m-2", "/m2", plain)
    plain = re.sub(r"[ .*]+([a-z]+)-1", r"/\1", plain).replace(" ", "")
    if plain in _MILLIMETRES:
        return RainUnit(_MILLIMETRES[plain], is_rate=False)
    rate = re.fullmatch(r"(.+)/([1-9]\d*)?([a-z]+)", plain)
    if not (rate and rate[1] in _MILLIMETRES and rate[3] in SECONDS):
        raise InputError(
            f"unknown unit of rain {quoted(text)}; expected one such as mm h-1, mm or kg m-2 s-1"
        )
    seconds = int(rate[2] or 1) * SECONDS[rate[3]]
    return RainUnit(_MILLIMETRES[rate[1]] * HOUR_S / seconds, is_rate=True)


def unit_size(text: str) -> RainUnit:
    """Of a gauge's unit, which may start with the size of a tip, as "0.2 mm" does."""
    depth = text.lstrip("0123456789.")
    unit = parse_rain_unit(depth)
    return unit._replace(factor=unit.factor * float(text.removesuffix(depth) or 1))
