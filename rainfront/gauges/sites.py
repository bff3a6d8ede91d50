"""A gauge whose stated position wobbles, as one with a GPS does, stays one station."""

import math
from collections.abc import Iterable

from rainfront.earth import KM_PER_DEGREE
from rainfront.observations import Station

SAME_SITE_KM = 0.2


def same_sites(known: Iterable[Station], seen: Iterable[Station]) -> dict[Station, Station]:
    """For each of `seen`, the first station of its name that is that near; else itself."""
    sites = {station: station for station in known}
    new = sorted(set(seen).difference(sites))
    by_name: dict[str, list[Station]] = {station.name: [] for station in new}
    for station in sites if new else ():
        if station.name in by_name:
            by_name[station.name].append(station)
    for station in new:
        named = by_name[station.name]
        sites[station] = next((each for each in named if _is_near(each, station)), station)
        if sites[station] is station:
            named.append(station)
    return sites


def _is_near(first: Station, second: Station) -> bool:
    east_deg = (first.lon - second.lon) * math.cos(math.radians(first.lat))
    return KM_PER_DEGREE * math.hypot(east_deg, first.lat - second.lat) <= SAME_SITE_KM
