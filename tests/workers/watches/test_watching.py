"""Alerts from rain that is sent to the service, whatever goes wrong with the feed or the jobs."""

import threading

import numpy as np
import pytest
import shapely
from shapely.geometry import mapping
from sqlalchemy import update

from rainfront.storage import alerts, jobs, watches
from rainfront.storage.tables import watches as watch_table
from rainfront.watches.totals import Panel
from tests.harness import GRID, D, at, radar_file, rows
from tests.watching import TEN_MM, changes, feature, put_watch, rain, standing, state, story

QUICK = {"model": "persistence"}
SHORT = {**TEN_MM, "window_min": 12}
BURST = {**TEN_MM, "window_min": 10, "statistic": "max"}


@pytest.fixture
def service(start_sqlite):
    return start_sqlite(**QUICK)


def alerting(service):
    """An alert raised at minute 6, of 12 mm."""
    put_watch(service, SHORT)
    rain(service, [0, 120])
    return service


def test_a_storm_raises_and_ends_one_alert(start):
    service = start(**QUICK)
    put_watch(service, {**SHORT, "rain": "both", "window_min": 18})
    assert state(service)["state"] == "blind"
    rain(service, [0, 0, 0])
    assert state(service)["state"] == "clear"
    rain(service, [40], 18)
    (alert,) = standing(service)
    assert (alert["basis"], alert["total_mm"], alert["onset_time"]) == ("forecast", 12, at(30))
    assert alert["nowcast_id"] == service.get("nowcasts/latest")["id"]
    rain(service, [0] * 4, 24)
    assert story(service) == [(18, "raised"), (42, "ended")]
    assert state(service)["state"] == "clear"


def test_a_stopped_feed_leaves_the_alert_standing_and_the_watch_blind(service):
    alerting(service).wall.time += 19 * 60
    assert service.get("alerts")["blind_watches"] == ["valley"]  # before any job has run
    service.wait(600)
    assert story(service) == [(6, "raised"), (625, "blind")]
    seen = state(service)
    assert (seen["state"], seen["blind"], seen["findings"][0]["total_mm"]) == ("alert", True, None)
    rain(service, [0] * 5, 630)
    assert story(service)[2:] == [(636, "updated"), (654, "ended")]


def test_one_unknown_cell_or_one_lost_frame_keeps_it_standing(service):
    holed = np.zeros(GRID.shape)
    holed[4, 4] = np.nan
    rain(alerting(service), [holed] * 6, 12)
    for minute in (48, 54, 66, 72, 84, 90):
        service.send_radar(minute, 0)
    assert standing(service)
    rain(service, [0] * 3, 96)
    assert story(service)[-1] == (108, "ended")


def test_a_watch_may_accept_a_part_that_is_never_known(service):
    holed = np.zeros(GRID.shape)
    holed[4, 4] = np.nan
    put_watch(service, SHORT, min_known_fraction=0.95)
    put_watch(service, SHORT, watch_id="strict")
    rain(service, [holed] * 2)
    assert (state(service)["state"], state(service, "strict")["state"]) == ("clear", "blind")


def test_a_long_window_is_filled_from_the_past_and_follows_a_late_revision(start_sqlite):
    service = start_sqlite(**QUICK, step_min=60, settle_min=1440, horizon_min=60)
    for hour in range(8):
        service.post("radar", content=radar_file(60 * hour, 1, period_min=60), work=False)
    service.work()
    rules = [{**TEN_MM, "window_min": 480, "statistic": each} for each in ("mean", "max")]
    put_watch(service, *rules)
    assert [each["total_mm"] for each in state(service)["findings"]] == [8, 8]
    service.send_radar(60, 4, period_min=60)
    service.wait(1)
    assert [each["total_mm"] for each in standing(service)] == [11, 11]


def test_an_older_nowcast_that_finishes_later_moves_nothing(start_sqlite):
    service = start_sqlite(**QUICK, replay=False)
    put_watch(service, {**SHORT, "window_min": 6})
    for minute, rate in ((-6, 200), (0, 0)):
        service.post("radar", content=radar_file(minute, rate), work=False)
    service.work(["ingest"])
    while ready := service.startable("inference"):
        service.workers["inference"].run_job(ready[0])
    assert service.issued() == [-6, 0]
    assert (state(service)["state"], changes(service)) == ("clear", [])


@pytest.mark.parametrize("replay", [True, False])
def test_the_first_watch_sees_a_nowcast_that_was_under_way(start, replay):
    service = start(**QUICK, replay=replay)
    service.post("radar", content=radar_file(0, 200), work=False)
    service.work(["ingest"])
    (under_way,) = service.startable("inference")
    service.http.put(f"{D}/watches/valley", json=feature({**SHORT, "window_min": 6}))
    for job_id in set(service.startable("inference")) - {under_way}:  # a second worker's
        service.workers["inference"].run_job(job_id)
    service.work()
    assert [each["total_mm"] for each in standing(service)] == [20]


def test_a_job_that_fails_at_its_last_step_raises_the_alert_once(service, monkeypatch):
    finish, failures = jobs.finish, []

    def finish_badly(connection, job, result, *error):
        if (result or {}).get("alert_changes") and not failures:
            failures.append(job)
            raise RuntimeError("lost")
        finish(connection, job, result, *error)

    monkeypatch.setattr(jobs, "finish", finish_badly)
    alerting(service)
    assert (len(failures), service.issued(), changes(service)) == (1, [0, 6], [])
    service.wait(0.1)
    put_watch(service, watch_id="other", geometry={"type": "Point", "coordinates": [107, 26.8]})
    assert [each["watch_id"] for each in changes(service)] == ["valley", "other"]


def test_a_faulty_watch_costs_neither_the_nowcast_nor_the_other_watches(service, monkeypatch):
    monkeypatch.setattr(Panel, "_sliding_sums", lambda *_: 1 / 0)  # only a maximum needs them
    put_watch(service, {**SHORT, "window_min": 6, "statistic": "max"}, watch_id="failing")
    put_watch(service, SHORT, watch_id="garbled")
    alerting(service)
    with service.backend.database.write() as connection:
        garbled = update(watch_table).where(watch_table.c.id == "garbled")
        connection.execute(garbled.values(geometry="{", digest="other"))
    rain(service, [120], 12)
    blind = {each["watch_id"]: each["blind"] for each in standing(service)}
    assert (blind, service.issued()) == ({"valley": False, "garbled": True}, [0, 6, 12])
    assert service.get("alerts")["blind_watches"] == ["failing", "garbled"]


def test_an_alert_stands_through_an_edit_and_is_withdrawn_with_its_rule(service):
    (before,) = standing(alerting(service))
    put_watch(service, {**SHORT, "thresholds_mm": {"minor": 99}}, name="Upper valley")
    (after,) = standing(service)
    assert (after["alert_id"], after["watch_name"]) == (before["alert_id"], "Upper valley")
    put_watch(service, {**SHORT, "window_min": 6})
    assert service.http.delete(f"{D}/watches/valley").status_code == 204
    rain(service, [200], 12)
    assert [change for _, change in story(service)] == [
        *("raised", "updated", "withdrawn"),
        *("raised", "withdrawn"),
    ]


def test_watches_and_alerts_outlive_a_change_of_the_grid(start):
    old = start(**QUICK)
    put_watch(old, watch_id="far", geometry={"type": "Point", "coordinates": [107.3, 26.8]})
    cursor = alerting(old).get("alerts")["cursor"]
    grid = GRID.model_copy(update={"dx": 0.025})
    new = start(**QUICK, grid=grid)
    new.work()
    assert [each["blind"] for each in standing(new)] == [True, True]
    for minute in range(12, 42, 6):
        new.send_radar(minute, 0, grid=grid)
    assert [each["watch_id"] for each in standing(new)] == ["far"]
    assert "outside the domain" in state(new, "far")["blind_reason"]
    assert new.get("alerts", cursor=cursor)["features"][-1]["properties"]["change"] == "ended"


@pytest.mark.parametrize(
    ("domain", "status"),
    [
        ({"replay": False}, "Test"),
        ({"replay": False, "alerts": {"cap_status": "Actual"}}, "Actual"),
        ({"replay": True, "alerts": {"cap_status": "Actual"}}, "Exercise"),
        ({"replay": False, "synthetic": True, "alerts": {"cap_status": "Actual"}}, "Exercise"),
    ],
)
def test_only_real_rain_is_actual_and_only_where_the_operator_says(start_sqlite, domain, status):
    service = start_sqlite(**QUICK, **domain)
    put_watch(service, SHORT)
    service.send_radar(0, 120)
    assert (
        f"<status>{status}</status>" in service.http.get(standing(service)[0]["links"]["cap"]).text
    )


def test_a_replayed_alert_and_old_rain_do_not_become_actual(start_sqlite, tmp_path):
    shared = {**QUICK, "database_url": f"sqlite:///{tmp_path}/shared.sqlite"}
    alerting(start_sqlite(**shared))
    live = start_sqlite(**shared, replay=False, alerts={"cap_status": "Actual"})
    live.send_radar(-600, 300)
    live.send_radar(0, 0)
    assert {each["status"] for each in changes(live)} == {"Exercise"}
    assert changes(live)[-1]["change"] == "withdrawn"


def cloudburst(name, minute):
    return 2.4 if name == "a" and 13 <= minute <= 17 else 0


def test_a_gauge_raises_the_alert_in_its_minute_with_no_nowcast(start_sqlite):
    service = start_sqlite(**QUICK, replay=False)
    put_watch(service, BURST)
    service.wall.time += 12 * 60
    service.send(rows(range(-20, 13), rain_mm=0))
    for minute in range(13, 18):
        assert not standing(service)
        service.wall.time += 60
        service.send(rows([minute], rain_mm=cloudburst), work=False)
        service.work(["ingest"])
    (alert,) = standing(service)
    facts = [alert[name] for name in ("time", "onset_time", "gauge", "total_mm", "peak_mm_h")]
    assert facts == [at(17), at(17), "a", 12, 144]


def test_a_spike_that_the_checks_reject_raises_nothing(service):
    put_watch(service, BURST)
    service.send(
        rows(range(1, 15), rain_mm=lambda name, minute: 25 * ((name, minute) == ("a", 14)))
    )
    assert not changes(service)


def test_a_drowned_gauge_holds_its_alert_until_it_is_blocked(start_sqlite):
    service = start_sqlite(**QUICK, gauges={"reach_km": 60})
    put_watch(service, BURST)
    service.send(rows(range(1, 19), rain_mm=cloudburst))
    service.send(rows(range(19, 91), "bcd", rain_mm=0))
    assert "Gauge a" in standing(service)[0]["blind_reason"]
    assert state(service)["blind"]
    service.http.put(f"{D}/stations/a/override", json={"verdict": "blocked"})
    service.send(rows(range(91, 115), "bcd", rain_mm=0))
    assert changes(service)[-1]["change"] == "ended"


def test_a_named_gauge_must_report(service):
    put_watch(service, SHORT, gauges=["a"])
    put_watch(service, SHORT, gauges=["a", "absent"], watch_id="misspelt")
    service.send(rows(range(1, 13), rain_mm=0))
    assert state(service)["state"] == "clear"
    assert "Gauge absent" in state(service, "misspelt")["blind_reason"]


def test_three_days_at_a_gauge_follow_a_late_correction(start):
    service = start(**QUICK, step_min=60, horizon_min=60, gauges={"check": False})
    point = mapping(shapely.Point(106.2, 26.2))
    soaked = {**TEN_MM, "window_min": 72 * 60 - 30, "thresholds_mm": {"minor": 70, "severe": 90}}
    hourly = rows(range(60, 80 * 60 + 1, 60), "ab", rain_mm=1, period_min=60)
    service.send(hourly, work=False)
    service.work(["ingest"])
    with service.backend.database.write() as connection:  # the gauges alone are on trial
        connection.execute(
            update(jobs.jobs).where(jobs.jobs.c.kind != "ingest").values(state="failed")
        )
    put_watch(service, soaked, geometry=point)
    assert (standing(service)[0]["basis"], standing(service)[0]["total_mm"]) == ("gauges", 71.5)
    service.send(rows([40 * 60], "a", rain_mm=21, period_min=60))
    assert standing(service)[0]["total_mm"] == 91.5


def test_a_backlog_gives_the_alerts_of_a_steady_feed(start_sqlite):
    def alerts_when(steady):
        service = start_sqlite(**QUICK)
        put_watch(service, BURST, {**TEN_MM, "rain": "both"})
        for minute in range(1, 61, 4):
            service.send(rows(range(minute, minute + 4), rain_mm=cloudburst), work=steady)
        service.work()
        names = "time", "change", "severity", "total_mm", "basis"
        return [[each[name] for name in names] for each in changes(service)]

    steady = alerts_when(steady=True)
    assert len(steady) >= 4
    assert alerts_when(steady=False) == steady


def test_a_poller_sees_each_change_of_concurrent_writers_once(start):
    service = alerting(start(**QUICK))
    database, first = service.backend.database, service.get("alerts")

    def write():
        for _ in range(15):
            with database.write() as connection:
                watches.lock(connection, service.stored)
                (alert,) = alerts.standing(connection, "test")
                alerts.save(connection, "test", [alert.published("updated", 0)])

    writers = [threading.Thread(target=write) for _ in range(4)]
    for writer in writers:
        writer.start()
    cursor, versions = first["cursor"], [1]
    while True:
        writing = any(writer.is_alive() for writer in writers)
        page = service.get("alerts", cursor=cursor, limit=7)
        cursor = page["cursor"]
        versions += [each["properties"]["version"] for each in page["features"]]
        now = service.get("alerts")  # one change for each version, so the two must agree
        assert int(now["cursor"].split("-")[0]) == now["features"][0]["properties"]["version"]
        if not (writing or page["more"]):
            break
    assert versions == list(range(1, 62))


def test_alerts_are_verified_against_settled_rain(start_sqlite):
    service = start_sqlite(**QUICK, settle_min=12)
    put_watch(service, {**TEN_MM, "rain": "both", "window_min": 18}, name="=1+1")
    put_watch(service, {**SHORT, "rain": "forecast", "ahead_min": 12}, watch_id="forecast")
    # A shower that stops short, rain that goes on, and one that a correction brings too late.
    rain(service, [0, 0, 0, 40, 0, 0, 0, 0, 0, 40, 40, 40, 0, 0, 0, 0, 0, 0])
    rain(service, [0, 0], 108)
    service.send_radar(108, 120)
    rain(service, [0] * 4, 120)
    forecast, both = service.get("alert-scores")["watches"]
    assert (forecast["hits"], forecast["misses"]) == (0, 1)
    names = "hits", "hits_ahead", "false_alarms", "misses", "median_warning_min"
    assert [both[name] for name in names] == [2, 1, 1, 0, 6]
    assert "valley,'=1+1,2," in service.http.get(f"{D}/alert-scores?format=csv").text
