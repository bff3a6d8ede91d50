"""The TOML section of a source of station data."""

from typing import Literal

from rainfront.section import SourceSection


class StationSource(SourceSection):
    kind: Literal["stations"] = "stations"
