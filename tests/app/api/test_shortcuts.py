"""Replies that skip the router are the router's, and never old."""

import asyncio
import threading

import numpy as np
import pytest
from fastapi import FastAPI

from app.api import cell_cache
from app.api.shortcuts import middleware
from rainfront.storage.changes import Changes
from rainfront.storage.database import Database
from tests.harness import GRID, D, at

N = f"{D}/nowcasts/latest"
POINT = f"{N}/point?lat=26.5&lon=106.5"
TILE = "tiles/6/50/27.png"


@pytest.fixture
def routed(monkeypatch):
    """The paths that reached the router."""
    paths, router = [], type(FastAPI().router)
    route = router.__call__

    async def noting(self, scope, receive, send):
        paths.append(scope["path"])
        await route(self, scope, receive, send)

    monkeypatch.setattr(router, "__call__", noting)
    return paths


def whole(reply):
    return reply.status_code, dict(reply.headers), reply.content


def test_a_shortcut_gives_what_the_router_gives(start_sqlite, routed):
    service = start_sqlite(model="persistence")
    service.send_radar(6, np.random.default_rng(0).gamma(1, 5, GRID.shape))
    by_id = service.get(N)["links"]["self"]
    tiles = f"{by_id}/tiles/30/6/50/27.png", f"{D}/frames/{at(6)}/{TILE}"
    for url in (POINT, by_id, f"{N}/contours.geojson", f"{POINT}&format=csv", *tiles):
        routed.clear()
        first, again = service.http.get(url), service.http.get(url)
        unchanged = service.http.get(url, headers={"If-None-Match": first.headers["ETag"]})
        assert (first.status_code, len(routed), whole(again)) == (200, 1, whole(first))
        kept = {name: first.headers[name] for name in ("etag", "cache-control")}
        assert whole(unchanged) == (304, kept, b"")

    routed.clear()
    elsewhere, many = f"{N}/point?lon=107.01&lat=26.2", {"points": [{"lat": 26.2, "lon": 107}]}
    fast = service.http.get(elsewhere), service.http.post(f"{N}/points", json=many)
    assert routed == []
    assert whole(fast[0]) == whole(service.http.get(f"{elsewhere}&format=json"))
    assert whole(fast[1]) == whole(service.http.post(f"{N}/points?format=json", json=many))
    assert service.http.get(f"{N}/point?lat=26.5&lon=466.5").status_code == 422


def test_what_one_process_stores_another_serves_at_once(start):
    writer, reader = start(model="persistence"), start(model="persistence")
    tile, total = f"{D}/frames/{at(12)}/{TILE}", f"{D}/frames/{at(12)}/{TILE}?layer=total"
    seen = set()
    for minute, rate_mm_h in ((12, 1), (12, 30), (6, 500), (18, 7)):  # revised, late and new
        writer.send_radar(minute, rate_mm_h)
        latest = writer.get("nowcasts")["nowcasts"][0]["id"]
        for _ in range(2):
            many = reader.http.post(f"{N}/points", json={"points": [{"lat": 26, "lon": 106}]})
            assert {reader.get(N)["id"], reader.get(POINT)["id"], many.json()["id"]} == {latest}
            seen |= {(url, reader.http.get(url).content) for url in (tile, total)}
    assert [sum(url == each for url, _ in seen) for each in (tile, total)] == [2, 3]


@pytest.mark.parametrize("replay", [True, False])
def test_a_kept_reply_turns_stale_within_the_second(start_sqlite, replay):
    service = start_sqlite(model="persistence", replay=replay, stale_after_min=10.005)
    service.send_radar(0)
    service.wall.time += 600.1
    assert [service.get(url)["stale"] for url in (N, N, POINT, POINT)] == [False] * 4
    service.wall.time += 0.4
    assert [service.get(url)["stale"] for url in (N, POINT)] == [True] * 2


def test_kept_replies_are_bounded_and_a_large_one_keeps_only_its_tag(
    start_sqlite, monkeypatch, routed
):
    monkeypatch.setattr(middleware, "KEPT_BYTES", 10_000)
    monkeypatch.setattr(middleware, "MAX_BODY_BYTES", 3000)
    service = start_sqlite(model="persistence")
    service.send_radar(6)
    file = service.http.get(f"{N}/grid.nc")
    routed.clear()
    held = {"If-None-Match": file.headers["ETag"]}
    assert (service.http.get(f"{N}/grid.nc", headers=held).status_code, routed) == (304, [])
    assert len(service.http.get(f"{N}/grid.nc").content) == len(file.content)
    routed.clear()
    for n in (0, 1, 2, 3, 4, 4, 0):
        service.get(N, unused=n)
    assert len(routed) == 6


def test_small_nowcasts_do_not_pile_up_in_memory(start_sqlite, monkeypatch):
    monkeypatch.setattr(cell_cache, "_MOST_REGIONS", 2)
    service = start_sqlite(model="persistence")
    for minute in (6, 12, 18):
        service.send_radar(minute)
        service.get(POINT)
    assert len(cell_cache._regions) == 2


def test_callers_share_only_a_query_that_began_after_they_asked():
    changes = Changes(Database("postgresql://127.0.0.1/never-opened"))
    begun, go_on, marks = threading.Event(), threading.Event(), iter("ab")

    def read(_query):
        begun.set()
        go_on.wait()
        return next(marks)

    async def ask():
        first = asyncio.create_task(changes.mark())
        await asyncio.to_thread(begun.wait)
        later = [asyncio.create_task(changes.mark()) for _ in range(3)]
        await asyncio.sleep(0)
        go_on.set()
        return await asyncio.gather(first, *later)

    changes._ask = read
    assert asyncio.run(ask()) == ["a", "b", "b", "b"]


def test_marks_hold_no_transaction_and_go_on_after_postgres_drops_them(postgres_url):
    database = Database(postgres_url)
    changes = Changes(database)
    drop_idle_others = (
        "SELECT count(pg_terminate_backend(pid, 60000)) FROM pg_stat_activity "
        "WHERE datname = current_database() AND state = 'idle'"
    )
    before = asyncio.run(changes.mark())
    with database.write() as connection:
        connection.exec_driver_sql("CREATE TABLE something ()")
        assert connection.exec_driver_sql(drop_idle_others).scalar() == 1
    assert asyncio.run(changes.mark()) is None
    assert asyncio.run(changes.mark()) not in (None, before)
    changes.close()
    database.engine.dispose()
