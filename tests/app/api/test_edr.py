"""OGC API - EDR, checked by KNMI's models of it and of CoverageJSON, and read by OWSLib."""

import numpy as np
import pytest
from covjson_pydantic.coverage import Coverage, CoverageCollection
from edr_pydantic.capabilities import LandingPageModel
from edr_pydantic.collections import Collections, Instance, Instances
from owslib.ogcapi.edr import EnvironmentalDataRetrieval
from schemathesis.specs.openapi.definitions import OPENAPI_30_VALIDATOR

from app.api.routes.edr import queries
from tests.harness import GRID, at
from tests.loopback import on_loopback
from tests.wet_cell import on_awkward_grids, start_with_wet_cell

C = "/edr/collections/test"
POINT = "POINT(106.5 26.5)"
TRIANGLE = "POLYGON((105.98 25.98,106.1 25.98,105.98 26.1,105.98 25.98))"


def rain():
    rates_mm_h = np.full(GRID.shape, 10.0)
    rates_mm_h[0, :3] = 0.2, np.nan, 0
    return rates_mm_h


@pytest.fixture
def service(start_sqlite):
    service = start_sqlite(model="persistence")
    service.send_radar(6, rain())
    return service


def checked(service, model, path, **params):
    reply = service.http.get(path, params=params or None)
    assert reply.status_code == 200, reply.text
    model.model_validate_json(reply.content)
    return reply.json()


def link(page, rel):
    return next(each["href"] for each in page["links"] if each["rel"] == rel)


def values(coverage, name="precipitation_rate"):
    array = coverage["ranges"][name]
    return np.array(array["values"], float).reshape(array["shape"])


def test_links_lead_from_the_landing_page_to_an_older_nowcast_s_rain(service):
    service.send_radar(12, 3)
    landing = checked(service, LandingPageModel, "/edr")
    assert "/edr" in service.http.get(link(landing, "service-desc")).json()["paths"]
    classes = service.http.get(link(landing, "conformance")).json()["conformsTo"]
    assert "http://www.opengis.net/spec/ogcapi-edr-1/1.1/conf/core" in classes
    (collection,) = checked(service, Collections, link(landing, "data"))["collections"]
    assert collection["extent"]["spatial"]["bbox"] == [[105.975, 25.975, 107.475, 26.975]]
    assert collection["extent"]["temporal"]["interval"] == [[at(18), at(132)]]

    href = collection["data_queries"]["instances"]["link"]["href"]
    last_page = checked(
        service, Instances, link(checked(service, Instances, href, limit=1), "next")
    )
    assert [each["rel"] for each in last_page["links"]] == ["self"]
    (older,) = last_page["instances"]
    assert (older["title"], older) == (at(6), checked(service, Instance, link(older, "self")))
    for described, rate_mm_h in (collection, 3), (older, 10):
        href = described["data_queries"]["position"]["link"]["href"]
        coverage = checked(service, Coverage, href, coords=POINT)
        assert set(values(coverage)) == {rate_mm_h}
        assert list(coverage["ranges"]) == list(described["parameter_names"])


def test_a_domain_with_no_nowcast_is_listed_and_has_no_data(start_sqlite):
    service = start_sqlite()
    assert checked(service, Collections, "/edr/collections")["collections"][0]["id"] == "test"
    assert service.http.get(f"{C}/position", params={"coords": POINT}).status_code == 404


def test_a_position_has_the_point_route_s_numbers_with_their_periods(service):
    coverage = checked(service, Coverage, f"{C}/position", coords="POINT(106 26)")
    series = service.get("nowcasts/latest/point", lon=106, lat=26)["series"]
    axes = coverage["domain"]["axes"]
    assert (axes["x"], axes["y"]) == ({"values": [106]}, {"values": [26]})
    assert axes["t"]["bounds"] == [step[edge] for step in series for edge in ("start", "end")]
    assert list(values(coverage)) == [step["rate_mm_h"] for step in series]
    assert list(values(coverage, "precipitation_amount")) == [step["amount_mm"] for step in series]
    assert coverage["parameters"]["precipitation_amount"]["unit"]["symbol"]["value"] == "mm"


def test_hourly_probabilities_stand_at_the_ends_of_their_hours(service):
    coverage = checked(service, Coverage, f"{C}/position", coords=POINT, datetime=f"{at(66)}/..")
    likely, unlikely = (values(coverage, f"probability_hourly_{mm}") for mm in (1, 40))
    assert np.flatnonzero(~np.isnan(likely)).tolist() == [0, 10]
    assert 0 <= unlikely[0] < 0.5 < likely[0] <= 1
    assert (values(coverage, "probability_rate_1") > values(coverage, "probability_rate_15")).all()


def test_each_of_many_points_has_its_coverage_and_unknown_is_null(service):
    points = "MULTIPOINT((106.05 26),(106.1 26))"
    found = checked(service, CoverageCollection, f"{C}/position", coords=points)["coverages"]
    assert [each["ranges"]["precipitation_rate"]["values"][0] for each in found] == [None, 0]


def test_datetime_keeps_the_steps_that_it_touches_and_unknown_names_are_passed_over(service):
    for datetime, ends in {
        at(12): [12],
        at(13): [18],
        "2026-06-06T20:18+08:00": [18],
        f"{at(12)}/{at(19)}": [12, 18, 24],
        f"../{at(18)}": [12, 18],
        f"{at(120)}/": [120, 126],
    }.items():
        query = {"coords": POINT, "datetime": datetime, "parameter-name": "snow,precipitation_rate"}
        coverage = checked(service, Coverage, f"{C}/position", **query)
        assert coverage["domain"]["axes"]["t"]["values"] == [at(end) for end in ends]
        assert list(coverage["ranges"]) == ["precipitation_rate"]


def test_an_area_is_a_grid_of_the_cells_that_it_touches(service):
    coverage = checked(service, Coverage, f"{C}/area", coords=TRIANGLE)
    axes = coverage["domain"]["axes"]
    assert (axes["x"]["values"], axes["y"]["values"]) == ([106, 106.05, 106.1], [26, 26.05, 26.1])
    expected = [[0.2, np.nan, 0], [10, 10, np.nan], [10, np.nan, np.nan]]
    np.testing.assert_array_equal(values(coverage)[-1], expected)


@on_awkward_grids
def test_other_grids_come_as_points_in_degrees(start_sqlite, grid):
    service, lon, lat = start_with_wet_cell(start_sqlite, grid)
    corners = [(lon - 1, lat - 0.1), (lon + 0.1, lat - 0.1), (lon + 0.1, lat + 0.3)]
    ring = ",".join(f"{x} {y}" for x, y in [*corners, corners[0]])
    coverage = checked(service, Coverage, f"{C}/area", coords=f"POLYGON(({ring}))")
    (wet,) = np.flatnonzero(values(coverage)[0])
    place = coverage["domain"]["axes"]["composite"]["values"][wet]
    assert place == pytest.approx([lon, lat], abs=0.001)


def test_a_stale_nowcast_says_so_and_changes_its_etag(service):
    url = f"{C}/position?coords={POINT}"
    fresh = service.http.get(url)
    assert fresh.headers["Content-Type"] == "application/vnd.cov+json"
    held = {"If-None-Match": fresh.headers["ETag"]}
    assert service.http.get(url, headers=held).status_code == 304
    service.wait(60)
    assert service.http.get(url, headers=held).json()["rainfront:nowcast"]["stale"]
    assert "stale" in service.get(C)["description"]


def test_a_bad_query_gets_400_and_a_large_one_413(service, monkeypatch):
    monkeypatch.setattr(queries, "MAX_VALUES", 100)
    for query, status, cause in [
        ("position", 400, "coords"),
        ("position?coords=POINT(26.5 106.5)", 400, "lon lat"),
        ("position?coords=POINT(1e999 26)", 400, "lon lat"),
        ("position?coords=POINT(106", 400, "WKT POINT"),
        ("position?coords=POINT EMPTY", 400, "WKT POINT"),
        (f"position?coords={'GEOMETRYCOLLECTION(' * 3000}", 400, "WKT POINT"),
        (f"position?coords={TRIANGLE}", 400, "WKT POINT"),
        ("position?coords=POINT(105.97 26)", 400, "outside domain test"),
        (f"position?coords=MULTIPOINT({'106 26,' * 100}106 26)", 413, "100 points"),
        (f"position?coords={POINT}&parameter-name=snow", 400, "precipitation_rate"),
        (f"position?coords={POINT}&crs=EPSG:3857", 400, "CRS84"),
        (f"position?coords={POINT}&f=GRIB", 400, "CoverageJSON"),
        (f"position?coords={POINT}&datetime={at(6)}", 400, f"{at(6)}/{at(126)}"),
        (f"position?coords={POINT}&datetime={at(14)}/{at(13)}", 400, "starts after"),
        (f"position?coords={POINT}&datetime=soon", 400, "ISO 8601"),
        ("area?coords=POLYGON((106 26,107 26,107 27))", 400, "WKT POLYGON"),
        ("area?coords=POLYGON((106 26,107 26,106.5 26,106 26))", 400, "no area"),
        ("area?coords=POLYGON((0 0,1 0,1 1,0 0))", 400, "outside"),
        (f"area?coords={TRIANGLE}", 413, "2,340 values"),
        ("instances/yesterday", 404, "no nowcast"),
    ]:
        reply = service.http.get(f"{C}/{query}")
        assert (reply.status_code, cause in reply.json()["detail"]) == (status, True), reply.text


def test_owslib_reads_a_running_service(service, monkeypatch):
    monkeypatch.setenv("NO_PROXY", "127.0.0.1")
    with on_loopback(service.http.app) as url:
        edr = EnvironmentalDataRetrieval(f"{url}/edr")
        definition = edr.api()
        OPENAPI_30_VALIDATOR.validate(definition)
        position = definition["paths"]["/edr/collections/{domain}/position"]["get"]
        schemas = {each["name"]: each["schema"] for each in position["parameters"]}
        assert (schemas["coords"]["type"], schemas["datetime"]["nullable"]) == ("string", True)
        assert "$ref" not in str(definition)
        assert edr.conformance()["conformsTo"]
        assert edr.data() == ["test"]
        assert "precipitation_rate" in edr.collection("test")["parameter_names"]
        names = ["precipitation_amount"]
        point = edr.query_data("test", "position", coords=POINT, parameter_names=names)
        area = edr.query_data("test", "area", coords=TRIANGLE, datetime_=at(30))
    assert (list(point["ranges"]), values(point, *names).sum()) == (names, 20)
    assert values(area)[:, 0, 0].tolist() == [0.2]
