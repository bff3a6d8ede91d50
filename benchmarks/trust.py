"""How the rule that switches models behaves on simulated rain, and what asking about it costs."""

import statistics
import sys
import tempfile
from pathlib import Path

from benchmarks.timing import best_times_s
from models.catalog import BASELINES
from rainfront.domain import make_domain
from rainfront.storage import trials
from rainfront.storage.database import Database
from rainfront.storage.domains import register
from rainfront.trust.evidence import BLOCK_S, Block, Trial
from rainfront.trust.rule import MEMORY_S
from tests.contests import CELLS, contest_of, counts, switches, weather
from workers.trust.lineup import line_up
from workers.trust.overview import overview

RUNS = 100
EVENTS = 100
INCUMBENT_POD = 0.4
MOST_FLAPPING_RUNS = 2
MOST_OVERVIEW_S = 0.25


def simulate(challenger_pod: float) -> list[list[tuple[int, str]]]:
    skill = {"a": INCUMBENT_POD, "b": challenger_pod}
    exact = contest_of(list(weather(0, [skill] * EVENTS, luck=0))).standing("b")
    runs = [switches(weather(seed, [skill] * EVENTS)) for seed in range(RUNS)]
    waits = [made[0][0] for made in runs if made]
    print(
        f"Mean ETS {exact.mean_ets / exact.reference_mean_ets - 1:+.0%}: of {RUNS} runs of "
        f"{EVENTS} events {len(waits)} switched and {sum(len(m) > 1 for m in runs)} switched back"
        + (f"; the median wait was {statistics.median(waits):g} events" if waits else "")
    )
    return runs


def rule_holds() -> bool:
    worse, equal, _, better, _ = map(simulate, (0.36, 0.4, 0.44, 0.48, 0.6))
    flapping = sum(len(made) > 1 for made in equal)
    return flapping <= MOST_FLAPPING_RUNS and all(better) and sum(map(bool, worse)) <= RUNS / 20


def overview_is_quick(folder: Path) -> bool:
    """With rain in every block of the whole memory, and the default thresholds and leads."""
    database = Database(f"sqlite:///{folder}/trust.sqlite")
    database.migrate()
    stored = register(database, make_domain("default", preset="guizhou"))
    rows = (5 * counts(0.1, INCUMBENT_POD))[: 2 * len(stored.domain.verify.hourly_thresholds_mm)]
    with database.write() as connection:
        keys = {"network", *BASELINES, *(each.key for each in line_up(connection, stored, "radar"))}
        trial = Trial("hours", 30, CELLS, CELLS // 10, dict.fromkeys(keys, rows), {})
        for start in range(0, MEMORY_S, BLOCK_S):
            trials.save(connection, stored.id, Block(start, [trial]))
    with database.read() as connection:
        (took_s,) = best_times_s({"": lambda: overview(connection, stored)}, rounds=5).values()
    database.engine.dispose()
    print(f"Standings from a full memory: {1000 * took_s:.0f} ms (target: {MOST_OVERVIEW_S} s)")
    return took_s <= MOST_OVERVIEW_S


def main() -> int:
    with tempfile.TemporaryDirectory() as folder:
        return 0 if all([overview_is_quick(Path(folder)), rule_holds()]) else 1


if __name__ == "__main__":
    sys.exit(main())
