"""Retention through the whole service. A step is an hour here, so that days pass quickly."""

import threading
from concurrent.futures import ThreadPoolExecutor

import pytest
from sqlalchemy import select, text

from rainfront.errors import InputError
from rainfront.storage import expiry, tables
from rainfront.storage.database import upgrade
from rainfront.storage.tables import metadata
from tests.harness import GRID, NOON, D, at, radar_file, rows
from tests.servers import wait_for
from workers import pruning

SMALL = GRID.crop(slice(0, 8), slice(0, 10))
SHORT = {"nowcast_days": 0.25, "scan_days": 0.5, "reading_days": 4, "frame_days": 5}
YEAR_H = 365 * 24


def settings(**retention):
    return {"step_min": 60, "grid": SMALL, "model": "persistence", "retention": SHORT | retention}


def send_hours(service, hours, rain_mm=1, **options):
    minutes = [60 * hour for hour in hours]
    return service.send(rows(minutes, "abc", rain_mm, period_min=60), **options)


def with_archive(service, hours):
    """Settled frames for so many hours up to noon. Being old, they get no nowcasts."""
    send_hours(service, [0])
    send_hours(service, range(-hours, 0))
    service.wait(61)
    return service


def prune(service):
    return len(list(pruning.prune(service.backend.database, service.stored)))


def hours_in(service, column):
    query = select(column).where(column.table.c.domain_id == service.stored.id).distinct()
    with service.backend.database.read() as connection:
        return sorted((time - NOON) // 3600 for time in connection.scalars(query))


def everything(service):
    kept = [table for table in metadata.sorted_tables if table.name != "retention_marks"]
    with service.backend.database.read() as connection:
        return {t.name: connection.execute(select(t).order_by(*t.primary_key)).all() for t in kept}


def test_each_kind_goes_at_its_own_age_and_scores_stay(start):
    service = with_archive(start(**settings()), 130)
    send_hours(service, range(1, 12), lambda name, _: 900 if name == "a" else 1)
    for hour in range(-20, 12, 2):
        service.post("radar", content=radar_file(60 * hour, grid=SMALL, period_min=60), work=False)
    service.wait(240)
    first = service.get("nowcasts")["nowcasts"][-1]
    scores, latest = (
        service.get("scores"),
        service.get("nowcasts/latest/point", lat=26.2, lon=106.2),
    )
    assert scores["rows"]

    prune(service)

    assert hours_in(service, tables.frames.c.time) == list(range(11 - 120, 12))
    assert hours_in(service, tables.frame_revisions.c.time) == list(range(11 - 120, 12))
    assert hours_in(service, tables.gauge_minutes.c.time) == list(range(11 - 96, 12))
    assert hours_in(service, tables.scans.c.time) == list(range(10 - 24, 12, 2))
    assert hours_in(service, tables.nowcasts.c.issue_time) == list(range(11 - 6, 12))
    left = everything(service)
    assert {row.nowcast_id for row in left["nowcast_chunks"]} == {
        row.id for row in left["nowcasts"]
    }
    assert service.get("scores") == scores
    assert service.get("nowcasts/latest/point", lat=26.2, lon=106.2) == latest
    gone = service.http.get(first["links"]["grid"])
    assert gone.status_code == 404
    assert "deleted after 0.25 days" in gone.json()["detail"]
    assert service.http.get("/v1/jobs/1").status_code == 404
    assert prune(service) == 0


def test_flags_go_with_their_readings(start_sqlite):
    service = start_sqlite(**settings())
    send_hours(service, [0])
    service.http.put(f"{D}/stations/a/override", json={"verdict": "blocked"}).raise_for_status()
    with_archive(service, 110)
    assert hours_in(service, tables.gauge_flags.c.time)[0] < -100
    prune(service)
    assert hours_in(service, tables.gauge_flags.c.time)[0] == -96


@pytest.mark.parametrize("replay", [True, False])
def test_a_clock_that_jumps_a_year_deletes_nothing(start_sqlite, replay):
    service = with_archive(start_sqlite(**settings(), replay=replay), 90)
    if not replay:
        service.wait(60 * YEAR_H)
    send_hours(service, [YEAR_H])
    service.wait(240)
    before = everything(service)
    assert len(before["frames"]) == 92
    prune(service)
    assert everything(service) == before


def test_a_backlog_keeps_its_input_and_scores_as_if_nothing_were_pruned(start_sqlite):
    services = [start_sqlite(**settings()) for _ in range(2)]
    for service in services:
        for first in (0, 6):
            send_hours(service, range(first, first + 6), lambda _, m: m % 7, work=False)
            send_hours(service, [first + 1], 3, work=False)  # a correction
        service.work(["ingest"])
        service.work(["inference"])
        send_hours(service, range(12, 20), work=False)
        service.work(["ingest"])
    prune(services[0])
    for service in services:
        service.wait(1)
    assert services[0].get("scores") == services[1].get("scores")
    assert services[0].get("scores")["rows"][0]["cases"] > 8
    assert {job.state for job in everything(services[0])["jobs"]} == {"succeeded", "waiting"}


def test_old_readings_stay_until_their_frames_have_settled(start_sqlite):
    service = with_archive(start_sqlite(**settings(frame_days=400)), 100)
    send_hours(service, range(-500, -495), rain_mm=2)
    prune(service)
    service.wait(61)
    assert service.frames()[-60 * 498]["max_mm_h"] == 2
    prune(service)
    assert hours_in(service, tables.gauge_minutes.c.time)[0] == -96


def test_a_nowcast_ordered_now_for_an_old_time_gets_its_frames_and_stays(start_sqlite):
    service = with_archive(start_sqlite(**settings()), 130)
    send_hours(service, range(1, 9))
    job = service.post("nowcasts", json={"issue_time": at(-60 * 125)}, work=False)
    prune(service)
    service.work()
    prune(service)
    nowcast = service.get(service.get(job["links"]["self"])["links"]["nowcast"])
    assert len(nowcast["input_frames"]) == 6
    assert min(service.frames()) == 60 * (8 - 120)


def test_the_latest_nowcast_stays_while_no_worker_makes_another(start_sqlite):
    service = start_sqlite(**settings())
    send_hours(service, [0])
    service.wait(300)
    send_hours(service, range(20, 32), work=False)
    service.work(["ingest"])
    prune(service)
    assert service.get("nowcasts/latest")["issue_time"] == at(0)


def test_superseded_revisions_go_once_no_nowcast_names_them(start_sqlite):
    service = start_sqlite(**settings())
    for rain_mm in (1, 2):
        send_hours(service, [0], rain_mm)
    service.wait(1)
    send_hours(service, range(1, 13))

    def revisions():
        return [row.revision for row in everything(service)["frame_revisions"] if row.time == NOON]

    prune(service)
    assert revisions() == [1, 2]
    send_hours(service, range(13, 22))
    service.wait(300)
    prune(service)
    assert revisions() == [2]
    assert service.frame_rates(0).max() == 2


def test_a_feed_of_nothing_but_failures_is_bounded(start, monkeypatch):
    monkeypatch.setattr(expiry, "MOST_FINISHED_JOBS", 4)
    monkeypatch.setattr(expiry, "MOST_FAILED_BYTES", 250)
    service = start(**settings())
    failed = [service.post("radar", content=b"?" * 100)["id"] for _ in range(6)]
    waiting = service.post("radar", content=b"?" * 1000, work=False)["id"]
    prune(service)
    left = everything(service)
    assert [job.id for job in left["jobs"]] == [*failed[-4:], waiting]
    assert [upload.job_id for upload in left["uploads"]] == [*failed[-2:], waiting]


def test_an_upgrade_keeps_what_was_there_and_prunes_what_follows(start):
    service = with_archive(start(**settings()), 130)
    send_hours(service, range(1, 4))
    service.wait(300)
    with service.backend.database.write() as connection:
        connection.execute(text("DROP TABLE retention_marks"))
        connection.execute(text("UPDATE alembic_version SET version_num = '0005'"))
        upgrade(connection, "0006")
    inherited = everything(service)
    send_hours(service, range(10, 22))
    service.wait(300)
    prune(service)
    left = everything(service)
    for name in (
        "frames",
        "frame_revisions",
        "gauge_minutes",
        "nowcasts",
        "nowcast_chunks",
        "jobs",
    ):
        assert all(row in left[name] for row in inherited[name])
    assert hours_in(service, tables.nowcasts.c.issue_time)[-8:] == [3, *range(15, 22)]

    asked = start(**settings(prune_inherited=True))
    prune(asked)
    assert len(asked.frames()) == 121


def test_pruning_can_be_switched_off(start_sqlite):
    service = with_archive(start_sqlite(**settings(prune=False)), 130)
    prune(service)
    assert len(service.frames()) == 131


def test_an_old_version_ages_from_the_change_and_keeps_its_scores(start):
    old = with_archive(start(**settings()), 10)
    send_hours(old, range(1, 4))
    old.wait(300)
    scores, issued = old.get("scores"), old.issued()
    new = start(**settings() | {"grid": GRID.crop(slice(0, 9), slice(0, 9))})
    send_hours(new, [YEAR_H])
    prune(new)
    send_hours(new, range(YEAR_H + 1, YEAR_H + 5))
    prune(new)
    assert old.issued() == issued
    send_hours(new, range(YEAR_H + 5, YEAR_H + 9))
    prune(new)
    assert set(old.issued()) == {180}
    assert len(old.frames()) == 14
    assert old.get("scores") == scores


def test_several_threads_prune_at_once_and_stop_when_asked(start, monkeypatch, caplog):
    monkeypatch.setattr(pruning, "_LOOK_EVERY_S", 0.01)
    monkeypatch.setattr(expiry, "_ROWS_AT_ONCE", 5)
    service, stop = with_archive(start(**settings()), 150), threading.Event()
    with ThreadPoolExecutor() as threads:
        for _ in range(3):
            threads.submit(pruning.prune_until, service.backend, stop)
        try:
            wait_for(lambda: len(hours_in(service, tables.gauge_minutes.c.time)) == 97)
        finally:
            stop.set()
    assert len(service.frames()) == 121
    assert "cannot prune" not in caplog.text


@pytest.mark.parametrize("too_short", ["reading_days", "frame_days"])
def test_no_setting_cuts_into_a_watch_s_72_hours(start_sqlite, too_short):
    with pytest.raises(InputError, match=f"retention.{too_short}"):
        start_sqlite(**settings(**{too_short: 3}))
