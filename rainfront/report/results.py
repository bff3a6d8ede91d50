"""What an evaluation found, and its tables."""

from collections import Counter
from collections.abc import Callable, Iterator
from dataclasses import asdict, dataclass, field
from itertools import combinations
from typing import Any, NamedTuple

from rainfront.arrays import Floats
from rainfront.domain import Domain
from rainfront.times import Time, format_time
from rainfront.verification import EtsMap, Filters, Mode, Tally, reliability_rows, score_rows
from rainfront.verification.intervals import DaySums, difference_rows
from rainfront.verification.mode import Match
from rainfront.verification.rows import Row
from rainfront.verification.tally import TruthName

TRUTHS: tuple[TruthName, ...] = ("grid", "gauges")


@dataclass(frozen=True)
class Scored:
    """One model's sums over some cases."""

    cases: int
    tally: Tally
    ets_map: EtsMap

    def __add__(self, other: "Scored") -> "Scored":
        return Scored(
            self.cases + other.cases, self.tally + other.tally, self.ets_map + other.ets_map
        )


class HourTotal(NamedTuple):
    """A forecast's first hour, as `known_total` gives it, and its objects."""

    total_mm: Floats
    known_fraction: Floats
    mode: Mode


class HeaviestCase(NamedTuple):
    """The case with the most observed rain in its first hour."""

    issue_time: Time
    observed_mm: Floats
    forecasts: dict[str, HourTotal]


@dataclass
class Evaluation:
    domain: Domain
    # By the name of the model that ran, baselines first.
    models: dict[str, Scored] = field(default_factory=dict)
    # For each model and baseline, their sums on each day from the cases in which both ran.
    days: dict[tuple[str, str, TruthName], list[tuple[int, DaySums, DaySums]]] = field(
        default_factory=dict
    )
    first_issue_time: Time = 0
    last_issue_time: Time = 0
    hourly_cases: int = 0  # those that a whole observed hour follows, somewhere on the grid
    heaviest: HeaviestCase | None = None
    fallbacks: Counter[str] = field(default_factory=Counter)

    @property
    def cases(self) -> int:
        return max(scored.cases for scored in self.models.values())

    def rows(self, rows_of: Callable[..., list[Row]], **options: Any) -> list[Row]:
        """The rows that a function such as `score_rows` gives for each model, grid first."""
        rows = [
            {"model": name, "cases": scored.cases} | row
            for name, scored in self.models.items()
            for row in rows_of(scored.tally, **options)
        ]
        return sorted(rows, key=lambda row: TRUTHS.index(row["truth"]))

    def summary_rows(self) -> list[Row]:
        """A row for each truth and model: hourly totals, or rates if the horizon is too short."""
        quantity = Filters(quantity="hourly" if self.domain.horizon_min >= 60 else "rate")
        return self.rows(score_rows, filters=quantity, group_by=())

    def reliability_rows(self) -> list[Row]:
        return self.rows(lambda tally: reliability_rows(tally) if tally.has_probabilities else [])

    def difference_rows(self) -> list[Row]:
        rows = []
        for truth in TRUTHS:
            for baseline, model in combinations(self.models, 2):
                if days := self.days.get((model, baseline, truth)):
                    cases, mine, theirs = zip(*days, strict=True)
                    pair = {"model": model, "baseline": baseline, "cases": sum(cases)}
                    pair |= {"days": len(days), "truth": truth}
                    rows += [pair | row for row in difference_rows(mine, theirs)]
        return rows

    def mode_rows(self) -> list[Row]:
        """Each object of the heaviest case, with its match if it has one."""
        if self.heaviest is None:
            return []
        issued = {"cases": 1, "issue_time": format_time(self.heaviest.issue_time)}
        return [
            {"model": name} | issued | row
            for name, hour in self.heaviest.forecasts.items()
            for row in _object_rows(hour.mode)
        ]


def shown(value: float | None, form: str = "z.3f") -> str:
    """A score as people read it; a dash where it is undefined."""
    return "-" if value is None else format(value, form)


def _object_rows(mode: Mode) -> Iterator[Row]:
    unmatched = dict.fromkeys(Match.__annotations__)
    for kind, rain, match in mode.objects():
        row = {"lead_min": mode.lead_min, "kind": kind} | rain.attributes()
        yield row | (asdict(match) if match else unmatched)
