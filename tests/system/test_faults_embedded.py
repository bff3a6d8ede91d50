"""One embedded service, which has to survive each fault in turn in the middle of one replay."""

import os
import signal
from contextlib import ExitStack, suppress
from functools import partial

import pytest

from tests.disturbed_replay import RECOVERY_S, Replay, write_config
from tests.harness import D
from tests.servers import Service, group_is_alive, skipping_if_missing, wait_for
from tests.small_disks import SmallDisks

pytestmark = pytest.mark.timeout(900)


@pytest.fixture(scope="module")
def service(tmp_path_factory):
    folder = tmp_path_factory.mktemp("embedded")
    with ExitStack() as ending, skipping_if_missing():
        service = Service(folder, write_config(folder))
        service.disks = ending.enter_context(SmallDisks(data=64))
        service.move_to(service.disks, "data")
        service.replay = Replay(ending.enter_context(service))
        yield service


@pytest.fixture
def replay(service):
    with service.replay.in_one_step() as replay:
        yield replay


def freeze_in_mid_upload(service):
    """Gives the job, whose worker waits for a frozen child."""
    api = service.processes["api"].pid
    os.killpg(api, signal.SIGSTOP)
    os.kill(api, signal.SIGCONT)
    job_id = service.replay.offer() and service.replay.jobs[-1]
    wait_for(lambda: service.replay.job(job_id)["state"] == "running", RECOVERY_S)
    return job_id


def test_the_disk_fills(service, replay):
    replay.send(2)
    with service.disks.full("data"):
        # SQLite's log has megabytes of room, which real uploads would take long to use up.
        for size in (1_000_000, 100_000):
            junk = partial(service.http.post, f"{D}/radar", content=bytes(size))
            assert 503 in (junk().status_code for _ in range(100))
        assert 503 in (replay.offer() for _ in range(100))
        replay.wait_for_problems("the database refuses writes")
        replay.assert_serves()
    replay.send()
    replay.assert_recovers()


def test_kill_9_under_a_backlog(service, replay):
    api = service.processes["api"]
    interrupted = freeze_in_mid_upload(service)
    replay.send(3)
    api.kill()
    os.killpg(api.pid, signal.SIGCONT)
    assert replay.offer() is None
    wait_for(lambda: not group_is_alive(api.pid), pause_s=0.1)
    service.start("api")
    service.wait_until_ready()
    replay.assert_serves()
    replay.assert_recovers()
    assert replay.job(interrupted)["attempts"] == 2
    replay.assert_healthy()


def test_a_job_that_outlasts_a_shutdown_is_handed_back_and_loses_no_attempt(service, replay):
    api = service.processes["api"]
    interrupted = freeze_in_mid_upload(service)
    api.terminate()
    assert api.wait(60) == 0
    with suppress(ProcessLookupError):
        os.killpg(api.pid, signal.SIGCONT)
    wait_for(lambda: not group_is_alive(api.pid), pause_s=0.1)
    service.start("api")
    replay.assert_recovers()
    assert replay.job(interrupted)["attempts"] == 1
