import numpy as np
import pytest
import shapely
from hypothesis import assume, given
from hypothesis import strategies as st
from pydantic import TypeAdapter

from rainfront.earth import EARTH
from rainfront.errors import InputError, TooLargeError
from rainfront.grid import Grid
from rainfront.watches.areas import MAX_VERTICES, Geometry, footprint, to_shape

GRID = Grid(x_first=106, y_first=27, dx=0.1, dy=-0.1, columns=9, rows=7)


def polygon(*rings):
    return to_shape(
        TypeAdapter(Geometry).validate_python({"type": "Polygon", "coordinates": rings})
    )


def as_field(found, grid=GRID):
    field = np.zeros(grid.shape)
    field[found.rows, found.columns] = found.weights
    return field


# Steps of a quarter cell put many vertices and edges exactly on the cells' borders.
corners = st.tuples(st.integers(-8, 42), st.integers(-8, 34)).map(
    lambda step: [105.95 + step[0] / 40, 26.35 + step[1] / 40]
)


@given(st.lists(corners, min_size=4, max_size=9))
def test_weights_are_those_of_clipping_the_area_to_each_cell(ring):
    assume(shapely.make_valid(shapely.Polygon(ring), method="structure").area > 1e-4)
    area = polygon(ring)
    x, y = np.meshgrid(GRID.x, GRID.y)
    shared = shapely.area(area & shapely.box(x - 0.05, y - 0.05, x + 0.05, y + 0.05))
    assume(shared.sum() > 1e-6)
    on_ground = shared * np.cos(np.radians(y))
    expected = on_ground / on_ground.sum() * shared.sum() / area.area
    np.testing.assert_allclose(as_field(footprint(GRID, area)), expected, atol=1e-5)


def test_a_hole_is_left_out():
    outer, hole = (
        shapely.box(106.05, 26.55, 106.35, 26.85),
        shapely.box(106.15, 26.65, 106.25, 26.75),
    )
    found = footprint(GRID, polygon(outer.exterior.coords[:], hole.exterior.coords[:]))
    assert len(found.weights) == 8
    assert as_field(found)[3, 2] == 0
    assert found.window == (slice(2, 5), slice(1, 4))


def test_an_area_in_a_projection_covers_as_many_cells_as_it_is_large():
    grid = Grid(
        crs="EPSG:3035", x_first=4.2e6, y_first=3e6, dx=1000, dy=1000, columns=300, rows=300
    )
    area = shapely.box(9, 50.5, 11, 52)
    found = footprint(grid, area)
    square_km = EARTH.geometry_area_perimeter(shapely.segmentize(area, 0.01))[0] / 1e6
    assert 1 / found.weights.max() == pytest.approx(square_km, rel=1e-4)
    assert found.inside_fraction == 1


def test_an_area_cut_at_the_antimeridian_is_whole_again():
    grid = Grid(x_first=179.25, y_first=-17, dx=0.5, dy=0.5, columns=4, rows=1)
    halves = shapely.box(179.5, -17.25, 180, -16.75) | shapely.box(-180, -17.25, -179.5, -16.75)
    np.testing.assert_allclose(as_field(footprint(grid, halves), grid), [[0, 0.5, 0.5, 0]])


def test_a_point_and_a_speck_have_the_cell_that_holds_them():
    for place in (shapely.Point(106.31, 26.79), shapely.Point(106.31, 26.79).buffer(1e-5)):
        assert as_field(footprint(GRID, place))[2, 3] == pytest.approx(1)


@pytest.mark.parametrize("place", [shapely.Point(26.7, 10), shapely.box(0, 0, 1, 1)])
def test_a_place_off_the_grid_is_refused(place):
    with pytest.raises(InputError, match="outside the domain"):
        footprint(GRID, place)


def test_areas_without_extent_or_past_the_limit_are_refused():
    with pytest.raises(InputError, match="no area"):
        polygon([[106, 27], [106.1, 27], [106.2, 27], [106, 27]])
    with pytest.raises(TooLargeError):
        polygon(shapely.Point(106, 27).buffer(1, quad_segs=MAX_VERTICES // 4).exterior.coords[:])
