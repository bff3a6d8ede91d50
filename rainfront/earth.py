"""Distances and longitudes on the Earth."""

import numpy as np
from pyproj import Geod

from rainfront.arrays import Floats

EARTH = Geod(ellps="WGS84")
EARTH_RADIUS_KM = 6371.0
KM_PER_DEGREE = EARTH_RADIUS_KM * np.pi / 180


def earth_centred_km(lon: Floats, lat: Floats) -> Floats:
    """(n, 3) points whose straight distances are those on the ground, over a gauge's reach."""
    lon, lat = np.radians(lon), np.radians(lat)
    unit = np.stack([np.cos(lat) * np.cos(lon), np.cos(lat) * np.sin(lon), np.sin(lat)], axis=-1)
    return EARTH_RADIUS_KM * np.nan_to_num(unit)


def within_180(lon: Floats) -> Floats:
    """The same longitudes, from -180 up to 180."""
    return (lon + 180) % 360 - 180
