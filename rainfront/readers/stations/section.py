"""The TOML section of a source of station data."""

import re
from datetime import timedelta, timezone, tzinfo
from typing import Annotated, Literal, Self, TypeAlias
from zoneinfo import ZoneInfo

from pydantic import Field, field_validator, model_validator

from rainfront.section import AnchoredPath, Section, SourceSection

MAX_STATED_PERIOD_MIN = 14_400

# A column's name, or its number counted from 1.
Column: TypeAlias = Annotated[int, Field(ge=1, strict=True)] | Annotated[str, Field(min_length=1)]

_UNIT = re.compile(r"(?:\d*\.?\d*[1-9]0*(?:\.0+)? ?)?(?:mm|cm|in|inch|inches)(/(?:h|hr|min|s))?")
_FIXED_ZONE = re.compile(r"(?:utc|gmt)? ?(?:([+-])(0?\d|1[0-4])(?::?([0-5]\d))?)?")


def find_zone(name: str) -> tzinfo:
    """An IANA zone, or an offset such as UTC+8 or -03:30."""
    if name and (fixed := _FIXED_ZONE.fullmatch(name.lower())):
        offset = timedelta(hours=int(fixed[2] or 0), minutes=int(fixed[3] or 0))
        return timezone(-offset if fixed[1] == "-" else offset)
    try:
        return ZoneInfo(name)
    except (KeyError, ValueError, OSError):
        raise ValueError("no such zone; write it like UTC, UTC+8 or Europe/Berlin") from None


class Columns(Section):
    """For the columns that have none of the usual names."""

    station: Column | None = None
    # Several columns are joined with spaces.
    time: Column | Annotated[tuple[Column, ...], Field(min_length=1)] | None = None
    lat: Column | None = None
    lon: Column | None = None
    rain: Column | None = None
    period_min: Column | None = None

    def stated(self) -> dict[str, tuple[Column, ...]]:
        return {
            role: columns if isinstance(columns, tuple) else (columns,)
            for role, columns in vars(self).items()
            if columns is not None
        }


class StationSection(SourceSection):
    kind: Literal["stations"] = "stations"

    encoding: str = "utf-8"
    columns: Columns = Columns()
    # Each column beside the time is one station's rain.
    wide: bool = False
    # Names for the keys of nested JSON objects, the outermost first. They become columns.
    json_keys: tuple[str, ...] = Field((), max_length=4)

    time_format: str | None = None
    # For dates such as 01/02/2026, in a file that has no day past the 12th to show their order.
    day_first: bool | None = None
    time_zone: str | None = None
    time_marks: Literal["end", "start"] = "end"
    # The time of all rows is on this line above them, in the fields that `columns.time` numbers.
    time_line: int | None = Field(None, ge=1)
    period_min: int | None = Field(None, ge=1, le=MAX_STATED_PERIOD_MIN)

    unit: str | None = None
    quantity: Literal["amount", "rate", "counter", "tip"] | None = None
    # In the file's unit: the value at which a counter shows 0 again.
    rollover: float | None = Field(None, gt=0)
    # Rows are written only when it rains, so the time between them is dry.
    events: bool = False
    missing: tuple[float | str, ...] = ()
    decimal_comma: bool = False
    rain_suffix: str = ""

    station: str | None = None
    lat: float | None = Field(None, ge=-90, le=90)
    lon: float | None = Field(None, ge=-180, le=360)
    station_table: AnchoredPath | None = None

    @field_validator("encoding")
    @classmethod
    def _check_encoding(cls, name: str) -> str:
        try:
            "a".encode(name)
        except LookupError:
            raise ValueError("no such encoding; write it like latin-1, gbk or utf-16") from None
        return name

    @field_validator("time_zone")
    @classmethod
    def _check_zone(cls, name: str | None) -> str | None:
        if name is not None:
            find_zone(name)
        return name

    @field_validator("time_format")
    @classmethod
    def _check_time_format(cls, spelling: str | None) -> str | None:
        if spelling is None:
            return None
        codes = re.findall("%(.?)", spelling)
        known = set(codes) <= set("YymdbBjHIMSfpzaA") and len(codes) == len(set(codes))
        if not (known and {"Y", "y"} & set(codes) and {"d", "j"} & set(codes)):
            raise ValueError("write the whole date in strptime codes, like %d/%m/%Y %H:%M")
        return spelling

    @field_validator("unit")
    @classmethod
    def _check_unit(cls, unit: str | None) -> str | None:
        if unit is not None and not _UNIT.fullmatch(unit):
            raise ValueError('write it like "mm", "in", "mm/h" or, for tips, "0.2 mm"')
        return unit

    @model_validator(mode="after")
    def _check_together(self) -> Self:
        if (self.lat is None) != (self.lon is None):
            raise ValueError("lat and lon go together")
        if self.lat is not None and self.station_table:
            raise ValueError("give lat and lon, or station_table, but not both")
        if self.rollover and self.quantity != "counter":
            raise ValueError('rollover needs quantity = "counter"')
        if self.time_line and not self.is_headerless:
            raise ValueError("time_line needs the columns given by number")
        if self.wide and (self.columns.stated().keys() - {"time"} or self.quantity == "tip"):
            raise ValueError("a wide table has only columns.time, and a number for each station")
        if (self.events or self.quantity == "tip") and (self.period_min or self.quantity == "rate"):
            raise ValueError("events have no period_min and are no rate")
        return self

    @property
    def is_headerless(self) -> bool:
        """Whether the columns are known without a header."""
        stated = self.columns.stated()
        has_rain = "rain" in stated or self.quantity == "tip"
        by_number = all(isinstance(c, int) for columns in stated.values() for c in columns)
        return "time" in stated and has_rain and by_number
