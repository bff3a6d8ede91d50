import pytest

from rainfront.readers.station_settings import StationSource
from rainfront.readers.stations import open_stations


@pytest.fixture
def opened(tmp_path):
    """Open text or bytes with a section that holds `settings`."""

    def opened(content, **settings):
        path = tmp_path / "upload"
        path.write_bytes(content.encode() if isinstance(content, str) else content)
        return open_stations(path, StationSource(**settings))

    return opened
