"""Requests a second of `rainfront serve`, beside a bare FastAPI route on the same HTTP server.

It needs `wrk`. With --production, the service runs on Postgres and Redis.
"""

import argparse
import json
import re
import subprocess
import sys
import tempfile
from pathlib import Path
from typing import NamedTuple

import numpy as np
from fastapi import FastAPI

from benchmarks.serving import LATEST, serving, upload_until_served
from rainfront.domain import PRESETS, make_domain
from rainfront.flow.smoothing import resize
from rainfront.grid import Grid
from rainfront.observations import Scan
from rainfront.products.netcdf import scan_bytes
from rainfront.times import parse_time
from tests.servers import Processes, Service
from tests.support import ROOT

TILE = f"{LATEST}/tiles/60/5/25/13.png"
CRS = "+proj=laea +lat_0=27 +lon_0=107 +datum=WGS84"
GRIDS = {
    "41x53": PRESETS["guizhou"]["grid"],
    "2200x1900": Grid(
        crs=CRS, x_first=-95e4, y_first=11e5, dx=1e3, dy=-1e3, columns=1900, rows=2200
    ),
}
TARGETS = {"point": 0.5, "304": 0.7, "tile": 0.7}
POINTS, MOST_SINGLES = 1000, 20
CONNECTIONS, ROUNDS = 32, 3

bare = FastAPI()


@bare.get("/")
async def hello() -> dict[str, str]:
    return {"hello": "world"}


Request = tuple[str, str, dict[str, str], str]  # method, path, headers and body


class Load(NamedTuple):
    url: str
    requests: list[Request]
    connections: int = CONNECTIONS


def requests_per_s(load: Load, folder: Path) -> float:
    """wrk sends the requests in turn, for a second."""

    def lua(method: str, path: str, headers: dict[str, str], body: str) -> str:
        fields = ",".join(f"[{name!r}]={value!r}" for name, value in headers.items())
        return f"wrk.format({method!r},{path!r},{{{fields}}},{repr(body) if body else 'nil'})"

    script = folder / "requests.lua"
    script.write_text(
        f"function init() all = {{{','.join(lua(*each) for each in load.requests)}}} n = 0 end\n"
        "function request() n = n % #all + 1 return all[n] end\n"
    )
    command = ["wrk", "-t1", f"-c{load.connections}", "-d1s", "-s", str(script), load.url]
    report = subprocess.run(command, capture_output=True, text=True, check=True).stdout
    assert "Non-2xx" not in report, report
    return float(re.findall(r"Requests/sec:\s*(\S+)", report)[0])


def send_rain(service: Service, grid: Grid) -> None:
    """Rain in every chunk, so that none is served from a single cell."""
    showers = np.random.default_rng(0).gamma(0.5, 6, (grid.rows // 8, grid.columns // 8))
    rates_mm_h = resize(showers.astype(np.float32), grid.shape)
    scan = Scan(grid, parse_time("2026-06-06T12:00Z"), 300, rates_mm_h)
    upload_until_served(service, scan.time, scan_bytes(scan))


def loads_on(service: Service, grid: Grid) -> dict[str, Load]:
    """Each is sent once, which is what fills the caches."""
    lon, lat = grid.lon_lat(*(np.random.default_rng(1).random((2, 10_000)).T * grid.shape - 0.5).T)
    places = [
        {"lat": round(y, 6), "lon": round(x, 6)}
        for x, y in zip(lon.tolist(), lat.tolist(), strict=True)
    ]
    service.http.post(f"{LATEST}/points", json={"points": places}).raise_for_status()
    service.http.get(TILE).raise_for_status()
    held = {"If-None-Match": service.http.get(LATEST).headers["ETag"]}
    points: list[Request] = [
        ("GET", f"{LATEST}/point?lat={p['lat']}&lon={p['lon']}", {}, "") for p in places
    ]
    many = [
        ("POST", f"{LATEST}/points", {"Content-Type": "application/json"}, body)
        for n in range(0, len(places), POINTS)
        for body in [json.dumps({"points": places[n : n + POINTS]})]
    ]
    return {
        "point": Load(service.url, points),
        "304": Load(service.url, [("GET", LATEST, held, "")]),
        "tile": Load(service.url, [("GET", TILE, {}, "")]),
        "one point, one at a time": Load(service.url, points, 1),
        "many points, one at a time": Load(service.url, many, 1),
    }


def measure(grid: Grid, bare_url: str, production: bool) -> bool:
    domain = make_domain(
        "default", grid=grid, step_min=5, replay=True, model="optical-flow", stale_after_min=60
    )
    with serving(domain, production=production) as service:
        send_rain(service, grid)
        loads = {"bare": Load(bare_url, [("GET", "/", {}, "")]), **loads_on(service, grid)}
        folder = service.folder
        rounds = [[requests_per_s(load, folder) for load in loads.values()] for _ in range(ROUNDS)]
    return report(grid, dict(zip(loads, np.max(rounds, axis=0), strict=True)))


def report(grid: Grid, per_s: dict[str, float]) -> bool:
    print(f"{grid.rows} x {grid.columns}, the best of {ROUNDS} turns")
    shares = {name: per_s[name] / per_s["bare"] for name in TARGETS}
    for name, rate in per_s.items():
        share = f"  {shares[name]:.0%} (target: {TARGETS[name]:.0%})" if name in shares else ""
        print(f"  {name:28} {rate:8.0f} requests/s{share}")
    singles = per_s["one point, one at a time"] / per_s["many points, one at a time"]
    print(f"  {POINTS:,} points take as long as {singles:.1f} (target: {MOST_SINGLES})")
    return singles <= MOST_SINGLES and all(shares[name] >= TARGETS[name] for name in TARGETS)


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--grid", action="append", choices=GRIDS)
    parser.add_argument("--production", action="store_true")
    options = parser.parse_args()
    uvicorn = (sys.executable, "-m", "uvicorn", "benchmarks.api:bare", "--app-dir", ROOT)
    with tempfile.TemporaryDirectory() as folder, Processes(folder, command=uvicorn) as peer:
        peer.launch("bare", "--port", peer.port, "--log-level", "warning")
        peer.wait_for_reply("/", bool)
        reached = [measure(GRIDS[n], peer.url, options.production) for n in options.grid or GRIDS]
    return 0 if all(reached) else 1


if __name__ == "__main__":
    sys.exit(main())
