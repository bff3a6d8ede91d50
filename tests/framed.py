"""Frames and station rates straight from observations in memory."""

from dataclasses import dataclass

import numpy as np

from rainfront.analysis.framing import Framing
from rainfront.analysis.observed import ScanRef
from rainfront.gauges.periods import resolve_readings


@dataclass(eq=False)
class InMemory:
    resolved: object
    scans: list

    @property
    def stations(self):
        return self.resolved.stations if self.resolved else ()

    def readings(self, after, until):
        return self.resolved

    def verdicts(self):
        return {}

    def scan_refs(self, after, until):
        return [
            ScanRef(scan.time, scan.period_s, (self, number))
            for number, scan in enumerate(self.scans)
            if after < scan.time < until + scan.period_s
        ]

    def scan(self, ref):
        return self.scans[ref.key[1]]


def _framing(domain, ticks, readings, scans):
    resolved = readings and resolve_readings(readings, domain.gauges.period_min)
    return Framing(domain, InMemory(resolved, scans), ticks)


def make_frames(domain, ticks, readings, scans, settled=False):
    return _framing(domain, ticks, readings, scans).frames(settled=settled)


def station_rates(domain, ticks, readings):
    gauges = _framing(domain, ticks, readings, []).gauges
    return gauges.measured_mm_h(ticks) if gauges else np.empty((len(ticks), 0))
