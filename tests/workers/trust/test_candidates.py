"""Models that an operator adds: how they are named, run in the shadow, judged and served."""

import re
import shutil
from contextlib import closing
from types import SimpleNamespace

import pytest

from rainfront.storage import candidates as stored_candidates
from rainfront.storage.candidates import Choice
from tests.candidates import SHOWER, Net, copy_of_network, make_default, scored_cases, standings
from tests.harness import NOON, D, at
from workers import runner
from workers.child import Child
from workers.trust import candidates, runnable
from workers.verify import job as verify

SETTINGS = {"step_min": 15, "horizon_min": 15, "settle_min": 0, "grace_min": 0}
SABOTAGE = """
import os, time
from workers.verify import scoring
make = scoring.make_forecast
scoring.make_forecast = lambda model, *more: {} if "tuned" in model else make(model, *more)
"""


@pytest.fixture
def shelf(tmp_path):
    return copy_of_network(tmp_path / "shelf" / "tuned").parent


@pytest.fixture
def service(start_sqlite, shelf):
    return with_history(start_sqlite(**SETTINGS, model="persistence", trust={"folder": shelf}))


def with_history(service):
    rain(service, 0, 15, 30, 45)
    return service


def rain(service, *minutes):
    for minute in minutes:
        service.send_radar(minute, SHOWER, period_min=15)


def add(service, name="tuned"):
    reply = service.http.put(f"{D}/models/candidates/{name}")
    assert reply.status_code == 200, reply.text
    return reply.json()["history"][0]["model"]


def refusal(reply, status=422):
    assert reply.status_code == status, reply.text
    return reply.json()["detail"]


def test_a_folder_is_copied_scored_served_and_removed(start, shelf):
    service = with_history(start(**SETTINGS, model="persistence", trust={"folder": shelf}))
    name = add(service)
    assert re.fullmatch("tuned-[0-9a-f]{8}", name)
    shutil.rmtree(shelf)
    rain(service, 60, 75, 90)
    # It is not judged on the case of minute 45, whose frame the archive held when it was added.
    assert scored_cases(service) == {name: 2, "optical-flow": 6, "persistence": 6}
    standing = standings(service)[name]
    assert (standing["cases"], standing["reference_mean_ets"]) == (2, 1)
    assert 0 < standing["mean_ets"] <= 1

    assert name in service.get("models")["on_demand"]
    made = service.get(service.post("nowcasts", json={"model": name})["links"]["nowcast"])
    assert (made["model"], made["weights"]) == (name, standing["weights"])

    service.http.put(f"{D}/models/pin", json={"model": name})
    rain(service, 105)
    assert service.issued(model=name, role="served") == [105]
    assert service.get(service.post("nowcasts")["links"]["nowcast"])["model"] == name
    assert "unpin it first" in refusal(service.http.delete(f"{D}/models/candidates/{name}"))

    service.http.delete(f"{D}/models/pin")
    history = service.http.delete(f"{D}/models/candidates/{name}").json()["history"]
    assert [each["action"] for each in history] == ["removed", "unpinned", "pinned", "added"]
    rain(service, 120, 135)
    assert service.get("nowcasts/latest")["model"] == "persistence"
    assert scored_cases(service) == {name: 4, "optical-flow": 9, "persistence": 9}
    assert "choose from" in refusal(service.http.post(f"{D}/nowcasts", json={"model": name}))


def test_a_rewritten_folder_is_a_new_model(service, shelf):
    first = add(service)
    assert add(service) == first
    rain(service, 60, 75)
    copy_of_network(shelf / "tuned", "other rain")
    second = add(service)
    rain(service, 90, 105)
    found = standings(service)
    assert (found[first]["cases"], found[second]["cases"]) == (3, 1)


@pytest.fixture
def scratch(tmp_path, monkeypatch):
    """Where the workers write out added models."""
    monkeypatch.setattr(runnable, "_scratch", lambda: SimpleNamespace(name=tmp_path / "scratch"))
    return tmp_path / "scratch"


def test_a_removed_model_leaves_the_workers_disk(service, shelf, scratch):
    names = []
    for trained_on in "abc":
        copy_of_network(shelf / "tuned", trained_on)
        if len(names) == 2:
            service.http.delete(f"{D}/models/candidates/{names.pop(0)}")
        names.append(add(service))
        service.post("nowcasts", json={"model": names[-1]})
    assert {each.name for each in scratch.iterdir()} == set(names)


def test_with_no_room_for_a_model_optical_flow_is_served_and_scoring_waits(service, scratch):
    name = add(service)
    rain(service, 60)
    service.http.put(f"{D}/models/pin", json={"model": name})
    scratch.write_text("no folder can be made here")
    rain(service, 75)
    latest = service.get("nowcasts/latest")
    assert (latest["issue_time"], latest["model"]) == (at(75), "optical-flow")
    assert latest["fallback_reason"].startswith(f"{name} failed: the worker cannot write")
    scratch.unlink()
    service.wait(0.1)
    assert scored_cases(service) == {name: 1, "optical-flow": 5, "persistence": 5}


def test_a_model_is_not_judged_on_the_times_that_it_was_trained_on(service, shelf):
    copy_of_network(shelf / "tuned", f"old files: 9 issue times from {at(-600)} to {at(-45)}, 1 km")
    name = add(service)
    rain(service, 60, 75, 90, 105)
    assert (standings(service)[name]["cases"], scored_cases(service)[name]) == (1, 1)


def test_removing_the_chosen_model_brings_the_default_back(start_sqlite, shelf, monkeypatch):
    make_default(monkeypatch, Net())
    service = with_history(start_sqlite(**SETTINGS, trust={"folder": shelf}))
    name = add(service)
    with service.backend.database.write() as connection:
        won = Choice("switched", name, "it did better", NOON, "net")
        stored_candidates.log(connection, service.stored.id, won)
    rain(service, 60)
    served = service.http.delete(f"{D}/models/candidates/{name}").json()["served"]
    assert (served["model"], "was removed" in served["reason"]) == ("net", True)
    rain(service, 75)
    assert (service.issued(model=name), service.issued(model="net")[-1]) == ([60], 75)


@pytest.mark.parametrize("pinned", [False, True])
def test_a_model_that_falls_back_is_not_credited_with_optical_flow(service, shelf, pinned):
    copy_of_network(shelf / "tuned", observed_by=["gauges"])
    name = add(service)
    if pinned:
        service.http.put(f"{D}/models/pin", json={"model": name})
    rain(service, 60, 75, 90)
    assert scored_cases(service) == {"optical-flow": 6, "persistence": 6}
    standing = standings(service)[name]
    assert (standing["cases"], standing["failed_cases"], standing["mean_ets"]) == (0, 2, None)
    assert standing["last_failure"].startswith(f"{name} does not fit this input")


@pytest.mark.parametrize(
    ("trouble", "cause"), [("os._exit(9)", "crashed"), ("time.sleep(600)", "within 0.2 s")]
)
def test_a_shadow_that_crashes_or_hangs_costs_no_other_its_scores_and_rests(
    service, monkeypatch, trouble, cause
):
    name = add(service)
    with closing(Child("workers.verify.scoring")) as child, monkeypatch.context() as patch:
        child.call(exec, SABOTAGE.format(trouble), {}, timeout_s=60)
        patch.setattr(verify, "SHADOW_TIMEOUT_S", 0.2 if "sleep" in trouble else 60)
        service.workers["verify"] = runner.Worker(service.backend, "verify", child)
        rain(service, 60, 75)
    service.workers["verify"] = runner.Worker(service.backend, "verify")
    rain(service, *range(90, 181, 15))
    assert scored_cases(service) == {"optical-flow": 12, "persistence": 12}
    standing = standings(service)[name]
    assert (standing["failed_cases"], cause in standing["last_failure"]) == (8, True)
    rain(service, 195)
    assert scored_cases(service)[name] == 1


def test_no_name_reaches_beyond_the_folder_and_no_reply_shows_a_path(start_sqlite, shelf):
    configured = copy_of_network(shelf.parent / "configured", observed_by=["gauges"])
    service = start_sqlite(**SETTINGS, model=str(configured), trust={"folder": shelf})
    rain(service, 0, 15)
    (shelf / "empty").mkdir()
    (copy_of_network(shelf / "torn") / "model.onnx").write_bytes(b"half")
    (copy_of_network(shelf / "cut") / "card.json").write_text("{")
    copy_of_network(shelf / "coarse", cell_km=[10, 15])
    causes = {"empty": "No such file", "torn": "checksum", "cut": "JSON", "coarse": "does not fit"}
    causes |= dict.fromkeys(["%2E%2E", "configured", "auto", "a%00b", "x" * 5000], "no model")
    replies = [service.http.get(f"{D}/models")]
    for name, cause in causes.items():
        replies.append(service.http.put(f"{D}/models/candidates/{name}"))
        assert cause in refusal(replies[-1])
    for name in (str(shelf / "tuned"), "../configured", "auto"):
        assert "cannot pin" in refusal(service.http.put(f"{D}/models/pin", json={"model": name}))
    assert not any(str(shelf.parent) in each.text for each in replies)
    assert replies[0].json()["served"]["model"] == "configured"
    assert standings(service)["configured"]["last_failure"].startswith("configured does not fit")


def test_limits_and_mistakes(service, monkeypatch):
    assert "none has been" in refusal(service.http.delete(f"{D}/models/candidates/tuned"), 404)
    bad_note = {"model": "persistence", "note": "a\0b"}
    assert "one line" in refusal(service.http.put(f"{D}/models/pin", json=bad_note))
    monkeypatch.setattr(candidates, "MAX_CANDIDATES", 0)
    assert "at most 0" in refusal(service.http.put(f"{D}/models/candidates/tuned"))
    monkeypatch.setattr(candidates, "MAX_MODEL_BYTES", 100)
    assert "over the limit" in refusal(service.http.put(f"{D}/models/candidates/tuned"), 413)
    assert service.get("models")["history"] == []
