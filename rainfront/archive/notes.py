"""What the gauges measured and the frames lack, gathered to be told at the end of a command."""

from collections.abc import Sequence
from dataclasses import dataclass, field

import numpy as np

from rainfront.analysis.gauge_steps import GaugeSteps
from rainfront.domain import Domain
from rainfront.quality import Flag
from rainfront.readers.section_hint import with_station_hint
from rainfront.times import MINUTE_S, Time, format_time

_STATIONS_SHOWN = 5
_NOTABLE_SHARE = 0.1


@dataclass
class _SetAside:
    start: Time
    end: Time = 0
    minutes: int = 0
    amount_mm: float = 0
    flags: set[Flag] = field(default_factory=set)


class GaugeNotes:
    def __init__(self, domain: Domain) -> None:
        self._domain = domain
        self._seen_until = -np.inf
        self._set_aside: dict[str, _SetAside] = {}
        self._believed_mm = self._unused_mm = 0.0

    def add(self, gauges: GaugeSteps | None, ticks: Sequence[Time]) -> None:
        """Take in the steps that end at `ticks`, less those that do not follow all earlier ones."""
        new = []
        for tick in ticks:
            if tick - self._domain.step_s >= self._seen_until:
                new.append(tick)
                self._seen_until = tick
        if gauges and new:
            last_rows = gauges.checked.rows_until(np.array(new)) - 1
            rows = last_rows[:, None] - np.arange(self._domain.step_min)[::-1]
            self._add_flags(gauges, rows.ravel())
            steps_mm = np.nansum(gauges.checked.amounts_mm[rows], axis=1)
            self._believed_mm += float(steps_mm.sum())
            self._unused_mm += float(steps_mm[np.isnan(gauges.measured_mm_h(new))].sum())

    def lines(self) -> list[str]:
        """The stations with the most rain set aside come first."""
        flagged = sorted(self._set_aside.items(), key=lambda item: -item[1].amount_mm)
        lines = [_flag_line(*item) for item in flagged[:_STATIONS_SHOWN]]
        if rest := flagged[_STATIONS_SHOWN:]:
            rest_mm = sum(aside.amount_mm for _, aside in rest)
            lines.append(f"{len(rest):,} more stations were flagged, with {rest_mm:,.1f} mm")
        if self._unused_mm > _NOTABLE_SHARE * self._believed_mm:
            lines.append(
                with_station_hint(
                    f"{self._unused_mm:,.1f} of the gauges' {self._believed_mm:,.1f} mm fell in "
                    "steps that their rows cover too little of to enter a frame; set events = true "
                    "if rows are written only when it rains, or else period_min"
                )
            )
        return lines

    def _add_flags(self, gauges: GaugeSteps, rows: np.ndarray) -> None:
        flags, recent = gauges.flags[rows], gauges.recent
        for number in np.flatnonzero(flags.any(axis=0)):
            flagged = rows[flags[:, number] != Flag.OK]
            start, last = (recent.start + MINUTE_S * flagged[[0, -1]]).tolist()
            aside = self._set_aside.setdefault(recent.stations[number].name, _SetAside(start))
            aside.end = last + MINUTE_S
            aside.minutes += len(flagged)
            aside.amount_mm += float(np.nansum(recent.amounts_mm[flagged, number]))
            aside.flags.update(map(Flag, np.unique(gauges.flags[flagged, number])))


def _flag_line(name: str, aside: _SetAside) -> str:
    reasons = " and ".join(flag.name.lower().replace("_", " ") for flag in sorted(aside.flags))
    return (
        f"station {name} was flagged as {reasons} in {aside.minutes:,} min between "
        f"{format_time(aside.start)} and {format_time(aside.end)}, and {aside.amount_mm:,.1f} mm "
        "was set aside; gauges.check = false in the domain keeps it"
    )
