"""1,000 watches on a 640 x 710 composite, beside the optical-flow nowcast that they follow.

Both are whole jobs, from the database to the database, on real rain with three days of history.
"""

import sys
import tempfile
import time
from dataclasses import asdict

import numpy as np
import shapely
from shapely.geometry import mapping

from benchmarks.composite import STEP_MIN, storm_frames
from benchmarks.timing import report_speedup
from rainfront.domain import make_domain
from rainfront.frames import Frame
from rainfront.grid import Grid
from rainfront.storage import alerts, frames, jobs
from rainfront.storage.nowcasts import Order
from rainfront.times import DAY_S, Time
from rainfront.watches.definitions import read_watches
from tests.harness import InlineChild
from workers.backend import Backend, open_backend
from workers.runner import Worker
from workers.watches.editing import save_watches
from workers.watches.ordering import order_evaluations

WATCHES = 1000
ROUNDS = 12
FIRST_TIME = 1_780_000_200
# A warning service's usual set: flash floods, cloudbursts and soaked ground.
RULES = [
    {"window_min": 60, "thresholds_mm": {"moderate": 10, "severe": 30}, "probability": 0.4},
    {"window_min": 30, "thresholds_mm": {"severe": 15}, "statistic": "max"},
    {"window_min": 72 * 60, "thresholds_mm": {"moderate": 150}},
]


def catchments(grid: Grid, covered: np.ndarray) -> list[dict[str, object]]:
    """Ragged areas of about 250 square km, with 200 vertices each, where the radars see."""
    random, features = np.random.default_rng(0), []
    rows, columns = np.nonzero(covered[15:-15, 15:-15])
    angles = np.linspace(0, 2 * np.pi, 200, endpoint=False)
    for number, cell in enumerate(random.choice(len(rows), WATCHES, replace=False)):
        radii = random.uniform(7, 11, len(angles))
        ring = grid.lon_lat(
            rows[cell] + 15 + radii * np.sin(angles), columns[cell] + 15 + radii * np.cos(angles)
        )
        geometry = mapping(shapely.Polygon(np.column_stack(ring)))
        features.append({"id": number, "geometry": geometry, "properties": {"rules": RULES}})
    return features


def add_frames(backend: Backend, fields: np.ndarray, times: range) -> None:
    """The storm goes round and round."""
    stored = backend.domains["swiss"]
    with backend.database.write() as connection:
        for each in times:
            field = fields[each // stored.domain.step_s % len(fields)]
            frames.add(connection, stored.id, Frame(each, field, "radar"), each)


def timed_jobs(backend: Backend, worker: Worker, issue_time: Time) -> list[float]:
    """The seconds of a nowcast's job and of its evaluation's."""
    stored, times_s = backend.domains["swiss"], []
    with backend.database.write() as connection:
        inputs = frames.refs_at(connection, stored.id, stored.domain.history_times(issue_time))
        order = Order(issue_time, "optical-flow", "served", stored.domain.lead_steps, inputs)
        nowcast_job = jobs.add(connection, stored.id, "inference", asdict(order))
        order_evaluations(connection, stored, [nowcast_job], None, settled=False)
    for job_id in (nowcast_job, nowcast_job + 1):
        start = time.perf_counter()
        worker.run_job(job_id)
        times_s.append(time.perf_counter() - start)
        with backend.database.read() as connection:
            done = jobs.get(connection, job_id)
            assert done and done.state == "succeeded", done
    return times_s


def main() -> int:
    storm = storm_frames()
    grid, fields = storm.grid, storm.rates_mm_h
    domain = make_domain("swiss", grid=grid, step_min=STEP_MIN, replay=True)
    with tempfile.TemporaryDirectory() as folder:
        backend = open_backend({"swiss": domain}, f"sqlite:///{folder}/db", None)
        features = catchments(grid, np.isfinite(fields).all(axis=0))
        save_watches(
            backend, backend.domains["swiss"], read_watches({"features": features}, domain)
        )
        end = FIRST_TIME + (1 + ROUNDS) * domain.step_s
        add_frames(backend, fields, range(FIRST_TIME - 3 * DAY_S, end, domain.step_s))
        worker = Worker(backend, "inference", InlineChild())  # type: ignore[arg-type]
        issue_times = range(FIRST_TIME, end, domain.step_s)
        first, *rounds = (timed_jobs(backend, worker, each) for each in issue_times)
        with backend.database.read() as connection:
            standing = len(alerts.standing(connection, "swiss"))
    nowcast_s, evaluation_s = np.median(rounds, axis=0)
    title = f"{WATCHES:,} watches of {len(RULES)} rules on {grid.rows} x {grid.columns}, median"
    times_s = {"their evaluation": evaluation_s, "the optical-flow nowcast": nowcast_s}
    passed = report_speedup(title, times_s, target=1)
    print(f"  {standing} alerts stand; the first evaluation, of three days, took {first[1]:.1f} s")
    return 0 if passed and standing else 1


if __name__ == "__main__":
    sys.exit(main())
