"""What the usual names of columns mean, whatever their letter case and punctuation."""

import re
import unicodedata
from collections.abc import Sequence
from functools import lru_cache

from rainfront.errors import InputError

# The surest first.
_NAMES = {
    "station": "station stationid stationsid stationcode stationnumber stn gauge gaugeid site "
    "siteid id stationname sitename",
    "stamp": "timestamp datetime datahora fechahora",
    "date": "date datum fecha",
    "clock": "time uhrzeit zeit hora heure",
    "lat": "lat latitude latitud latdeg latitudedeg",
    "lon": "lon longitude longitud lng long londeg longitudedeg",
    "period_min": "periodmin periodminutes intervalmin intervalminutes durationmin",
    "zone": "timezone tz utcoffset",
    **{part: part for part in ("year", "month", "day", "hour", "minute", "second")},
}
_RAIN = re.compile(
    r"(rain|rainfall|precip|precipitation|prcp|niederschlag|neerslag|chuva|lluvia|pluie"
    r"|降[水雨]量|雨量)(amount|depth|tot|rate|intensity)?"
)
_FRACTIONS = {"1/10": "0.1", "tenth": "0.1", "1/100": "0.01", "hundredth": "0.01"}
_SIZE = rf"[x\u00d7*]? ?(?P<size>\d*\.\d+|0,\d+|{'|'.join(_FRACTIONS)})s?(?:[ _]of(?: an?)?)?[ _]?"
_UNIT = re.compile(
    rf"(?:^|(?:[ _]in)?[\s_(\[,/])(?:{_SIZE})?(?P<depth>mm|cm|inches|inch|in)"
    r"(?:(?:[/_ ]|[_ ]per[_ ])?(?P<per>hour|hr|h|min)(?:-1)?)?[)\]]?(?:[_ ]?tot)?$"
)
# An offset that is spelt otherwise, as in utc_8 or UTC+5.5, must not pass for none or a part.
_ZONE = re.compile(
    r"(?<![a-z])(?:utc|gmt)(?: ?[+-] ?\d\d?(?::?\d\d)?)?(?![a-z]|[ _.,:+-]*(?:\d|plus|minus))"
)
_DASHES = str.maketrans("\N{MINUS SIGN}\N{EN DASH}", "--")
_RUNNING_TOTAL = re.compile(r"cum|count|total|since|daily|today")


@lru_cache(maxsize=4096)
def plain(name: str) -> str:
    return re.sub(r"[\W_]", "", _folded(name))


def _folded(name: str) -> str:
    return unicodedata.normalize("NFKC", name[:200]).casefold().translate(_DASHES).strip()


def station_name(text: str) -> str:
    """Systems differ in how they store an accent."""
    return unicodedata.normalize("NFC", text.strip())


def split_unit(name: str) -> tuple[str, str | None]:
    """A name without its unit, and the unit.

    >>> split_unit("Rain_mm_Tot"), split_unit("Rate (in/hr)"), split_unit("RH [0.1 mm]")
    (('rain', 'mm'), ('rate', 'in/h'), ('rh', '0.1 mm'))
    """
    name = _folded(re.sub(r"(?<=[a-z])(?=Mm$|MM$|In$|Inches$)", "_", name))
    if not (unit := _UNIT.search(name)):
        return plain(name), None
    per = {None: "", "min": "/min"}.get(unit["per"], "/h")
    size = unit["size"] and _FRACTIONS.get(unit["size"], unit["size"]).replace(",", ".") + " "
    return plain(name[: unit.start()]), f"{size or ''}{unit['depth']}{per}"


def zone_in(name: str) -> str | None:
    """
    >>> zone_in("Date Time, GMT-06:00"), zone_in("time_utc"), zone_in("time")
    ('gmt-06:00', 'utc', None)
    """
    zone = _ZONE.search(_folded(name))
    return zone[0].replace(" ", "") if zone else None


def may_be_running_total(name: str) -> bool:
    return bool(_RUNNING_TOTAL.search(plain(name)))


def usual_columns(header: Sequence[str], wanted: set[str]) -> dict[str, tuple[int, ...]]:
    """Where the header has those of the `wanted` columns that go by a usual name."""
    names = _without_zones(header)

    def find(*roles: str) -> tuple[int, ...]:
        """The columns of the roles, up to the first that is absent."""
        name = next((name for name in _NAMES[roles[0]].split() if name in names), None)
        if name and names.count(name) > 1:
            raise InputError(f"two columns are named {name}; choose one by number in columns")
        return (names.index(name), *(find(*roles[1:]) if roles[1:] else ())) if name else ()

    found = {role: find(role) for role in wanted - {"time", "rain"}}
    if "time" in wanted:
        dated = find("date", "clock")[1:] and find("date", "clock")
        parts = find("year", "month", "day", "hour", "minute", "second")
        found["time"] = (
            (find("stamp") or dated)
            or (find("year", "month", "day", "clock")[3:] and (*parts[:3], *find("clock")))
            or (find("clock") or find("date", "hour", "minute", "second"))
            or (parts[2:] and parts)
        )
    if "rain" in wanted:
        found["rain"] = _rain_columns(header, names)
    return {role: columns for role, columns in found.items() if columns}


def _without_zones(header: Sequence[str]) -> list[str]:
    """Plain names. Of "time" and "time_utc", only the surer one keeps its name."""
    zoned = {
        i: plain(_ZONE.sub("", _folded(name))) for i, name in enumerate(header) if zone_in(name)
    }
    taken = set(zoned.values())
    return [
        zoned.get(i, "" if name in taken else name) for i, name in enumerate(map(plain, header))
    ]


def _rain_columns(header: Sequence[str], names: list[str]) -> tuple[int, ...]:
    """All that could be meant."""
    own = tuple(index for index, name in enumerate(names) if name == "rainmm")
    return own or tuple(
        index for index, name in enumerate(header) if _RAIN.fullmatch(split_unit(name)[0])
    )
