"""Sends observations to a running service, and follows the jobs that they start."""

import json
import math
import time
from collections import deque
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any
from urllib.parse import quote

import httpx

from rainfront.errors import InputError, RainfrontError
from rainfront.observations import Readings, Scan
from rainfront.products.netcdf import scan_bytes
from rainfront.readers.settings import STANDARD
from rainfront.times import format_time

_UPLOADS_AHEAD = 32
_POLL_S = 0.02
_START_S = 10
_RESTART_S = 60
_STALL_S = 300


@dataclass
class Outcome:
    """What became of the uploads."""

    uploads: int = 0
    frames: int = 0
    rejected: int = 0
    failures: list[str] = field(default_factory=list)
    first_remark: str | None = None


class Feed:
    """One domain of a service."""

    def __init__(self, url: str, domain: str, api_key: str | None) -> None:
        headers = {"Authorization": f"Bearer {api_key}".encode()} if api_key else {}
        # An office's HTTP_PROXY cannot reach this machine's loopback, and must not see the key.
        direct = dict.fromkeys(["all://localhost", "all://127.0.0.1", "all://[::1]"])
        self._http = httpx.Client(headers=headers, timeout=60, mounts=direct)  # type: ignore[arg-type]
        self._url = url.rstrip("/")
        self._path = f"/v1/domains/{quote(domain, safe='')}"
        self._unfinished: deque[str] = deque()
        self._patience_s = _START_S
        self.outcome = Outcome()

    @property
    def latest_url(self) -> str:
        return f"{self._url}{self._path}/nowcasts/latest"

    def describe(self) -> dict[str, Any]:
        return self._get(self._path)

    def send(self, observed: Readings | Scan) -> None:
        """Waits when the service has fallen `_UPLOADS_AHEAD` uploads behind."""
        if isinstance(observed, Scan):
            route, body, kind = "radar", scan_bytes(observed), "application/x-netcdf"
        else:
            route, body, kind = "observations", _json_rows(observed), "application/json"
        reply = self._request(
            "POST",
            f"{self._path}/{route}?source={STANDARD}",
            content=body,
            headers={"Content-Type": kind},
        )
        self._unfinished.append(reply.headers["Location"])
        self.outcome.uploads += 1
        if len(self._unfinished) > _UPLOADS_AHEAD:
            self._collect(self._unfinished.popleft())

    def add_watches(self, collection: dict[str, Any]) -> None:
        self._request("POST", f"{self._path}/watches", json=collection)

    def finish(self) -> Outcome:
        """Wait until the uploads are read and their nowcasts made."""
        while self._unfinished:
            self._collect(self._unfinished.popleft())
        self._wait_for(self._path, lambda domain: not domain["jobs"]["inference"])
        return self.outcome

    def _collect(self, job_path: str) -> None:
        job = self._wait_for(job_path, lambda job: job["state"] in ("succeeded", "failed"))
        outcome, result = self.outcome, job["result"] or {}
        if job["state"] == "failed":
            outcome.failures.append(job["error"])
        outcome.frames += result.get("frames_made") or 0
        outcome.rejected += result.get("rejected_count") or 0
        rejected = [f"{each['where']}: {each['reason']}" for each in result.get("rejected") or []]
        remarks = [outcome.first_remark, *rejected, *(result.get("notes") or [])]
        outcome.first_remark = next(filter(None, remarks), None)

    def _wait_for(self, path: str, is_done: Callable[[Any], bool]) -> dict[str, Any]:
        progress, deadline, pause_s = None, math.inf, _POLL_S
        while not is_done(found := self._get(path)):
            if (now := found.get("jobs") or found["state"]) != progress:
                progress, deadline = now, time.monotonic() + _STALL_S
            if time.monotonic() > deadline:
                raise RainfrontError(f"{self._url}: no job has moved for {_STALL_S} s; see /readyz")
            time.sleep(pause_s)
            pause_s = min(1.5 * pause_s, 0.25)
        return found

    def _get(self, path: str) -> dict[str, Any]:
        try:
            return self._request("GET", path).json()
        except ValueError:
            raise InputError(f"{self._url} is not a Rainfront service") from None

    def _request(self, method: str, path: str, **options: Any) -> httpx.Response:
        """Uploads are safe to repeat, so a service that is busy or restarting is waited for."""
        began = time.monotonic()
        while True:
            patience_s, pause_s = self._patience_s, 0.2
            try:
                reply = self._http.request(method, self._url + path, **options)
                if reply.is_success:
                    self._patience_s = _RESTART_S
                    return reply
                cause = _detail(reply)
                if reply.status_code == 429:
                    patience_s, pause_s = _STALL_S, _retry_after_s(reply)
                elif reply.status_code == 401:
                    raise InputError(f"{self._url}: {cause}; set RAINFRONT_API_KEY to yours")
                elif reply.status_code != 503:
                    raise InputError(f"{self._url}: {cause}")
            except (httpx.UnsupportedProtocol, httpx.InvalidURL):
                raise InputError(f"{self._url}: not a URL like http://127.0.0.1:8000") from None
            except httpx.TransportError as error:
                cause = f"{error}; is `rainfront serve` running?"
            if time.monotonic() - began > patience_s:
                raise RainfrontError(f"{self._url}: {cause}")
            time.sleep(pause_s)


def _retry_after_s(reply: httpx.Response) -> int:
    """A proxy's 429 may give a date, or nothing."""
    given = reply.headers.get("Retry-After", "")
    return min(max(int(given), 1), _STALL_S) if given.isdecimal() else 1


def _detail(reply: httpx.Response) -> str:
    if reply.headers.get("Content-Type") == "application/problem+json":
        return reply.json()["detail"]
    return f"{reply.status_code} {reply.reason_phrase}"


def _json_rows(readings: Readings) -> bytes:
    stamps = {time: format_time(time) for time in set(readings.time.tolist())}
    columns = (readings.station, readings.time, readings.amount_mm, readings.period_min)
    rows = [
        {
            "station": readings.stations[station].name,
            "time": stamps[time],
            "lat": readings.stations[station].lat,
            "lon": readings.stations[station].lon,
            "rain_mm": None if math.isnan(amount_mm) else amount_mm,
            "period_min": period_min or None,
        }
        for station, time, amount_mm, period_min in zip(*(c.tolist() for c in columns), strict=True)
    ]
    return json.dumps(rows).encode()
