"""What an opened file holds, as plain values."""

from typing import Any

from rainfront.readers.section_hint import with_station_hint
from rainfront.readers.sources import GaugeSource, GridSource
from rainfront.times import format_time


def facts_of(source: GaugeSource | GridSource) -> dict[str, Any]:
    facts = _of_gauges(source) if isinstance(source, GaugeSource) else _of_radar(source)
    rejected = [rejection._asdict() for rejection in source.rejections.listed[:10]]
    return facts | {"rejected_count": source.rejections.count, "rejected": rejected}


def _of_gauges(source: GaugeSource) -> dict[str, Any]:
    summary = source.describe()
    return {
        "kind": "stations",
        "format": summary.format,
        "start": format_time(summary.start),
        "end": format_time(summary.end),
        "stations": summary.station_count,
        "readings": int(source.reading_count - len(source.blanked)),
        "quantity": summary.quantity,
        "unit": summary.unit,
        "periods_min": list(summary.periods_min),
        "total_mm": summary.total_mm and round(summary.total_mm, 3),
        "needs": list(map(with_station_hint, summary.needs)),
    }


def _of_radar(source: GridSource) -> dict[str, Any]:
    summary, grid = source.describe(), source.grid
    peak = summary.peak
    dry_or_unknown = 0.0 if round(summary.nodata_share, 9) < 1 else None
    return {
        "kind": "radar",
        "format": summary.format,
        "start": format_time(summary.start),
        "end": format_time(summary.end),
        "scans": len(source.times),
        "period_min": source.period_s and source.period_s / 60,
        "quantity": summary.quantity,
        "unit": summary.unit,
        "shape": list(grid.shape),
        "cell_km": [round(size_km, 3) for size_km in grid.cell_km],
        "bbox": [round(edge, 4) for edge in grid.bbox()],
        "site": summary.site and {"lon": summary.site[0], "lat": summary.site[1]},
        "elevation_deg": summary.elevation_deg,
        "nodata_share": round(summary.nodata_share, 4),
        "max_rate_mm_h": round(peak.rate_mm_h, 2) if peak else dry_or_unknown,
        "max_value": peak and round(peak.value, 3),
        "max_time": peak and format_time(peak.time),
        "max_lon": peak and round(peak.lon, 4),
        "max_lat": peak and round(peak.lat, 4),
    }
