"""Batches: crops of prepared cases, flipped, turned and scaled so that no place can be learnt."""

from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np

from models.card import View
from models.preparation import Case
from models.training.recordings import cache_key
from models.training.selection import WET_SHARE, Windows
from rainfront.arrays import Floats
from rainfront.frames import WET_MM_H
from rainfront.products.publishing import published

# Rain is made up to this many times as heavy or as light.
_MOST_GAIN = 1.35


class Batch(NamedTuple):
    """(sample, step, row, column) values. The target is NaN where it is unknown."""

    past: Floats
    guide: Floats | None
    target: Floats


class Sampler:
    def __init__(self, sets: Sequence[Windows], view: View, crop: int, cache: Path) -> None:
        self._sets, self._view, self._crop = [each for each in sets if each], view, crop
        self._leads = max(
            -(-each.lead_steps * each.recording.step_min // self._step_min(each))
            for each in self._sets
        )
        weights = np.array([len(each) * self._rain_width(each) for each in self._sets])
        self._chances = weights / weights.sum()
        self._folders = [
            cache / cache_key(each.recording.key, view.model_dump_json(), each.lead_steps)
            for each in self._sets
        ]

    def batch(self, size: int, random: np.random.Generator) -> Batch:
        samples = np.stack([self._sample(random) for _ in range(size)])
        past, guide, target = np.split(samples, [self._view.past_steps, -self._leads], axis=1)
        return Batch(np.nan_to_num(past), np.nan_to_num(guide) if guide.size else None, target)

    def _step_min(self, windows: Windows) -> int:
        return self._view.step_min or windows.recording.step_min

    def _rain_width(self, windows: Windows) -> float:
        """Wider rain offers more crops. Weighting by area would let one large storm rule."""
        recording = windows.recording
        merged = max(1, (self._view.cell_km or 0) / recording.cell_km)
        share = max(WET_SHARE, float(recording.wet_shares[windows.issues].mean()))
        return float(np.sqrt(share * np.prod(recording.grid.shape)) / merged)

    def _sample(self, random: np.random.Generator) -> Floats:
        which = random.choice(len(self._sets), p=self._chances)
        case = self._case(which, int(random.integers(len(self._sets[which]))))
        scaling, side = self._view.normalisation, self._crop
        wet = np.argwhere(case[self._view.past_steps - 1] >= scaling.to_values(np.array(WET_MM_H)))
        inside = random.choice(wet) if len(wet) else random.integers(case.shape[1:])
        corner = inside - random.integers(side, size=2)
        top, left = np.clip(corner, 0, np.maximum(np.subtract(case.shape[1:], side), 0))
        part = case[:, top : top + side, left : left + side].astype(np.float32)
        gain = np.float32(_MOST_GAIN ** random.uniform(-1, 1))
        sample = np.full((len(case), side, side), np.nan, np.float32)
        sample[:, : part.shape[1], : part.shape[2]] = scaling.to_values(
            gain * scaling.to_rates(part)
        )
        sample = np.rot90(sample, int(random.integers(4)), axes=(1, 2))
        return sample[..., ::-1] if random.integers(2) else sample

    def _case(self, which: int, n: int) -> Floats:
        """Optical flow costs more than a step of training, so wet cases are kept on disk."""
        windows = self._sets[which]
        if not self._view.moving or windows.recording.wet_shares[windows.issues[n]] < WET_SHARE:
            return self._prepared(windows, n)
        path = self._folders[which] / f"{windows.time(n)}.npy"
        if not path.exists():
            path.parent.mkdir(exist_ok=True)
            with published(path) as draft:
                np.save(draft, self._prepared(windows, n).astype(np.float16))
        return np.asarray(np.load(path, mmap_mode="r"))

    def _prepared(self, windows: Windows, n: int) -> Floats:
        """The past, the guide if there is one, and the target, as one array."""
        case = Case(self._view, windows.past(n), windows.lead_steps)
        target = case.target(windows.future(n).rates_mm_h)
        beyond = np.full((self._leads - case.lead_steps, *target.shape[1:]), np.nan, np.float32)
        guide = [] if case.guide is None else [case.guide, beyond]
        return np.concatenate([case.past, *guide, target, beyond])
