"""Probabilities in every product, and series for a point, many points and an area."""

import csv
import io
import json

import jsonschema
import numpy as np
import pytest
import shapely
import xarray as xr
from sqlalchemy import update

from models.run import make_forecast
from rainfront.frames import Frames
from rainfront.grid import Grid
from rainfront.storage.tables import nowcast_chunks, nowcasts
from tests.harness import GRID, NOON, D, at, open_netcdf

N = f"{D}/nowcasts/latest"
WIDE = Grid(x_first=100, y_first=26, dx=0.01, dy=0.01, columns=1100, rows=6)
HERE = {"lat": 26.5, "lon": 106.5}
# Half of cell (0, 0), and all of (0, 1) and (0, 2).
STRIP = shapely.geometry.mapping(shapely.box(106, 25.975, 106.125, 26.025))


@pytest.fixture
def service(start_sqlite):
    """10 mm/h, but for three cells; before that, a step of 20, a missing one, and one of 40."""
    service = start_sqlite(model="persistence")
    latest = np.full(GRID.shape, 10.0)
    latest[0, :3] = 4, np.nan, 1
    for minute, rates_mm_h in ((6, 40), (18, 20), (24, latest)):
        service.send_radar(minute, rates_mm_h)
    return service


def post(service, route, body, **params):
    reply = service.http.post(f"{N}/{route}", json=body, params=params)
    assert reply.status_code == 200, reply.text
    return json.loads(reply.text, parse_constant=pytest.fail) if "format" not in params else reply


def table(reply):
    assert reply.headers["Content-Type"] == "text/csv; charset=utf-8"
    return list(csv.DictReader(io.StringIO(reply.text, newline="")))


def test_points_files_and_the_commands_agree_across_chunks_and_regions(start, tmp_path):
    service = start(grid=WIDE, model="persistence")
    rng = np.random.default_rng(0)
    rates_mm_h = rng.gamma(0.4, 15, WIDE.shape).round(2).astype(np.float32)
    rates_mm_h[:, 500:520] = np.nan
    service.send_radar(6, rates_mm_h, grid=WIDE)
    past = Frames(WIDE, 6, np.array([NOON + 360]), rates_mm_h[None], "radar")
    made = make_forecast("persistence", past, 20).chances
    columns = rng.permutation([0, 127, 128, 129, 510, 1023, 1024, 1099, *rng.integers(0, 1100, 9)])
    rows = rng.integers(0, 6, len(columns))
    places = [{"lat": WIDE.y[r], "lon": WIDE.x[c]} for r, c in zip(rows, columns, strict=True)]

    many = post(service, "points", {"points": places}, rate_threshold="0.1,1,5,15")
    for name, fields in (("hourly", made.totals), ("rate", made.rates)):
        expected = made.spread(fields, WIDE)[..., rows, columns].transpose(2, 0, 1)
        np.testing.assert_array_equal(np.float32(many[f"{name}_probabilities"]), expected)
    np.testing.assert_array_equal(np.float32(many["rate_mm_h"])[:, 7], rates_mm_h[rows, columns])
    for n, place in enumerate(places):
        one = service.get("nowcasts/latest/point", **place)
        assert [hour["amount_mm"] for hour in one["hourly_totals"]] == many["hourly_mm"][n]
        assert one["total"]["amount_mm"] == many["total_mm"][n]
        assert (one["series"][3]["probabilities"] or [None] * 4) == many["rate_probabilities"][n][3]

    asked = {"bbox": "101.2,26,101.4,26.03", "threshold": "30,2", "rate_threshold": 7, "leads": 30}
    (tmp_path / "box.nc").write_bytes(service.http.get(f"{N}/grid.nc", params=asked).content)
    hourly = xr.load_dataset(tmp_path / "box.nc").exceedance_probability
    expected = made.spread(made.of_total(30), WIDE)[:, :4, 120:141]
    np.testing.assert_array_equal(np.float32(hourly.sel(threshold=30)), expected)
    stepwise = xr.load_dataset(tmp_path / "box.nc", group="mesh").rate_exceedance_probability
    point = service.get("nowcasts/latest/point", lat=26.01, lon=101.3, rate_threshold=7)
    nearest = stepwise.sel(lat=26.01, lon=101.3, method="nearest").item()
    assert [nearest] == pytest.approx(point["series"][4]["probabilities"])
    assert 0 < nearest < 1


def test_probability_bands_hold_the_points_of_their_probability(service):
    asked = {"layer": "total-probability", "threshold": 8}
    bands = service.get("nowcasts/latest/contours.geojson", **asked)
    assert (bands["start"], bands["end"], bands["threshold"]) == (at(24), at(84), 8)
    hour = service.get("nowcasts/latest/point", **HERE, threshold=8)["hourly_totals"][0]
    assert hour["probabilities"] == [0.66]  # 10 mm, where a vote is 10³ / (10³ + 8³)

    def kinds_at(lon, lat):
        shapes = ((each, shapely.geometry.shape(each["geometry"])) for each in bands["features"])
        return [each["properties"] for each, area in shapes if shapely.contains_xy(area, lon, lat)]

    band = {"kind": "probability", "min_probability": 0.6, "max_probability": 0.8}
    assert kinds_at(106.5, 26.5) == [band]
    assert [each["kind"] for each in kinds_at(106.05, 26)] == ["unknown"]


def test_a_nowcast_stored_with_no_probabilities_is_served_without(service):
    with service.backend.database.write() as connection:
        connection.execute(update(nowcast_chunks).values(chances=None))
        connection.execute(update(nowcasts).values(has_chances=False))
    assert service.get(N)["total_thresholds_mm"] == []
    step = service.get("nowcasts/latest/point", **HERE)["series"][19]
    assert (step["rate_mm_h"], step["probabilities"]) == (10, None)
    assert post(service, "points", {"points": [HERE]})["hourly_probabilities"] is None
    assert table(post(service, "points", {"points": [HERE]}, format="csv"))[0]["total_mm"] == "20.0"
    assert post(service, "area", STRIP)["series"][0]["max_probabilities"] is None
    assert "exceedance_probability" not in open_netcdf(service.http.get(f"{N}/grid.nc"))
    bands = service.http.get(f"{N}/contours.geojson?layer=rate-probability&threshold=1")
    assert bands.status_code == 404


@pytest.mark.parametrize(
    ("start", "end", "period", "observed_mm", "forecast_mm", "known_fraction"),
    [
        (-24, 12, (0, 36), 7, 2, 0.8333),
        (at(7), at(17), (6, 18), 2, None, 0.5),
        ("+6", None, (30, 144), None, 19, 1),
    ],
)
def test_a_window_adds_observed_and_forecast_rain_alike_in_every_product(
    service, start, end, period, observed_mm, forecast_mm, known_fraction
):
    window = {"start": start, "end": end} if end else {"start": start}
    total = service.get("nowcasts/latest/point", **HERE, **window)["total"]
    assert (total["start"], total["end"]) == tuple(map(at, period))
    assert (total["observed_mm"], total["forecast_mm"]) == (observed_mm, forecast_mm)
    expected = pytest.approx([(observed_mm or 0) + (forecast_mm or 0), known_fraction], abs=1e-4)
    assert [total["amount_mm"], total["known_fraction"]] == expected
    many = post(service, "points", {"points": [HERE]}, **window)
    assert many["total_mm"] + many["total_known_fraction"] == expected
    box = shapely.geometry.mapping(shapely.box(106.4, 26.4, 106.6, 26.6))
    area = post(service, "area", box, **window)["total"]
    assert [area["mean_mm"], area["known_fraction"]] == expected
    cell = open_netcdf(service.http.get(f"{N}/total.nc", params=window)).sel(HERE)
    assert [cell.precipitation_amount.item(), cell.known_fraction.item()] == expected


def test_a_late_frame_changes_the_window_and_its_tag_under_the_same_nowcast(service):
    url = f"{service.get(N)['links']['self']}/point?lat=26.5&lon=106.5&start=-24"
    before = service.http.get(url)
    assert [step["rate_mm_h"] for step in before.json()["observed"]] == [40, None, 20, 10]
    service.send_radar(12, 30)
    after = service.http.get(url, headers={"If-None-Match": before.headers["ETag"]})
    assert [step["rate_mm_h"] for step in after.json()["observed"]] == [40, 30, 20, 10]


def test_an_areas_mean_leaves_out_what_is_unknown_and_says_how_much_that_is(service):
    feature = {"type": "Feature", "properties": {"name": "a&b"}, "geometry": STRIP}
    area = post(service, "area", {"type": "FeatureCollection", "features": [feature]})
    step, hour = area["series"][0], area["hourly_totals"][1]
    assert (area["name"], area["cells"], area["inside_fraction"]) == ("a&b", 3, 1)
    assert (step["mean_mm_h"], step["max_mm_h"], step["known_fraction"]) == (2, 4, 0.6)
    assert (hour["mean_mm"], hour["max_mm"], hour["start"]) == (2, 4, at(84))
    ends = [service.get("nowcasts/latest/point", lat=26, lon=lon) for lon in (106, 106.1)]
    likeliest = np.max([end["series"][0]["probabilities"] for end in ends], axis=0)
    assert step["max_probabilities"] == likeliest.tolist()


def test_replies_with_gaps_fit_their_schemas(service):
    gap = {"lat": 26, "lon": 106.05}
    many = post(service, "points", {"points": [gap, HERE]}, rate_threshold=1, start=-24)
    assert [series[0] for series in many["rate_mm_h"]] == [None, 10]
    replies = {
        "PointReply": service.get("nowcasts/latest/point", **gap, start=-24),
        "PointsReply": many,
        "AreaReply": post(service, "area", STRIP, start=-24),
    }
    components = service.get("/openapi.json")["components"]
    for name, reply in replies.items():
        jsonschema.validate(
            reply, {"$ref": f"#/components/schemas/{name}", "components": components}
        )
        assert set(reply) == set(components["schemas"][name]["properties"])


def test_csv_holds_the_numbers_of_the_json_and_names_stay_text(service):
    names = ["=1+1", "a&b", '贵阳, "north"\n2', 57816, None]
    places = [{"name": name, **HERE} for name in names] + [{"lat": 26, "lon": 106.05}]
    found = table(post(service, "points", {"points": places}, format="csv", threshold=8))
    assert [row["name"] for row in found] == ["'=1+1", "a&b", names[2], "57816", "", ""]
    wanted = ("lon", "total_mm", "hour_2_probability_8_mm", "lead_120_mm_h", "stale")
    assert [found[0][name] for name in wanted] == ["106.5", "20.0", "0.66", "10.0", "False"]
    assert [found[-1][name] for name in wanted] == ["106.05", "", "", "", "False"]

    steps = table(service.http.get(f"{N}/point", params=HERE | {"start": -18, "format": "csv"}))
    kinds = ["observed"] * 3 + ["forecast"] * 20 + ["hour"] * 2 + ["total"]
    assert [row["kind"] for row in steps] == kinds
    assert [row["rate_mm_h"] for row in steps[:3]] == ["", "20.0", "10.0"]
    assert (steps[3]["probability_15_mm_h"], steps[-1]["amount_mm"]) == ("0.23", "23.0")
    feature = {"type": "Feature", "properties": {"name": "@x"}, "geometry": STRIP}
    total = table(post(service, "area", feature, format="csv"))[-1]
    assert (total["name"], total["mean_mm"]) == ("'@x", "4.0")


def test_bad_or_large_requests_name_their_cause(service):
    circle = shapely.Point(106.5, 26.5).buffer(0.2, quad_segs=5001)
    swapped = shapely.geometry.mapping(shapely.box(26, 80, 27, 81))
    one = {"points": [HERE]}
    for route, body, status, cause in [
        (
            "points",
            {"points": [HERE, {"lat": 25, "lon": 106}]},
            422,
            "points.1: lat 25, lon 106 is out",
        ),
        ("points", {"points": [{"lat": 26}]}, 422, "points.0.lon"),
        ("points", {"points": []}, 422, "at least 1"),
        ("points", {"points": [HERE] * 10_001}, 413, "at most 10,000 points"),
        ("points?start=-5000", one, 413, "72 h"),
        ("points?start=soon", one, 422, "start: 'soon' is not"),
        ("points?end=121", one, 422, f"runs until {at(144)}"),
        ("points?end=-6", one, 422, "start must be before end"),
        ("points?threshold=nan", one, 422, "threshold must be numbers"),
        ("points?threshold=" + ",".join(map(str, range(1, 14))), one, 413, "at most 12"),
        ("area", shapely.geometry.mapping(circle), 413, "20,000 vertices"),
        ("area", swapped, 422, "[longitude, latitude]"),
        ("area", {"type": "Point", "coordinates": [106, 26]}, 422, "Polygon"),
    ]:
        reply = service.http.post(f"{N}/{route}", json=body)
        assert (reply.status_code, cause in reply.json()["detail"]) == (status, True), reply.text
