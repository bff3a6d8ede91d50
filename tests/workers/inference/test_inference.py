"""Nowcasts from a domain's own model folder, and from optical flow when that takes its process."""

from contextlib import closing

import pytest

from tests.harness import D, InlineChild
from tests.model_folders import write_folder
from tests.moving_rain import flat_grid
from workers import runner
from workers.child import Child, ChildTimeoutError
from workers.inference import job as inference

# As text, because a function from this module would make the child import torch.
SABOTAGE = """
import os, time
from models.runtime.network import NetworkForecaster
NetworkForecaster.predict_with_chances = lambda *_: {}
"""


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    return write_folder(tmp_path_factory.mktemp("model"))


@pytest.fixture
def service(start_sqlite, folder):
    service = start_sqlite(model=folder)
    for minute in range(6, 61, 6):
        service.send_radar(minute)
    return service


def test_the_network_takes_over_once_there_is_history(service, folder):
    newest, *_, oldest = service.get("nowcasts", limit=10)["nowcasts"]
    assert (newest["model"], newest["fallback_reason"]) == (folder, None)
    assert oldest["model"] == "optical-flow"
    assert "frames are missing" in oldest["fallback_reason"]


def test_a_request_may_name_the_domains_folder_and_no_other(service, folder, tmp_path):
    assert service.post("nowcasts", json={"model": folder})["state"] == "succeeded"
    other = write_folder(tmp_path / "other")
    for name in (other, f"{folder}/.", ".", "x" * 5000, "a\0b"):
        reply = service.http.post(f"{D}/nowcasts", json={"model": name})
        assert reply.status_code == 422
        assert "choose from auto" in reply.json()["detail"]


@pytest.mark.parametrize(
    ("trouble", "cause"), [("os._exit(9)", "crashed"), ("time.sleep(600)", "within 2 s")]
)
def test_a_network_that_crashes_or_hangs_leaves_optical_flow_in_the_same_attempt(
    service, monkeypatch, trouble, cause
):
    with closing(Child("workers.inference.forecasting")) as child:
        child.call(exec, SABOTAGE.format(trouble), {}, timeout_s=60)
        monkeypatch.setattr(inference, "MODEL_DEADLINE_S", 2)
        service.workers["inference"] = runner.Worker(service.backend, "inference", child)
        service.send_radar(66)
    latest = service.get("nowcasts/latest")
    assert service.issued()[-1] == 66
    assert latest["model"] == "optical-flow"
    assert cause in latest["fallback_reason"]


class Slow(InlineChild):
    """Every forecast takes 90 s."""

    def call(self, function, *arguments, timeout_s):
        if timeout_s < 90:
            raise ChildTimeoutError("it was too slow")
        return function(*arguments)


@pytest.mark.parametrize(("km", "reason"), [(2, "auto failed: it was too slow"), (100, None)])
def test_auto_has_a_networks_deadline_only_where_it_means_one(start_sqlite, km, reason):
    grid = flat_grid(20, 30, km=km)
    service = start_sqlite(grid=grid)
    service.workers["inference"] = runner.Worker(service.backend, "inference", Slow())
    service.send_radar(6, grid=grid)
    latest = service.get("nowcasts/latest")
    assert (latest["model"], latest["fallback_reason"]) == ("optical-flow", reason)
