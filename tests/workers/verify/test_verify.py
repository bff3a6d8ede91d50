"""Live verification, and the routes that serve it."""

import csv

import numpy as np
import pytest

from tests.harness import GRID, D, at, open_netcdf, rows

HOURLY = {"truth": "grid", "quantity": "hourly", "lead": 60}
CELLS = GRID.rows * GRID.columns


@pytest.fixture
def service(start):
    return start(model="persistence", step_min=30, horizon_min=60)


def cases(service, **query):
    found = service.get("scores", **HOURLY, threshold=1, **query)["rows"]
    return [(row["model"], row["cases"]) for row in found]


def rain(service, *minutes, rates_mm_h=2.0):
    for minute in minutes:
        service.send_radar(minute, rates_mm_h, period_min=30)


def test_a_nowcast_and_the_baselines_are_scored_once_its_frames_have_settled(service):
    rain(service, 0, 30, 60)
    service.wait(59)
    assert cases(service) == []
    service.wait(4)
    assert cases(service) == [("optical-flow", 1), ("persistence", 1)]
    service.wait(600)
    # The last nowcast has no observation after it, and is no case.
    assert cases(service) == [("optical-flow", 2), ("persistence", 2)]


def test_the_first_issue_is_scored_against_the_corrected_frames(service):
    rain(service, 0, rates_mm_h=2)
    rain(service, 0, rates_mm_h=9)
    service.post("nowcasts")
    rain(service, 30, 60, rates_mm_h=1)
    rain(service, 30, 60, rates_mm_h=5)
    service.wait(63)
    for row in service.get("scores", **HOURLY, threshold=2.5)["rows"]:
        assert (row["cases"], row["mae"], row["misses"], row["hits"]) == (1, 3, CELLS, 0)
        assert (row["pod"], row["far"]) == (0, None)


def test_gauges_are_a_truth_of_their_own(start_sqlite):
    service = start_sqlite(model="persistence", horizon_min=60)
    service.send(rows(range(1, 7), rain_mm=0.1) + rows(range(7, 67), rain_mm=0.05))
    service.wait(63)
    query = {"truth": "gauges", "quantity": "hourly", "threshold": 2.5, "model": "persistence"}
    (row,) = service.get("scores", **query, end=at(6))["rows"]
    assert (row["hits"], row["cells"], row["mae"]) == (4, 4, pytest.approx(3))


def test_any_period_holds_exactly_its_cases(service):
    issued = [0, 330, 690, 720, 3000, 30_000, 200_010]
    for minute in issued:
        rain(service, minute, minute + 60)
    service.wait(200)
    # A frame is also an issue time, which is a case if another follows within its horizon.
    framed = {m + later for m in issued for later in (0, 60)}
    scored = sorted(m for m in framed if {m + 30, m + 60} & framed)
    for first in (-1, 0, 1, 700, 3000):
        for last in (3000, 29_999, 30_000, 999_999):
            expected = sum(first <= minute <= last for minute in scored)
            found = cases(service, model="persistence", start=at(first), end=at(last))
            assert found == [("persistence", expected)]
    by_month = service.get("scores", **HOURLY, model="persistence", group_by="", period="month")
    assert [(row["start"][:10], row["cases"]) for row in by_month["rows"]] == [
        ("2026-06-06", len(scored) - 1),
        ("2026-10-01", 1),
    ]


def test_scores_come_as_csv_maps_and_objects(service):
    blob = np.zeros(GRID.shape)
    blob[5:12, 5:15] = 6
    rain(service, 0, 30, 60, rates_mm_h=blob)
    rain(service, 90, 120, 150, rates_mm_h=0)
    service.wait(200)

    as_json = service.get("scores", table="fss")["rows"]
    text = service.http.get(f"{D}/scores?table=fss", headers={"Accept": "text/csv"}).text
    as_csv = list(csv.DictReader(text.splitlines()))
    assert [row["fss"] for row in as_csv] == [
        "" if r["fss"] is None else str(r["fss"]) for r in as_json
    ]

    ets_map = open_netcdf(service.http.get(f"{D}/scores/ets-map.nc?model=persistence"))
    layer = ets_map.sel(lead_hour=1, threshold=1)
    np.testing.assert_array_equal(layer.events, 2 * (blob > 0))
    # Of four cases: two hits, a false alarm and a correct negative.
    assert float(layer.ets[8, 8]) == pytest.approx((2 - 1.5) / (3 - 1.5))
    assert np.isnan(layer.ets[0, 0])

    first = service.get("nowcasts", end=at(0))["nowcasts"][0]
    objects = service.get(f"nowcasts/{first['id']}/objects.geojson")
    properties = [feature["properties"] for feature in objects["features"]]
    assert [each["kind"] for each in properties] == ["forecast", "observed"]
    assert (properties[0]["match"]["total_interest"], objects["settled"]) == (1, True)
    assert service.http.get(f"{D}/nowcasts/latest/objects.geojson").status_code == 404


@pytest.mark.parametrize(
    ("query", "cause"),
    [
        ("group_by=colour", "cannot group by"),
        ("lead=soon", "lead must be"),
        (f"start={at(9)}&end={at(1)}", "after end"),
    ],
)
def test_a_question_with_no_answer_says_why(start_sqlite, query, cause):
    service = start_sqlite(step_min=30, horizon_min=60)
    rain(service, 0, 30, 60)
    service.wait(63)
    reply = service.http.get(f"{D}/scores?{query}")
    assert (reply.status_code, cause in reply.json()["detail"]) == (422, True)


def test_frames_that_keep_filling_in_the_past_hold_up_no_verification(service):
    for minute in range(0, 181, 30):
        rain(service, minute, minute - 600_000)
    assert cases(service, model="persistence") == [("persistence", 2)]
