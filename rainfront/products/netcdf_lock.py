"""The netCDF and HDF5 libraries are not thread-safe, even on different files."""

from threading import RLock

# Held from opening a file to closing it. Re-entrant, as a writer may draw on a reader.
NETCDF_LOCK = RLock()
