"""Scores of forecasts. The service and `rainfront evaluate` both get theirs here.

    truth = Truth(observed, GaugeTruth(stations, rates))    once for all models of a case
    tally = tally_forecast(forecast, truth, settings)       counts and sums; `Tally()` is empty
    pooled = Tally.from_bytes(stored) + tally
    score_rows(pooled, filters=Filters(quantity="hourly"), group_by=["threshold"])

`fss_rows`, `reliability_rows` and `spectrum_rows` are called like `score_rows`.
`map_forecast` gives an `EtsMap`, which merges and is stored like a `Tally`.
`mode_objects` finds and matches one hour's rain objects, and `mode_features` outlines them.
docs/verification/scores.md defines every score.
"""

from rainfront.verification.cases import GaugeTruth, Truth
from rainfront.verification.maps import EtsMap, map_forecast
from rainfront.verification.mode import Mode, mode_features, mode_objects
from rainfront.verification.rows import (
    Filters,
    fss_rows,
    reliability_rows,
    score_rows,
    spectrum_rows,
)
from rainfront.verification.scoring import tally_forecast
from rainfront.verification.tally import Tally

__all__ = [
    "EtsMap",
    "Filters",
    "GaugeTruth",
    "Mode",
    "Tally",
    "Truth",
    "fss_rows",
    "map_forecast",
    "mode_features",
    "mode_objects",
    "reliability_rows",
    "score_rows",
    "spectrum_rows",
    "tally_forecast",
]
