import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from rainfront.archive.fitting import adjust_domain, fit_domain
from rainfront.archive.grid_fitting import fit_network, parse_resolution, with_resolution
from rainfront.archive.stream import open_archive
from rainfront.domain import make_domain
from rainfront.errors import InputError
from rainfront.gauges.gridding import Gridder
from rainfront.grid import Grid
from rainfront.observations import Station
from tests.rain_files import NOON, gauge_file, radar_file, steady_rows

UTM = Grid(crs="EPSG:32632", x_first=500_500, y_first=5_200_500, dx=1e3, dy=-1e3, columns=9, rows=8)


def fit(*paths, **options):
    with open_archive(paths, pytest.fail) as archive:
        return fit_domain(archive, **options)


def lattice(lat, lon, spacing_deg, count):
    places = [(lat + spacing_deg * i, lon + spacing_deg * j) for i, j in np.ndindex(count, count)]
    return tuple(Station(f"{y} {x}", y, (x + 180) % 360 - 180) for y, x in places)


@pytest.mark.parametrize(
    ("seconds", "step_min", "offset_s", "period_min"),
    [
        ([0, 300, 600, 3000], 5, 0, 5),
        ([120, 720, 1320], 10, 120, 10),
        ([17, 317, 617], 5, 17, 5),
        ([4, 289, 611, 903], 5, 0, 5),
        ([0, 420, 840, 1260], 10, 0, 7),
        ([0, 150, 300, 450], 5, 0, 3),
        ([200], 5, 200, 5),
    ],
)
def test_radar_gives_its_grid_and_rhythm(tmp_path, seconds, step_min, offset_s, period_min):
    domain = fit(radar_file(tmp_path / "r.nc", NOON + np.array(seconds), np.ones(len(seconds))))
    assert (domain.step_min, domain.offset_s) == (step_min, offset_s)
    assert domain.radar.period_min == period_min
    grid = domain.grid
    assert (grid.x_first, grid.y_first, grid.dx, grid.dy) == (500_000, 5_200_000, 1000, -1000)
    assert grid.shape == (4, 6)


@pytest.mark.parametrize(
    ("minutes", "step_min", "offset_s", "period_min"),
    [(range(1, 9), 6, 0, None), ([5, 10, 15, 45], 5, 0, 5), ([50, 110, 170], 60, 3000, 60)],
)
def test_gauges_give_their_period(tmp_path, minutes, step_min, offset_s, period_min):
    domain = fit(gauge_file(tmp_path / "g.csv", steady_rows(minutes, 0)))
    assert (domain.step_min, domain.offset_s) == (step_min, offset_s)
    assert domain.gauges.period_min == period_min


def test_a_period_is_not_shared_with_a_gauge_that_reports_at_a_multiple_of_it(tmp_path):
    rows = steady_rows(range(15, 181, 15), 0, "abc") + steady_rows([60, 120, 180], 0, "d")
    assert fit(gauge_file(tmp_path / "g.csv", rows)).gauges.period_min is None


def test_gauges_that_take_turns_still_report_every_ten_minutes(tmp_path):
    rows = steady_rows(range(0, 60, 10), 0, "abc") + steady_rows(range(1, 60, 10), 0, "d")
    assert fit(gauge_file(tmp_path / "g.csv", rows)).gauges.period_min == 10


@pytest.mark.parametrize(
    ("minutes", "cause"), [([0], "period_min column"), ([0, 1440], "1440 min")]
)
def test_gauges_of_an_unknown_or_too_long_period_are_refused(tmp_path, minutes, cause):
    with pytest.raises(InputError, match=rf"g\.csv: .*{cause}"):
        fit(gauge_file(tmp_path / "g.csv", steady_rows(minutes, 1)))


def test_radar_leads_where_there_are_gauges_too(tmp_path):
    radar = radar_file(tmp_path / "r.nc", [NOON, NOON + 600], [1, 1])
    domain = fit(gauge_file(tmp_path / "g.csv", steady_rows([1, 2], 0)), radar)
    assert (domain.grid.shape, domain.step_min, domain.gauges.period_min) == ((4, 6), 10, None)


@given(st.floats(-75, 70), st.floats(-180, 180), st.floats(0.001, 0.6), st.integers(1, 8))
def test_a_network_gets_a_modest_grid_that_it_fills(lat, lon, spacing_deg, count):
    stations = lattice(lat, lon, spacing_deg, count)
    grid, reach_km = fit_network(stations, pytest.fail)
    rows, columns, inside = grid.cells_at([s.lon for s in stations], [s.lat for s in stations])
    assert inside.all()
    assert min(grid.shape) >= 3
    assert max(grid.shape) <= 200
    field = Gridder(grid, stations, reach_km)(np.ones(len(stations)))
    assert np.isfinite(field[rows.min() : rows.max() + 1, columns.min() : columns.max() + 1]).all()


def test_a_network_across_the_antimeridian_stays_in_one_piece():
    grid, _ = fit_network(lattice(-17, 179.8, 0.05, 8), pytest.fail)
    assert grid.columns * grid.dx < 1


@pytest.mark.parametrize("count", [2, 6])
def test_a_far_outlier_is_named_and_changes_nothing(count):
    stations, notes = lattice(33, -112, 0.05, count), []
    with_outlier = fit_network((*stations, Station("null island", 0, 0)), notes.append)
    assert with_outlier == fit_network(stations, pytest.fail)
    assert "null island" in notes[0]


def test_kilometres_merge_whole_cells_of_a_projection():
    grid = with_resolution(UTM, parse_resolution("2km"))
    assert (grid.crs, grid.shape, grid.dy) == (UTM.crs, (4, 5), -2000)
    assert (grid.x_first, grid.y_first) == (501_000, 5_200_000)


def test_degrees_cover_a_projected_grid():
    grid = with_resolution(UTM, parse_resolution("0.05 DEG"))
    assert (grid.is_geographic, grid.dx, grid.dy) == (True, 0.05, 0.05)
    assert grid.cells_at(*UTM.lon_lat(*np.indices(UTM.shape)))[2].all()


def test_kilometres_give_square_cells_in_degrees():
    grid, _ = fit_network(lattice(60, 10, 0.1, 3), pytest.fail, resolution=parse_resolution("2km"))
    assert grid.cell_km == pytest.approx((2, 2), rel=0.01)


@pytest.mark.parametrize("text", ["", "2", "0km", "-1km", "nankm", "2 miles", "0.0000001km"])
def test_an_unusable_resolution_is_refused(text):
    with pytest.raises(InputError, match="resolution"):
        with_resolution(UTM, parse_resolution(text))


def test_another_step_keeps_the_period_of_a_domains_scans():
    domain = adjust_domain(make_domain("d", grid=UTM, step_min=5, cadence_min=5), step_min=12)
    assert (domain.step_min, domain.cadence_min, domain.radar.period_min) == (12, 12, 5)
