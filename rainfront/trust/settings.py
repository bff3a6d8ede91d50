"""A domain's `trust` table."""

from pydantic import Field

from rainfront.section import AnchoredPath, Section

# The most rain events that are weighed: the newest.
RECENT_EVENTS = 30


class TrustSettings(Section):
    min_events: int = Field(5, ge=3, le=RECENT_EVENTS)
    # The share by which a challenger's mean ETS must be the higher.
    margin: float = Field(0.05, ge=0, le=1)
    dwell_hours: float = Field(24, ge=0, le=8760)
    # Holds the model folders that may be added over HTTP.
    folder: AnchoredPath | None = None
