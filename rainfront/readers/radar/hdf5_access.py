"""Plain HDF5, as ODIM and KNMI use it."""

import re
from typing import Any

import h5py
import numpy as np

from rainfront.errors import InputError, quoted
from rainfront.grid import MAX_CELLS
from rainfront.readers.checks import check_chunks, check_shape

_LENGTH_IN_PROJ = re.compile(r"(?<!\w)\+?(a|b|R|x_0|y_0)=([-+.\deE]+)")


def member(group: h5py.Group, name: str) -> Any:
    """None where it is absent, or is a link, which might lead to another file."""
    return group[name] if isinstance(group.get(name, getlink=True), h5py.HardLink) else None


def numbered(group: h5py.Group, stem: str) -> list[h5py.Group]:
    """The members named `stem`1, `stem`2 and so on, in that order."""
    names = [name for name in group if re.fullmatch(rf"{stem}\d+", name)]
    members = (member(group, name) for name in sorted(names, key=lambda name: (len(name), name)))
    return [each for each in members if each is not None]


def attributes(group: h5py.Group, name: str) -> dict[str, Any]:
    """Those of a member, if it is there. Writers differ in wrapping single values in arrays."""
    owner = member(group, name)
    return {key: _plain(value) for key, value in ({} if owner is None else owner.attrs).items()}


def _plain(value: Any) -> Any:
    if isinstance(value, np.ndarray | np.generic) and value.size == 1:
        value = value.item()
    return value.decode("latin-1").strip("\0 ") if isinstance(value, bytes) else value


def image(group: h5py.Group, name: str, most_cells: int = MAX_CELLS) -> h5py.Dataset:
    """A two-dimensional array that is safe to read."""
    array = member(group, name)
    if not (isinstance(array, h5py.Dataset) and array.ndim == 2 and array.dtype.kind in "iuf"):
        raise InputError(f"{quoted(group.name)} holds no image")
    check_shape(array.shape, most_cells)
    check_chunks(array.chunks or (), array.dtype.itemsize)
    if array.external or array.is_virtual:
        raise InputError("the image is stored in another file")
    if not array.id.get_storage_size():  # it would read as zeros, which pass for dry
        raise InputError("the image was declared but never written")
    return array


def in_metres(proj: str) -> str:
    """KNMI gives the earth's size, and with it every length, in km.

    >>> in_metres("+proj=stere +a=6378.14 +b=6356.75 y_0=0")
    '+proj=stere +a=6378140 +b=6356750 +y_0=0'
    """
    if not re.search(r"\+(a|R)=6\d\d\d(?![\deE])", proj):
        return proj
    return _LENGTH_IN_PROJ.sub(lambda term: f"+{term[1]}={1000 * float(term[2]):.12g}", proj)
