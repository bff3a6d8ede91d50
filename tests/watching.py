"""Watches for a `Harness`, and their alerts in short."""

import shapely
from shapely.geometry import mapping

from rainfront.times import parse_time
from tests.harness import NOON, D

# It holds the gauges a and b.
VALLEY = mapping(shapely.box(106.1, 26.1, 106.45, 26.4))
TEN_MM = {"window_min": 30, "thresholds_mm": {"minor": 10, "severe": 40}, "rain": "observed"}


def feature(*rules, geometry=VALLEY, **properties):
    properties = {"rules": list(rules or [TEN_MM]), **properties}
    return {"type": "Feature", "geometry": geometry, "properties": properties}


def put_watch(service, *rules, watch_id="valley", **more):
    reply = service.http.put(f"{D}/watches/{watch_id}", json=feature(*rules, **more))
    assert reply.status_code == 200, reply.text
    service.work()


def state(service, watch_id="valley"):
    return service.get(f"watches/{watch_id}")["properties"]


def standing(service):
    return [each["properties"] for each in service.get("alerts")["features"]]


def changes(service):
    return [each["properties"] for each in service.get("alerts", cursor=0, limit=1000)["features"]]


def minute_of(stamp):
    return (parse_time(stamp) - NOON) // 60


def story(service):
    """(minute after noon, change), with "blind" for an update that is."""
    return [
        (
            minute_of(each["time"]),
            "blind" if each["blind"] and each["version"] > 1 else each["change"],
        )
        for each in changes(service)
    ]


def rain(service, rates_mm_h, first_minute=0):
    """A radar frame for each rate, six minutes apart."""
    for step, rate in enumerate(rates_mm_h):
        service.send_radar(first_minute + 6 * step, rate)
