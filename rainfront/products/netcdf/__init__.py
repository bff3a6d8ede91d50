"""Frames, scans, forecasts, totals and hindcasts as CF NetCDF."""

from rainfront.products.netcdf.cf import as_bytes
from rainfront.products.netcdf.forecasts import (
    HINDCAST_HOURS,
    forecast_bytes,
    total_bytes,
    write_forecast,
    write_hindcast,
)
from rainfront.products.netcdf.observed import scan_bytes, write_frames

__all__ = [
    "HINDCAST_HOURS",
    "as_bytes",
    "forecast_bytes",
    "scan_bytes",
    "total_bytes",
    "write_forecast",
    "write_frames",
    "write_hindcast",
]
