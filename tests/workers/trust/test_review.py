"""`auto` in the service: it follows the scores, at any speed and across restarts."""

import pytest

from rainfront.storage import jobs
from tests.candidates import SHOWER, Net, make_default, scored_cases, standings
from tests.harness import D, at

SETTINGS = {"step_min": 30, "horizon_min": 60, "trust": {"min_events": 3, "dwell_hours": 12}}
# The fourth shower's first case is the first after three whole events, and is due at 1262.
MINUTES = [360 * shower + minute for shower in range(5) for minute in (0, 30, 60)]
SERVED = ["net"] * 12 + ["persistence"] * 3


@pytest.fixture(autouse=True)
def poor_default(monkeypatch):
    make_default(monkeypatch, Net())


def rain(service, minutes):
    for minute in minutes:
        service.send_radar(minute, SHOWER, period_min=30)


def served_models(service):
    return [each["model"] for each in service.get("nowcasts", role="served")["nowcasts"][::-1]]


def test_auto_switches_says_why_and_remembers(start):
    service = start(**SETTINGS)
    rain(service, MINUTES[:12])
    before = service.get("models")
    assert (before["served"]["model"], before["served"]["chosen_by"]) == ("net", "default")
    assert before["history"] == []

    rain(service, MINUTES[12:])
    service = start(**SETTINGS)
    rain(service, [1800, 1830])
    assert served_models(service) == [*SERVED, "persistence", "persistence"]
    after = service.get("models")
    assert after["served"] == {
        "model": "persistence",
        "chosen_by": "scores",
        "since": after["history"][0]["time"],
        "reason": "persistence did better: mean ETS 1.000 against 0.000 for net, on the same 6 "
        "cases in 3 rain events",
    }
    assert at(MINUTES[11]) < after["served"]["since"] <= at(MINUTES[12])
    assert service.get("nowcasts/latest")["requested_model"] == "auto"
    # The default goes on in the shadow.
    assert scored_cases(service) == {"net": 10, "optical-flow": 10, "persistence": 10}
    assert standings(service)["net"]["cases"] == 2


def test_a_replay_at_full_speed_switches_at_the_same_nowcast(start_sqlite):
    slow, fast = start_sqlite(**SETTINGS), start_sqlite(**SETTINGS)
    rain(slow, MINUTES)
    work = fast.work
    fast.work = lambda: work(["ingest"])
    rain(fast, MINUTES)
    # Scoring is as late as it can be.
    while ready := fast.startable("inference") or fast.startable("verify"):
        with fast.backend.database.read() as connection:
            kind = jobs.get(connection, ready[0]).kind
        fast.workers[kind].run_job(ready[0])
    assert served_models(fast) == served_models(slow) == SERVED
    assert fast.get("models") == slow.get("models")


def test_a_live_nowcast_never_waits_for_scores(start_sqlite):
    service = start_sqlite(**SETTINGS, replay=False)
    work = service.work
    service.work = lambda: work(["ingest", "inference"])
    for minute, before in zip(MINUTES, [0, *MINUTES], strict=False):
        service.wait(minute - before)
        rain(service, [minute])
    assert served_models(service) == ["net"] * 15
    work()
    assert service.get("models")["served"]["since"] == at(MINUTES[-1] + 30)


def test_a_pin_outlasts_a_switch_and_the_scores_go_on(start_sqlite):
    service = start_sqlite(**SETTINGS)
    service.http.put(f"{D}/models/pin", json={"model": "optical-flow", "note": "new radar"})
    rain(service, MINUTES)
    assert served_models(service) == ["optical-flow"] * 15
    assert service.get("models")["served"] == {
        "model": "optical-flow",
        "chosen_by": "pin",
        "reason": "An operator pinned optical-flow: new radar",
        "since": None,
    }
    served = service.http.delete(f"{D}/models/pin").json()["served"]
    assert (served["model"], served["since"]) == ("persistence", at(1530))
    rain(service, [1530])
    assert served_models(service)[-1] == "persistence"


def test_a_model_from_the_configuration_is_never_displaced(start_sqlite):
    service = start_sqlite(**SETTINGS, model="net")
    rain(service, MINUTES)
    assert served_models(service) == ["net"] * 15
    found = service.get("models")
    assert (found["served"]["chosen_by"], found["history"]) == ("configuration", [])
    assert "Clearly better" in standings(service)["persistence"]["verdict"]
