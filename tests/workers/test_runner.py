"""Several workers and dispatchers at once, and a database that fails under them."""

import threading
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace

import pytest
from sqlalchemy import event, text
from sqlalchemy.exc import OperationalError

from app.api.routes import health
from rainfront.errors import InputError
from rainfront.storage import jobs
from tests.harness import D, at, radar_file
from tests.servers import wait_for
from workers import dispatch, runner
from workers.ingest import job as ingest
from workers.ingest import uploads


def add(service, kind, **options):
    with service.backend.database.write() as connection:
        return jobs.add(connection, service.stored.id, kind, {}, **options)


def claim_next(service, kind):
    with service.backend.database.write() as connection:
        return jobs.claim_next(connection, service.stored.id, kind)


def test_a_worker_waits_for_a_claim_that_is_not_yet_committed(start_sqlite, postgres_url):
    service = start_sqlite(database_url=postgres_url)
    database, domain_id = service.backend.database, service.stored.id
    add(service, "verify", due_time=0), add(service, "verify")
    with ThreadPoolExecutor() as pool, database.write() as connection:
        assert jobs.claim_next(connection, domain_id, "verify")
        with database.write() as other:
            jobs.release_due(other, domain_id, 0, 0)
        rival = pool.submit(claim_next, service, "verify")
        waiting = text("SELECT 1 FROM pg_locks WHERE NOT granted")
        wait_for(lambda: rival.done() or connection.scalar(waiting))
    assert rival.result() is None


def test_verifications_never_overlap_though_an_older_one_falls_due_later(start):
    service = start()
    older, newer = add(service, "verify", due_time=0), add(service, "verify")
    slow = claim_next(service, "verify")
    with service.backend.database.write() as connection:
        jobs.release_due(connection, service.stored.id, 0, 0)
    assert (slow.id, claim_next(service, "verify")) == (newer, None)
    service.wall.time += jobs.LEASE_S + 1
    dispatch.check_timers(service.backend)
    assert claim_next(service, "verify").id == older
    with pytest.raises(jobs.LeaseLostError), service.backend.database.write() as connection:
        jobs.finish(connection, slow, {})


def test_a_backlog_takes_one_place_on_the_queue_however_many_dispatch(start_sqlite, monkeypatch):
    service, calls = start_sqlite(), []
    put = service.backend.queue.put
    monkeypatch.setattr(service.backend.queue, "put", lambda *call: calls.append(put(*call)))
    for _ in range(5):
        add(service, "inference")
        dispatch.enqueue_ready(service.backend)
    assert len(calls) == 1


def test_the_newest_live_nowcast_goes_before_late_frames_and_requests(start):
    service = start(replay=False)
    for minute in (-30, 0, -18, -24):
        service.post("radar", content=radar_file(minute), work=False)
    service.work(["ingest"])
    service.post("nowcasts", json={"model": "persistence"}, work=False)
    order = []
    with service.backend.database.write() as connection:
        while job := jobs.claim_next(connection, service.stored.id, "inference", live=True):
            order.append(
                (job.payload["role"], (job.payload["issue_time"] - service.wall.time) / 60)
            )
    assert order == [*(("served", minute) for minute in (0, -18, -24, -30)), ("on_demand", 0)]


def test_outages_that_outlast_the_lease_use_up_no_attempts(start_sqlite, monkeypatch):
    service = start_sqlite()
    job = service.post("radar", content=radar_file(6), work=False)
    database = service.backend.database

    def refuse(*_):
        raise OperationalError(None, None, Exception("down"))

    def lose_the_database(*_):
        event.listen(database.engine, "begin", refuse)
        refuse()

    for _ in range(2 * jobs.MAX_ATTEMPTS):
        with monkeypatch.context() as patch:
            patch.setattr(ingest, "read_upload", lose_the_database)
            service.workers["ingest"].run_job(0)  # finds that the database is back
            service.wall.time += 2
            service.workers["ingest"].run_job(job["id"])
        event.remove(database.engine, "begin", refuse)
        service.wall.time += jobs.LEASE_S + 1
        dispatch.check_timers(service.backend)
    assert "ingest jobs cannot be done; see the worker's log" in service.get("/readyz")["problems"]
    service.wait(0.1)
    service.wait(0.1)
    assert service.get(job["links"]["self"])["attempts"] == 1
    assert service.issued() == [6]
    assert "cannot be done" not in str(service.get("/readyz"))


def test_a_job_that_was_given_up_during_an_outage_is_handed_back_too(start):
    service = start()
    job_id = add(service, "ingest")
    for _ in range(jobs.MAX_ATTEMPTS):
        job = claim_next(service, "ingest")
        service.wall.time += jobs.LEASE_S + 1
        dispatch.check_timers(service.backend)
    assert service.get(f"/v1/jobs/{job_id}")["state"] == "failed"
    with service.backend.database.write() as connection:
        jobs.hand_back(connection, job, "the database failed", 0)
    service.work()
    assert service.get(f"/v1/jobs/{job_id}")["state"] == "succeeded"


def test_a_statement_that_can_never_work_does_not_block_a_domain_for_ever(start, monkeypatch):
    service = start()

    def exceed_a_limit(backend, *_):
        with backend.database.read() as connection:
            connection.execute(text(f"SELECT {','.join('1' * 3000)}"))

    monkeypatch.setattr(ingest, "read_upload", exceed_a_limit)
    job = service.post("radar", content=radar_file(6))
    for _ in range(jobs.MAX_ATTEMPTS):
        service.wait(0.1)
    assert service.get(job["links"]["self"])["state"] == "failed"


def test_an_error_that_quotes_any_bytes_is_stored(start, monkeypatch):
    def refuse(*_):
        raise InputError("bad \0\ud800 name")

    monkeypatch.setattr(uploads, "unpack", refuse)
    assert start().post("radar", content=b"x")["error"] == "bad ?? name"


def test_a_worker_with_other_settings_leaves_the_job_to_one_that_can_do_it(start_sqlite):
    service = start_sqlite()
    job = service.post("radar", content=radar_file(6), work=False)
    stranger = runner.Worker(replace(service.backend, domains={}), "ingest")
    for _ in range(jobs.MAX_ATTEMPTS):
        stranger.run_series(service.stored.id, threading.Event())
        service.wall.time += 2
    assert "settings differ" in service.get(job["links"]["self"])["error"]
    service.work()
    assert service.get("nowcasts/latest")["issue_time"] == at(6)


def test_a_read_only_postgres_refuses_uploads_and_readyz_says_so(start_sqlite, postgres_url):
    service = start_sqlite(database_url=postgres_url)
    service.send_radar(6)
    with service.backend.database.write() as connection:
        name = postgres_url.rpartition("/")[2]
        connection.execute(text(f"ALTER DATABASE {name} SET default_transaction_read_only = on"))
    service.backend.database.engine.dispose()
    assert service.http.post(f"{D}/radar", content=radar_file(12)).status_code == 503
    assert "the database refuses writes; is its disk full?" in service.get("/readyz")["problems"]
    assert service.issued() == [6]


def test_readyz_does_not_hang_with_the_database(start_sqlite, postgres_url, monkeypatch):
    service = start_sqlite(database_url=postgres_url)
    with monkeypatch.context() as patch, service.backend.database.write() as connection:
        patch.setattr(health, "_DATABASE_TIMEOUT_S", 0.2)
        connection.execute(text("LOCK domains"))
        assert service.http.get("/readyz").status_code == 503
    assert service.http.get("/readyz").status_code == 200
