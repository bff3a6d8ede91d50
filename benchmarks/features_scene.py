"""The made-up rain that features are timed on: as files, as a forecast and in a running service."""

import io
import itertools
import shlex
import subprocess
import time
from collections.abc import Iterator
from contextlib import ExitStack, chdir, redirect_stderr, redirect_stdout
from functools import cached_property
from pathlib import Path
from typing import Any
from unittest.mock import patch

import httpx
import numpy as np
import shapely
from shapely.geometry import mapping

from app.cli.main import main
from benchmarks.soak_feeds import START, GaugeFeed, RadarFeed
from models.run import make_forecast
from rainfront.archive.frames import ArchiveFrames
from rainfront.archive.stream import open_archive
from rainfront.config import domain_toml
from rainfront.domain import make_domain
from rainfront.frames import Forecast
from rainfront.grid import Grid
from rainfront.times import MINUTE_S, format_time
from tests.servers import Processes, Service, clean_environment
from tests.support import COMMAND

RADAR, GAUGES = "/v1/domains/radar", "/v1/domains/gauges"
STEP_MIN = 5
GAUGE_MINUTES = 60
SCANS = 27  # enough for the first nowcasts to be scored
RULES = [{"window_min": 60, "thresholds_mm": {"moderate": 2, "severe": 10}, "probability": 0.4}]

_TRAINING_SCANS = 80
_STORMS_REPEAT_CELLS = 200, 220


class Scene:
    """`scale` multiplies the gauges, points and watches. Each part is made when first needed."""

    def __init__(self, folder: Path, shape: tuple[int, int], scale: int) -> None:
        self.folder, self.scale = folder, scale
        corner = {"x_first": 4e6, "y_first": 3e6, "dx": 1000, "dy": -1000}
        self.grid = Grid(crs="EPSG:3035", **corner, rows=shape[0], columns=shape[1])
        prompt = {"replay": True, "settle_min": 0, "grace_min": 0, "stale_after_min": 1440}
        radar = make_domain("radar", grid=self.grid, step_min=STEP_MIN, **prompt)
        gauges = make_domain("gauges", preset="guizhou", replay=True)
        domains = radar, gauges, radar.model_copy(update={"name": "replayed"})
        (folder / "domains.toml").write_text("\n".join(map(domain_toml, domains)))
        self.scans = _bodies(RadarFeed(radar, _STORMS_REPEAT_CELLS), STEP_MIN)
        self.minutes = _bodies(GaugeFeed(gauges, 1835 * scale), 1)
        self._write_files()
        self._numbers = itertools.count()
        self.running = ExitStack()
        self.call("--help")  # so that this process collects garbage as the command does

    def _write_files(self) -> None:
        self._write_scans("radar", SCANS)
        tables = [next(self.minutes).partition(b"\n") for _ in range(GAUGE_MINUTES)]
        header = tables[0][0] + b"\n"
        (self.folder / "gauges.csv").write_bytes(header + b"".join(rows for *_, rows in tables))

    def _write_scans(self, name: str, count: int) -> str:
        (self.folder / name).mkdir()
        for number in range(count):
            (self.folder / name / f"{number:02}.nc").write_bytes(next(self.scans))
        return name

    @cached_property
    def training(self) -> str:
        return self._write_scans("training", _TRAINING_SCANS)

    def __getitem__(self, name: str) -> object:
        """What `{name}` stands for in a command or a path."""
        return getattr(self, name)

    @property
    def new(self) -> str:
        """A name that has not been used."""
        return f"new{next(self._numbers)}"

    def call(self, command: str) -> None:
        """A command's function in this process, which has its imports and caches."""
        words, said = ["rainfront", *shlex.split(command.format_map(self))], io.StringIO()
        with chdir(self.folder), redirect_stdout(said), redirect_stderr(said):
            try:
                with patch("sys.argv", words):
                    main()
            except SystemExit as ended:
                assert not ended.code, said.getvalue()

    def run(self, command: str) -> None:
        words = [COMMAND, *shlex.split(command.format_map(self))]
        ended = subprocess.run(words, cwd=self.folder, env=clean_environment(), capture_output=True)
        assert not ended.returncode, ended.stderr.decode()

    def launch(self, *arguments: object) -> Processes:
        """A further service, which runs until `running` is closed."""
        (folder := self.folder / self.new).mkdir()
        started = self.running.enter_context(Processes(folder))
        started.launch("api", *arguments, "--port", started.port)
        return started

    @cached_property
    def service(self) -> Service:
        """It has had the files and the watches, and is idle."""
        service = self.running.enter_context(Service(self.folder, self.folder / "domains.toml"))
        send = service.http.post
        send(f"{RADAR}/watches", json=self.watches).raise_for_status()
        send(f"{GAUGES}/observations", content=self.read("gauges.csv")).raise_for_status()
        for number in range(SCANS):
            send(f"{RADAR}/radar", content=self.read(f"radar/{number:02}.nc")).raise_for_status()
        wait_until_idle(service)
        return service

    @cached_property
    def data(self) -> Path:
        """What the service has stored, after it has stopped."""
        folder = self.service.folder / "rainfront-data"
        self.running.close()
        return folder

    @cached_property
    def backup(self) -> str:
        self.call("backup backup.zip --data-dir {data}")
        return "backup.zip"

    def read(self, name: str) -> bytes:
        return (self.folder / name).read_bytes()

    def ask(self, method: str, path: str, **request: Any) -> httpx.Response:
        return self.service.http.request(method, path, **request).raise_for_status()

    def work(self, path: str, **request: Any) -> dict[str, Any]:
        """Start a job and wait for all that follows from it. Gives its result."""
        job_path = self.ask("POST", path, **request).headers["Location"]
        wait_until_idle(self.service)
        job = self.ask("GET", job_path).json()
        assert job["state"] == "succeeded", job
        return job["result"]

    @cached_property
    def forecast(self) -> Forecast:
        with open_archive(sorted(self.folder.glob("radar/*")), print) as archive:
            domain = make_domain("radar", grid=self.grid, step_min=STEP_MIN)
            past = ArchiveFrames(archive, domain).past(int(archive.times[-1]))
        return make_forecast(domain.model, past, domain.lead_steps)

    @cached_property
    def places(self) -> list[dict[str, float]]:
        cells = np.random.default_rng(0).uniform(0.1, 0.9, (1000 * self.scale, 2)) * self.grid.shape
        positions = np.column_stack(self.grid.lon_lat(*cells.T)).round(5).tolist()
        return [{"lon": lon, "lat": lat} for lon, lat in positions]

    @cached_property
    def area(self) -> shapely.Polygon:
        """A fifth of the grid."""
        angles = np.linspace(0, 2 * np.pi, 200, endpoint=False)
        ring = (2 + np.column_stack([np.sin(angles), np.cos(angles)])) / 4 * self.grid.shape
        return shapely.Polygon(np.column_stack(self.grid.lon_lat(*ring.T)).round(5))

    @cached_property
    def watches(self) -> dict[str, Any]:
        """Catchments of about 100 square km."""
        shapes = (shapely.Point(p["lon"], p["lat"]).buffer(0.06) for p in self.places[::10])
        features = [
            {"type": "Feature", "id": n, "geometry": mapping(shape), "properties": {"rules": RULES}}
            for n, shape in enumerate(shapes)
        ]
        return {"type": "FeatureCollection", "features": features}


def scan_time(number: int) -> str:
    return format_time(START + (number + 1) * STEP_MIN * MINUTE_S)


def _bodies(feed: GaugeFeed | RadarFeed, every_min: int) -> Iterator[bytes]:
    for minute in itertools.count(every_min, every_min):
        yield next(feed.uploads(minute))[1]


def wait_until_idle(service: Service) -> None:
    """Asks ever less often, so that the asking costs little beside the work."""

    def is_busy() -> bool:
        domains = service.http.get("/v1/domains").raise_for_status().json()["domains"]
        return any(any(domain["jobs"].values()) for domain in domains)

    began = time.monotonic()
    while is_busy():
        time.sleep(0.02 + 0.05 * (time.monotonic() - began))
