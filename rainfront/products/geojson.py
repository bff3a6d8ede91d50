"""A whole forecast as one GeoJSON file."""

from collections.abc import Iterator
from pathlib import Path
from typing import Any

import orjson

from rainfront.frames import Forecast
from rainfront.products.contours import contour_features
from rainfront.publishing import published
from rainfront.times import MINUTE_S, format_time


def write_geojson(forecast: Forecast, path: Path) -> None:
    """Write the contours of every lead, one feature at a time and one to a line."""
    about = {"issue_time": format_time(forecast.issue_time), **forecast.provenance()}
    empty = orjson.dumps({"type": "FeatureCollection", **about, "features": []})
    with published(path) as draft, draft.open("wb") as file:
        file.write(empty.removesuffix(b"]}"))
        for number, feature in enumerate(_features(forecast)):
            file.write(b",\n" if number else b"\n")
            file.write(orjson.dumps(feature))
        file.write(b"\n]}\n")


def _features(forecast: Forecast) -> Iterator[dict[str, Any]]:
    frames = forecast.frames
    for lead_min, end, rates_mm_h in zip(
        forecast.leads_min.tolist(), frames.times, frames.rates_mm_h, strict=True
    ):
        start = end - frames.step_min * MINUTE_S
        period = {"lead_min": lead_min, "start": format_time(start), "end": format_time(end)}
        for feature in contour_features(frames.grid, rates_mm_h):
            feature["properties"] |= period
            yield feature
