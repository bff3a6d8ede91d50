"""One production service, which has to survive each fault in turn in the middle of one replay."""

import json
import os
import signal
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, closing, contextmanager

import httpx
import numpy as np
import psycopg
import pytest

from models.card import ONNX_FILE, Card, Fit, View, write_card
from rainfront.domain import make_domain
from rainfront.products.netcdf import scan_bytes
from rainfront.storage import jobs
from rainfront.storage.packing import pack_frame
from rainfront.synthetic import synthetic_scan
from rainfront.times import format_time, parse_time
from tests.disturbed_replay import RECOVERY_S, Replay, write_config
from tests.harness import NOON, D
from tests.servers import (
    KINDS,
    PostgresServer,
    RedisServer,
    Service,
    free_port,
    group_is_alive,
    skipping_if_missing,
    wait_for,
)
from tests.small_disks import SmallDisks
from tests.storm_feed import GRID
from workers.backend import connect_redis

pytestmark = pytest.mark.timeout(900)

PASSWORD = "pa55-of-postgres"
# BUFR whose descriptors are 224000 and 205000. ecCodes dies of it with a segmentation fault.
CRASHING_FILE = bytes.fromhex(
    "42554652 000059 04  000016 0000620000000001ff6e180007dc0a1f000200"
    f"00000b 00 0001 80 9800 8500  00002c 00 {'00' * 40} 37373737"
)


def hanging_model(folder):
    """Its weights are a pipe that nobody writes to."""
    folder.mkdir()
    fit = Fit(observed_by=("radar",), step_min=(1, 15), cell_km=(1, 15))
    write_card(Card(architecture="predrnn", view=View(past_steps=1), fit=fit), folder)
    os.mkfifo(folder / ONNX_FILE)
    return str(folder)


@pytest.fixture(scope="module")
def stack(tmp_path_factory):
    folder = tmp_path_factory.mktemp("production")
    small = {"grid": GRID, "step_min": 1, "horizon_min": 10, "stale_after_min": 600}
    config = write_config(
        folder,
        make_domain("live", **small, model="persistence"),
        make_domain("hung", **small, model=hanging_model(folder / "model"), replay=True),
        drop_folder=folder / "drop",
    )
    with ExitStack() as ending, skipping_if_missing():
        disks = ending.enter_context(SmallDisks(postgres=160, redis=32, worker=8))
        postgres = PostgresServer(password=PASSWORD, inside=disks.inside("postgres"))
        redis = RedisServer("--appendonly", "yes", inside=disks.inside("redis"))
        url = ending.enter_context(postgres).create_database()
        service = Service(folder, config, url, ending.enter_context(redis).url)
        service.move_to(disks, "worker")
        service.variables["RAINFRONT_LOG_FORMAT"] = "json"
        service.disks, service.postgres, service.redis = disks, postgres, redis
        service.database_url = url
        service.replay = Replay(ending.enter_context(service))
        yield service


@pytest.fixture
def replay(stack):
    """After each fault the replay goes on, and must end as the undisturbed one does."""
    with stack.replay.in_one_step() as replay:
        yield replay
        replay.send()
        replay.assert_recovers()


def query(stack, statement, *values):
    with psycopg.connect(stack.database_url) as connection:
        return connection.execute(statement, values).fetchall()


@contextmanager
def writes_held(stack):
    """Gives a function that stops writers at a table, in the middle of their transactions."""
    with closing(psycopg.connect(stack.database_url)) as connection:
        yield lambda table: connection.execute(f"LOCK {table} IN EXCLUSIVE MODE")


def wait_until_held(stack, table):
    waiting = "SELECT 1 FROM pg_locks WHERE relation = %s::regclass AND NOT granted"
    wait_for(lambda: query(stack, waiting, table), RECOVERY_S, pause_s=0.1)


def running_jobs(stack):
    return dict(query(stack, "SELECT kind, id FROM jobs WHERE state = 'running'"))


def named(stack, kind):
    return [name for name, each in stack.processes.items() if kind in name and each.poll() is None]


def send_scan(stack, domain, end):
    body = scan_bytes(synthetic_scan(GRID, end, 60))
    return stack.http.post(f"/v1/domains/{domain}/radar", content=body).raise_for_status().json()


def events(stack, *names):
    lines = "".join(map(stack.log, names or stack.processes)).splitlines()
    return sorted(map(json.loads, lines), key=lambda event: event["time"])


def test_the_log_follows_an_upload_through_its_frame_to_its_nowcast(stack, replay):
    replay.send()
    gauges, radar = replay.jobs[-2:]
    replay.assert_recovers()
    latest = stack.http.get(f"{D}/nowcasts/latest").json()
    wait_for(lambda: latest["id"] in stack.log("inference"))

    def story(name, **wanted):
        return [each for each in events(stack, name) if wanted.items() <= each.items()]

    assert [each["message"] for each in story("api", job=gauges)] == ["upload accepted"]
    (waiting,), (completing,) = (story("ingest", job=each) for each in (gauges, radar))
    assert latest["issue_time"] in waiting["frames"] and "made" not in waiting
    assert completing["made"] == [latest["issue_time"]]
    (issued,) = story("inference", after=radar)
    assert (issued["nowcast_id"], issued["issue_time"]) == (latest["id"], latest["issue_time"])


def test_the_inference_worker_reads_its_frames_from_the_ring(stack, replay):
    ring = "rainfront:ring:test"
    with connect_redis(stack.redis.url) as redis:
        marked = pack_frame(np.full(GRID.shape, 77, np.float32))
        redis.hset(ring, mapping=dict.fromkeys(redis.hkeys(ring), marked))
        ordered = stack.http.post(f"{D}/nowcasts", json={"model": "persistence"})
        job = stack.wait_for_reply(ordered.headers["Location"], lambda job: job["result"])
        redis.delete(ring)
    point = stack.http.get(f"{job['links']['nowcast']}/point?lat=25.5&lon=104.5").json()
    assert {step["rate_mm_h"] for step in point["series"]} == {77}


def test_the_databases_disk_fills(stack, replay):
    with stack.disks.full("postgres"):
        assert 503 in (replay.offer() for _ in range(40))
        replay.wait_for_problems("the database refuses writes")
        replay.assert_serves()
    replay.assert_recovers()


def test_a_workers_disk_fills(stack, replay):
    with stack.disks.full("worker"):
        replay.send()

        def attempts():
            return sum(each.get("job") == replay.jobs[0] for each in events(stack))

        wait_for(lambda: attempts() > 1 + jobs.MAX_ATTEMPTS, RECOVERY_S, pause_s=0.2)
        replay.wait_for_problems("ingest jobs cannot be done")
        assert "disk is full" in replay.job(replay.jobs[0])["error"]
        replay.assert_serves()
    replay.assert_recovers()


def test_the_disk_of_redis_fills(stack, replay):
    with stack.disks.full("redis"):
        replay.send()
        replay.wait_for_problems("Redis refuses writes")
        replay.send()
        replay.assert_serves()
    replay.assert_recovers()


def test_each_worker_is_killed_halfway_through_storing_its_work(stack, replay):
    before = stack.http.get(f"{D}/nowcasts/latest").json()["id"]
    with writes_held(stack) as hold:
        hold("scores, nowcast_chunks")
        replay.send()
        wait_until_held(stack, "scores")
        wait_until_held(stack, "nowcast_chunks")
        hold("scans")
        replay.send()
        wait_for(lambda: replay.job(replay.jobs[-1])["state"] == "running", RECOVERY_S)
        interrupted = running_jobs(stack)
        assert interrupted.keys() == set(KINDS)
        victims = [stack.processes[name] for kind in KINDS for name in named(stack, kind)]
        for victim in victims:
            victim.kill()
    replay.send()
    replay.wait_for_problems(*(f"no {kind} worker is running" for kind in KINDS))
    assert not any(group_is_alive(victim.pid) for victim in victims)
    assert stack.http.get(f"{D}/nowcasts/latest").json()["id"] == before
    replay.assert_serves()
    for kind in KINDS:
        stack.start(kind)
    replay.assert_recovers()
    for job in map(replay.job, interrupted.values()):
        assert (job["state"], job["attempts"]) == ("succeeded", 2)
    replay.assert_healthy()


def test_postgres_crashes_halfway_through_a_nowcast(stack, replay):
    with writes_held(stack) as hold:
        hold("nowcast_chunks")
        replay.send(2)
        wait_until_held(stack, "nowcast_chunks")
        interrupted = running_jobs(stack)["inference"]
        stack.postgres.stop(signal.SIGQUIT)
    try:
        assert stack.http.get("/healthz").status_code == 200
        assert stack.http.get("/readyz").status_code == 503
        assert replay.offer() == 503
    finally:
        stack.postgres.start()
    assert [stack.http.get(f"{D}/nowcasts").status_code for _ in range(5)] == [200] * 5
    replay.assert_recovers()
    assert replay.job(interrupted)["attempts"] == 1
    replay.assert_healthy()


def test_redis_hangs_and_is_then_killed(stack, replay):
    replay.send()
    stack.redis.process.send_signal(signal.SIGSTOP)
    try:
        replay.send()
        assert replay.problems() == ["Redis does not answer"]
        stack.redis.stop(signal.SIGKILL)
        replay.send()
        assert replay.problems() == ["Redis does not answer"]
        replay.assert_serves()
    finally:
        stack.redis.stop(signal.SIGKILL)
        stack.redis.start()
    replay.assert_recovers()
    replay.assert_healthy()


def test_redis_is_wiped_under_a_backlog_and_the_newest_live_nowcast_comes_first(stack, replay):
    workers = [stack.processes[name] for name in named(stack, "inference")]
    ends = [int(time.time()) // 60 * 60 - 60 * ago for ago in range(8, 0, -1)]
    with connect_redis(stack.redis.url) as redis:
        try:
            for worker in workers:
                worker.send_signal(signal.SIGSTOP)
            replay.send(2)
            for end in ends:
                upload = send_scan(stack, "live", end)["links"]["self"]
                stack.wait_for_reply(upload, lambda job: job["result"])
            wait_for(lambda: redis.llen("rq:queue:rainfront-inference"))
            redis.flushall()
            replay.assert_serves()
        finally:
            for worker in workers:
                worker.send_signal(signal.SIGCONT)
        made = stack.wait_for_reply(
            "/v1/domains/live/nowcasts", lambda page: len(page["nowcasts"]) == len(ends)
        )
        replay.assert_recovers()
        assert redis.hlen("rainfront:ring:test")
    in_order = sorted(made["nowcasts"], key=lambda each: each["created_at"])
    assert [each["issue_time"] for each in in_order] == [*map(format_time, ends[::-1])]
    replay.assert_healthy()


def twins_share_the_work(stack, replay):
    """Two API processes take uploads and watch one drop folder, for two workers of each kind."""
    port = free_port()
    for name in ("ingest-2", "verify-2"):
        stack.start(name)
    stack.start("api-2", RAINFRONT_PORT=port)
    with httpx.Client(base_url=f"http://127.0.0.1:{port}", trust_env=False, timeout=60) as other:
        wait_for(lambda: other.get("/readyz"), RECOVERY_S, httpx.HTTPError, 0.2)
        wait_for(lambda: all("worker for" in stack.log(f"{kind}-2") for kind in KINDS), RECOVERY_S)
        began = len(events(stack))
        for http in (stack.http, other, other, stack.http) * 4:
            assert replay.offer(http) == 202
    for _ in range(8):
        replay.drop(stack.folder / "drop")
    wait_for(lambda: len(list(stack.folder.glob("drop/done/*[0-9]"))) == 8, RECOVERY_S, pause_s=0.1)
    replay.assert_recovers()
    since = events(stack)[began:]
    assert sum("file" in each for each in since) == 8
    done = [each["job"] for each in since if "attempt" in each]
    assert len(done) == len(set(done))


def a_file_crashes_its_reader(stack, replay):
    poison = stack.http.post(f"{D}/observations", content=CRASHING_FILE).json()["id"]
    replay.send()
    replay.assert_serves()
    replay.assert_recovers()
    assert replay.job(poison)["error"].startswith("given up after 3 attempts: its process crashed")
    assert query(stack, "SELECT body FROM uploads WHERE job_id = %s", poison) == [(CRASHING_FILE,)]


def test_while_a_model_hangs_twins_work_and_a_file_crashes_its_reader(stack, replay):
    """Together, because a model is given half a minute at least."""
    upload = send_scan(stack, "hung", NOON)
    wait_for(lambda: "inference" in running_jobs(stack), RECOVERY_S, pause_s=0.1)
    stack.start("inference-2")
    a_file_crashes_its_reader(stack, replay)
    twins_share_the_work(stack, replay)
    latest = stack.wait_for_reply("/v1/domains/hung/nowcasts/latest", timeout_s=RECOVERY_S)
    assert latest["model"] == "optical-flow"
    assert "did not finish within 30 s" in latest["fallback_reason"]
    waited_s = parse_time(latest["created_at"]) - parse_time(upload["created_at"])
    assert waited_s <= 60, "that is more than one step of this domain"
    assert len(stack.http.get("/v1/domains/hung/nowcasts").json()["nowcasts"]) == 1
    replay.assert_healthy()


def test_the_api_is_killed_halfway_through_an_upload(stack, replay):
    replay.send(2)
    with ThreadPoolExecutor() as pool, writes_held(stack) as hold:
        hold("uploads")
        status = pool.submit(replay.offer)
        inserting = "SELECT 1 FROM pg_stat_activity WHERE query LIKE 'INSERT INTO uploads%%'"
        wait_for(lambda: query(stack, inserting), RECOVERY_S, pause_s=0.1)
        for name in named(stack, "api"):
            stack.kill(name)
        assert status.result() is None
    stack.start("api")
    replay.assert_recovers()
    replay.assert_healthy()


def test_sigterm_stops_every_process_and_the_logs_are_json_without_secrets(stack):
    stack.replay.send(2)
    living = [stack.processes[name] for name in named(stack, "")]
    for process in living:
        process.terminate()
    assert [process.wait(60) for process in living] == [0] * len(living)
    wait_for(lambda: not any(group_is_alive(process.pid) for process in living))
    assert running_jobs(stack) == {}
    assert PASSWORD not in str(events(stack))
