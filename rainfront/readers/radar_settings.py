"""The TOML section of a source of radar data."""

from typing import Literal

from rainfront.section import SourceSection


class RadarSource(SourceSection):
    kind: Literal["radar"] = "radar"
