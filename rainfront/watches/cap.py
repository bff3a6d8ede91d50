"""Alerts in words, as CAP 1.2 messages, and as an Atom index of those."""

import re
import uuid
from collections.abc import Callable, Sequence
from xml.etree.ElementTree import Element, SubElement, tostring

import shapely

from rainfront.times import HOUR_S, Time, format_time
from rainfront.watches.alerts import Alert
from rainfront.watches.gauges import NEAR_KM

CAP_MEDIA_TYPE = "application/cap+xml"

# XML cannot hold these even as references, and a gauge's name may have any.
_NOT_XML = re.compile("[\x00-\x08\x0b\x0c\x0e-\x1f\ud800-\udfff\ufffe\uffff]")


def headline(alert: Alert) -> str:
    if alert.change == "withdrawn":
        return f"Rain alert withdrawn for {alert.watch_name}; this is not an all clear"
    if alert.change == "ended":
        return f"Rain alert ended for {alert.watch_name}"
    minutes = alert.rule.window_min
    span = f"{minutes // 60} h" if minutes > 60 and not minutes % 60 else f"{minutes} min"
    verb = "expected" if alert.basis == "forecast" else "measured"
    rain = f"{round(alert.total_mm, 1):g} mm in {span} {verb}"
    return f"{alert.severity.capitalize()} rain alert for {alert.watch_name}: {rain}"


def _description(alert: Alert) -> str:
    if alert.change == "withdrawn":
        return "Its watch or rule was removed, so nothing follows the rain there any longer."
    if alert.change == "ended":
        return f"The total has stayed well under {alert.rule.lowest_mm:g} mm."
    sentences = [
        f"The threshold is {alert.threshold_mm:g} mm.",
        f"The rain is heaviest at {format_time(alert.peak_time)}, with {alert.peak_mm_h:g} mm/h.",
        alert.gauge and f"Gauge {alert.gauge} measured the most.",
        alert.blind_reason and f"The watch is blind, and the alert stands. {alert.blind_reason}",
    ]
    return " ".join(filter(None, sentences))


def message_version(alert: Alert) -> int:
    """An acknowledgement is the operator's own affair, and makes no message."""
    return alert.version - (alert.change == "acknowledged")


def cap_message(alert: Alert, area: shapely.Geometry, earlier: Sequence[Alert]) -> bytes:
    """It has no `expires`: a receiver would drop the alert just when the feed has failed."""
    root = Element("alert", xmlns="urn:oasis:names:tc:emergency:cap:1.2")
    references = [f"{each.sender},{_identifier(each)},{_cap_time(each.time)}" for each in earlier]
    _add(
        root,
        identifier=_identifier(alert),
        sender=alert.sender,
        sent=_cap_time(alert.time),
        status=alert.status,
        msgType="Cancel" if not alert.standing else "Update" if earlier else "Alert",
        scope="Public",
        references=" ".join(references) or None,
        incidents=alert.id,
    )
    info = SubElement(root, "info")
    _add(
        info,
        language="en",
        category="Met",
        event="Heavy rain",
        responseType="AllClear" if alert.change == "ended" else None,
        urgency=_urgency(alert),
        severity=alert.severity.capitalize(),
        certainty=_certainty(alert),
        onset=_cap_time(alert.onset_time),
        headline=headline(alert),
        description=_description(alert),
    )
    for name, value in _parameters(alert).items():
        if value is not None:
            _add(SubElement(info, "parameter"), valueName=name, value=value)
    _add_area(SubElement(info, "area"), alert.watch_name, area)
    return tostring(root, "utf-8", xml_declaration=True)


def _identifier(alert: Alert) -> str:
    return f"{alert.id}.{message_version(alert)}"


def _cap_time(time: Time) -> str:
    return format_time(time).replace("Z", "-00:00")


def _urgency(alert: Alert) -> str:
    if not alert.standing:
        return "Past" if alert.change == "ended" else "Unknown"
    wait_s = alert.onset_time - alert.time
    return "Immediate" if wait_s <= 0 else "Expected" if wait_s <= HOUR_S else "Future"


def _certainty(alert: Alert) -> str:
    if alert.basis != "forecast":
        return "Observed"
    return "Possible" if (alert.rule.probability or 1) <= 0.5 else "Likely"


def _parameters(alert: Alert) -> dict[str, object]:
    return {
        "change": alert.change,
        "watch": alert.watch_id,
        "rule": alert.rule.id,
        "window_min": alert.rule.window_min,
        "threshold_mm": alert.threshold_mm,
        "total_mm": alert.total_mm,
        "peak_mm_h": alert.peak_mm_h,
        "peak_time": _cap_time(alert.peak_time),
        "gauge": alert.gauge,
        "nowcast": alert.nowcast_id,
        "blind": "true" if alert.blind_reason else "false",
    }


def _add_area(element: Element, name: str, area: shapely.Geometry) -> None:
    """CAP puts latitude first, and has no holes."""
    _add(element, areaDesc=name)
    if isinstance(area, shapely.Point):
        _add(element, circle=f"{area.y:.6f},{area.x:.6f} {NEAR_KM:g}")
        return
    for part in shapely.get_parts(area):
        _add(element, polygon=" ".join(f"{y:.6f},{x:.6f}" for x, y in part.exterior.coords))


def atom_index(
    title: str,
    url: str,
    now: Time,
    blind_watches: int,
    alerts: Sequence[Alert],
    url_of: Callable[[Alert], str],
) -> bytes:
    """An entry for each alert's newest message."""
    root = Element("feed", xmlns="http://www.w3.org/2005/Atom")
    sight = f"Blind watches: {blind_watches}. For them, no alert is not an all clear."
    _add(root, id=url, title=title, subtitle=sight if blind_watches else None)
    _add(root, updated=format_time(now))
    _add(SubElement(root, "author"), name="Rainfront")
    SubElement(root, "link", rel="self", href=url)
    for alert in alerts:
        entry = SubElement(root, "entry")
        urn = uuid.uuid5(uuid.UUID(alert.id), _identifier(alert)).urn
        marked = (
            headline(alert) if alert.status == "Actual" else f"{alert.status}: {headline(alert)}"
        )
        _add(entry, id=urn, title=marked, updated=format_time(alert.time))
        _add(entry, summary=_description(alert))
        SubElement(entry, "link", rel="alternate", type=CAP_MEDIA_TYPE, href=url_of(alert))
    return tostring(root, "utf-8", xml_declaration=True)


def _add(parent: Element, /, **children: object) -> None:
    for tag, value in children.items():
        if value is not None:
            SubElement(parent, tag).text = _NOT_XML.sub("\ufffd", str(value))
