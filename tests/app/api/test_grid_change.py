"""After a change of grid, every route answers as a service that never had the old one."""

import re

import numpy as np

from tests.harness import GRID, D, at, open_netcdf, radar_file, rows

# Of the same shape, so that nothing but care keeps the old cells from fitting the new grid.
OLD, MOVED = GRID, GRID.model_copy(update={"x_first": GRID.x_first - 0.2})
RHYTHM = {"step_min": 30, "horizon_min": 60, "settle_min": 0, "model": "persistence"}
IN_PATH = {"domain": "test", "nowcast": "latest", "time": at(30), "station": "a", "lead": 60}
IN_PATH |= {"z": 7, "x": 101, "y": 54}
IN_QUERY = {"lat": 26.3, "lon": 106.3, "lead": 60, "coords": "POINT(106.3 26.3)"}
# What differs between any two services.
OWN_IDS = re.compile(rb"[0-9a-f]{32}")


def feed(service, gauges_mm, radar_mm_h):
    """The radar's cells hold the same bytes on either grid."""
    grid = service.domain.grid
    for minute in (30, 60, 90):
        field = radar_mm_h * np.linspace(0, 1, grid.columns)
        service.post("radar", content=radar_file(minute, field, grid, 30), work=False)
        if gauges_mm:
            service.send(rows([minute], rain_mm=gauges_mm, period_min=30), work=False)
    service.work()
    service.wait(10)
    return service


def requests(service):
    """Every GET that concerns a domain's data, so that a new route is checked too."""
    paths = service.get("/openapi.json")["paths"]
    del paths["/v1/domains/{domain}/basemap.geojson"]  # slow, and reads nothing that is stored
    for path, methods in paths.items():
        names = set(re.findall(r"{(\w+)}", path))
        if "get" in methods and "domain" in names and names <= IN_PATH.keys():
            taken = {each["name"] for each in methods["get"]["parameters"] if each["in"] == "query"}
            yield path.format(**IN_PATH), {k: v for k, v in IN_QUERY.items() if k in taken}


def replies(service, asked):
    found = {}
    for path, query in asked:
        reply = service.http.get(path, params=query)
        assert reply.status_code < 500, path
        if reply.is_success and path.endswith(".nc"):
            found[path] = {k: v.values.tobytes() for k, v in open_netcdf(reply).variables.items()}
        else:
            found[path] = reply.status_code, OWN_IDS.sub(b"", reply.content)
    return found


def test_nothing_of_the_old_version_shows_and_all_of_it_comes_back(start_sqlite, tmp_path):
    url = f"sqlite:///{tmp_path}/shared.sqlite"
    old = feed(start_sqlite(database_url=url, grid=OLD, **RHYTHM), 9, 20)
    asked = list(requests(old))
    before, old_nowcast = replies(old, asked), old.get("nowcasts/latest")["links"]["grid"]
    assert old.get("scores")["rows"]
    assert sum(isinstance(each, dict) or each[0] == 200 for each in before.values()) > 15
    changed_at = old.wall.time

    new, fresh = (start_sqlite(database_url=each, grid=MOVED, **RHYTHM) for each in (url, None))
    assert replies(new, asked) == replies(fresh, asked)
    for service in (new, fresh):
        old.wall.time = changed_at
        feed(service, 1, 3)
    assert replies(new, asked) == replies(fresh, asked)
    assert "change of grid" in new.http.get(old_nowcast).json()["detail"]

    old.wall.time = changed_at
    assert replies(start_sqlite(database_url=url, grid=OLD, **RHYTHM), asked) == before


def test_a_cache_does_not_keep_the_old_grid_s_picture_of_the_same_bytes(start_sqlite, tmp_path):
    url, tile = f"sqlite:///{tmp_path}/shared.sqlite", f"{D}/frames/{at(30)}/tiles/7/101/54.png"
    old, new = (feed(start_sqlite(None, url, grid=each, **RHYTHM), 0, 20) for each in (OLD, MOVED))
    cached = old.http.get(tile)
    asked_again = new.http.get(tile, headers={"If-None-Match": cached.headers["ETag"]})
    assert asked_again.status_code == 200
    assert asked_again.content != cached.content


def test_an_upload_that_waits_during_the_change_is_read_onto_the_new_grid(start_sqlite, tmp_path):
    url, scan = f"sqlite:///{tmp_path}/shared.sqlite", radar_file(30, np.arange(30), OLD, 30)
    job = start_sqlite(None, url, grid=OLD, **RHYTHM).post("radar", content=scan, work=False)
    new = start_sqlite(None, url, grid=MOVED, **RHYTHM)
    new.work()
    assert new.get(job["links"]["self"])["state"] == "succeeded"
    np.testing.assert_allclose(new.frame_rates(30)[0], [np.nan] * 4 + [*range(26)], atol=0.01)
