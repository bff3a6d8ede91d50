"""Leases, retries and idempotence."""

import pytest
from sqlalchemy.exc import OperationalError

from rainfront.storage import jobs
from tests.harness import D, InlineChild, at, radar_file
from workers.inference import forecasting
from workers.inference import job as inference


@pytest.fixture
def service(start):
    """With one inference job that has not run."""
    service = start()
    service.post("radar", content=radar_file(6), work=False)
    service.work(["ingest"])
    (service.job_id,) = service.startable("inference")
    service.job = lambda: service.get(f"/v1/jobs/{service.job_id}")
    return service


def claim(service):
    with service.backend.database.write() as connection:
        return jobs.claim(connection, service.job_id)


def fail_forecasts(monkeypatch, error):
    def fail(*_):
        raise error

    monkeypatch.setattr(forecasting, "make_forecast", fail)


def test_a_dead_workers_job_is_retried_within_seconds_and_published_once(service):
    dead = claim(service)
    assert claim(service) is None
    service.wait(5 / 60)
    assert service.issued() == []
    service.wait(6 / 60)
    assert (service.job()["state"], service.job()["attempts"]) == ("succeeded", 2)
    with pytest.raises(jobs.LeaseLostError), service.backend.database.write() as connection:
        jobs.finish(connection, dead, {})
    assert service.issued() == [6]


def test_a_renewed_lease_is_not_taken_away(service):
    job = claim(service)
    for _ in range(5):
        service.wait(8 / 60)
        with service.backend.database.write() as connection:
            jobs.renew(connection, job)
    assert (service.job()["state"], service.job()["attempts"]) == ("running", 1)


def test_a_job_that_kills_every_worker_is_given_up(service):
    for _ in range(jobs.MAX_ATTEMPTS):
        assert claim(service)
        service.wall.time += 11
        service.work(["ingest"])
    assert service.job()["state"] == "failed"
    assert "worker stopped" in service.job()["error"]


def test_a_finished_job_is_not_swept_or_run_again(service):
    service.work()
    service.wait(30)
    service.workers["inference"].run_job(service.job_id)
    assert (service.job()["state"], service.job()["attempts"]) == ("succeeded", 1)
    assert service.issued() == [6]


def test_an_error_is_retried_and_then_reported(service, monkeypatch):
    fail_forecasts(monkeypatch, ValueError("no such luck"))
    for _ in range(5):
        service.wait(0.1)
    assert service.job()["error"] == "given up after 3 attempts: no such luck"


def test_a_failing_database_uses_up_no_attempts(service, monkeypatch):
    with monkeypatch.context() as patch:
        fail_forecasts(patch, OperationalError("INSERT", {}, Exception("disk full")))
        for _ in range(5):
            service.wait(0.1)
    service.wait(0.1)
    assert (service.job()["state"], service.job()["attempts"]) == ("succeeded", 1)


def test_one_request_twice_is_one_run_and_after_a_failure_it_runs_again(service, monkeypatch):
    service.work()
    wanted = {"model": "persistence", "issue_time": at(6)}
    with monkeypatch.context() as patch:
        fail_forecasts(patch, ValueError("no such luck"))
        failed = service.post("nowcasts", json=wanted, work=False)
        assert service.post("nowcasts", json=wanted, work=False)["id"] == failed["id"]
        for _ in range(5):
            service.wait(0.1)
    retried = service.post("nowcasts", json=wanted)
    assert (retried["state"], retried["id"] != failed["id"]) == ("succeeded", True)
    assert service.post("nowcasts", json=wanted)["id"] == retried["id"]
    assert service.issued(model="persistence") == [6]


def test_a_domains_uploads_start_one_at_a_time_and_in_order(start):
    service = start()
    first, second = (service.post("radar", content=radar_file(6), work=False)["id"] for _ in "12")
    assert service.startable("ingest") == [first]
    with service.backend.database.write() as connection:
        job = jobs.claim(connection, first)
    assert service.startable("ingest") == []
    with service.backend.database.write() as connection:
        jobs.finish(connection, job, None)
    assert service.startable("ingest") == [second]
    assert service.get(D)["jobs"] == {"ingest": 1, "inference": 0, "verify": 0}


def test_a_retried_nowcast_does_not_displace_the_correction_that_overtook_it(service):
    claim(service)
    service.send_radar(6, 30)
    service.wait(5 / 60)
    service.wait(10 / 60)
    assert service.issued() == [6, 6]
    assert service.get("nowcasts/latest")["input_frames"] == [{"time": at(6), "revision": 2}]


def test_after_an_outage_a_live_domains_newest_nowcast_comes_first(start):
    service = start(replay=False)
    sent = [service.post("radar", content=radar_file(m), work=False) for m in (-12, -6, 0)]
    service.work(["ingest"])
    ordered = [service.get(job["links"]["self"])["result"]["nowcast_jobs"][0] for job in sent]
    assert service.startable("inference") == ordered[::-1]


def test_a_correction_is_not_lost_to_a_worker_that_outlived_its_lease(service):
    service.work()
    service.send_radar(6, 10)
    service.wall.time += 4
    (service.job_id,) = service.startable("inference")
    stalled = claim(service)
    service.wall.time += 11
    service.post("radar", content=radar_file(6, 30), work=False)
    service.work(["ingest"])
    inference.run(service.backend, InlineChild(), service.stored, stalled)
    service.wait(5 / 60)
    assert service.get("nowcasts/latest")["input_frames"] == [{"time": at(6), "revision": 3}]
