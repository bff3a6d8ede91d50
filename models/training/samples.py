"""Batches: crops of prepared cases, flipped, turned and scaled so that no place can be learnt."""

from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np

from models.card import View
from models.recurrent_case import RecurrentCase
from models.training.recordings import cache_key
from models.training.selection import WET_SHARE, Windows
from models.training.settings import Recipe
from rainfront.arrays import Floats
from rainfront.frames import WET_MM_H
from rainfront.publishing import published


class Batch(NamedTuple):
    """(sample, step, row, column) values. The target is NaN where it is unknown."""

    past: Floats
    guide: Floats | None
    target: Floats


class Sampler:
    def __init__(self, sets: Sequence[Windows], view: View, recipe: Recipe, cache: Path) -> None:
        self._sets, self._view = [each for each in sets if each], view
        self._crop, self._most_gain = recipe.crop, recipe.gain
        weights = np.array([len(each) * self._rain_width(each) for each in self._sets])
        self._chances = weights / weights.sum()
        self._folders = [
            cache
            / cache_key(
                each.recording.key, view.model_dump_json(), each.lead_steps, *_stamps(each, view)
            )
            for each in self._sets
        ]

    def batch(self, size: int, random: np.random.Generator) -> Batch:
        samples = np.stack([self._sample(random) for _ in range(size)])
        first, last = self._layout
        past, guide, target = np.split(samples, [first, -last], axis=1)
        return Batch(np.nan_to_num(past), np.nan_to_num(guide) if guide.size else None, target)

    @property
    def _layout(self) -> tuple[int, int]:
        """How many of a case's fields are the past, and how many the target."""
        steps_min = (self._view.step_min or each.recording.step_min for each in self._sets)
        horizons_min = (each.lead_steps * each.recording.step_min for each in self._sets)
        leads = (-(-whole // step) for whole, step in zip(horizons_min, steps_min, strict=True))
        return self._view.past_steps, max(leads)

    def _rain_width(self, windows: Windows) -> float:
        """Wider rain offers more crops. Weighting by area would let one large storm rule."""
        recording = windows.recording
        merged = max(1, (self._view.cell_km or 0) / recording.cell_km)
        share = max(WET_SHARE, float(recording.wet_shares[windows.issues].mean()))
        return float(np.sqrt(share * np.prod(recording.grid.shape)) / merged)

    def _sample(self, random: np.random.Generator) -> Floats:
        which = random.choice(len(self._sets), p=self._chances)
        case = self._case(which, int(random.integers(len(self._sets[which]))))
        side, focus = self._crop, self._focus(case, random).ravel().cumsum(dtype=np.float64)
        cell = (
            focus.searchsorted(random.uniform(0, focus[-1]))
            if focus[-1]
            else random.integers(focus.size)
        )
        corner = np.unravel_index(cell, case.shape[1:]) - random.integers(side, size=2)
        top, left = np.clip(corner, 0, np.maximum(np.subtract(case.shape[1:], side), 0))
        part = case[:, top : top + side, left : left + side].astype(np.float32)
        return self._varied(self._filled(part), random)

    def _focus(self, case: Floats, random: np.random.Generator) -> Floats:
        """How likely each cell is to be the one that a crop must hold."""
        wet = self._view.normalisation.to_values(np.array(WET_MM_H))
        return np.asarray(case[self._view.past_steps - 1] >= wet, np.float32)

    def _filled(self, part: Floats) -> Floats:
        margins = [(0, self._crop - side) for side in part.shape[1:]]
        return np.pad(part, [(0, 0), *margins], constant_values=np.nan)

    def _varied(self, sample: Floats, random: np.random.Generator) -> Floats:
        self._scale([sample], random)
        return self._turned(sample, random)

    def _scale(self, fields: list[Floats], random: np.random.Generator) -> None:
        scaling, gain = self._view.normalisation, self._most_gain ** random.uniform(-1, 1)
        for each in fields:
            each[:] = scaling.to_values(gain * scaling.to_rates(each))

    def _turned(self, sample: Floats, random: np.random.Generator) -> Floats:
        sample = np.rot90(sample, int(random.integers(4)), axes=(1, 2))
        return sample[..., ::-1] if random.integers(2) else sample

    def _case(self, which: int, n: int) -> Floats:
        """Optical flow costs more than a step of training, so its cases are kept on disk."""
        windows = self._sets[which]
        if not self._view.moving:
            return self._prepared(windows, n)
        path = self._folders[which] / f"{windows.time(n)}.npy"
        if not path.exists():
            path.parent.mkdir(exist_ok=True)
            with published(path) as draft:
                np.save(draft, self._prepared(windows, n).astype(np.float16))
        return np.asarray(np.load(path, mmap_mode="r"))

    def _prepared(self, windows: Windows, n: int) -> Floats:
        """The past, the guide if there is one, and the target, as one array."""
        case = RecurrentCase(self._view, windows.past(n), windows.lead_steps)
        target = case.target(windows.future(n).rates_mm_h)
        beyond = np.full((self._layout[1] - case.lead_steps, *target.shape[1:]), np.nan, np.float32)
        guide = [] if case.guide is None else [case.guide, beyond]
        return np.concatenate([case.past, *guide, target, beyond])


def _stamps(windows: Windows, view: View) -> Sequence[object]:
    return windows.recording.covariates.stamps() if view.channels else ()
