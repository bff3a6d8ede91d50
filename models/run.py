"""The one path from past frames to a forecast, for the commands and the service alike."""

import logging

import numpy as np

from models.catalog import FALLBACK, choose
from models.forecaster import Forecaster, UnfitError, future_frames
from models.runtime.network import NetworkForecaster
from rainfront.arrays import Floats
from rainfront.chances import Chances
from rainfront.chances.neighbourhood import neighbourhood_chances
from rainfront.errors import InputError
from rainfront.flow.bridging import bridged
from rainfront.frames import Forecast, Frames
from rainfront.precision import rounded
from rainfront.times import format_time

log = logging.getLogger(__name__)


def make_forecast(model: str, past: Frames, lead_steps: int) -> Forecast:
    """Run a model on `past`, which ends at the issue time; optical flow if the model fails."""
    forecaster, fallback_reason = choose(model, past, lead_steps), None
    issue_time = int(past.times[-1])
    if past.nothing_known():
        raise InputError(
            f"nothing was observed from {format_time(past.times[0])} to {format_time(issue_time)}"
        )
    past = bridged(past)
    try:
        rates_mm_h, chances = _predict(forecaster, past, lead_steps)
    except Exception as error:
        if forecaster is FALLBACK:
            raise
        log.debug("%s gave no forecast", forecaster.name, exc_info=True)
        fallback_reason = explain_fallback(forecaster.name, error)
        forecaster, (rates_mm_h, chances) = FALLBACK, _predict(FALLBACK, past, lead_steps)
    frames = future_frames(past, rates_mm_h)
    ran: tuple[str, str, str | None] = forecaster.name, "cpu", None
    if isinstance(forecaster, NetworkForecaster):
        ran = forecaster.name, forecaster.device, forecaster.weights
    return Forecast(
        frames, issue_time, *ran, fallback_reason, chances or neighbourhood_chances(frames)
    )


def explain_fallback(model: str, error: Exception) -> str:
    """One line for the nowcast's reader."""
    if isinstance(error, UnfitError):
        return f"{model} does not fit this input: {error}"
    cause = " ".join(f"{type(error).__name__}: {error}".split())
    return f"{model} failed: {cause[:200]}"


def _predict(
    forecaster: Forecaster, past: Frames, lead_steps: int
) -> tuple[Floats, Chances | None]:
    if isinstance(forecaster, NetworkForecaster):
        rates_mm_h, chances = forecaster.predict_with_chances(past, lead_steps)
    else:
        rates_mm_h, chances = np.asarray(forecaster.predict(past, lead_steps), np.float32), None
    expected = (lead_steps, *past.grid.shape)
    if rates_mm_h.shape != expected:
        raise ValueError(f"the forecast has shape {rates_mm_h.shape}, not {expected}")
    for lead in rates_mm_h:  # one at a time, since a whole forecast can be 400 MB
        lead[:] = rounded(lead)
    return rates_mm_h, chances
