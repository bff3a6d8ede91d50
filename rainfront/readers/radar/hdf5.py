"""Tells the conventions of HDF5 radar files apart."""

import h5py

from rainfront.errors import InputError
from rainfront.readers.radar.knmi import read_knmi
from rainfront.readers.radar.odim import read_odim
from rainfront.readers.radar.recognition import RadarFile
from rainfront.readers.radar.scans import SingleScan


def read(file: RadarFile) -> SingleScan:
    content = file.closing.enter_context(h5py.File(file.path, "r"))
    names = set(content)
    if {"what", "dataset1"} <= names:
        return read_odim(content, file.settings)
    if {"image1", "geographic"} <= names:
        return read_knmi(content, file.settings)
    raise InputError("an HDF5 file that is not ODIM, a KNMI composite or NetCDF")
