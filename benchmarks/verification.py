"""What live verification costs: a scores query over a year, and the wait for the next nowcast."""

import statistics
import sys
import tempfile
import time
from functools import cache, partial
from pathlib import Path

import numpy as np
from sqlalchemy import insert

from benchmarks.composite import STEP_MIN, storm_scans
from benchmarks.serving import DOMAIN, serving, upload_until_served
from benchmarks.timing import best_times_s
from models.catalog import BASELINES
from models.run import make_forecast
from rainfront.domain import Domain, make_domain
from rainfront.frames import Frame, Frames, stack_frames
from rainfront.products.netcdf import scan_bytes
from rainfront.storage import scores, tables
from rainfront.storage.database import Database
from rainfront.storage.domains import register
from rainfront.synthetic import synthetic_scan
from rainfront.times import DAY_S, parse_time
from rainfront.verification import Tally, Truth, tally_forecast

NEW_YEAR = parse_time("2025-01-01T00:00Z")
QUERIES = {"every row": {}, "one row": {"lead": 60, "threshold": 1, "quantity": "hourly"}}
MOST_YEAR_OVER_DAY = 3
MOST_DELAY = 1.25


def storm_tally(domain: Domain) -> Tally:
    def frames(times: range) -> Frames:
        scans = (synthetic_scan(domain.grid, time, domain.step_s) for time in times)
        stacked = [Frame(scan.time, scan.rates_mm_h, "radar") for scan in scans]
        return stack_frames(domain.grid, domain.step_min, times, stacked)

    past = frames(domain.history_times(NEW_YEAR))
    truth = Truth(frames(domain.forecast_times(NEW_YEAR, domain.lead_steps)))
    return tally_forecast(
        make_forecast("optical-flow", past, domain.lead_steps), truth, domain.verify
    )


def store_a_year(url: str, domain: Domain) -> None:
    """The rows that the verify worker leaves after a year in which every case is one storm."""
    one = storm_tally(domain)

    @cache
    def packed(cases: int) -> bytes:
        return Tally({table: sums * cases for table, sums in one.tables.items()}).to_bytes()

    database = Database(url)
    database.migrate()
    domain_id = register(database, domain).id
    issued = np.arange(NEW_YEAR, NEW_YEAR + 365 * DAY_S, domain.step_s)
    with database.write() as connection:
        for span_s in scores.SPANS_S["tally"]:
            starts, counts = np.unique(issued - issued % span_s, return_counts=True)
            sums = [
                scores.Sum("tally", span_s, start, model, cases, packed(cases))
                for start, cases in zip(starts.tolist(), counts.tolist(), strict=True)
                for model in BASELINES
            ]
            rows = [{"domain_id": domain_id, **each._asdict()} for each in sums]
            connection.execute(insert(tables.scores), rows)
    database.engine.dispose()


def year_over_day(folder: Path) -> bool:
    domain = make_domain("default", preset="guizhou")
    store_a_year(url := f"sqlite:///{folder}/scores.sqlite", domain)
    # The cheapest day there is, and a year whose ends lie off the round clock.
    periods = {
        "a day": {"start": "2025-07-01T00:00Z", "end": "2025-07-01T23:59:59Z"},
        "a year": {"start": "2025-01-01T07:42Z", "end": "2025-12-31T17:18Z"},
    }
    ratios = []
    with serving(domain, url) as service:

        def ask(**query: object) -> None:
            service.http.get(f"{DOMAIN}/scores", params=query).raise_for_status()

        for title, query in QUERIES.items():
            asks = {name: partial(ask, **query, **period) for name, period in periods.items()}
            day_s, year_s = best_times_s(asks, rounds=20).values()
            ratios.append(year_s / day_s)
            print(
                f"Scores over HTTP, {title} for each model: a day {1000 * day_s:.1f} ms, a year "
                f"{1000 * year_s:.1f} ms, {ratios[-1]:.2f} times (target: {MOST_YEAR_OVER_DAY})"
            )
    return max(ratios) <= MOST_YEAR_OVER_DAY


def delay_of_nowcasts() -> bool:
    """Scans are sent back to back, so once verification has begun, it never rests."""
    scans = storm_scans()
    grid, files = scans[0].grid, [(scan.time, scan_bytes(scan)) for scan in scans]
    settings = {"replay": True, "model": "optical-flow", "settle_min": 0, "grace_min": 0}
    domain = make_domain("default", grid=grid, step_min=STEP_MIN, **settings)
    waits_s: dict[bool, list[float]] = {False: [], True: []}
    with serving(domain) as service:
        for number, (issue_time, body) in enumerate(files):
            verifying = service.http.get(DOMAIN).json()["jobs"]["verify"] > 0
            start = time.perf_counter()
            upload_until_served(service, issue_time, body)
            if number >= domain.history_steps:
                waits_s[verifying].append(time.perf_counter() - start)
    idle_s, busy_s = map(statistics.median, waits_s.values())
    print(
        f"Upload to served nowcast on {grid.rows} x {grid.columns}, median: {1000 * idle_s:.0f} ms "
        f"alone, {1000 * busy_s:.0f} ms during verification (target: {MOST_DELAY} times)"
    )
    return busy_s <= MOST_DELAY * idle_s


def main() -> int:
    with tempfile.TemporaryDirectory() as folder:
        return 0 if all([year_over_day(Path(folder)), delay_of_nowcasts()]) else 1


if __name__ == "__main__":
    sys.exit(main())
