"""The whole service in the test's own thread: jobs run when asked, on a wall clock that it sets."""

import numpy as np
import xarray as xr
from fastapi.testclient import TestClient
from netCDF4 import Dataset
from xarray.backends import StoreBackendEntrypoint

from app.api.application import create_app
from app.settings import Settings
from rainfront.domain import make_domain
from rainfront.grid import Grid
from rainfront.observations import Scan
from rainfront.products.netcdf import scan_bytes
from rainfront.storage import jobs
from rainfront.times import format_time, parse_time
from workers import dispatch, runner
from workers.backend import open_backend
from workers.watches.blindness import check_blindness
from workers.watches.editing import load_watch_files

NOON = parse_time("2026-06-06T12:00Z")
GRID = Grid(x_first=106, y_first=26, dx=0.05, dy=0.05, columns=30, rows=20)
PLACES = {"a": (26.2, 106.2), "b": (26.3, 106.4), "c": (26.5, 106.3), "d": (26.7, 107.2)}
D = "/v1/domains/test"


def at(minute):
    return format_time(NOON + 60 * minute)


def rows(minutes, stations=PLACES, rain_mm=0.1, **more):
    """`rain_mm` may be a function of station and minute."""
    return [
        {
            "station": name,
            "time": at(minute),
            "lat": PLACES[name][0],
            "lon": PLACES[name][1],
            "rain_mm": rain_mm(name, minute) if callable(rain_mm) else rain_mm,
            **more,
        }
        for minute in minutes
        for name in stations
    ]


def radar_file(minute, rates_mm_h=1.0, grid=GRID, period_min=6):
    field = np.broadcast_to(np.float32(rates_mm_h), grid.shape)
    return scan_bytes(Scan(grid, NOON + 60 * minute, 60 * period_min, field))


def open_netcdf(reply):
    assert reply.status_code == 200, reply.text
    # Closed here: the collector might otherwise close it while another thread is in the library.
    with Dataset("-", memory=reply.content) as file:
        store = xr.backends.NetCDF4DataStore(file)
        return xr.open_dataset(store, engine=StoreBackendEntrypoint).load()


class InlineChild:
    def __init__(self, *_, **__):
        pass

    def call(self, function, *arguments, timeout_s):
        return function(*arguments)

    def close(self):
        pass


class Harness:
    def __init__(self, wall, database_url, settings=None, **domain):
        self.wall = wall
        self.domain = make_domain("test", **{"grid": GRID, "replay": True, **domain})
        self.backend = open_backend({"test": self.domain}, database_url, None)
        load_watch_files(self.backend)
        self.stored = self.backend.domains["test"]
        self.workers = {kind: runner.Worker(self.backend, kind) for kind in jobs.KINDS}
        app = create_app(self.backend, Settings(**settings or {}))
        self.http = TestClient(app, base_url="http://localhost:8000")

    def work(self, kinds=jobs.KINDS):
        dispatch.check_timers(self.backend)
        check_blindness(self.backend)
        while ready := [(kind, job_id) for kind in kinds for job_id in self.startable(kind)]:
            for kind, job_id in ready:
                self.workers[kind].run_job(job_id)

    def startable(self, kind):
        with self.backend.database.read() as connection:
            return jobs.startable(
                connection, self.stored.id, kind, 100, live=not self.domain.replay
            )

    def wait(self, minutes):
        self.wall.time += 60 * minutes
        self.work()

    def post(self, route, *, work=True, **body):
        """The job, after it has run."""
        reply = self.http.post(f"{D}/{route}", **body)
        assert reply.status_code == 202, reply.text
        if work:
            self.work()
        return self.get(reply.headers["Location"])

    def send(self, rows, **options):
        return self.post("observations", json=rows, **options)

    def send_radar(self, *arguments, **options):
        return self.post("radar", content=radar_file(*arguments, **options))

    def get(self, path, **params):
        reply = self.http.get(
            path if path.startswith("/") else f"{D}/{path}", params=params or None
        )
        assert reply.status_code == 200, reply.text
        return reply.json()

    def frames(self):
        """By minute after noon, oldest first."""
        found = self.get("frames", limit=1000)["frames"][::-1]
        return {(parse_time(frame["time"]) - NOON) // 60: frame for frame in found}

    def frame_rates(self, minute):
        reply = self.http.get(f"{D}/frames/{at(minute)}/grid.nc")
        return open_netcdf(reply).precipitation_rate[0]

    def issued(self, **filters):
        found = self.get("nowcasts", limit=1000, **filters)["nowcasts"][::-1]
        return [(parse_time(nowcast["issue_time"]) - NOON) // 60 for nowcast in found]
