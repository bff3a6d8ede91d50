"""The TOML section of a source of radar data."""

from datetime import datetime
from typing import Literal, Self

from pydantic import Field, model_validator

from rainfront.section import SourceSection


class RadarSection(SourceSection):
    kind: Literal["radar"] = "radar"

    # Z = zr_a * R ** zr_b; Marshall and Palmer's by default.
    zr_a: float = Field(200, ge=10, le=3000)
    zr_b: float = Field(1.6, ge=1, le=3)
    # Where these two are unset, reflectivity is capped and cleaned and rain products are not.
    hail_cap_dbz: float | None = Field(None, ge=30, le=75)
    clean: bool | None = None

    # Polar volumes. Further out, the beam passes over most rain.
    max_range_km: float = Field(230, ge=10, le=500)
    min_elevation_deg: float = Field(-2, ge=-2, le=15)

    # The rest supplies what a file lacks. What a file states is never overruled.
    site_lon: float | None = Field(None, ge=-180, le=180)
    site_lat: float | None = Field(None, ge=-90, le=90)
    crs: str | None = None
    unit: str | None = None  # "dBZ", or a depth or rate such as "mm" or "mm/h"
    gain: float | None = Field(None, gt=0)  # value = gain * stored + offset
    offset: float | None = None
    nodata: float | None = None  # both as stored, before gain and offset
    undetect: float | None = None
    period_min: int | None = Field(None, ge=1, le=60)
    stamp: Literal["start", "end"] = "end"
    time_in_name: str | None = None  # a strptime pattern for the file's name
    name_utc_offset_h: float = Field(0, ge=-12, le=14)
    time: datetime | None = None  # for a single file that has one nowhere

    @model_validator(mode="after")
    def _check_site(self) -> Self:
        if (self.site_lon is None) != (self.site_lat is None):
            raise ValueError("site_lon and site_lat go together")
        return self
