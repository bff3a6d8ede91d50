import pytest

from rainfront.readers.stations.opening import open_stations
from rainfront.readers.stations.section import StationSection


@pytest.fixture
def opened(tmp_path):
    """Open text or bytes with a section that holds `settings`."""

    def opened(content, **settings):
        path = tmp_path / "upload"
        path.write_bytes(content.encode() if isinstance(content, str) else content)
        return open_stations(path, StationSection(**settings))

    return opened
