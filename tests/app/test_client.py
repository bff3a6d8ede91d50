"""Senders that meet a limit wait, and lose nothing."""

import time
from types import SimpleNamespace

import numpy as np
import pytest

from app import client
from app.api.access import rate_limit
from rainfront.errors import InputError, RainfrontError
from rainfront.observations import Scan
from tests.harness import GRID, NOON, radar_file
from tests.keyed import new_key
from tests.loopback import on_loopback
from tests.servers import free_port
from workers.drop import DropFolder

MINUTES = list(range(6, 49, 6))
QUICK = {"model": "persistence", "horizon_min": 12}


def feed_of(service, monkeypatch, while_asleep, key=None):
    """And the list of its pauses, which take no real time."""
    pauses_s = []

    def sleep(seconds):
        pauses_s.append(seconds)
        while_asleep()

    clock = SimpleNamespace(sleep=sleep, monotonic=lambda: sum(pauses_s), time=time.time)
    monkeypatch.setattr(client, "time", clock)
    monkeypatch.setattr(rate_limit, "time", clock)
    service.http.headers.update(key or {})
    feed = client.Feed("http://localhost:8000", "test", None)
    feed._http = service.http
    return feed, pauses_s


def send_all(feed):
    for minute in MINUTES:
        feed.send(Scan(GRID, NOON + 60 * minute, 360, np.ones(GRID.shape, np.float32)))
    return feed.finish()


@pytest.mark.parametrize(("limit", "wait_s"), [({"max_queue": 2}, 2), ({"rate_limit": 0.25}, 4)])
def test_a_feed_with_an_ingest_key_waits_as_told(start_sqlite, monkeypatch, limit, wait_s):
    service = start_sqlite(limit, **QUICK)
    feed, pauses_s = feed_of(service, monkeypatch, service.work, new_key(service, "ingest"))
    outcome = send_all(feed)
    assert (outcome.uploads, outcome.frames, outcome.failures) == (len(MINUTES), len(MINUTES), [])
    assert max(pauses_s) == wait_s


def test_a_queue_that_never_moves_ends_the_feed_with_the_cause(start_sqlite, monkeypatch):
    monkeypatch.setattr(client, "_STALL_S", 20)
    feed, _ = feed_of(start_sqlite({"max_queue": 1}), monkeypatch, lambda: None)
    with pytest.raises(RainfrontError, match="at its limit of 1 jobs"):
        send_all(feed)


def test_a_feed_without_a_key_is_told_where_to_put_one(start_sqlite, monkeypatch):
    feed, _ = feed_of(start_sqlite({"api_key": "sesame"}), monkeypatch, lambda: None)
    with pytest.raises(InputError, match="RAINFRONT_API_KEY"):
        feed.describe()


def test_a_service_on_this_machine_is_not_asked_through_a_proxy(start_sqlite, monkeypatch):
    monkeypatch.setattr(client, "_START_S", 0)
    monkeypatch.setenv("http_proxy", f"http://127.0.0.1:{free_port()}")
    monkeypatch.setenv("no_proxy", "")
    with on_loopback(start_sqlite().http.app) as url:
        assert client.Feed(url, "test", None).describe()["name"] == "test"


def test_dropped_files_stay_until_the_queue_has_room(start_sqlite, tmp_path):
    service, folder = start_sqlite(**QUICK), tmp_path / "drop"
    folder.mkdir()
    for minute in MINUTES:
        (folder / f"{minute:02}.nc").write_bytes(radar_file(minute))
    watcher = DropFolder(service.backend, service.stored, folder, 100_000, 3)
    for _ in range(3):
        watcher.look()
        service.wall.time += 60
    assert service.get("/v1/domains/test")["jobs"]["ingest"] == 3
    for _ in MINUTES:
        service.work()
        watcher.look()
    assert list(service.frames()) == MINUTES
    assert len(list(folder.glob("done/*.nc"))) == len(MINUTES)
