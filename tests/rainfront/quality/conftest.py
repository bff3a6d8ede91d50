import pytest

from rainfront.observations import Station


@pytest.fixture
def row_of():
    """Makes gauges on a meridian, about `apart_km` apart."""

    def make(count, apart_km=3):
        return tuple(Station(f"s{i}", 26 + i * apart_km / 111.2, 106.0) for i in range(count))

    return make
