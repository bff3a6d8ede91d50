"""One production service, which has to survive each fault in turn with no restart of its API."""

import os
import signal

import numpy as np
import pytest

from rainfront.storage import jobs
from rainfront.storage.packing import pack_frame
from tests.servers import MissingProgramError, PostgresServer, RedisServer, Service, wait_for
from tests.storm_feed import (
    DOMAIN,
    GRID,
    LATEST,
    nowcast_of,
    upload,
    wait_for_nowcast,
    write_config,
)
from workers.backend import connect_redis

RING = "rainfront:ring:default"


@pytest.fixture(scope="module")
def service(tmp_path_factory):
    folder = tmp_path_factory.mktemp("production")
    try:
        postgres, redis = PostgresServer(), RedisServer()
    except MissingProgramError as error:
        pytest.skip(str(error))
    with (
        postgres,
        redis,
        Service(folder, write_config(folder), postgres.create_database(), redis.url) as service,
    ):
        service.postgres, service.redis, service.steps = postgres, redis, iter(range(1000))
        nowcast_of(service, next(service.steps))
        yield service


def problems(service):
    return service.http.get("/readyz").json()["problems"]


def upload_for_inference(service, step):
    """The path of the inference job that it starts."""
    ingest = service.wait_for_reply(upload(service, step), lambda job: job["result"])
    (job_id,) = ingest["result"]["nowcast_jobs"]
    return f"/v1/jobs/{job_id}"


def test_the_inference_worker_reads_its_frames_from_the_ring(service):
    nowcast_of(service, next(service.steps))
    with connect_redis(service.redis.url) as redis:
        marked = pack_frame(np.full(GRID.shape, 77, np.float32))
        redis.hset(RING, mapping=dict.fromkeys(redis.hkeys(RING), marked))
        ordered = service.http.post(f"{DOMAIN}/nowcasts", json={"model": "persistence"})
        job = service.wait_for_reply(ordered.headers["Location"], lambda job: job["result"])
        redis.delete(RING)
    point = service.http.get(f"{job['links']['nowcast']}/point?lat=25.5&lon=104.5").json()
    assert {step["rate_mm_h"] for step in point["series"]} == {77}


def test_a_wiped_redis_loses_neither_queued_jobs_nor_frames(service):
    history = len(nowcast_of(service, next(service.steps))["input_frames"])
    service.kill("inference")
    step = next(service.steps)
    upload_for_inference(service, step)
    with connect_redis(service.redis.url) as redis:
        wait_for(lambda: redis.llen("rq:queue:rainfront-inference"))
        redis.flushall()
        service.start("inference")
        assert len(wait_for_nowcast(service, step)["input_frames"]) == min(12, history + 1)
        assert redis.hlen(RING) == min(12, history + 1)
    nowcast_of(service, next(service.steps))  # by an ingest worker that lived through the wipe
    service.wait_until_ready()


def test_without_redis_it_serves_and_accepts_and_then_catches_up(service):
    before = service.http.get(LATEST).json()
    service.redis.stop()
    try:
        step = next(service.steps)
        job = upload(service, step)
        assert service.http.get(LATEST).json()["id"] == before["id"]
        assert service.http.get(before["links"]["grid"]).status_code == 200
        assert service.http.get("/readyz").json()["status"] == "degraded"
        assert problems(service) == ["Redis does not answer"]
        wait_for(lambda: "Redis" in service.log("ingest"))
    finally:
        service.redis.start()
    wait_for_nowcast(service, step)
    assert service.http.get(job).json()["state"] == "succeeded"
    service.wait_until_ready()


def test_the_job_of_a_killed_worker_is_tried_again_and_published_once(service):
    before = service.http.get(LATEST).json()["id"]
    worker = service.processes["inference"].pid
    os.killpg(worker, signal.SIGSTOP)
    os.kill(worker, signal.SIGCONT)  # it takes the job, and waits for its frozen child
    step = next(service.steps)
    job = upload_for_inference(service, step)
    service.wait_for_reply(job, lambda job: job["state"] == "running")
    service.kill("inference")

    service.wait_for_reply(job, lambda job: job["state"] == "pending", timeout_s=3 * jobs.LEASE_S)
    assert service.http.get(LATEST).json()["id"] == before
    wait_for(lambda: problems(service) == ["no inference worker is running"])
    service.start("inference")
    issue_time = wait_for_nowcast(service, step)["issue_time"]
    finished = service.http.get(job).json()
    assert (finished["state"], finished["attempts"]) == ("succeeded", 2)
    listed = service.http.get(f"{DOMAIN}/nowcasts", params={"start": issue_time}).json()
    assert len(listed["nowcasts"]) == 1


def test_it_recovers_from_a_restart_of_postgres(service):
    service.postgres.stop()
    try:
        assert service.http.get("/healthz").status_code == 200
        assert service.http.get("/readyz").status_code == 503
        assert service.http.post(f"{DOMAIN}/radar", content=b"never stored").status_code == 503
    finally:
        service.postgres.start()
    assert [service.http.get(LATEST).status_code for _ in range(5)] == [200] * 5
    nowcast_of(service, next(service.steps))
    assert problems(service) == []
