import shapely
from shapely.geometry import shape

from rainfront.grid import Grid
from rainfront.products.basemap import basemap_features, grid_edge

LOW_COUNTRIES = Grid(
    crs="EPSG:28992", x_first=500, y_first=300_500, dx=1000, dy=1000, columns=280, rows=325
)
FIJI = Grid(x_first=176, y_first=-20, dx=0.1, dy=0.1, columns=60, rows=50)


def painted_at(features, lon, lat):
    """What the last area drawn over a place is."""
    areas = [each for each in features if each["properties"]["kind"] in ("land", "water")]
    over = [each for each in areas if shapely.contains_xy(shape(each["geometry"]), lon, lat)]
    return over[-1]["properties"]["kind"]


def test_land_sea_lakes_borders_and_towns_lie_where_an_atlas_has_them():
    features = basemap_features(LOW_COUNTRIES)
    utrecht, north_sea, lake_constance = (5.12, 52.09), (3.0, 53.5), (9.35, 47.62)
    assert painted_at(features, *utrecht) == "land"
    assert painted_at(features, *north_sea) == painted_at(features, *lake_constance) == "water"
    border = next(shape(f["geometry"]) for f in features if f["properties"]["kind"] == "border")
    assert border.distance(shapely.Point(6.021, 50.754)) < 0.03  # where three countries meet
    towns = [each["properties"]["name"] for each in features if "name" in each["properties"]]
    assert towns.index("Amsterdam") < towns.index("Utrecht") < towns.index("Delft")
    assert "Paris" not in towns


def test_both_sides_of_the_antimeridian_are_drawn():
    features = basemap_features(FIJI)
    assert painted_at(features, 178.0, -17.8) == "land"  # Viti Levu
    assert painted_at(features, -172.4, -13.6) == "land"  # Savai'i
    assert painted_at(features, -179.5, -20.5) == "water"
    assert {round(lon, 2) for lon, _ in grid_edge(FIJI)} >= {175.95, -178.05}


def test_the_edge_parts_the_places_that_have_a_cell_from_those_that_have_none():
    edge = shapely.Polygon(grid_edge(LOW_COUNTRIES))
    for inward_km, inside in ((0.2, True), (-0.2, False)):
        lon, lat = LOW_COUNTRIES.lon_lat([inward_km - 0.5, 100], [100, 279.5 - inward_km])
        assert shapely.contains_xy(edge, lon, lat).tolist() == [inside, inside]
