"""Feed and poll a real service as fast as it goes, and measure what it uses.

With no options: does cost grow faster than the work? With `--days 30`: do memory and storage level
off at Guizhou's size? All is in CPU seconds and bytes, which hold on a busy machine.
"""

import argparse
import contextlib
import json
import sys
import tempfile
import time
from collections import Counter
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import NamedTuple

import httpx
import psutil

from benchmarks.soak_feeds import GaugeFeed, RadarFeed, polls
from rainfront.config import domain_toml
from rainfront.domain import PRESETS, Domain, make_domain
from rainfront.grid import Grid
from rainfront.retention import RetentionSettings
from tests.servers import PostgresServer, RedisServer, Service

GUIZHOU_STATIONS = 1835
DAY_MIN = 1440
POLLERS = 4
MOST_JOBS_AHEAD = 12
# Until then the checks' look-back is still filling, and no nowcast is due to be scored.
WARM_UP_MIN = {GaugeFeed: 270, RadarFeed: 195}
# Cost per unit of work may be this much higher in the large case, for caches and noise.
LEEWAY = 1.25
# Once levelled off, only the frame archive and the scores grow.
MOST_LATE_GROWTH = 0.15
MOST_MEMORY_GROWTH = 1.1

Feeds = list[tuple[Domain, GaugeFeed | RadarFeed]]


class Usage(NamedTuple):
    cpu_s: float
    memory_mb: float
    stored_mb: float


def gauge_feeds(stations: int = GUIZHOU_STATIONS, count: int = 1) -> Feeds:
    """Domains side by side, so that they share no cached weights."""
    grid = PRESETS["guizhou"]["grid"]
    grids = [grid.model_copy(update={"x_first": grid.x_first - 7 * n}) for n in range(count)]
    domains = [make_domain(f"d{n}", grid=each, replay=True) for n, each in enumerate(grids)]
    return [(domain, GaugeFeed(domain, stations)) for domain in domains]


def radar_feeds(rows: int, columns: int) -> Feeds:
    corner = {"x_first": 3_400_000, "y_first": 4_100_000, "dx": 1000, "dy": -1000}
    grid = Grid(crs="EPSG:3035", **corner, rows=rows, columns=columns)
    domain = make_domain("d0", grid=grid, step_min=5, replay=True)
    return [(domain, RadarFeed(domain, tile=(320, 355)))]


class Case(NamedTuple):
    feeds: Callable[[], Feeds]
    against: str | None = None
    times_the_work: float = 1


CASES = {
    "guizhou": Case(gauge_feeds),
    "stations": Case(lambda: gauge_feeds(10 * GUIZHOU_STATIONS), "guizhou", 10),
    "domains": Case(lambda: gauge_feeds(count=10), "guizhou", 10),
    "radar": Case(lambda: radar_feeds(640, 710)),
    "composite": Case(lambda: radar_feeds(2200, 1900), "radar", 2200 * 1900 / (640 * 710)),
}


class Soak:
    def __init__(self, service: Service, feeds: Feeds, servers: list[int], data: Path) -> None:
        self._service, self._feeds, self._data = service, feeds, data
        self._roots = [*servers, *(each.pid for each in service.processes.values())]
        self._etags: dict[str, str] = {}
        self._minute = 0
        self._peak_mb = 0.0
        self.replies: Counter[str] = Counter()

    def run(self, minutes: int) -> Usage:
        """CPU time since the start, the most memory seen in these minutes, and storage after."""
        self._peak_mb = 0
        with ThreadPoolExecutor(POLLERS) as pollers:
            for _ in range(minutes):
                self._minute += 1
                asked = pollers.map(self._poll, self._polled_paths())
                self._send()
                self.replies.update(asked)
                if self._minute % 5 == 0:
                    self._catch_up(MOST_JOBS_AHEAD if self._minute > 15 else 0)
        self._catch_up(0)
        cpu_s = sum(sum(each.cpu_times()[:4]) for each in self._processes())
        return Usage(cpu_s, self._peak_mb, _folder_bytes(self._data) / 1e6)

    @property
    def failures(self) -> int:
        """Requests that failed."""
        return sum(n for reply, n in self.replies.items() if reply not in ("200", "202", "304"))

    def scored_cases(self) -> dict[str, int]:
        """By model, for the first domain."""
        rows = self._service.http.get("/v1/domains/d0/scores?quantity=hourly").json()["rows"]
        return {row["model"]: row["cases"] for row in rows}

    def _send(self) -> None:
        for domain, feed in self._feeds:
            for route, body in feed.uploads(self._minute):
                reply = self._ask("POST", f"/v1/domains/{domain.name}/{route}", content=body)
                self.replies[_outcome(reply)] += 1

    def _polled_paths(self) -> list[str]:
        return [
            f"/v1/domains/{domain.name}/{path}"
            for domain, _ in self._feeds
            for path in polls(domain, self._minute)
            if self._minute > 15  # by then there is a nowcast
        ]

    def _poll(self, path: str) -> str:
        held = {"If-None-Match": self._etags[path]} if path in self._etags else {}
        reply = self._ask("GET", path, headers=held)
        if isinstance(reply, httpx.Response) and path.endswith("latest") and reply.is_success:
            self._etags[path] = reply.headers["ETag"]
        return _outcome(reply)

    def _ask(self, method: str, path: str, **request: object) -> httpx.Response | httpx.HTTPError:
        try:
            reply = self._service.http.request(method, path, timeout=600, **request)
        except httpx.HTTPError as error:
            print(f"Minute {self._minute}: {method} {path}: {error!r}")
            return error
        if reply.is_error:
            print(f"Minute {self._minute}: {method} {path}: {reply.text}")
        return reply

    def _catch_up(self, most_jobs: int) -> None:
        """Asks ever less often, so that waiting costs the service little."""
        pause_s = 0.1
        while True:
            domains = self._service.http.get("/v1/domains", timeout=600).json()["domains"]
            done = all(sum(domain["jobs"].values()) <= most_jobs for domain in domains)
            if not done or self._minute % 30 == 0:
                self._peak_mb = max(self._peak_mb, sum(map(_memory_mb, self._processes())))
            if done:
                return
            time.sleep(pause_s := min(2 * pause_s, 3))

    def _processes(self) -> list[psutil.Process]:
        roots = list(map(psutil.Process, self._roots))
        return [*roots, *(child for root in roots for child in root.children(recursive=True))]


def _outcome(reply: httpx.Response | httpx.HTTPError) -> str:
    return str(reply.status_code) if isinstance(reply, httpx.Response) else type(reply).__name__


def _memory_mb(process: psutil.Process) -> float:
    with contextlib.suppress(psutil.NoSuchProcess):
        return process.memory_info().rss / 1e6
    return 0


def _folder_bytes(folder: Path) -> int:
    return sum(file.stat().st_size for file in folder.rglob("*") if file.is_file())


@contextmanager
def started(feeds: Feeds, production: bool) -> Iterator[Soak]:
    with ExitStack() as stack:
        folder = Path(stack.enter_context(tempfile.TemporaryDirectory()))
        config = folder / "domains.toml"
        config.write_text("\n".join(domain_toml(domain) for domain, _ in feeds))
        urls, servers, data = (), [], folder / "rainfront-data"
        if production:
            postgres, redis = map(stack.enter_context, (PostgresServer(), RedisServer()))
            urls = postgres.create_database(), redis.url
            servers = [each.process.pid for each in (postgres, redis)]
            data = postgres.folder / "data" / "base"
        yield Soak(stack.enter_context(Service(folder, config, *urls)), feeds, servers, data)


def levels_off(days: int, production: bool) -> bool:
    """Storage in the last week against the first, and memory against the second."""
    print("Day    CPU s   memory MB   stored MB   failed requests")
    with started(gauge_feeds(), production) as soak:
        used = [soak.run(0)]
        for day in range(1, days + 1):
            used.append(soak.run(DAY_MIN))
            cpu_s, (_, memory_mb, stored_mb) = used[-1].cpu_s - used[-2].cpu_s, used[-1]
            print(f"{day:3} {cpu_s:8.1f} {memory_mb:11.0f} {stored_mb:11.1f} {soak.failures:17}")
        print("Replies:", json.dumps(soak.replies), "Scored:", json.dumps(soak.scored_cases()))
    if days < RetentionSettings().score_detail_days + 8:
        print("That is too short to tell whether storage levels off.")
        return not soak.failures
    early_mb, late_mb = ((used[day].stored_mb - used[day - 6].stored_mb) / 6 for day in (7, days))
    second_mb, last_mb = (max(u.memory_mb for u in used[day - 6 : day + 1]) for day in (14, days))
    print(f"Storage grew by {early_mb:.1f} MB a day at first and by {late_mb:.1f} at the end.")
    print(f"Memory reached {second_mb:.0f} MB in the second week and {last_mb:.0f} in the last.")
    level = late_mb <= MOST_LATE_GROWTH * early_mb and last_mb <= MOST_MEMORY_GROWTH * second_mb
    return level and not soak.failures


def grows_with_the_work(names: list[str], minutes: int, production: bool) -> bool:
    print("Case         CPU s an hour   memory MB   stored MB an hour   failed requests")
    costs: dict[str, Usage] = {}
    reached = True
    for name in names:
        case = CASES[name]
        feeds = case.feeds()
        with started(feeds, production) as soak:
            warm, used = soak.run(WARM_UP_MIN[type(feeds[0][1])]), soak.run(minutes)
            scored = soak.scored_cases()
        cpu_s, _, stored_mb = ((b - a) * 60 / minutes for a, b in zip(warm, used, strict=True))
        costs[name] = Usage(cpu_s, used.memory_mb, stored_mb)
        print(
            f"{name:10} {cpu_s:15.1f} {used.memory_mb:11.0f} {stored_mb:19.2f} {soak.failures:17}"
        )
        print("  scored:", json.dumps(scored))
        reached &= not soak.failures
        if case.against in costs:
            ratios = [a / b for a, b in zip(costs[name], costs[case.against], strict=True)]
            listed = ", ".join(f"{ratio:.1f}" for ratio in ratios)
            print(f"  {listed} times {case.against}, for {case.times_the_work:.1f} times the work")
            reached &= max(ratios) <= LEEWAY * case.times_the_work
    return reached


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--days", type=int, help="soak Guizhou for so long")
    parser.add_argument("--cases", nargs="+", choices=CASES, default=list(CASES))
    parser.add_argument("--minutes", type=int, default=60, help="measured in each case")
    parser.add_argument("--production", action="store_true", help="on Postgres and Redis")
    options = parser.parse_args()
    sys.stdout.reconfigure(line_buffering=True)
    if options.days:
        return 0 if levels_off(options.days, options.production) else 1
    return 0 if grows_with_the_work(options.cases, options.minutes, options.production) else 1


if __name__ == "__main__":
    sys.exit(main())
