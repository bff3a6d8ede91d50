"""What is kept of each case to compare models, and how cases make up separate rain events."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import TypeAlias

import numpy as np

from rainfront.times import DAY_S, HOUR_S, Time
from rainfront.verification.tally import SUMS, Quantity, Tally

# Longer than the default horizon, so the cases on either side of a dry block share no rain.
BLOCK_S = 3 * HOUR_S
WET_SHARE = 0.02
# It always rains somewhere on a composite.
LONGEST_EVENT_S = DAY_S

_COUNTED = [SUMS["events"].index(name) for name in ("cells", "hits", "forecast_events", "events")]

# For each lead and threshold: cells, hits, forecast events and observed events.
Counts: TypeAlias = list[list[int]]


@dataclass(frozen=True)
class Trial:
    """Sums over cases in which the same models gave a forecast, and the same ones failed.

    Cases stay apart in this way so that any two models can be compared on those that both have.
    """

    yardstick: str  # names the leads and thresholds
    cases: int
    cells: int
    wet_cells: int
    counts: dict[str, Counts]
    failures: dict[str, str]  # with the latest reason

    def is_like(self, other: "Trial") -> bool:
        mine = self.yardstick, self.counts.keys(), self.failures.keys()
        return mine == (other.yardstick, other.counts.keys(), other.failures.keys())

    def __add__(self, later: "Trial") -> "Trial":
        counts = {
            key: np.add(each, later.counts[key]).tolist() for key, each in self.counts.items()
        }
        cells, wet_cells = self.cells + later.cells, self.wet_cells + later.wet_cells
        return replace(
            later, cases=self.cases + later.cases, cells=cells, wet_cells=wet_cells, counts=counts
        )


@dataclass(frozen=True)
class Block:
    """The cases issued in the `BLOCK_S` from `start`."""

    start: Time
    trials: list[Trial] = field(default_factory=list)
    # Models that crashed or hung, with the reason. They are not tried again within the block.
    resting: dict[str, str] = field(default_factory=dict)

    def plus(self, new: Trial, resting: Mapping[str, str]) -> "Block":
        alike = next((each for each in self.trials if each.is_like(new)), None)
        others = [each for each in self.trials if each is not alike]
        return Block(
            self.start, [*others, alike + new if alike else new], {**self.resting, **resting}
        )


Event: TypeAlias = list[Block]


def block_start(time: Time) -> Time:
    return time - time % BLOCK_S


def trial_of(tallies: Mapping[str, Tally], failures: dict[str, str]) -> Trial:
    """One case, judged on the grid's hourly totals; on its rates if the horizon has no hour."""
    tables = next(iter(tallies.values())).tables
    on_grid = {(table.kind, table.quantity): table for table in tables if table.truth == "grid"}
    quantity: Quantity = "hourly" if ("events", "hourly") in on_grid else "rate"
    events = on_grid["events", quantity]
    errors = tables[on_grid["errors", quantity]].sum(axis=(0, 1, 2))
    cells, wet_cells = (int(errors[SUMS["errors"].index(name)]) for name in ("cells", "wet_cells"))
    counts = {
        key: tally.tables[events][..., _COUNTED].reshape(-1, len(_COUNTED)).astype(int).tolist()
        for key, tally in tallies.items()
    }
    yardstick = f"{quantity} {list(events.leads_min)} {list(events.thresholds)}"
    return Trial(yardstick, 1, cells, wet_cells, counts, failures)


def is_wet(trials: Sequence[Trial]) -> bool:
    wet_cells = sum(each.wet_cells for each in trials)
    return wet_cells > 0 and wet_cells >= WET_SHARE * sum(each.cells for each in trials)


def split_into_events(blocks: Sequence[Block]) -> list[Event]:
    """Runs of wet blocks, oldest first. Dry blocks join the run before: false alarms count."""
    events: list[Event] = []
    began, rained_until = 0, None
    for block in blocks:
        wet = is_wet(block.trials)
        if wet and (block.start != rained_until or block.start >= began + LONGEST_EVENT_S):
            began = block.start
            events.append([])
        elif not events:
            events.append([])
        events[-1].append(block)
        if wet:
            rained_until = block.start + BLOCK_S
    return events
