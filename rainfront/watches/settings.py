"""A domain's `alerts` table."""

from typing import Literal

from pydantic import Field

from rainfront.section import AnchoredPath, Section
from rainfront.watches.rules import Rules


class AlertSettings(Section):
    watches_file: AnchoredPath | None = None
    # For watches that have none of their own.
    rules: Rules = ()
    # How long the rain must stay low before an alert is lowered or ends.
    hold_min: float = Field(15, ge=1, le=1440)
    cap_status: Literal["Actual", "Test"] = "Test"
    # CAP allows no space, comma, < or & here.
    cap_sender: str = Field("rainfront", pattern=r"^[\w.@:/-]{1,100}$")
