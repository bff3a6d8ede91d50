"""Leaves out the readings that a domain cannot use, and says why."""

import numpy as np

from rainfront.arrays import Mask
from rainfront.domain import Domain
from rainfront.earth import earth_centred_km
from rainfront.observations import MAX_LISTED_REJECTIONS, Readings, Rejections
from rainfront.times import format_time


def screen_readings(domain: Domain, readings: Readings, rejections: Rejections) -> Readings:
    """The readings, less those of stations too far away to enter any frame."""
    reason = f"the station lies more than {domain.gauges.reach_km:g} km outside the domain"
    return reject(readings, _out_of_reach(domain, readings)[readings.station], reason, rejections)


def reject(readings: Readings, which: Mask, reason: str, rejections: Rejections) -> Readings:
    """The readings without those marked, which go to `rejections`."""
    rejected = np.flatnonzero(which)
    for index in rejected[:MAX_LISTED_REJECTIONS]:
        name = readings.stations[readings.station[index]].name
        rejections.add(f"station {name} at {format_time(readings.time[index])}", reason)
    rejections.count += len(rejected[MAX_LISTED_REJECTIONS:])
    return readings.select(~which) if rejected.size else readings


def _out_of_reach(domain: Domain, readings: Readings) -> Mask:
    grid = domain.grid
    lon, lat = np.array([(each.lon, each.lat) for each in readings.stations]).reshape(-1, 2).T
    row, column = np.nan_to_num(grid.row_column(lon, lat))
    nearest = grid.lon_lat(np.clip(row, 0, grid.rows - 1), np.clip(column, 0, grid.columns - 1))
    apart_km = np.linalg.norm(earth_centred_km(lon, lat) - earth_centred_km(*nearest), axis=-1)
    return apart_km > domain.gauges.reach_km
