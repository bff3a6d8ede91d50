"""From one forecast and what fell to a tally."""

from collections import defaultdict

import numpy as np

from rainfront.arrays import Floats
from rainfront.domain import VerifySettings
from rainfront.frames import Forecast
from rainfront.verification.cases import Series, Truth
from rainfront.verification.neighbourhoods import fraction_sums, similarity_sums, window_for
from rainfront.verification.pointwise import (
    PROBABILITY_CLASSES,
    brier_sums,
    error_sums,
    event_sums,
    reliability_sums,
)
from rainfront.verification.spectra import band_power, bands_for
from rainfront.verification.tally import SUMS, Table, Tally

_WET_STEP_MM = 0.01
_SPECTRUM_EVERY_MIN = 30
_CLASS_EDGES = tuple(n / PROBABILITY_CLASSES for n in range(PROBABILITY_CLASSES))
# Never trimmed. "brier" is a count too, unless there are probabilities.
_COUNTS = {"fields", "cells", "wet_cells", "windows", "hits", "forecast_events", "events", "brier"}


def tally_forecast(forecast: Forecast, truth: Truth, settings: VerifySettings) -> Tally:
    """The counts and sums behind every score but ETS maps and MODE."""
    truth.check(forecast)
    tables: dict[Table, Floats] = {}
    for series in truth.series:
        tables |= _lead_tables(forecast, truth, series, settings)
        if series.truth == "grid":
            tables |= _spectra(forecast, truth, series)
    return Tally({table: _trimmed(table, sums) for table, sums in tables.items()})


def _thresholds(series: Series, settings: VerifySettings) -> tuple[float, ...]:
    if series.quantity == "hourly":
        return settings.hourly_thresholds_mm
    wet_step_mm_h = round(_WET_STEP_MM * 60 / series.step_min, 6)
    return tuple(sorted({wet_step_mm_h, *settings.rate_thresholds_mm_h}))


def _lead_tables(
    forecast: Forecast, truth: Truth, series: Series, settings: VerifySettings
) -> dict[Table, Floats]:
    labels = series.truth, series.quantity, series.leads_min
    thresholds, scales_km = _thresholds(series, settings), settings.fss_scales_km
    windows = [window_for(scale_km, truth.cell_km) for scale_km in scales_km]
    parts = defaultdict(list)
    reliability = Table("reliability", *labels, thresholds, _CLASS_EDGES)
    classes = np.empty(reliability.shape)
    for leads in series.batches():
        pair = series.pair(forecast, leads)
        events = event_sums(pair, thresholds)
        for n, threshold in enumerate(thresholds if forecast.chances else ()):
            chance = series.chance(forecast, leads, threshold)
            events[:, n, SUMS["events"].index("brier")] = brier_sums(pair, chance, threshold)
            if series.quantity == "hourly":
                classes[leads, n] = reliability_sums(pair, chance, threshold)
        parts[Table("errors", *labels)].append(error_sums(pair))
        parts[Table("events", *labels, thresholds)].append(events)
        if series.truth == "grid":
            parts[Table("similarity", *labels)].append(similarity_sums(pair))
            fractions = fraction_sums(pair, thresholds, windows)
            parts[Table("fractions", *labels, thresholds, scales_km)].append(
                _with_counts(fractions, events)
            )
    if forecast.chances and series.quantity == "hourly":
        parts[reliability].append(classes)
    return {table: np.concatenate(sums).reshape(table.shape) for table, sums in parts.items()}


def _with_counts(fractions: Floats, events: Floats) -> Floats:
    """Each scale keeps its own event counts, as it may have been set for only some cases."""
    wanted = [SUMS["events"].index(name) for name in SUMS["fractions"][2:]]
    counts = np.repeat(events[:, :, None, wanted], fractions.shape[2], axis=2)
    return np.concatenate([fractions, counts], axis=-1)


def _spectra(forecast: Forecast, truth: Truth, series: Series) -> dict[Table, Floats]:
    bands = bands_for(truth.observed.grid.shape, truth.cell_km)
    sums = {}
    for n, lead_min in enumerate(series.leads_min):
        if n == 0 or lead_min % _SPECTRUM_EVERY_MIN == 0:
            pair = series.pair(forecast, slice(n, n + 1))
            cells, shared = int(np.count_nonzero(pair.known)), (series.quantity, lead_min)
            if shared not in truth.spectra:
                truth.spectra[shared] = band_power(pair.observed[0], cells, bands)
            power = band_power(pair.forecast[0], cells, bands)
            sums[lead_min] = np.column_stack(
                [np.full_like(power, cells > 0), power, truth.spectra[shared]]
            )
    table = Table("spectra", "grid", series.quantity, tuple(sums), bins=bands.wavelengths_km)
    return {table: np.reshape(list(sums.values()), table.shape)}


def _trimmed(table: Table, sums: Floats) -> Floats:
    """Sums of float32 fields have no more digits than float32, and store in half the bytes."""
    exact = [name in _COUNTS for name in SUMS[table.kind]]
    return np.where(exact, sums, sums.astype(np.float32))
