"""Starting, going stale and stopping."""

import os
import signal
import subprocess
import sys
import time
from contextlib import closing
from http.client import HTTPConnection

import pytest

from tests.servers import Processes, Service, clean_environment, group_is_alive, wait_for
from tests.storm_feed import LATEST, nowcast_of, write_config
from tests.support import COMMAND, run_rainfront


def assert_stopped_cleanly(running):
    for name, process in running.processes.items():
        assert process.wait(60) == 0, running.log(name)
        wait_for(lambda group=process.pid: not group_is_alive(group), 10, pause_s=0.1)
        assert "Traceback" not in running.log(name)
        assert "ERROR" not in running.log(name)


def test_a_poller_sees_a_dead_feed_and_sigterm_stops_everything(tmp_path, urls):
    config = write_config(tmp_path, stale_after_min=0.1, model="optical-flow")
    with Service(tmp_path, config, *urls) as service:
        nowcast_of(service, 0)  # the children are warm after it
        nowcast_of(service, 1)
        current = service.http.get(LATEST)
        assert current.json()["stale"] is False
        statuses = []

        def poll():
            reply = service.http.get(LATEST, headers={"If-None-Match": current.headers["ETag"]})
            statuses.append(reply.status_code)
            return reply.status_code == 200 and reply.json()

        changed = wait_for(poll, pause_s=0.2)
        assert statuses[0] == 304
        assert (changed["id"], changed["stale"]) == (current.json()["id"], True)
        assert service.http.get("/readyz").json()["status"] == "degraded"

        for process in service.processes.values():
            process.terminate()
        assert_stopped_cleanly(service)
        service.start("api")
        assert service.wait_for_reply(LATEST)["id"] == changed["id"]


def test_a_connection_may_idle_for_longer_than_clients_keep_one(tmp_path):
    with (
        Service(tmp_path, write_config(tmp_path)) as service,
        closing(HTTPConnection("127.0.0.1", service.port)) as connection,  # it never tries again
    ):
        for idle_s in (0, 6):  # httpx keeps one for 5 s
            time.sleep(idle_s)
            connection.request("GET", "/v1/domains")
            assert b"domains" in connection.getresponse().read()


def test_ctrl_c_stops_the_demo_and_leaves_nothing(tmp_path):
    with Processes(tmp_path) as running:
        demo = running.launch("demo", "demo", "--port", running.port)
        first = running.wait_for_reply("/v1/domains/demo/nowcasts/latest")
        assert (first["synthetic"], first["stale"]) == (True, False)
        os.killpg(demo.pid, signal.SIGINT)  # as a terminal does
        assert_stopped_cleanly(running)
    assert [path.name for path in tmp_path.iterdir()] == ["demo.log"]


@pytest.mark.parametrize("command", ["serve", "demo"])
def test_it_does_not_start_beyond_loopback_without_a_key(tmp_path, command):
    options = {"cwd": tmp_path, "env": clean_environment(), "timeout": 60}
    outcome = run_rainfront(command, "--host", "0.0.0.0", "--port", 0, **options)
    assert outcome.returncode == 2
    assert "RAINFRONT_API_KEY" in outcome.stderr
    assert not list(tmp_path.iterdir())


def test_help_imports_no_scientific_library():
    command = [sys.executable, "-X", "importtime", COMMAND, "--help"]
    report = subprocess.run(command, capture_output=True, text=True, check=True).stderr
    imported = {line.rpartition("|")[2].strip() for line in report.splitlines()}
    assert "typer" in imported
    assert not imported & {"numpy", "scipy", "pandas", "xarray", "cv2", "pyproj", "sqlalchemy"}
