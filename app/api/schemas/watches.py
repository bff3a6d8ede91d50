"""The JSON of watches, alerts and their scores."""

from typing import Literal

from pydantic import Field

from app.api.schemas.base import Links, Reply, Stamp
from rainfront.storage.watches import Origin
from rainfront.watches.alerts import Basis, Change, Status
from rainfront.watches.areas import Geometry
from rainfront.watches.rules import Rule, Severity


class RuleFinding(Reply):
    rule: str = Field(examples=["both-mean-60min"])
    total_mm: float | None = Field(description="Of its wettest window, as far as that is known")
    known_fraction: float = Field(examples=[1.0])
    blind_reason: str | None
    alert_id: str | None


class WatchState(Reply):
    name: str = Field(examples=["Nanming River"])
    origin: Origin
    rules: list[Rule]
    gauges: list[str] | None
    min_known_fraction: float = Field(examples=[1.0])
    state: Literal["alert", "blind", "clear"] = Field(description="Only `clear` is an all clear")
    blind: bool = Field(description="A watch with an alert can be blind too")
    blind_reason: str | None
    severity: Severity | None = Field(description="The highest of its standing alerts")
    findings: list[RuleFinding]


class WatchReply(Reply):
    type: Literal["Feature"] = "Feature"
    id: str = Field(examples=["nanming"])
    geometry: Geometry | None
    properties: WatchState


class WatchList(Reply):
    type: Literal["FeatureCollection"] = "FeatureCollection"
    time: Stamp | None = Field(description="The domain's clock")
    revision: str = Field(description="Changes when any of these watches is edited")
    features: list[WatchReply]


class AlertState(Reply):
    alert_id: str = Field(description="The same from `raised` to `ended`")
    version: int = Field(description="Counts its changes", examples=[1])
    change: Change = Field(description="`withdrawn` is no all clear: its rule was removed")
    standing: bool
    time: Stamp = Field(description="Of this change")
    raised_time: Stamp
    status: Status = Field(description="Act only on `Actual`")
    watch_id: str = Field(examples=["nanming"])
    watch_name: str = Field(examples=["Nanming River"])
    rule: Rule
    severity: Severity
    threshold_mm: float = Field(examples=[30])
    headline: str
    basis: Basis
    gauge: str | None = Field(description="The wettest, where gauges are the basis")
    onset_time: Stamp = Field(description="When the rule's lowest threshold is reached")
    peak_time: Stamp
    peak_mm_h: float = Field(examples=[61.5])
    total_mm: float = Field(description="Of the wettest window", examples=[34.2])
    nowcast_id: str | None = Field(description="Null where the gauges alone gave these figures")
    issue_time: Stamp | None
    blind: bool = Field(description="Data are missing or stale, so it cannot end")
    blind_reason: str | None
    acknowledged: bool = Field(description="False again after the severity has risen")
    acknowledged_by: str | None = Field(description="The name of the key")
    links: Links


class AlertReply(Reply):
    type: Literal["Feature"] = "Feature"
    id: str = Field(description="`alert_id.version`")
    geometry: Geometry
    properties: AlertState


class AlertList(Reply):
    type: Literal["FeatureCollection"] = "FeatureCollection"
    time: Stamp | None = Field(description="The domain's clock")
    cursor: str = Field(description="Send it back for what follows", examples=["17-9f86d081"])
    more: bool = Field(description="More changes are waiting")
    blind_watches: list[str] = Field(description="For these, no alert is not an all clear")
    features: list[AlertReply]


class WatchScore(Reply):
    watch_id: str = Field(examples=["nanming"])
    name: str | None = Field(description="Null for a watch that has been removed")
    hits: int
    hits_ahead: int = Field(description="The hits that were raised before the rain had fallen")
    misses: int
    false_alarms: int
    unverified: int = Field(description="Alerts whose rain is not settled, or not known")
    median_warning_min: float | None = Field(description="Of the hits")


class AlertScores(Reply):
    verified_until: Stamp | None
    watches: list[WatchScore]
