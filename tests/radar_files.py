"""Small radar files, and reading them with a section."""

import h5py
import numpy as np

from rainfront.readers.opening import open_source
from rainfront.readers.radar.section import RadarSection
from rainfront.readers.settings import ReadSettings
from rainfront.times import parse_time

NOON = parse_time("2020-06-01T12:00")
SITE = 10.0, 50.0
BYTE_DBZ = {"quantity": "DBZH", "gain": 0.5, "offset": -32.0, "nodata": 255.0, "undetect": 0.0}


def opened(path, file_name=None, **section):
    return open_source(path, ReadSettings(radar=RadarSection(**section)), file_name=file_name)


def first_scan(path, file_name=None, **section):
    with opened(path, file_name, **section) as source:
        return source.read(0)


def marshall_palmer(dbz):
    return (10 ** (np.asarray(dbz) / 10) / 200) ** (1 / 1.6)


def write_odim(path, kind, where, *datasets):
    """Each dataset is its array (or h5py's arguments for one) and its groups of attributes."""
    with h5py.File(path, "w") as file:
        file.create_group("what").attrs.update(object=kind, date="20200601", time="120000")
        file.create_group("where").attrs.update(where)
        for number, (array, groups) in enumerate(datasets, 1):
            dataset = file.create_group(f"dataset{number}")
            arguments = array if isinstance(array, dict) else {"data": array}
            dataset.create_group("data1").create_dataset("data", **arguments)
            for name, attributes in groups.items():
                dataset.create_group(name).attrs.update(attributes)
    return path


def odim_composite(path, array, how=(), **what):
    """Cells of 0.01 degrees, south-east of `SITE`."""
    rows, columns = array["shape"] if isinstance(array, dict) else np.shape(array)
    corners = {"LL_lon": 10, "LL_lat": 50 - rows / 100, "UR_lon": 10 + columns / 100, "UR_lat": 50}
    where = {"projdef": "+proj=longlat +datum=WGS84", **corners}
    return write_odim(path, "COMP", where, (array, {"what": BYTE_DBZ | what, "how": dict(how)}))


def odim_sweep(array, elevation_deg=0.5, how=(), **what):
    where = {"elangle": elevation_deg, "rscale": 500.0, "rstart": 0.0}
    return array, {"what": BYTE_DBZ | what, "where": where, "how": dict(how)}


def odim_volume(path, *sweeps, site=SITE):
    return write_odim(path, "PVOL", {"lon": site[0], "lat": site[1]} if site else {}, *sweeps)
