"""Counts and sums on labelled axes. They merge by addition; ratios are taken in `rows`."""

import json
import math
from dataclasses import dataclass, field
from functools import lru_cache
from typing import Literal, NamedTuple, TypeAlias

import numpy as np

from rainfront.arrays import Floats
from rainfront.verification.packing import pack, unpack

TruthName: TypeAlias = Literal["grid", "gauges"]
Quantity: TypeAlias = Literal["rate", "hourly"]

# The last axis of each kind of table. A change here needs a new version in `packing`.
SUMS = {
    "errors": ("fields", "cells", "wet_cells", "covered", "forecast", "observed", "abs", "square"),
    "similarity": ("windows", "dissimilarity"),
    "events": ("cells", "hits", "forecast_events", "events", "brier"),
    "fractions": ("overlap", "power", "cells", "forecast_events", "events"),
    "reliability": ("cells", "probability", "events"),
    "spectra": ("fields", "forecast", "observed"),
}


class Table(NamedTuple):
    """The labels of an array of sums, shaped (lead, threshold, bin, sum).

    A bin is a scale or wavelength in km, or the lower edge of a class of probabilities.
    An axis that does not apply has the one label None.
    """

    kind: str
    truth: TruthName
    quantity: Quantity
    leads_min: tuple[int, ...]
    thresholds: tuple[float | None, ...] = (None,)
    bins: tuple[float | None, ...] = (None,)

    @property
    def shape(self) -> tuple[int, int, int, int]:
        return len(self.leads_min), len(self.thresholds), len(self.bins), len(SUMS[self.kind])


@dataclass(frozen=True, eq=False)
class Tally:
    """One model's sums over any number of cases.

    Tables whose labels differ, as after a change of settings, stay side by side, and are pooled
    label by label when rows are made. Tallies share arrays, so none is ever written to.
    """

    tables: dict[Table, Floats] = field(default_factory=dict)

    def __add__(self, other: "Tally") -> "Tally":
        tables = self.tables.copy()
        for table, sums in other.tables.items():
            mine = tables.get(table)
            tables[table] = sums if mine is None else mine + sums
        return Tally(tables)

    @property
    def has_probabilities(self) -> bool:
        return any(table.kind == "reliability" for table in self.tables)

    def to_bytes(self) -> bytes:
        # Lead by lead, each sum changes little, which compresses well.
        return pack(list(self.tables), (sums.T.astype("<f8") for sums in self.tables.values()))

    @classmethod
    def from_bytes(cls, data: bytes) -> "Tally":
        header, body = unpack(data)
        sums = np.frombuffer(body, "<f8")
        return cls({table: sums[span].reshape(shape).T for table, span, shape in _layout(header)})


@lru_cache(maxsize=256)
def _layout(header: bytes) -> list[tuple[Table, slice, tuple[int, ...]]]:
    """Where each table lies. The many tallies of one query have the same few headers."""
    layout: list[tuple[Table, slice, tuple[int, ...]]] = []
    start = 0
    for kind, truth, quantity, leads_min, thresholds, bins in json.loads(header):
        table = Table(kind, truth, quantity, tuple(leads_min), tuple(thresholds), tuple(bins))
        end = start + math.prod(table.shape)
        layout.append((table, slice(start, end), table.shape[::-1]))
        start = end
    return layout
