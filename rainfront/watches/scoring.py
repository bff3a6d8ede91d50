"""How well a watch's alerts matched the rain that fell."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from statistics import median
from typing import Any, NamedTuple

from rainfront.times import MINUTE_S, Time

# A total that dips under its threshold for less than this is still one event.
_SAME_EVENT_S = 30 * MINUTE_S
# Rain is known some minutes after it fell, so an alert this late still belongs to its event.
_LATE_S = 15 * MINUTE_S


class Spell(NamedTuple):
    """A run of steps in which a rule's total was reached, or was known not to be."""

    start: Time
    end: Time
    reached: bool


class Stand(NamedTuple):
    """When an alert stood."""

    raised: Time
    ended: Time | None
    withdrawn: bool


@dataclass
class Score:
    misses: int = 0
    false_alarms: int = 0
    unverified: int = 0
    warnings_min: list[float] = field(default_factory=list)  # one for each hit

    def summary(self) -> dict[str, Any]:
        warnings_min = self.warnings_min
        return {
            "hits": len(warnings_min),
            "hits_ahead": sum(minutes > 0 for minutes in warnings_min),
            "misses": self.misses,
            "false_alarms": self.false_alarms,
            "unverified": self.unverified,
            "median_warning_min": round(median(warnings_min), 1) if warnings_min else None,
        }

    def add_rule(
        self, stands: Sequence[Stand], spells: Sequence[Spell], step_s: int, period: range
    ) -> None:
        """Count the alerts raised in `period`, and the missed events that began in it."""
        events = _events(spells)
        for stand in (each for each in stands if each.raised in period):
            if event := next((each for each in events if _meets(stand, each)), None):
                self.warnings_min.append(max(0, event.start - stand.raised) / MINUTE_S)
            elif any(_disproves(spell, stand, step_s) for spell in spells):
                self.false_alarms += 1
            else:
                self.unverified += 1
        self.misses += sum(
            event.start in period and not any(_meets(stand, event) for stand in stands)
            for event in events
        )


def extended(last: Spell | None, new: Spell, step_s: int) -> Spell:
    """`last` carried on by the next step, or else that step alone."""
    if last and last.reached == new.reached and new.end - last.end <= step_s:
        return last._replace(end=new.end)
    return new._replace(start=max(new.start, last.end + 1)) if last else new


def _events(spells: Iterable[Spell]) -> list[Spell]:
    events: list[Spell] = []
    for spell in sorted(each for each in spells if each.reached):
        if events and spell.start - events[-1].end <= _SAME_EVENT_S:
            events[-1] = events[-1]._replace(end=spell.end)
        else:
            events.append(spell)
    return events


def _meets(stand: Stand, event: Spell) -> bool:
    return stand.raised <= event.end + _LATE_S and event.start <= (stand.ended or event.start)


def _disproves(spell: Spell, stand: Stand, step_s: int) -> bool:
    if spell.reached or stand.ended is None or stand.withdrawn:
        return False
    return spell.start - step_s <= stand.raised and stand.ended < spell.end + step_s
