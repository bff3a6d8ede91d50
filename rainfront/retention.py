"""A domain's `retention` table: for how long each kind of data is kept."""

from pydantic import Field

from rainfront.section import Section

_CENTURY_DAYS = 36_500


class RetentionSettings(Section):
    prune: bool = True
    # What a release without retention stored was stored for good, so it goes only on request.
    prune_inherited: bool = False
    nowcast_days: float = Field(7, ge=0.25, le=_CENTURY_DAYS)
    # Frames look back over five hours of scans, and watches over three days of readings and frames.
    scan_days: float = Field(2, ge=0.5, le=_CENTURY_DAYS)
    reading_days: float = Field(7, ge=4, le=_CENTURY_DAYS)
    frame_days: float = Field(400, ge=4, le=_CENTURY_DAYS)  # every season, for training
    score_detail_days: float = Field(14, ge=1, le=_CENTURY_DAYS)
