"""Quality control, counters, sources and merging in the running service."""

import numpy as np
import pytest

from tests.harness import GRID, PLACES, D, at, radar_file, rows

QUICK = {"model": "persistence", "horizon_min": 30}


def states(service):
    return {each["id"]: each["properties"] for each in service.get("stations")["features"]}


def rate_at(service, minute, name):
    lat, lon = PLACES[name]
    return float(service.frame_rates(minute).sel(lat=lat, lon=lon, method="nearest"))


def override(service, name, verdict, note=""):
    reply = service.http.put(
        f"{D}/stations/{name}/override", json={"verdict": verdict, "note": note}
    )
    assert reply.status_code == 202, reply.text
    service.work()
    service.wait(0.1)


def only(name, rain_mm):
    return lambda station, _: rain_mm * (station == name)


def test_a_stuck_gauge_is_flagged_and_leaves_no_lasting_rain(start):
    service = start(**QUICK)
    for hour in range(2):
        service.send(rows(range(60 * hour + 1, 60 * hour + 61), rain_mm=only("a", 0.5)))
    assert rate_at(service, 12, "a") > 25
    assert service.frames()[120]["max_mm_h"] == 0
    assert service.frames()[120]["gauge_count"] == 3
    assert (states(service)["a"]["state"], states(service)["a"]["flag"]) == ("flagged", "stuck")
    assert states(service)["b"]["state"] == "ok"

    override(service, "a", "trusted")
    assert rate_at(service, 120, "a") > 25
    assert (states(service)["a"]["state"], states(service)["a"]["override"]) == ("ok", "trusted")


def test_a_spike_is_kept_as_it_came_but_enters_no_frame(start):
    service = start(**QUICK)
    service.send(
        rows(range(1, 13), rain_mm=lambda name, minute: 500 * ((name, minute) == ("a", 9)))
    )
    assert service.frames()[12]["max_mm_h"] == 0
    (reading,) = service.get("stations/a/readings", start=at(9), end=at(9))["readings"]
    assert reading == {"start": at(8), "end": at(9), "rain_mm": 500, "flag": "out_of_range"}


def test_a_cloudburst_at_one_gauge_survives(start_sqlite):
    burst_mm = [0, 1, 3, 4, 2, 5, 3, 2, 3, 1, 1, 0]
    service = start_sqlite(**QUICK)
    service.send(rows(range(1, 13), rain_mm=lambda name, m: burst_mm[m - 1] * (name == "a")))
    assert (rate_at(service, 6, "a") + rate_at(service, 12, "a")) / 10 > 0.95 * sum(burst_mm)
    assert states(service)["a"]["last_hour_mm"] == sum(burst_mm)


def test_blocking_a_gauge_takes_its_rain_out_of_the_latest_nowcast_and_is_logged(start):
    service = start(model="persistence")
    service.send(rows(range(1, 13), rain_mm=only("a", 1)))
    override(service, "a", "blocked", "<b>hose</b>")
    assert service.get("nowcasts/latest/point", lat=26.2, lon=106.2)["rain"]["outlook"] == "dry"
    assert states(service)["a"]["state"] == "blocked"
    override(service, "a", "auto")
    assert service.get("nowcasts/latest/point", lat=26.2, lon=106.2)["rain"]["outlook"] == "rain"
    log = [(each["verdict"], each["note"]) for each in service.get("overrides")["overrides"]]
    assert log == [("auto", ""), ("blocked", "<b>hose</b>")]
    assert service.http.put(f"{D}/stations/z/override", json={"verdict": "auto"}).status_code == 404


def test_a_gauge_that_stops_is_silent_and_not_dry(start_sqlite):
    service = start_sqlite(**QUICK)
    assert service.get("stations")["features"] == []
    service.send(rows([1], "d") + rows(range(1, 91), "abc", rain_mm=0))
    silent = states(service)["d"]
    assert (silent["state"], silent["last_time"], silent["last_hour_mm"]) == ("silent", at(1), None)
    assert service.get("stations")["features"][3]["geometry"]["coordinates"] == [107.2, 26.7]


def total_mm(service):
    return sum(frame["max_mm_h"] or 0 for frame in service.frames().values()) / 10


@pytest.mark.parametrize("order", [range(7), [0, 2, 1, 6, 3, 3, 5, 4]])
def test_periods_that_change_unannounced_keep_the_rain_row_by_row(start_sqlite, order):
    service = start_sqlite(**QUICK)
    reports = [(10, 2), (20, 1), (30, 3), (42, 1), (54, 2), (57, 1), (60, 0.5)]
    for minute, rain_mm in (reports[index] for index in order):
        service.send(rows([minute], "a", rain_mm))
    service.wait(3)
    assert total_mm(service) == pytest.approx(10.5, abs=0.01)


@pytest.mark.parametrize("order", [range(6), [0, 2, 1, 5, 3, 3, 4]])
def test_a_counter_that_resets_keeps_its_rain_row_by_row(start, order):
    section = {"kind": "stations", "quantity": "counter", "time_zone": "UTC"}
    service = start(sources={"logger": section}, **QUICK)
    counts_mm = [120, 121, 123.5, 0.5, 2, 2]
    for index in order:
        service.send(rows([6 * index], "a", counts_mm[index]))
    assert total_mm(service) == pytest.approx(5.5, abs=0.01)


def test_an_upload_names_its_source_or_is_matched_by_its_file_name(start_sqlite):
    tips = {
        "kind": "stations",
        "files": "*.TIPS",
        "unit": "0.2 mm",
        "time_zone": "UTC",
    }
    service = start_sqlite(sources={"bucket": tips}, **QUICK)
    for minute, query in ((6, "source=bucket"), (12, "name=a.tips")):
        body = f"station,time,lat,lon,rain,period_min\na,{at(minute)},26.2,106.2,5,6\n"
        assert service.post(f"observations?{query}", content=body)["error"] is None
    assert total_mm(service) == 2
    unknown = service.http.post(f"{D}/observations?source=pail", content=body)
    assert (unknown.status_code, "bucket" in unknown.json()["detail"]) == (422, True)


def test_gauges_correct_the_radar_and_either_carries_on_alone(start):
    service = start(**QUICK)
    for minute in range(6, 61, 6):
        if minute <= 48:
            service.post("radar", content=radar_file(minute, 5), work=False)
        if minute <= 18 or minute > 36:
            service.send(rows([minute], rain_mm=1, period_min=6), work=False)
        service.wait(3)
    frames = service.frames()
    assert [frames[m]["observed_by"] for m in (18, 36, 48, 60)] == [
        "both",
        "radar",
        "both",
        "gauges",
    ]
    assert [(frames[m]["gauge_count"], len(frames[m]["radars"])) for m in (18, 36, 60)] == [
        (4, 1),
        (0, 1),
        (4, 0),
    ]
    assert 9 < rate_at(service, 18, "a") < 10.5
    assert (rate_at(service, 36, "a"), rate_at(service, 60, "a")) == (5, 10)


def test_two_radars_make_one_mosaic(start_sqlite):
    service = start_sqlite(**QUICK)
    west, east = GRID.crop(slice(0, 20), slice(0, 18)), GRID.crop(slice(0, 20), slice(12, 30))
    service.send_radar(6, 2, grid=west)
    service.send_radar(6, 4, grid=east)
    row = service.frame_rates(6)[10].values
    assert (row[0], row[-1], len(service.frames()[6]["radars"])) == (2, 4, 2)
    assert (np.diff(row) >= 0).all()


def test_blocking_the_only_gauge_leaves_an_unknown_nowcast_even_in_a_paused_replay(start_sqlite):
    service = start_sqlite(model="persistence")
    service.send(rows(range(1, 7), "a", 1))
    override(service, "a", "blocked")
    assert service.get("nowcasts/latest/point", lat=26.2, lon=106.2)["rain"]["outlook"] == "unknown"
    service.wait(600)
    service.send(rows(range(7, 13), "a", 1))
    assert list(service.frames()) == [6]
    override(service, "a", "auto")
    assert service.frames()[12]["max_mm_h"] == 60


def test_gauges_correct_the_radar_between_their_reports_too(start_sqlite):
    service = start_sqlite(step_min=5, **QUICK)
    service.send(rows([15], rain_mm=2, period_min=15))
    for minute in (5, 10, 15, 20):
        service.send_radar(minute, 4, period_min=5)
    assert rate_at(service, 20, "a") > 7
