"""Frames kept on disk for training, so that decades of them need not fit in memory."""

import hashlib
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from functools import cached_property, partial
from importlib.metadata import version
from pathlib import Path

import numpy as np
from numpy.typing import NDArray
from pydantic import BaseModel

from rainfront.arrays import Floats, Integers
from rainfront.covariates import Covariates
from rainfront.domain import Domain
from rainfront.errors import InputError
from rainfront.frames import WET_MM_H, Frame, Frames, ObservedBy
from rainfront.grid import Grid
from rainfront.precision import from_codes, to_codes
from rainfront.publishing import published
from rainfront.times import MINUTE_S, Time

_INDEX = np.dtype([("time", "<i8"), ("slot", "<i4"), ("wet_share", "<f4")])
_NOT_FRAMING = {"trust", "alerts", "retention", "covariates"}


class _About(BaseModel):
    grid: Grid
    step_min: int
    observed_by: ObservedBy


@dataclass(frozen=True, eq=False)
class Recording:
    """The frames of one grid at one step. `times` ascend, and may have gaps."""

    name: str
    key: str  # changes with the input and with the settings that made the frames
    grid: Grid
    step_min: int
    observed_by: ObservedBy
    times: Integers
    wet_shares: Floats  # of the known cells
    _slots: Integers
    _codes: NDArray[np.uint16]
    covariates: Covariates

    @cached_property
    def cell_km(self) -> float:
        return self.grid.cell_side_km

    def rates_mm_h(self, index: int | Integers) -> Floats:
        return from_codes(self._codes[self._slots[index]])

    def strengths_mm_h(self, indices: Integers) -> Floats:
        """The root mean square of each frame's known rates."""
        slots, which = np.unique(self._slots[indices], return_inverse=True)
        frames = (from_codes(self._codes[slot]) for slot in slots)
        squares = [np.nansum(each**2) / max(1, np.isfinite(each).sum()) for each in frames]
        return np.sqrt(squares)[which]

    def frames(self, after: Time, steps: int) -> Frames:
        """The next frames, wholly unknown where there is none."""
        times = after + self.step_min * MINUTE_S * np.arange(1, steps + 1)
        indices = np.minimum(np.searchsorted(self.times, times), len(self.times) - 1)
        rates_mm_h = self.rates_mm_h(indices)
        rates_mm_h[self.times[indices] != times] = np.nan
        covariate = partial(self.covariates.at, int(times[-1]))
        return Frames(self.grid, self.step_min, times, rates_mm_h, self.observed_by, (), covariate)


def cache_key(*made_from: object) -> str:
    return hashlib.sha256(repr((version("rainfront"), *made_from)).encode()).hexdigest()[:24]


def record(
    cache: Path,
    name: str,
    identity: object,
    domain: Domain,
    frames: Callable[[], Iterable[Frame]],
    paths: Iterable[Path] = (),
) -> Recording:
    """`frames` is called only if `cache` has none for this domain and `repr(identity)`.

    `paths` are the files that the frames come from, which may hold other variables too.
    """
    folder = cache / cache_key(domain.model_dump_json(exclude=_NOT_FRAMING), identity)
    if not folder.exists():
        with published(folder) as draft:
            draft.mkdir()
            _write(draft, name, domain, frames())
    return _open(folder, name, Covariates(domain.grid, domain.covariates, paths))


def _open(folder: Path, name: str, covariates: Covariates) -> Recording:
    about = _About.model_validate_json((folder / "about.json").read_bytes())
    index = np.load(folder / "index.npy")
    codes = np.asarray(np.memmap(folder / "codes", "<u2", "r")).reshape(-1, *about.grid.shape)
    times, wet_shares, slots = (index[field].copy() for field in ("time", "wet_share", "slot"))
    return Recording(
        name,
        folder.name,
        about.grid,
        about.step_min,
        about.observed_by,
        times,
        wet_shares,
        slots,
        codes,
        covariates,
    )


def _write(folder: Path, name: str, domain: Domain, frames: Iterable[Frame]) -> None:
    """A frame that repeats the one before it, as most dry ones do, is not stored again."""
    index = bytearray()
    kinds: set[ObservedBy] = set()
    last, slot, wet_share = b"", -1, 0.0
    with (folder / "codes").open("wb") as file:
        for frame in frames:
            rates_mm_h = frame.rates_mm_h
            if (raw := rates_mm_h.tobytes()) != last:
                file.write(to_codes(rates_mm_h).astype("<u2").tobytes())
                last, slot = raw, slot + 1
                wet_share = (rates_mm_h >= WET_MM_H).sum() / max(1, np.isfinite(rates_mm_h).sum())
            index += np.array((frame.time, slot, wet_share), _INDEX).tobytes()
            kinds.add(frame.observed_by)
    if not kinds:
        raise InputError(f"{name}: holds no frame of {domain.step_min} min to train on")
    np.save(folder / "index.npy", np.frombuffer(index, _INDEX))
    observed_by = kinds.pop() if len(kinds) == 1 else "both"
    about = _About(grid=domain.grid, step_min=domain.step_min, observed_by=observed_by)
    (folder / "about.json").write_text(about.model_dump_json(), "utf-8")
