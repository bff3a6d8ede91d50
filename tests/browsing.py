"""A service with a storm in it, and a browser's view of its dashboard."""

import contextlib
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import urlencode

import httpx
import numpy as np
import pytest

from app.client import Feed
from rainfront.domain import make_domain
from rainfront.grid import Grid
from rainfront.observations import Readings, Scan, Station
from rainfront.storage.domains import register
from rainfront.times import parse_time
from tests.harness import Harness, InlineChild
from tests.keyed import bearer
from tests.servers import wait_for
from workers import runner

KEY = "a-key-for-the-browser-tests"
GRID = Grid(x_first=4, y_first=51.5, dx=0.04, dy=0.025, columns=60, rows=48)
PACIFIC = GRID.model_copy(update={"x_first": 179.0})
NOON = parse_time("2024-06-01T12:00Z")
STEP_S = 600
HOSTILE_NAMES = ("<script>", "=1+1", "a&b", "<img src=x onerror=alert(1)>")

# The storm moves a column east in each step. Radar sees nothing in the northern rows.
STORM_ROW, STORM_COLUMN, STORM_MM_H, BLIND_FROM_ROW = 20, 24, 30, 40
DOMAINS = {
    "storm": {"settle_min": 0},
    "gauged": {},
    "hourly": {"model": "persistence"},
    "crowded": {},
    "growing": {},
    "dead": {"stale_after_min": 0.01},
    "resumed": {},
    "empty": {},
    "pacific": {"grid": PACIFIC},
}


def place(row, column):
    lon, lat = GRID.lon_lat(row, column)
    return round(float(lat), 4), round(float(lon), 4)


def storm_scan(step, grid=GRID):
    rows, columns = np.indices(GRID.shape)
    distance = np.hypot(rows - STORM_ROW, columns - STORM_COLUMN - step)
    rates_mm_h = np.where(distance < 9, STORM_MM_H * np.exp(-((distance / 5) ** 2)), 0)
    rates_mm_h[BLIND_FROM_ROW:] = np.nan
    return Scan(grid, NOON + step * STEP_S, STEP_S, rates_mm_h.astype(np.float32))


def hostile_readings():
    """Ten minutes of light rain, which the first gauge ends with a spike."""
    stations = tuple(Station(name, *place(8, 10 + 12 * n)) for n, name in enumerate(HOSTILE_NAMES))
    numbers, minutes = np.indices((len(stations), 10)).reshape(2, -1)
    amounts_mm = np.where((numbers == 0) & (minutes == 0), 20, 0.1)
    return Readings(stations, numbers, NOON - 60 * minutes, amounts_mm, np.ones_like(minutes))


def hourly_readings():
    """Two dry gauges, of which the second has yet to report the last hour."""
    stations = Station("dry", *place(8, 10)), Station("due", *place(8, 40))
    ends = np.array([NOON, NOON - 3600])
    return Readings(stations, np.arange(2), ends, np.zeros(2), np.full(2, 60))


def watch(watch_id, name, row, column, **thresholds_mm):
    rule = {"window_min": 10, "rain": "observed", "thresholds_mm": thresholds_mm}
    return {
        "type": "Feature",
        "id": watch_id,
        "geometry": {"type": "Point", "coordinates": place(row, column)[::-1]},
        "properties": {"name": name, "rules": [rule]},
    }


class StormService:
    """A `Harness` with a key, the `DOMAINS` and the real clock."""

    def __init__(self, folder):
        with pytest.MonkeyPatch.context() as patch:
            patch.setattr(runner, "start_child", InlineChild)
            self.harness = Harness(None, f"sqlite:///{folder}/storm.sqlite", {"api_key": KEY})
        self.http, backend = self.harness.http, self.harness.backend
        self.http.headers.update(bearer(KEY))
        common = {
            "model": "optical-flow",
            "grid": GRID,
            "step_min": 10,
            "horizon_min": 60,
            "stale_after_min": 600,
        }
        backend.domains.clear()
        for name, own in DOMAINS.items():
            domain = make_domain(name, replay=True, **common | own)
            backend.domains[name] = register(backend.database, domain)

    def feed(self, domain, *observations, watches=()):
        """All jobs that follow are done by the time it returns."""
        feed = Feed(str(self.http.base_url), domain, KEY)
        feed._http = self.http
        if watches:
            feed.add_watches({"type": "FeatureCollection", "features": watches})
        for observed in observations:
            feed.send(observed)
            self.work(domain)
        assert not feed.finish().failures

    def work(self, domain):
        self.harness.stored = self.harness.backend.domains[domain]

        def is_done():
            self.harness.work()
            return not self.get(domain)["jobs"]["inference"]  # a revision is held back a moment

        wait_for(is_done, pause_s=0.2)

    def get(self, path, **params):
        return self.harness.get(f"/v1/domains/{path}", **params)


@contextlib.contextmanager
def behind_prefix(url, prefix):
    """The URL of a reverse proxy that serves `url` under `prefix`, and nothing beside it."""

    class Proxy(BaseHTTPRequestHandler):
        def do_GET(self):
            if not self.path.startswith(f"{prefix}/"):
                return self.send_error(404)
            path = self.path.removeprefix(prefix)
            reply = upstream.get(path, headers={**self.headers, "Accept-Encoding": "identity"})
            with contextlib.suppress(ConnectionError):
                self.send_response_only(reply.status_code)
                for header in reply.headers.items():
                    self.send_header(*header)
                self.end_headers()
                self.wfile.write(reply.content)
            return None

    class Server(ThreadingHTTPServer):
        request_queue_size = 64

    upstream = httpx.Client(base_url=url, trust_env=False, timeout=60)
    with Server(("127.0.0.1", 0), Proxy) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        yield f"http://127.0.0.1:{server.server_port}{prefix}"
        server.shutdown()


class Dashboard:
    """A tab that notes every request, and every error of a script or of the security policy."""

    def __init__(self, page, url):
        self.page, self.url = page, url
        self.requests, self.errors = [], []
        page.on("request", lambda request: self.requests.append(request.url))
        page.on("pageerror", lambda error: self.errors.append(error.stack))
        page.on("dialog", lambda dialog: self.errors.append(dialog.message) or dialog.dismiss())
        page.on("console", lambda m: "Security Policy" in m.text and self.errors.append(m.text))

    def open(self, domain="storm", key=KEY, **view):
        self.page.goto(f"{self.url}/#{urlencode({'domain': domain, 'playing': 'false', **view})}")
        self.enter_key(key)
        return self.page

    def enter_key(self, key):
        self.page.get_by_label("API key").fill(key)
        self.page.get_by_role("button", name="Open").click()

    def centre_of_map(self, pane=0):
        box = self.page.locator(".surface").nth(pane).bounding_box()
        return box["x"] + box["width"] / 2, box["y"] + box["height"] / 2

    def poll_now(self):
        self.page.evaluate("dispatchEvent(new Event('online'))")

    def rain_at_centre(self, pane=0):
        return self.colours_at_centre("rain", pane)

    def colours_at_centre(self, layer, pane=0):
        """As #rrggbbaa, in a row of eight pixels at the map's centre."""
        canvas = self.page.locator(f".leaflet-{layer}-pane canvas").nth(pane)
        return set(canvas.evaluate(_READ_PIXELS, list(self.centre_of_map(pane))))


_READ_PIXELS = """(canvas, [x, y]) => {
    const box = canvas.getBoundingClientRect(), scale = canvas.width / box.width;
    const corner = [(x - box.left) * scale - 4, (y - box.top) * scale];
    const { data } = canvas.getContext("2d").getImageData(...corner, 8, 1);
    return data.reduce((hex, byte) => hex + byte.toString(16).padStart(2, "0"), "")
        .match(/.{8}/g).map((pixel) => `#${pixel}`);
}"""
