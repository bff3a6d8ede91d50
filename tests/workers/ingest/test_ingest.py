"""Uploads, good and bad."""

import numpy as np
import pytest
from sqlalchemy import select

from rainfront.grid import Grid, transformer
from rainfront.storage.tables import uploads
from tests.harness import GRID, D, radar_file, rows
from tests.support import real_data
from workers.ingest import unpacking


def test_csv_and_json_give_the_same_frame(start_sqlite):
    as_json, as_csv = start_sqlite(), start_sqlite()
    sent = rows(range(1, 7), rain_mm=lambda name, minute: ord(name) % 3 * minute / 10)
    as_json.send(sent)
    lines = [sent[0], *(row.values() for row in sent)]
    as_csv.post("observations", content="\n".join(",".join(map(str, line)) for line in lines))
    np.testing.assert_array_equal(as_csv.frame_rates(6), as_json.frame_rates(6))


def test_an_opensense_file_is_taken_whole(start_sqlite):
    grid = Grid(x_first=11.8, y_first=57.6, dx=0.05, dy=0.05, columns=8, rows=5)
    service = start_sqlite(grid=grid, step_min=60)
    body = real_data("gauges/openmrg_gauges.nc").read_bytes()
    location = service.post("observations", content=body, work=False)["links"]["self"]
    service.work(["ingest"])
    result = service.get(location)["result"]
    assert (result["accepted"], result["frames_made"]) == (10 * 11_520, 8 * 24 - 1)


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        ({"rain_mm": -1}, "negative"),
        ({"rain_mm": -3276.8}, "3276.8"),
        ({"rain_mm": 9999}, "9999"),
        ({"time": "yesterday"}, "time"),
        ({"lat": 46.2}, "outside the domain"),
        ({"lat": 106.2, "lon": 26.2}, "lat"),
    ],
)
def test_good_rows_beside_a_bad_one_are_kept_and_the_job_names_the_cause(
    start_sqlite, change, cause
):
    service = start_sqlite()
    bad = rows([6], "d")[0] | change
    job = service.send([*rows(range(1, 7), "abc"), bad])
    assert (job["state"], job["result"]["accepted"]) == ("succeeded", 18)
    assert job["result"]["rejected_count"] == 1
    assert cause in job["result"]["rejected"][0]["reason"]
    service.wait(3)
    assert service.frames()[6]["max_mm_h"] == 6


@pytest.mark.parametrize(
    ("route", "body", "cause"),
    [
        ("radar", radar_file(6)[:3000], "truncated"),
        ("radar", b"station,time,lat,lon,rain_mm\na,2026-06-06T12:00Z,26,106,1", "/observations"),
        ("observations", radar_file(6), "/radar"),
        ("observations", b"station,time,lat,lon,wet\na,2026-06-06T12:00Z,26,106,1", "rain_mm"),
        ("observations", b"station,time,lat,lon,rain_mm\na,2026-06-06T12:00Z,6,6,1", "outside"),
        ("radar", radar_file(6, grid=GRID.model_copy(update={"x_first": 5})), "overlap"),
    ],
    ids=["truncated", "rows as radar", "radar as rows", "renamed", "far station", "far radar"],
)
def test_a_bad_upload_fails_with_its_cause_is_kept_and_holds_up_no_other(start, route, body, cause):
    service = start()
    job = service.post(route, content=body)
    assert (job["state"], job["attempts"]) == ("failed", 1)
    assert cause in job["error"]
    assert service.send_radar(6)["state"] == "succeeded"
    with service.backend.database.read() as connection:
        assert connection.execute(select(uploads)).all() == [(job["id"], body)]


def test_empty_bodies_and_forms_are_refused_at_once(start_sqlite):
    http = start_sqlite().http
    assert http.post(f"{D}/radar", content=b"").status_code == 422
    form = http.post(f"{D}/radar", files={"file": radar_file(6)})
    assert (form.status_code, "--data-binary" in form.json()["detail"]) == (415, True)


def test_an_upload_with_too_many_readings_is_refused(start_sqlite, monkeypatch):
    monkeypatch.setattr(unpacking, "MAX_READINGS", 10)
    assert "over 10 readings" in start_sqlite().send(rows(range(3)))["error"]


def test_stated_periods_that_differ_and_change_keep_the_rain(start_sqlite):
    service = start_sqlite()
    for minute, period_min, rain_mm in ((10, 10, 2), (22, 12, 3), (25, 3, 1), (30, 5, 0.5)):
        service.send(rows([minute], "a", rain_mm, period_min=period_min))
    total_mm = sum(frame["max_mm_h"] for frame in service.frames().values()) / 10
    assert total_mm == pytest.approx(6.5, abs=0.005)


def test_radar_in_another_projection_keeps_its_volume(start_sqlite):
    x, y = transformer("EPSG:4326", "EPSG:32648").transform(105.8, 27.2)
    utm = Grid(crs="EPSG:32648", x_first=x, y_first=y, dx=1000, dy=-1000, columns=200, rows=170)
    rates_mm_h = np.zeros(utm.shape)
    rates_mm_h[70:80, 80:95] = 20
    service = start_sqlite()
    service.send_radar(6, rates_mm_h, grid=utm)
    frame = service.frame_rates(6)
    cell_km2 = (0.05 * 111.2) ** 2 * np.cos(np.radians(frame.lat))
    assert float((frame * cell_km2).sum()) == pytest.approx(20 * 150, rel=0.01)


def test_a_changed_grid_starts_afresh_and_reads_the_uploads_that_still_wait(start):
    old = start()
    old.send_radar(6)
    waiting = old.post("radar", content=radar_file(12), work=False)
    new = start(grid=GRID.model_copy(update={"columns": 10}))
    new.work()
    assert new.get(waiting["links"]["self"])["state"] == "succeeded"
    assert new.issued() == [12]
    assert new.frame_rates(12).shape == (20, 10)
    new.post("radar", content=radar_file(18), work=False)
    back = start()
    back.work()
    assert back.issued() == [6, 18]


def test_a_rejected_amount_does_not_erase_the_stored_one(start_sqlite):
    service = start_sqlite()
    service.send(rows([1]))
    service.send(rows([1], "a", -999) + rows([1], "b", None) + rows([1], "c", 2))
    stored = [service.get(f"stations/{name}/readings")["readings"][0]["rain_mm"] for name in "abc"]
    assert stored == [0.1, None, 2]
