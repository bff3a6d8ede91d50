"""Finds gauges that report less often than their readings were taken to."""

import numpy as np

from rainfront.observations import Readings
from rainfront.times import MINUTE_S

_MOST_NOTES = 10
_LEAST_GAPS = 2


def off_period_notes(readings: Readings, period_min: int) -> list[str]:
    """A line for each gauge whose readings state no period and are all over `period_min` apart.

    They may be totals over a longer period, or 1 reading in n with the rest still to come. They
    are kept, but cover too little of a step to enter a frame, and the sender should know why.
    """
    unstated = readings.select(readings.period_min == 0)
    ordered = unstated.select(np.lexsort((unstated.time, unstated.station)))
    same_station = np.diff(ordered.station) == 0
    station = ordered.station[1:][same_station]
    least_gap_min = np.full(len(readings.stations), np.iinfo(np.int64).max)
    np.minimum.at(least_gap_min, station, np.diff(ordered.time)[same_station] // MINUTE_S)
    gaps = np.bincount(station, minlength=len(readings.stations))
    off = np.flatnonzero((gaps >= _LEAST_GAPS) & (least_gap_min > period_min))
    notes = [
        f"station {readings.stations[number].name} reports every {least_gap_min[number]} min or "
        f"more, but the period is taken as {period_min} min, so its rain is left out of the "
        "frames; give its rows a period_min, or set gauges.period_min"
        for number in off[:_MOST_NOTES]
    ]
    if len(off) > _MOST_NOTES:
        notes.append(f"and so do {len(off) - _MOST_NOTES} more stations")
    return notes
