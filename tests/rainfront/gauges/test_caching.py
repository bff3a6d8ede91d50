import weakref

from rainfront.gauges.gridding import gridder_for
from rainfront.grid import Grid
from rainfront.observations import Station

GRID = Grid(x_first=106, y_first=26, dx=0.1, dy=0.1, columns=3, rows=2)
STATIONS = tuple(Station(f"cached {n}", 26, 106 + n / 200) for n in range(40))


def test_a_new_gauge_frees_the_weights_of_the_network_without_it_and_no_others():
    networks = (STATIONS[:2], 25), (STATIONS[:2], 20), (STATIONS[1:3], 25)
    outgrown, *others = (weakref.ref(gridder_for(GRID, *each)) for each in networks)
    grown = gridder_for(GRID, STATIONS[:3], 25)
    assert outgrown() is None
    assert [each() for each in others] == [gridder_for(GRID, *each) for each in networks[1:]]
    assert gridder_for(GRID, STATIONS[:2], 25) is gridder_for(GRID, STATIONS[:2], 25)
    assert gridder_for(GRID, STATIONS[:3], 25) is grown


def test_the_networks_used_last_are_kept():
    made = [weakref.ref(gridder_for(GRID, (station,), 25)) for station in STATIONS]
    assert [each() is not None for each in made] == [False] * 8 + [True] * 32
