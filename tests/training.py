"""Small recordings for the tests of training."""

from contextlib import nullcontext

import numpy as np

from models.training.recordings import record
from rainfront.domain import make_domain
from rainfront.frames import Frame
from tests.moving_rain import flat_grid
from tests.rain_files import NOON


def quiet(_description):
    return nullcontext(lambda _share: None)


def recording_of(cache, fields, times=None, step_min=15, km=2.0):
    fields = np.asarray(fields, np.float32)
    times = NOON + 60 * step_min * np.arange(len(fields)) if times is None else np.asarray(times)
    domain = make_domain("test", grid=flat_grid(*fields.shape[1:], km), step_min=step_min)
    frames = [Frame(int(time), field, "radar") for time, field in zip(times, fields, strict=True)]
    return record(cache, "test", (fields.tobytes(), times.tobytes()), domain, lambda: frames)


def dying_showers(count, size=16):
    """Showers that stand still and fade, which extrapolation cannot foresee. One every 3 hours."""
    random, (y, x) = np.random.default_rng(0), np.indices((size, size))
    fields = []
    for _ in range(count):
        row, column = random.uniform(4, size - 4, 2)
        shower = random.uniform(20, 40) * np.exp(-((x - column) ** 2 + (y - row) ** 2) / 12)
        fields += [shower * 0.7**age for age in range(12)]
    return np.round(fields, 2).astype(np.float32)
