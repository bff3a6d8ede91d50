"""The routes that serve nowcasts."""

import json

import jsonschema
import numpy as np
import pytest
import shapely

from tests.harness import GRID, D, at, open_netcdf
from tests.wet_cell import SWISS, on_awkward_grids, start_with_wet_cell

N = f"{D}/nowcasts/latest"


@pytest.fixture
def service(start_sqlite):
    """Persistence of 10 mm/h, with 0.2 mm/h at one cell and another unknown."""
    service = start_sqlite(model="persistence")
    rates_mm_h = np.full(GRID.shape, 10.0)
    rates_mm_h[0, :3] = 0.2, np.nan, 0
    service.send_radar(6, rates_mm_h)
    return service


def assert_problem(reply, status, cause):
    assert (reply.status_code, reply.json()["status"]) == (status, status)
    assert reply.headers["Content-Type"] == "application/problem+json"
    assert cause in reply.json()["detail"]


@on_awkward_grids
def test_one_wet_cell_is_at_its_place_in_the_file_the_contours_and_the_point(start, grid):
    service, lon, lat = start_with_wet_cell(start, grid)
    assert service.get("nowcasts/latest/point", lat=lat, lon=lon)["series"][4]["rate_mm_h"] == 7
    beside = service.get("nowcasts/latest/point", lat=lat + 0.02, lon=lon)
    assert beside["rain"] == {"outlook": "dry", "start": None, "end": None}

    (feature,) = service.get("nowcasts/latest/contours.geojson", lead=30)["features"][-1:]
    area = shapely.from_geojson(json.dumps(feature["geometry"]))
    assert area.centroid.coords[0] == pytest.approx((lon, lat), abs=0.001)

    box = f"{lon - 0.05},{lat - 0.05},{lon + 0.05},{lat + 0.05}"
    rates = open_netcdf(service.http.get(f"{N}/grid.nc?bbox={box}")).precipitation_rate[0]
    assert 9 < rates.size < 200
    wet = rates.where(rates > 0, drop=True)
    place = (635_000, 170_000) if grid is SWISS else (180.7, -17.4)
    assert [wet[axis].item() for axis in wet.dims[::-1]] == pytest.approx(place)


def test_uneven_leads_are_correctly_timed(service):
    file = open_netcdf(service.http.get(f"{N}/grid.nc?leads=120,6,30"))
    times = [f"{time}Z" for time in file.time.values.astype("datetime64[s]")]
    assert times == [at(12), at(36), at(126)]
    assert (file.attrs["stale"], file.attrs["replay"]) == ("false", "true")


def test_a_point_states_its_units_and_periods(service):
    point = service.get("nowcasts/latest/point", lat=26.5, lon=106.5)
    step = {"lead_min": 6, "start": at(6), "end": at(12), "rate_mm_h": 10, "amount_mm": 1}
    assert point["series"][0] == step | {"probabilities": [1, 1, 0.89, 0.23]}
    whole = {"amount_mm": 10, "known_fraction": 1, "at_least": False}
    whole["probabilities"] = [1, 1, 0.98, 0.66, 0.23, 0.06, 0.02]
    assert point["hourly_totals"][1] == {"start": at(66), "end": at(126), **whole}
    assert point["rain"] == {"outlook": "rain", "start": at(6), "end": None}


def test_small_steps_add_up_to_their_hour(service):
    point = service.get("nowcasts/latest/point", lat=26, lon=106)
    assert sum(step["amount_mm"] for step in point["series"][:10]) == pytest.approx(0.2)
    assert point["hourly_totals"][0]["amount_mm"] == 0.2


def test_an_unknown_cell_is_null_and_not_dry_and_fits_the_schema(service):
    reply = service.http.get(f"{N}/point?lat=26&lon=106.05")
    point = json.loads(reply.text, parse_constant=pytest.fail)
    assert {step["rate_mm_h"] for step in point["series"]} == {None}
    assert (point["total"]["amount_mm"], point["rain"]["outlook"]) == (None, "unknown")
    components = service.get("/openapi.json")["components"]
    jsonschema.validate(
        point, {"$ref": "#/components/schemas/PointReply", "components": components}
    )


@pytest.mark.parametrize("product", ["", "/grid.nc", "/contours.geojson", "/point?lat=26&lon=106"])
def test_a_poller_gets_304_until_the_nowcast_turns_stale_or_is_replaced(service, product):
    def poll(etag):
        return service.http.get(N + product, headers={"If-None-Match": f'"other", {etag}'})

    first = poll('"none"')
    assert (first.status_code, first.headers["Cache-Control"]) == (200, "no-cache")
    service.wait(17)
    unchanged = poll(first.headers["ETag"].removeprefix("W/"))
    assert (unchanged.status_code, unchanged.content) == (304, b"")
    assert unchanged.headers["ETag"] == first.headers["ETag"]
    service.wait(2)
    stale = poll(first.headers["ETag"])
    assert stale.status_code == 200
    said = open_netcdf(stale).attrs["stale"] if "grid" in product else stale.json()["stale"]
    assert said in (True, "true")
    assert poll(stale.headers["ETag"]).status_code == 304
    service.send_radar(30)
    assert poll(stale.headers["ETag"]).status_code == 200


def test_a_stopped_feed_degrades_readiness(service):
    for kind in service.workers:
        service.backend.queue.announce(kind)
    assert service.get("/readyz") == {"status": "ok", "problems": []}
    service.wait(60)
    assert service.get("/readyz") == {
        "status": "degraded",
        "problems": ["1 of 1 domains are stale"],
    }
    assert service.get(D)["stale"]


def test_a_nowcast_on_demand_is_listed_but_does_not_move_latest(service):
    served = service.get(N)
    job = service.post("nowcasts", json={"model": "optical-flow"})
    made = service.get(job["links"]["nowcast"])
    assert (made["role"], made["model"], made["issue_time"]) == ("on_demand", "optical-flow", at(6))
    assert service.get(N) == served
    assert service.post("nowcasts")["state"] == "succeeded"


@pytest.mark.parametrize("route", ["nowcasts", "frames"])
def test_pages_hold_everything_once_newest_first(start, route):
    service = start(model="optical-flow", horizon_min=12)
    for minute in range(6, 36, 6):
        service.send_radar(minute)
    service.post("nowcasts", json={"model": "persistence", "issue_time": at(18)})
    path, seen = f"{D}/{route}?limit=2&start={at(12)}", []
    while path:
        page = service.get(path)
        path, seen = page["next"], seen + page[route]
    minutes = [30, 24, 18, 18, 12] if route == "nowcasts" else [30, 24, 18, 12]
    assert [each.get("issue_time") or each["time"] for each in seen] == list(map(at, minutes))


def test_times_in_a_url_may_have_a_raw_plus_and_are_utc_without_an_offset(service):
    found = service.get(f"{D}/nowcasts?start=2026-06-06T20:06+08:00&end=2026-06-06T12:06")
    assert len(found["nowcasts"]) == 1
    assert service.get(f"{D}/nowcasts?start=2026-06-06T20:07+08:00")["nowcasts"] == []


BAD_REQUESTS = [
    ("/v1/domains/tset", 404, "there is test"),
    ("/v1/jobs/999", 404, "no job"),
    ("/v1/jobs/99999999999999999999", 422, "id"),
    ("/nothing", 404, "Not Found"),
    (f"{D}/nowcasts/a%00b", 404, "no nowcast"),
    (f"{D}/nowcasts?start=noon", 422, "ISO 8601"),
    (f"{D}/frames/{at(7)}/grid.nc", 404, "no frame"),
    (f"{N}/point?lat=25.97&lon=106", 422, "outside domain test"),
    (f"{N}/point?lat=nan&lon=106", 422, "lat"),
    (f"{N}/point?lat=26", 422, "lon"),
    (f"{N}/contours.geojson?lead=7", 422, "every 6 min up to 120"),
    (f"{N}/grid.nc?leads=6,126", 422, "126"),
    (f"{N}/grid.nc?bbox=1,2,3", 422, "four numbers"),
    (f"{N}/grid.nc?bbox=26,106,27,107", 422, "west,south,east,north"),
    (f"{N}/grid.nc?bbox=1,2,3,4", 422, "outside"),
]


def test_a_bad_request_gets_a_problem_that_names_the_cause(service, subtests):
    for path, status, cause in BAD_REQUESTS:
        with subtests.test(path):
            assert_problem(service.http.get(path), status, cause)


@pytest.mark.parametrize(
    ("wanted", "cause"),
    [
        ({"model": "/etc"}, "choose from"),
        ({"modle": "auto"}, "modle"),
        ({"issue_time": at(9)}, f"the one before is at {at(6)}"),
    ],
)
def test_a_nowcast_that_cannot_be_made_is_refused(service, wanted, cause):
    assert_problem(service.http.post(f"{D}/nowcasts", json=wanted), 422, cause)


def test_an_empty_domain_says_so(start):
    http = start().http
    assert_problem(http.get(N), 404, "no nowcast yet")
    assert_problem(http.post(f"{D}/nowcasts"), 422, "no frame yet")


def test_json_that_is_sent_as_a_form_is_told_so(service):
    form = {"Content-Type": "application/x-www-form-urlencoded"}
    reply = service.http.post(f"{D}/nowcasts", content='{"model": "auto"}', headers=form)
    assert_problem(reply, 415, "Content-Type: application/json")


def test_a_live_feed_that_never_starts_degrades_readiness(start_sqlite):
    service = start_sqlite(replay=False)
    assert "1 of 1 domains are stale" not in service.get("/readyz")["problems"]
    service.wait(19)
    assert "1 of 1 domains are stale" in service.get("/readyz")["problems"]
