"""A domain's `trust` table."""

from pathlib import Path

from pydantic import Field, ValidationInfo, field_validator

from rainfront.section import Section

# The most rain events that are weighed: the newest.
RECENT_EVENTS = 30


class TrustSettings(Section):
    min_events: int = Field(5, ge=3, le=RECENT_EVENTS)
    # The share by which a challenger's mean ETS must be the higher.
    margin: float = Field(0.05, ge=0, le=1)
    dwell_hours: float = Field(24, ge=0, le=8760)
    # Holds the model folders that may be added over HTTP.
    folder: Path | None = None

    @field_validator("folder")
    @classmethod
    def _anchor_folder(cls, path: Path | None, info: ValidationInfo) -> Path | None:
        return path and ((info.context or {}).get("config_folder") or Path()).absolute() / path
