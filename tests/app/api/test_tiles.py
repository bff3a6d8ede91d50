"""Tiles of nowcasts and frames, and their legends."""

import numpy as np
import pytest

from app.api import rain_maps
from rainfront.grid import Grid
from tests.harness import GRID, D, at, rows
from tests.tile_reading import colours_of, locate
from tests.wet_cell import on_awkward_grids, start_with_wet_cell

N = f"{D}/nowcasts/latest"
WET, DRY, UNKNOWN, GAPPY = (106.5, 26.5), (106.1, 26.1), (107.3, 26.8), (107.3, 26.1)


@pytest.fixture
def service(start_sqlite):
    """Frames at 6 and 12 min, and persistence of the second. GAPPY is unknown in the first."""
    service = start_sqlite(model="persistence")
    for minute, rate_mm_h in (6, 300), (12, 6):
        rates_mm_h = np.full(GRID.shape, float(rate_mm_h))
        rates_mm_h[:5, :5], rates_mm_h[12:, 22:] = 0, np.nan
        if minute == 6:
            rates_mm_h[:5, 22:] = np.nan
        service.send_radar(minute, rates_mm_h)
    return service


def get_tile(service, path, place=WET, zoom=12, headers=None, **params):
    zoom, x, y = locate(*place, zoom)[0]
    return service.http.get(f"{path}/{zoom}/{x}/{y}.png", params=params, headers=headers)


def look(service, path, place=WET, **params):
    """The colours along the top of a zoom-12 tile, which is two cells wide."""
    return set(colours_of(get_tile(service, path, place, **params))[:32].ravel().tolist())


def colour(service, value, layer="rate"):
    classes = service.get("/v1/legends")["layers"][layer]["classes"]
    (found,) = (each for each in classes if each["from"] <= value < (each["to"] or np.inf))
    return found["colour"]


def is_hatched_over(found, fill):
    return len(found) == 2 and fill in found


@on_awkward_grids
def test_one_wet_cell_is_where_the_point_query_has_it_at_any_zoom(start_sqlite, grid):
    service, lon, lat = start_with_wet_cell(start_sqlite, grid)
    assert service.get("nowcasts/latest/point", lat=lat, lon=lon)["series"][4]["rate_mm_h"] == 7
    for path in f"{N}/tiles/30", f"{D}/frames/{at(6)}/tiles":
        for zoom in 0, 3, 6, 8:
            found = colours_of(get_tile(service, path, (lon, lat), zoom)) == colour(service, 7)
            middle = np.argwhere(found).mean(axis=0)
            assert middle == pytest.approx(locate(lon, lat, zoom)[1], abs=1)
        assert look(service, path, (lon, lat), zoom=22) == {colour(service, 7)}


def test_rain_is_coloured_dry_is_clear_and_the_unknown_is_nowhere_clear(service):
    for path in f"{N}/tiles/30", f"{D}/frames/{at(12)}/tiles":
        assert look(service, path) == {colour(service, 6)}
        assert look(service, path, DRY) == {"clear"}
        assert look(service, path, UNKNOWN) == look(service, path, (0, 0)) == {"grey"}
        assert look(service, path, (0, 0), outside="clear") == {"clear"}
        assert look(service, path, UNKNOWN, outside="clear") == {"grey"}


def test_totals_add_forecast_steps_and_observed_ones(service):
    def total(path, **params):
        return look(service, path, layer="total", **params)

    assert total(f"{N}/tiles/120") == {colour(service, 12)}
    assert total(f"{N}/tiles/120", minutes=30) == {colour(service, 3)}
    assert total(f"{N}/tiles/6", minutes=12) == {colour(service, 0.6 + 0.6)}
    assert total(f"{N}/tiles/6", minutes=18) == {colour(service, 30 + 0.6 + 0.6)}
    assert total(f"{D}/frames/{at(12)}/tiles", minutes=12) == {colour(service, 30.6)}


def test_a_total_that_lacks_steps_is_hatched_over_what_is_known_and_never_dry(service):
    path, total = f"{D}/frames/{at(12)}/tiles", {"layer": "total"}
    assert is_hatched_over(look(service, path, GAPPY, minutes=12, **total), colour(service, 0.6))
    assert is_hatched_over(look(service, path, minutes=18, **total), colour(service, 30.6))
    assert look(service, path, DRY, minutes=12, **total) == {"clear"}
    assert look(service, path, DRY, minutes=18, **total) == {"grey"}


def test_overlapping_frames_are_not_added_twice(start_sqlite):
    service = start_sqlite(model="persistence", cadence_min=1)
    service.send(rows(range(1, 26), rain_mm=0.3))
    assert len(service.frames()) > 12
    path = f"{D}/frames/{at(20)}/tiles"
    assert look(service, path, (106.3, 26.3), layer="total", minutes=12) == {colour(service, 3.6)}


@pytest.mark.parametrize(
    ("layer", "reached", "missed"), [("rate-probability", 1, 15), ("total-probability", 0.5, 25)]
)
def test_probabilities_have_their_own_scale(service, layer, reached, missed):
    path = f"{N}/tiles/60"
    likely = {colour(service, chance, layer) for chance in (0.5, 0.7, 0.9)}
    assert look(service, path, layer=layer, threshold=reached) <= likely
    assert not look(service, path, layer=layer, threshold=missed) & {*likely, "grey"}
    assert look(service, path, UNKNOWN, layer=layer, threshold=reached) == {"grey"}


def test_latest_is_crossed_out_once_stale_and_no_304_hides_it(service):
    by_id = f"{D}/nowcasts/{service.get('nowcasts/latest')['id']}/tiles/30"
    fresh = get_tile(service, f"{N}/tiles/30")
    held = {"If-None-Match": fresh.headers["ETag"]}
    unchanged = get_tile(service, f"{N}/tiles/30", headers=held)
    assert (unchanged.status_code, unchanged.headers["Cache-Control"]) == (304, "no-cache")
    service.wait(60)
    stale = colours_of(get_tile(service, f"{N}/tiles/30", headers=held))
    assert is_hatched_over(set(stale.flat), colour(service, 6))
    assert look(service, f"{N}/tiles/30", DRY) == {"clear", "grey"}
    for _ in range(2):
        named = get_tile(service, by_id)
        assert named.content == fresh.content
        assert named.headers["Cache-Control"] == "private, max-age=3600"


@pytest.mark.parametrize(
    ("path", "params", "late_minute"),
    [
        (f"{D}/frames/{at(6)}/tiles", {}, 6),
        (f"{D}/frames/{at(12)}/tiles", {"layer": "total", "minutes": 12}, 6),
        (f"{D}/frames/{at(12)}/tiles", {"layer": "total", "minutes": 18}, 0),
        ("{nowcast}/tiles/6", {"layer": "total", "minutes": 18}, 6),
    ],
    ids=["revised", "revised in a total", "late in a total", "revised before a nowcast"],
)
def test_late_data_change_the_tile_and_its_etag(service, path, params, late_minute):
    path = path.format(nowcast=service.get("nowcasts/latest")["links"]["self"])
    before = get_tile(service, path, **params)
    assert before.headers["Cache-Control"] == "no-cache"
    held = {"If-None-Match": before.headers["ETag"]}
    assert get_tile(service, path, headers=held, **params).status_code == 304
    service.send_radar(late_minute, 20)
    after = get_tile(service, path, headers=held, **params)
    assert (colours_of(after) != colours_of(before)).any()


def test_a_settled_frame_may_be_kept_unless_a_step_is_missing(service):
    service.wait(90)
    path = f"{D}/frames/{at(12)}/tiles"
    assert "max-age" in get_tile(service, path).headers["Cache-Control"]
    assert get_tile(service, path, layer="total").headers["Cache-Control"] == "no-cache"


def test_a_close_view_of_a_large_grid_agrees_with_the_frame(start_sqlite):
    grid = Grid(x_first=106, y_first=26, dx=0.01, dy=0.01, columns=400, rows=300)
    service = start_sqlite(grid=grid, model="persistence", horizon_min=12)
    service.send_radar(6, np.random.default_rng(1).integers(0, 30, grid.shape), grid=grid)
    for place in (107.28, 27.28), (109.99, 28.99):
        frame = get_tile(service, f"{D}/frames/{at(6)}/tiles", place, 9, layer="total", minutes=6)
        forecast = get_tile(service, f"{N}/tiles/6", place, 9, layer="total")
        assert len(set(colours_of(frame).flat)) > 3
        assert forecast.content == frame.content


def test_a_bad_request_gets_a_problem_and_no_image(service, monkeypatch):
    monkeypatch.setattr(rain_maps, "MAX_SUMMED_CELLS", GRID.rows * GRID.columns)
    for path, status, cause in [
        (f"{N}/tiles/7/0/0/0.png", 422, "one every 6 min"),
        (f"{N}/tiles/6/2/4/0.png", 404, "from 0 to 3"),
        (f"{N}/tiles/6/25/0/0.png", 422, "24"),
        (f"{N}/tiles/6/0/0/0.png?layer=snow", 422, "total-probability"),
        (f"{N}/tiles/6/0/0/0.png?layer=rate-probability", 422, "threshold"),
        (f"{N}/tiles/6/0/0/0.png?threshold=1", 422, "only for them"),
        (f"{N}/tiles/6/0/0/0.png?layer=rate-probability&threshold=nan", 422, "threshold"),
        (f"{N}/tiles/6/0/0/0.png?layer=total-probability&threshold=1", 422, "whole hours"),
        (f"{N}/tiles/6/0/0/0.png?minutes=6", 422, "layer=total"),
        (f"{N}/tiles/6/0/0/0.png?layer=total&minutes=10", 422, "6 min"),
        (f"{N}/tiles/6/0/0/0.png?layer=total&minutes=18", 413, "the limit is 1"),
        (f"{D}/frames/{at(18)}/tiles/0/0/0.png?layer=total", 404, "no frame at"),
        (f"{D}/frames/0001-01-01/tiles/0/0/0.png?layer=total", 404, "no frame at"),
    ]:
        reply = service.http.get(path)
        assert (reply.status_code, cause in reply.json()["detail"]) == (status, True), reply.text
