import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.ndimage import gaussian_filter

from rainfront.chances import RATES_MM_H, TOTALS_MM, Chances, mesh_for
from rainfront.chances.neighbourhood import neighbourhood_chances
from rainfront.frames import Frames
from rainfront.grid import Grid
from rainfront.storage.packing import pack_chunks, unpack_chances


def grid_of(rows, columns, cell_km=1):
    size_m = 1000 * cell_km
    crs = "+proj=aeqd +lat_0=47 +lon_0=8"
    return Grid(crs=crs, x_first=0, y_first=0, dx=size_m, dy=-size_m, rows=rows, columns=columns)


def chances_of(rates_mm_h, step_min=15, cell_km=4, observed_by="radar"):
    rates_mm_h = np.array(rates_mm_h, np.float32)
    grid, times = grid_of(*rates_mm_h.shape[1:], cell_km), np.arange(len(rates_mm_h))
    return neighbourhood_chances(Frames(grid, step_min, times, rates_mm_h, observed_by))


def at_one_place(percents):
    totals = np.float32(sorted(percents, reverse=True)).reshape(1, -1, 1, 1) / 100
    return Chances(grid_of(1, 1), totals, np.zeros((0, len(RATES_MM_H), 1, 1)))


curves = st.lists(st.integers(0, 100), min_size=len(TOTALS_MM), max_size=len(TOTALS_MM))


@given(curves, st.lists(st.floats(0.01, 2000), max_size=8))
def test_any_threshold_has_a_probability_that_never_rises_and_meets_the_stored(percents, amounts):
    chances = at_one_place(percents)
    found = {mm: chances.of_total(mm).item() for mm in sorted({*amounts, *TOTALS_MM})}
    assert list(found.values()) == sorted(found.values(), reverse=True)
    assert [found[mm] for mm in TOTALS_MM] == chances.totals.ravel().tolist()
    assert chances.of_total(2000).item() == 0


@given(curves, st.integers(1, 99))
def test_the_total_reached_is_where_the_probability_falls_through_the_one_asked(percents, percent):
    chances, wanted = at_one_place(percents), np.float32(percent / 100)
    reached_mm = chances.total_reached(percent / 100).item()
    assert (reached_mm == 0) == (max(percents) < percent)
    if reached_mm:
        assert chances.of_total(0.9999 * reached_mm).item() >= wanted
        assert chances.of_total(1.0001 * reached_mm).item() <= wanted


def test_an_unknown_probability_reaches_an_unknown_total():
    assert np.isnan(at_one_place([np.nan] * 7).total_reached(0.5).item())


@pytest.mark.parametrize(
    ("cell_km", "shape"), [(0.5, (13, 9)), (1, (25, 18)), (3, (100, 71)), (14, (100, 71))]
)
def test_the_mesh_is_about_4_km_and_never_finer_than_the_grid(cell_km, shape):
    assert mesh_for(grid_of(100, 71, cell_km)).shape == shape


@pytest.mark.parametrize(("observed_by", "first_km"), [("radar", 1), ("gauges", 15)])
def test_the_neighbourhood_is_a_gaussian_mean_over_the_known_cells(observed_by, first_km):
    rain = np.random.default_rng(0).gamma(0.3, 20, (50, 60))
    rain[10:20, :25] = np.nan
    chances, known = chances_of([rain] * 8, observed_by=observed_by), np.isfinite(rain)

    def expected(threshold, middle_min):
        votes = np.nan_to_num(rain**3 / (rain**3 + threshold**3))
        sigma = (first_km + 20 * middle_min / 60) / 4
        total, share = (
            gaussian_filter(each, sigma, mode="constant") for each in (votes, known * 1.0)
        )
        return total / np.where(known, share, np.nan)

    np.testing.assert_allclose(chances.of_rate(5)[1], expected(5, 22.5), atol=0.015)
    np.testing.assert_allclose(chances.of_total(8)[1], expected(8, 90), atol=0.015)
    for fields in (chances.totals, chances.rates):
        assert not (np.diff(fields, axis=1) > 0).any()
        np.testing.assert_array_equal(fields, np.float32(fields.astype(float).round(2)))


def test_rain_beside_an_unknown_area_or_the_edge_is_as_certain_as_elsewhere():
    rain = np.full((8, 20, 20), 50.0)
    rain[..., :9] = np.nan
    certain = chances_of(rain).of_total(1)
    assert (certain[..., 9:] == 1).all()
    assert np.isnan(certain[..., :9]).all()


@pytest.mark.parametrize("elsewhere_mm_h", [0, 30])
def test_an_hour_that_is_dry_only_as_far_as_it_is_known_has_no_probability(elsewhere_mm_h):
    rain = np.zeros((4, 1, 3))
    rain[:, 0, 2] = elsewhere_mm_h
    rain[3, 0, 1:] = np.nan
    assert np.isnan(chances_of(rain).of_total(1)).ravel().tolist() == [0, 1, not elsewhere_mm_h]


def test_a_dry_forecast_under_an_hour_has_zeros_and_no_totals():
    chances = chances_of(np.zeros((3, 9, 9)), cell_km=1)
    assert (chances.totals.shape, chances.rates.shape) == ((0, 7, 3, 3), (3, 4, 3, 3))
    assert not chances.rates.any()


@given(st.data())
def test_any_window_of_a_stored_mesh_has_the_values_at_its_cells_centres(data):
    grid = grid_of(data.draw(st.integers(1, 270)), data.draw(st.integers(1, 135)))
    mesh = grid.remeshed(*(data.draw(st.integers(1, min(count, 70))) for count in grid.shape))
    fields = np.random.default_rng(0).random((2, 7, *mesh.shape), np.float32)
    fields[..., 0, 0] = np.nan
    made = Chances.tidied(mesh, fields[:1].copy(), fields[:, :4])
    starts = [data.draw(st.integers(0, count - 1)) for count in grid.shape]
    window = [
        slice(n, data.draw(st.integers(n + 1, c))) for n, c in zip(starts, grid.shape, strict=True)
    ]
    chunks = pack_chunks(np.zeros((2, *grid.shape)), made)
    read = unpack_chances([chunk.chances for chunk in chunks], grid, [1], *window)
    rows, columns = (
        (2 * np.arange(part.start, part.stop) + 1) * coarse // (2 * fine)
        for part, coarse, fine in zip(window, mesh.shape, grid.shape, strict=True)
    )
    for found, whole in ((read.totals, made.totals), (read.rates, made.rates[1:])):
        expected = whole[..., rows[:, None], columns]
        np.testing.assert_array_equal(read.spread(found, grid.crop(*window)), expected)
