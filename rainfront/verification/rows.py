"""From a tally to flat rows of scores. Sums are pooled first, and an undefined ratio is None.

`group_by` may hold "lead" and "threshold". Truths and quantities always get rows of their own,
as pooling them would count the same rain twice or mix units.
"""

import math
from collections import defaultdict
from collections.abc import Collection
from itertools import product
from typing import Any, NamedTuple, TypeAlias

import numpy as np

from rainfront.errors import InputError
from rainfront.verification.neighbourhoods import DATA_RANGE
from rainfront.verification.pointwise import PROBABILITY_CLASSES, equitable_threat
from rainfront.verification.tally import SUMS, Quantity, Tally, TruthName

Row: TypeAlias = dict[str, Any]
_Sums: TypeAlias = dict[str, float]

_GROUPS = ("truth", "quantity", "lead", "threshold")
_UNITS = {"rate": "mm/h", "hourly": "mm"}


class Filters(NamedTuple):
    """What to keep; None keeps all."""

    truth: TruthName | None = None
    quantity: Quantity | None = None
    leads_min: Collection[int] | None = None
    thresholds: Collection[float] | None = None


_ALL = Filters()


class _Label(NamedTuple):
    truth: TruthName
    quantity: Quantity
    lead_min: int | None
    threshold: float | None = None
    bin: Any = None

    def row(self) -> Row:
        row = {"truth": self.truth, "quantity": self.quantity, "unit": _UNITS[self.quantity]}
        axes = {"lead_min": self.lead_min, "threshold": self.threshold}
        return row | {name: value for name, value in axes.items() if value is not None}


def score_rows(
    tally: Tally, *, filters: Filters = _ALL, group_by: Collection[str] = _GROUPS
) -> list[Row]:
    """Errors, and by threshold the contingency table and its scores.

    Counts are never pooled over thresholds. Without "threshold" in `group_by` a row has
    `mean_ets` and `mean_brier_skill`: means over its leads and thresholds that had events.
    """
    by_lead = _by_lead(group_by)
    similarity = _pooled(tally, "similarity", filters, by_lead)
    errors = {
        label: _error_scores(sums, similarity.get(label))
        for label, sums in _pooled(tally, "errors", filters, by_lead).items()
    }
    if "threshold" in group_by:
        return [
            label.row() | _event_scores(sums) | errors[label._replace(threshold=None)]
            for label, sums in _pooled(tally, "events", filters, by_lead).items()
        ]
    members = defaultdict(list)
    for label, sums in _pooled(tally, "events", filters, by_lead=True).items():
        group = _Label(label.truth, label.quantity, label.lead_min if by_lead else None)
        members[group].append(_event_scores(sums))
    return [label.row() | _mean_scores(rows) | errors[label] for label, rows in members.items()]


def fss_rows(
    tally: Tally, *, filters: Filters = _ALL, group_by: Collection[str] = _GROUPS
) -> list[Row]:
    """The fractions skill score, always by threshold and scale."""
    return [
        label.row()
        | {"scale_km": label.bin, "fss": _ratio(sums["overlap"], sums["power"])}
        | _counts(sums, "events", "forecast_events", "cells")
        for label, sums in _pooled(tally, "fractions", filters, _by_lead(group_by)).items()
    ]


def reliability_rows(
    tally: Tally, *, filters: Filters = _ALL, group_by: Collection[str] = _GROUPS
) -> list[Row]:
    """How often events followed each class of probabilities, always by threshold."""
    if tally.tables and not tally.has_probabilities:
        raise InputError(
            "reliability needs probabilities of hourly totals, and these forecasts had none; "
            "errors, contingency scores, the Brier score, SSIM, PSNR, FSS, spectra, ETS maps and "
            "MODE apply"
        )
    return [
        label.row()
        | {
            "probability_from": label.bin,
            "probability_to": round(label.bin + 1 / PROBABILITY_CLASSES, 6),
            "mean_probability": _ratio(sums["probability"], sums["cells"]),
            "observed_frequency": _ratio(sums["events"], sums["cells"]),
        }
        | _counts(sums, "events", "cells")
        for label, sums in _pooled(tally, "reliability", filters, _by_lead(group_by)).items()
    ]


def spectrum_rows(
    tally: Tally, *, filters: Filters = _ALL, group_by: Collection[str] = _GROUPS
) -> list[Row]:
    """Mean power of the forecast and observed fields, by wavelength."""
    return [
        label.row()
        | {
            "wavelength_km": label.bin,
            "forecast_power": _ratio(sums["forecast"], sums["fields"]),
            "observed_power": _ratio(sums["observed"], sums["fields"]),
        }
        | _counts(sums, "fields")
        for label, sums in _pooled(tally, "spectra", filters, _by_lead(group_by)).items()
    ]


def _by_lead(group_by: Collection[str]) -> bool:
    for name in group_by:
        if name not in _GROUPS:
            raise InputError(f"cannot group by {name[:40]!r}; there is {', '.join(_GROUPS)}")
    return "lead" in group_by


def _pooled(tally: Tally, kind: str, filters: Filters, by_lead: bool) -> dict[_Label, _Sums]:
    """The sums of all tables of one kind, by label and in order."""
    pooled: dict[_Label, np.ndarray] = {}
    for table, sums in tally.tables.items():
        wanted = (kind, filters.truth or table.truth, filters.quantity or table.quantity)
        if (table.kind, table.truth, table.quantity) != wanted:
            continue
        for (i, lead_min), (j, threshold), (k, bin_) in product(
            _kept(table.leads_min, filters.leads_min),
            _kept(table.thresholds, filters.thresholds),
            enumerate(table.bins),
        ):
            lead = lead_min if by_lead else None
            label = _Label(table.truth, table.quantity, lead, threshold, bin_)
            pooled[label] = pooled.get(label, 0) + sums[i, j, k]
    return {
        label: dict(zip(SUMS[kind], pooled[label].tolist(), strict=True))
        for label in sorted(pooled)
    }


def _kept(labels: tuple[Any, ...], wanted: Collection[float] | None) -> list[tuple[int, Any]]:
    return [
        (n, label)
        for n, label in enumerate(labels)
        if wanted is None or label is None or label in wanted
    ]


def _error_scores(sums: _Sums, similarity: _Sums | None) -> Row:
    cells = sums["cells"]
    mse = _ratio(sums["square"], cells)
    unlike = _ratio(similarity["dissimilarity"], similarity["windows"]) if similarity else None
    return {
        "rmse": None if mse is None else math.sqrt(mse),
        "mae": _ratio(sums["abs"], cells),
        "mse": mse,
        "volume_bias": _ratio(sums["forecast"], sums["observed"]),
        "ssim": None if unlike is None else 1 - unlike,
        "psnr_db": 10 * math.log10(DATA_RANGE**2 / mse) if mse else None,
        "coverage": _ratio(sums["covered"], cells),
    } | _counts(sums, "wet_cells", "cells", "fields")


def _event_scores(sums: _Sums) -> Row:
    counts = [sums[name] for name in ("cells", "hits", "forecast_events", "events")]
    ets = float(equitable_threat(*np.array(counts)))
    cells, hits, forecast_events, events = map(int, counts)
    misses, false_alarms = events - hits, forecast_events - hits
    brier_share = _ratio(sums["brier"] * cells, events * (cells - events))
    return {
        "events": events,
        "hits": hits,
        "misses": misses,
        "false_alarms": false_alarms,
        "correct_negatives": cells - events - false_alarms,
        "pod": _ratio(hits, events),
        "miss_rate": _ratio(misses, events),
        "far": _ratio(false_alarms, forecast_events),
        "pofd": _ratio(false_alarms, cells - events),
        "csi": _ratio(hits, events + false_alarms),
        "ets": ets if math.isfinite(ets) else None,
        "frequency_bias": _ratio(forecast_events, events),
        "brier": _ratio(sums["brier"], cells),
        "brier_skill": None if brier_share is None else 1 - brier_share,
    }


def _mean_scores(rows: list[Row]) -> Row:
    def mean(name: str) -> float | None:
        values = [row[name] for row in rows if row["events"] and row[name] is not None]
        return _ratio(sum(values), len(values))

    return {"mean_ets": mean("ets"), "mean_brier_skill": mean("brier_skill")}


def _counts(sums: _Sums, *names: str) -> Row:
    return {name: int(sums[name]) for name in names}


def _ratio(numerator: float, denominator: float) -> float | None:
    return numerator / denominator if denominator else None
