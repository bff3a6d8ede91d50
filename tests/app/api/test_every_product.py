"""One nowcast says the same of a place in every product."""

from types import SimpleNamespace

import numpy as np
import pytest
import rasterio
import shapely
from netCDF4 import Dataset

from models import catalog
from tests.harness import GRID, D, at, open_netcdf
from tests.moving_rain import blob
from tests.tile_reading import colours_of, locate

N = f"{D}/nowcasts/latest"
EDR = "/edr/collections/test/position"
LON, LAT = 106.75, 26.5
HERE = {"lon": LON, "lat": LAT}
POINT = f"POINT({LON} {LAT})"
IN_THE_CELL = shapely.geometry.mapping(shapely.Point(LON, LAT).buffer(0.01))
# The first hour's rain and its probabilities, as the layers of a map.
LAYERS = [
    {"layer": "rate"},
    {"layer": "total"},
    {"layer": "rate-probability", "threshold": 1},
    {"layer": "total-probability", "threshold": 1},
]


def said_here(service):
    """By product: the rate at 60 min, the first hour's total, and the probability of 1 of each."""
    hour = {"end": 60, "threshold": 1, "rate_threshold": 1}
    point = service.get(f"{N}/point", **HERE, **hour)
    step, total = point["series"][9], point["hourly_totals"][0]
    many = service.http.post(f"{N}/points", json={"points": [HERE]}, params=hour).json()
    area = service.http.post(f"{N}/area", json=IN_THE_CELL, params=hour).json()
    area_step, area_total = area["series"][9], area["hourly_totals"][0]
    edr = {name: each["values"] for name, each in service.get(EDR, coords=POINT)["ranges"].items()}
    return {
        "point": [
            step["rate_mm_h"],
            total["amount_mm"],
            *step["probabilities"],
            *total["probabilities"],
        ],
        "points": [
            many["rate_mm_h"][0][9],
            many["total_mm"][0],
            *many["rate_probabilities"][0][9],
            *many["hourly_probabilities"][0][0],
        ],
        "area": [
            area_step["mean_mm_h"],
            area_total["mean_mm"],
            *area_step["max_probabilities"],
            *area_total["max_probabilities"],
        ],
        "edr": [
            edr["precipitation_rate"][9],
            sum(edr["precipitation_amount"][:10]),
            edr["probability_rate_1"][9],
            edr["probability_hourly_1"][9],
        ],
        "netcdf": in_netcdf(service),
        "geotiff": [in_geotiff(service, layer) for layer in LAYERS],
    }


def in_netcdf(service):
    """Cut to the one cell, and to uneven leads."""
    box = {"bbox": f"{LON - 0.01},{LAT - 0.01},{LON + 0.01},{LAT + 0.01}"}
    total = open_netcdf(service.http.get(f"{N}/total.nc", params=box | {"end": 60}))
    asked = box | {"leads": "6,60,120", "threshold": 1, "rate_threshold": 1}
    with Dataset("-", memory=service.http.get(f"{N}/grid.nc", params=asked).content) as file:
        assert file["mesh/forecast_period"][:].tolist() == [6, 60, 120]
        return [
            file["precipitation_rate"][1].item(),
            total.precipitation_amount.item(),
            file["mesh/rate_exceedance_probability"][1].item(),
            file["exceedance_probability"][0].item(),
        ]


def in_geotiff(service, layer):
    reply = service.http.get(f"{N}/grid.tif", params=layer | {"leads": 60})
    with rasterio.MemoryFile(reply.content) as file, file.open() as tiff:
        return next(tiff.sample([(LON, LAT)]))[0]


def assert_every_product_says(service, expected):
    said = said_here(service)
    assert said == dict.fromkeys(said, pytest.approx(expected, abs=1e-4))
    assert min(map(min, said.values())) >= 0
    legends, ((zoom, x, y), pixel) = service.get("/v1/legends")["layers"], locate(LON, LAT, 12)
    for layer, value in zip(LAYERS, expected, strict=True):
        reached = [each for each in legends[layer["layer"]]["classes"] if each["from"] <= value]
        tile = service.http.get(f"{N}/tiles/60/{zoom}/{x}/{y}.png", params=layer)
        assert colours_of(tile)[pixel] == (reached[-1]["colour"] if reached else "clear")


def assert_dry_everywhere(service):
    assert_every_product_says(service, [0, 0, 0, 0])
    assert service.get(f"{N}/contours.geojson", lead=60)["features"] == []
    file = open_netcdf(service.http.get(f"{N}/grid.nc"))
    np.testing.assert_array_equal(file.precipitation_rate, np.zeros((20, *GRID.shape)))
    return file


def test_a_dry_run_of_the_default_model_succeeds_and_reads_back_with_its_metadata(start_sqlite):
    service = start_sqlite()
    for minute in 6, 12:
        service.send_radar(minute, 0)
    file = assert_dry_everywhere(service)
    assert (file.model, file.observed_by, file.crs.grid_mapping_name) == (
        "rainfront",
        "radar",
        "latitude_longitude",
    )
    assert "fallback_reason" not in file.attrs
    assert file.precipitation_rate.units == "mm h-1"
    assert file.forecast_reference_time == np.datetime64(at(12).removesuffix("Z"))


def test_negative_output_of_a_model_is_no_rain(start_sqlite, monkeypatch):
    network = SimpleNamespace(
        name="negative", predict=lambda past, steps: np.full((steps, *GRID.shape), -0.02)
    )
    monkeypatch.setitem(catalog.FORECASTERS, network.name, network)
    service = start_sqlite(model=network.name)
    service.send_radar(6, 3)
    assert assert_dry_everywhere(service).model == network.name


def test_ten_steps_of_two_hundredths_make_their_hour(start_sqlite):
    service = start_sqlite(model="persistence")
    service.send_radar(6, 0.2)
    assert_every_product_says(service, [0.2, 0.2, 0.01, 0.01])  # a vote is 0.2³ / (0.2³ + 1³)


def test_the_default_models_rain_and_own_probabilities_agree(start_sqlite):
    service = start_sqlite()
    for step, peak_mm_h in enumerate([4, 6, 15], 1):
        service.send_radar(6 * step, blob(GRID, 2 * step - 22, radius_km=14, peak_mm_h=peak_mm_h))
    assert service.get(N)["model"] == "rainfront"
    rate_mm_h, total_mm, *chances = expected = said_here(service)["point"]
    assert min(rate_mm_h, total_mm) > 1
    assert all(0.3 < chance <= 1 for chance in chances)
    assert_every_product_says(service, expected)


def test_a_raw_plus_and_a_time_with_no_offset_mean_the_same_in_every_route(start_sqlite):
    service = start_sqlite(model="persistence")
    service.send_radar(6, 10)
    start, end = "2026-06-06T20:12+08:00", "2026-06-06T12:24"
    total = service.get(f"{N}/point?lat={LAT}&lon={LON}&start={start}&end={end}")["total"]
    assert (total["start"], total["end"], total["amount_mm"]) == (at(12), at(24), 2)
    file = open_netcdf(service.http.get(f"{N}/total.nc?start={start}&end={end}"))
    assert (file.precipitation_amount == 2).all()
    coverage = service.get(f"{EDR}?coords={POINT}&datetime={start}/{end}")
    assert coverage["domain"]["axes"]["t"]["values"] == [at(12), at(18), at(24)]


def test_an_hour_after_the_input_stops_every_series_is_stale_and_names_its_issue(start_sqlite):
    service = start_sqlite()
    service.send_radar(6, 10)
    service.wait(60)
    for reply in (
        service.get(N),
        service.get(f"{N}/point", **HERE),
        service.get(f"{N}/contours.geojson", lead=60),
        service.http.post(f"{N}/points", json={"points": [HERE]}).json(),
        service.http.post(f"{N}/area", json=IN_THE_CELL).json(),
        service.get(EDR, coords=POINT)["rainfront:nowcast"],
    ):
        assert (reply["issue_time"], reply["stale"]) == (at(6), True)
    assert open_netcdf(service.http.get(f"{N}/total.nc")).stale == "true"


def test_optical_flow_has_a_reliability_table_through_its_neighbourhood(start_sqlite):
    service = start_sqlite(model="optical-flow", horizon_min=60, step_min=30, settle_min=0)
    for minute in range(30, 151, 30):
        service.send_radar(minute, 10, period_min=30)
    asked = {"table": "reliability", "model": "optical-flow", "threshold": 8}
    (row,) = (each for each in service.get("scores", **asked)["rows"] if each["cells"])
    assert (row["mean_probability"], row["observed_frequency"]) == (pytest.approx(0.66), 1)
