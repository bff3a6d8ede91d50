"""A domain's watches, laid out for evaluation. It is kept for as long as they stay the same."""

import logging
from collections import defaultdict
from collections.abc import Hashable, Sequence
from functools import cached_property
from typing import NamedTuple, TypeAlias

import numpy as np

from rainfront.arrays import Integers
from rainfront.domain import Domain
from rainfront.errors import InputError
from rainfront.observations import Station
from rainfront.watches.areas import Footprint, footprint
from rainfront.watches.cells import Window
from rainfront.watches.definitions import DrawnWatch
from rainfront.watches.gauges import gauges_at
from rainfront.watches.rules import Rule
from rainfront.watches.totals import Panel, panel_key

logger = logging.getLogger(__name__)

RuleKey: TypeAlias = tuple[str, str]  # the ids of a watch and of one of its rules


class WatchedGauges(NamedTuple):
    numbers: Integers  # of the stations that any watch reads
    members: dict[str, Integers]  # for each watch that reads any, their places in `numbers`


class Survey:
    def __init__(
        self, domain: Domain, drawn: Sequence[DrawnWatch], earlier: "Survey | None" = None
    ) -> None:
        """An `earlier` survey of the same domain lends its footprints."""
        self.domain, self.drawn = domain, drawn
        lent = earlier._by_place if earlier else {}
        places = {each.watch.place for each in drawn}
        self._by_place: dict[str, Footprint] = {key: lent[key] for key in places & lent.keys()}
        self._gauges: tuple[Hashable, WatchedGauges] | None = None

    @cached_property
    def footprints(self) -> dict[str, Footprint]:
        """By watch, less those that a change of the grid has left outside."""
        found = {}
        for each in self.drawn:
            watch = each.watch
            try:
                if watch.place not in self._by_place:
                    self._by_place[watch.place] = footprint(self.domain.grid, each.shape)
                found[watch.id] = self._by_place[watch.place]
            except Exception as error:
                unexpected = not isinstance(error, InputError)
                logger.warning("watch %s is blind: %s", watch.id, error, exc_info=unexpected)
        return found

    @cached_property
    def window(self) -> Window:
        """The block of the grid that holds every footprint."""
        rows, columns = zip(*(each.window for each in self.footprints.values()), strict=True)
        return _union(rows), _union(columns)

    @cached_property
    def panels(self) -> list[tuple[list[RuleKey], Panel]]:
        return self._panels(hindsight=False)

    @cached_property
    def hindsight_panels(self) -> list[tuple[list[RuleKey], Panel]]:
        return self._panels(hindsight=True)

    def _panels(self, *, hindsight: bool) -> list[tuple[list[RuleKey], Panel]]:
        alike: dict[Hashable, list[tuple[RuleKey, Rule, Footprint]]] = defaultdict(list)
        for watch in (each.watch for each in self.drawn if each.watch.id in self.footprints):
            covered = self.footprints[watch.id]
            for rule in map(Rule.in_hindsight, watch.rules) if hindsight else watch.rules:
                alike[panel_key(rule, covered)].append(((watch.id, rule.id), rule, covered))
        return [
            (list(keys), Panel(rules, footprints, self.window, self.domain.step_min))
            for keys, rules, footprints in (zip(*each, strict=True) for each in alike.values())
        ]

    def gauges(self, stations: tuple[Station, ...], blocked: frozenset[str]) -> WatchedGauges:
        if self._gauges is None or self._gauges[0] != (stations, blocked):
            self._gauges = (stations, blocked), self._find_gauges(stations, blocked)
        return self._gauges[1]

    def _find_gauges(self, stations: tuple[Station, ...], blocked: frozenset[str]) -> WatchedGauges:
        by_name = defaultdict(list)
        for number, station in enumerate(stations):
            by_name[station.name].append(number)
        usable = np.array([station.name not in blocked for station in stations], bool)
        nearby, chosen = gauges_at([each.shape for each in self.drawn], stations), {}
        for each, numbers in zip(self.drawn, nearby, strict=True):
            if (names := each.watch.gauges) is not None:
                numbers = np.array([n for name in set(names) for n in by_name[name]], int)
            if usable[numbers].any():
                chosen[each.watch.id] = np.sort(numbers[usable[numbers]])
        watched = np.unique(np.concatenate([np.empty(0, int), *chosen.values()]))
        return WatchedGauges(watched, {key: watched.searchsorted(n) for key, n in chosen.items()})


def _union(spans: Sequence[slice]) -> slice:
    return slice(min(each.start for each in spans), max(each.stop for each in spans))
