"""Overlapping tiles whose cores cover a grid once."""

from itertools import product
from typing import NamedTuple


class Tile(NamedTuple):
    """(row, column) slices: what is read, the core that is written, and the core in the tile."""

    read: tuple[slice, ...]
    write: tuple[slice, ...]
    core: tuple[slice, ...]


def tiles(shape: tuple[int, ...], side: int, halo: int) -> list[Tile]:
    """Cores of `side` cells, each read with `halo` more cells wherever the grid has them."""
    rows, columns = (_spans(length, side, halo) for length in shape)
    return [Tile(*zip(*spans, strict=True)) for spans in product(rows, columns)]


def _spans(length: int, side: int, halo: int) -> list[tuple[slice, slice, slice]]:
    spans = []
    for start in range(0, length, side):
        stop, first = min(start + side, length), max(0, start - halo)
        read = slice(first, min(stop + halo, length))
        spans.append((read, slice(start, stop), slice(start - first, stop - first)))
    return spans
