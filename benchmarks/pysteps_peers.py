"""pysteps' nowcasts of the composite, with its default settings."""

import contextlib
import io

import numpy as np

from benchmarks.composite import LEAD_STEPS, STEP_MIN
from rainfront.arrays import Floats
from rainfront.frames import WET_MM_H, Frames

with contextlib.redirect_stdout(io.StringIO()):  # pysteps prints where its settings are
    from pysteps import motion, nowcasts

_DRY_DB, _WET_DB = -15.0, -10


def extrapolation(past: Frames) -> Floats:
    latest = np.nan_to_num(past.rates_mm_h[-1]).astype(float)
    return _after_lucas_kanade("extrapolation", _decibels(past), latest)


def s_prog(past: Frames) -> Floats:
    decibels = _decibels(past)
    return _after_lucas_kanade("sprog", decibels, decibels, precip_thr=_WET_DB)


def steps(past: Frames) -> Floats:
    decibels = _decibels(past)
    options = {"n_ens_members": 20, "kmperpixel": 1, "timestep": STEP_MIN, "seed": 1}
    return _after_lucas_kanade("steps", decibels, decibels, precip_thr=_WET_DB, **options)


def _after_lucas_kanade(method: str, decibels: Floats, rain: Floats, **options: object) -> Floats:
    with contextlib.redirect_stdout(io.StringIO()):
        velocity = motion.get_method("LK")(decibels)
        return nowcasts.get_method(method)(rain, velocity, LEAD_STEPS, **options)


def _decibels(past: Frames) -> Floats:
    """The last three frames."""
    recent = np.nan_to_num(past.rates_mm_h[-3:]).astype(float)
    return np.where(recent >= WET_MM_H, 10 * np.log10(np.maximum(recent, WET_MM_H)), _DRY_DB)
