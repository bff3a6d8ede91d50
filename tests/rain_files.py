"""Small input files, written with xarray and plain text so that they owe nothing to our writers."""

import numpy as np
import xarray as xr
from pyproj import CRS

from rainfront.times import format_time, parse_time

NOON = parse_time("2026-06-06T12:00:00Z")
SITES = {"a": (26.0, 106.0), "b": (26.0, 106.1), "c": (26.1, 106.0), "d": (26.1, 106.1)}


def as_datetimes(times):
    return np.array(times, "datetime64[s]").astype("datetime64[ns]")


def drifting_shower(count, size=32):
    """(time, y, x) rates in steps of 0.01 mm/h, one cell further east in each frame."""
    y, x = np.indices((size, size))
    frames = [20 * np.exp(-((x - 6 - n) ** 2 + (y - size / 2) ** 2) / 20) for n in range(count)]
    return np.round(frames, 2).astype(np.float32)


def radar_file(path, times, rates_mm_h, *, x_first=500_000.0):
    """Scans of 1 km cells in UTM zone 32, north first, which state no period."""
    rates_mm_h = np.asarray(rates_mm_h, np.float32)
    if rates_mm_h.ndim == 1:
        rates_mm_h = rates_mm_h[:, None, None] * np.ones((4, 6), np.float32)
    _, rows, columns = rates_mm_h.shape
    about = {"units": "mm h-1", "standard_name": "lwe_precipitation_rate", "grid_mapping": "crs"}
    axes = {"y": 5_200_000.0 - 1000 * np.arange(rows), "x": x_first + 1000 * np.arange(columns)}
    coordinates = {
        name: (name, values, {"units": "m", "standard_name": f"projection_{name}_coordinate"})
        for name, values in axes.items()
    }
    xr.Dataset(
        {
            "precipitation_rate": (("time", "y", "x"), rates_mm_h, about),
            "crs": ((), 0, CRS("EPSG:32632").to_cf()),
        },
        {"time": as_datetimes(times), **coordinates},
    ).to_netcdf(path)
    return path


def gauge_file(path, rows, sites=SITES):
    """A CSV of (station, time, rain_mm) rows, or of (station, time, rain_mm, period_min)."""
    rows = list(rows)
    lines = ["station,lat,lon,time,rain_mm" + ",period_min" * (len(rows[0]) - 3)]
    for name, time, *rest in rows:
        lines.append(",".join(map(str, [name, *sites[name], format_time(time), *rest])))
    path.write_text("\n".join(lines) + "\n")
    return path


def steady_rows(minutes, amount_mm, names=SITES):
    return [(name, NOON + 60 * minute, amount_mm) for minute in minutes for name in names]
