"""Radially averaged power spectra, in bands of wavelength that are the same on every grid."""

from functools import lru_cache
from typing import NamedTuple

import numpy as np
import scipy

from rainfront.arrays import Floats, Integers

_BANDS_PER_OCTAVE = 2


class Bands(NamedTuple):
    wavelengths_km: tuple[float, ...]
    # For each coefficient of a real FFT: its band, past the last if it has none, and its weight.
    band: Integers
    weight: Floats


@lru_cache(maxsize=32)
def bands_for(shape: tuple[int, int], cell_km: tuple[float, float]) -> Bands:
    """Rings one wave apart along the grid's longer side, down to two cells, grouped in bands."""
    side_km = max(shape[0] * cell_km[0], shape[1] * cell_km[1])
    per_km = np.hypot(
        scipy.fft.fftfreq(shape[0], cell_km[0])[:, None], scipy.fft.rfftfreq(shape[1], cell_km[1])
    )
    ring = np.rint(per_km * side_km)
    resolved = (ring > 0) & (ring < round(side_km / max(cell_km)) / 2)
    steps = np.rint(_BANDS_PER_OCTAVE * np.log2(side_km / ring[resolved]))
    band_steps, resolved_band = np.unique(steps, return_inverse=True)
    band = np.full(ring.shape, len(band_steps))
    band[resolved] = resolved_band
    # A real FFT leaves out the mirror image of all columns but the first and the Nyquist one.
    modes = np.ones(ring.shape)
    modes[:, 1 : (shape[1] + 1) // 2] = 2
    weight = modes / np.bincount(band.ravel(), modes.ravel())[band] * cell_km[0] * cell_km[1]
    wavelengths_km = tuple(float(f"{2 ** (step / _BANDS_PER_OCTAVE):.3g}") for step in band_steps)
    return Bands(wavelengths_km, band.ravel(), weight.ravel().astype(np.float32))


def band_power(field: Floats, known_cells: int, bands: Bands) -> Floats:
    """The mean spectral density of each band, in the field's unit squared times km²."""
    if not field.any():
        return np.zeros(len(bands.wavelengths_km))
    density = np.abs(scipy.fft.rfft2(field)).ravel() ** 2 * bands.weight
    return np.bincount(bands.band, density)[:-1] / known_cells
