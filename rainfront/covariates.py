"""Further gridded variables on a domain's grid, read only when a model asks for one."""

import logging
from bisect import bisect_right
from collections.abc import Iterable, Sequence
from contextlib import suppress
from functools import lru_cache
from glob import glob
from pathlib import Path
from typing import TYPE_CHECKING

from rainfront.arrays import Floats
from rainfront.errors import RainfrontError
from rainfront.grid import Grid
from rainfront.times import HOUR_S, Time

if TYPE_CHECKING:
    from rainfront.readers.covariates import Layer

log = logging.getLogger(__name__)

MAX_AGE_H = 3

_Stamp = tuple[Path, int, int]


class Covariates:
    """The variables in some files, and in those that match `patterns`."""

    def __init__(self, grid: Grid, patterns: Sequence[Path], paths: Iterable[Path] = ()) -> None:
        self._grid, self._patterns, self._paths = grid, patterns, list(paths)
        self._layers: dict[str, list[Layer]] = {}

    def stamps(self) -> list[_Stamp]:
        """Each file, with what changes when it is written again."""
        found = (Path(each) for pattern in self._patterns for each in sorted(glob(str(pattern))))  # noqa: PTH207
        stamps = []
        for path in (*self._paths, *found):
            with suppress(OSError):  # a feed may remove its old files at any time
                status = path.stat()
                stamps.append((path, status.st_size, status.st_mtime_ns))
        return stamps

    def at(self, time: Time, name: str) -> Floats | None:
        """The newest values up to `time`; None if there are none, or none of the last hours."""
        if name not in self._layers:
            found = (layer for stamp in self.stamps() for layer in _layers_in(stamp, name))
            self._layers[name] = sorted(found, key=_start)
        layers = self._layers[name]
        count = bisect_right(layers, float(time), key=_start)
        if not count:
            return None
        layer = layers[count - 1]
        if layer.time is not None and time - layer.time > MAX_AGE_H * HOUR_S:
            return None
        try:
            return _on_grid(layer, self._grid)
        except (OSError, RainfrontError) as error:
            log.warning("the covariate %s is left out: %s", name, error)
            return None


def _start(layer: "Layer") -> float:
    return float("-inf") if layer.time is None else layer.time


@lru_cache(maxsize=4096)
def _layers_in(stamp: _Stamp, name: str) -> list["Layer"]:
    from rainfront.readers.covariates import find_layers

    try:
        return find_layers(stamp[0], name)
    except (OSError, RainfrontError) as error:
        log.warning("the covariate %s in %s is left out: %s", name, stamp[0].name, error)
        return []


@lru_cache(maxsize=8)
def _on_grid(layer: "Layer", grid: Grid) -> Floats:
    from rainfront.radar.regridding import regrid

    return regrid(layer.read(), layer.grid, grid)
