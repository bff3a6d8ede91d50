"""A replay of gauges and radar into a service that suffers faults, beside one that does not."""

import itertools
import time
from contextlib import contextmanager
from unittest import mock

import httpx
import pandas as pd
import pytest
import xarray as xr

from rainfront.config import domain_toml
from rainfront.domain import make_domain
from rainfront.products.netcdf import scan_bytes
from rainfront.synthetic import synthetic_readings, synthetic_scan
from rainfront.times import format_time
from tests.harness import NOON, D, Harness, InlineChild, open_netcdf
from tests.servers import wait_for
from tests.storm_feed import GRID, STEP_S
from workers import runner

# Short spans, so that frames settle and nowcasts are scored from the first few steps on. They end
# minutes after a step, because a replay's clock runs on through an outage.
SETTINGS = {"grid": GRID, "step_min": STEP_S // 60, "model": "optical-flow", "replay": True}
SETTINGS |= {"horizon_min": 10, "settle_min": 8, "grace_min": 5}
# The service must recover within one step. No wait is longer, and `in_one_step` bounds their sum.
RECOVERY_S = STEP_S

_STEPS_UNTIL_SCORED = 6


def write_config(folder, *other_domains, **settings):
    domains = make_domain("test", **SETTINGS, **settings), *other_domains
    (folder / "domains.toml").write_text("".join(map(domain_toml, domains)))
    return folder / "domains.toml"


def _uploads():
    """Each step's gauges, and then its radar. A frame differs if either is lost."""
    for end in itertools.count(NOON, STEP_S):
        readings = synthetic_readings(GRID, range(end - STEP_S + 60, end + 1, 60))
        places = [readings.stations[number] for number in readings.station]
        table = {
            "station": [each.name for each in places],
            "time": map(format_time, readings.time),
            "lat": [each.lat for each in places],
            "lon": [each.lon for each in places],
            "rain_mm": readings.amount_mm,
        }
        yield "observations", pd.DataFrame(table).to_csv(index=False).encode()
        yield "radar", scan_bytes(synthetic_scan(GRID, end, STEP_S))


class _Results:
    """What a user can get from one service. What never changes is fetched once."""

    def __init__(self, http):
        self._http, self._grids = http, {}

    def get(self, path, **params):
        return self._http.get(path, params=params).raise_for_status().json()

    def is_idle(self):
        return not any(self.get(D)["jobs"].values())

    def frames(self):
        found = self.get(f"{D}/frames", limit=1000)["frames"]
        return {(each["time"], each["revision"], each["settled"]): each for each in found}

    def nowcasts(self):
        found = self.get(f"{D}/nowcasts", limit=1000, role="served")["nowcasts"]
        by_input = {(each["issue_time"], str(each["input_frames"])): each for each in found}
        assert len(by_input) == len(found), "a nowcast is doubled"
        return by_input

    def grid(self, about):
        key = about["links"]["grid"], about["revision"]
        if key not in self._grids:
            self._grids[key] = open_netcdf(self._http.get(key[0]))
        return self._grids[key]


class Replay:
    def __init__(self, service):
        self.service, self.jobs = service, []
        with mock.patch.object(runner, "start_child", InlineChild):
            url = f"sqlite:///{service.folder}/undisturbed.sqlite"
            self._undisturbed = Harness(None, url, **SETTINGS)
        self._got, self._expected = _Results(service.http), _Results(self._undisturbed.http)
        self._uploads, self._fresh = _uploads(), itertools.count()
        self._unacknowledged = None
        self.send()
        self.assert_recovers()
        self.send(_STEPS_UNTIL_SCORED)
        self.assert_recovers()
        assert sum(row["events"] for row in self._got.get(f"{D}/scores")["rows"])

    @contextmanager
    def in_one_step(self):
        """A fault, the recovery from it and the checks must together take no longer."""
        began = time.monotonic()
        yield self
        assert time.monotonic() - began <= STEP_S, "the recovery took more than one step"

    def offer(self, http=None):
        """The next upload, which is the same again until it is acknowledged. Gives the status."""
        route, body = self._unacknowledged = self._unacknowledged or next(self._uploads)
        try:
            reply = (http or self.service.http).post(f"{D}/{route}", content=body)
        except httpx.TransportError:
            return None
        if reply.status_code == 202:
            self.jobs.append(reply.json()["id"])
            self._accept()
        return reply.status_code

    def drop(self, folder):
        """The next upload, as a file."""
        self._unacknowledged = self._unacknowledged or next(self._uploads)
        (folder / f"{next(self._fresh):04}").write_bytes(self._unacknowledged[1])
        self._accept()

    def _accept(self):
        (route, body), self._unacknowledged = self._unacknowledged, None
        self._undisturbed.post(route, content=body)
        self._step_is_whole = route == "radar"

    def send(self, steps=1):
        for _ in range(2 * steps):
            assert self.offer() == 202

    def job(self, job_id):
        return self._got.get(f"/v1/jobs/{job_id}")

    def problems(self):
        return self._got.get("/readyz")["problems"]

    def wait_for_problems(self, *starts):
        def shown():
            return all(any(each.startswith(start) for each in self.problems()) for start in starts)

        wait_for(shown, RECOVERY_S, pause_s=0.2)
        assert self._got.get("/readyz")["status"] == "degraded"

    def assert_serves(self):
        """Every listed nowcast is whole, and one can be read in a way that no cache has seen."""
        expected = self._expected.nowcasts()
        for key, nowcast in self._got.nowcasts().items():
            xr.testing.assert_equal(self._got.grid(nowcast), self._expected.grid(expected[key]))
        place = {"lat": 25.5, "lon": 104 + next(self._fresh) / 1000}
        assert self._got.get(f"{D}/nowcasts/latest/point", **place)["series"]

    def _finish_step(self):
        """False while an upload is refused."""
        while self._unacknowledged or not self._step_is_whole:
            if self.offer() != 202:
                return False
        return True

    def assert_recovers(self):
        """With no help, to exactly what the undisturbed service has."""
        wait_for(self._finish_step, RECOVERY_S, pause_s=0.2)
        wait_for(self._got.is_idle, RECOVERY_S, httpx.HTTPError, pause_s=0.1)
        wait_for(lambda: self._undisturbed.work() or self._expected.is_idle(), pause_s=0.1)
        assert {self.job(each)["state"] for each in self.jobs} <= {"succeeded"}
        self.jobs.clear()
        frames, expected = self._got.frames(), self._expected.frames()
        assert frames.keys() == expected.keys()
        for key, frame in frames.items():
            xr.testing.assert_equal(self._got.grid(frame), self._expected.grid(expected[key]))
        assert self._got.nowcasts().keys() == self._expected.nowcasts().keys()
        self.assert_serves()
        assert self._got.get(f"{D}/nowcasts/latest")["issue_time"] == max(frames)[0]
        scores = self._expected.get(f"{D}/scores")["rows"]
        assert self._got.get(f"{D}/scores")["rows"] == [*map(pytest.approx, scores)]

    def assert_healthy(self):
        wait_for(lambda: not self.problems(), RECOVERY_S, httpx.HTTPError, pause_s=0.2)
