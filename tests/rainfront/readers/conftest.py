import pytest

from rainfront.errors import InputError
from rainfront.readers.opening import open_source
from rainfront.readers.sources import GridSource


@pytest.fixture
def read(tmp_path):
    """Read all of a dataset, text, bytes or path: its source, and its scans or readings."""

    def read(content, **netcdf_options):
        path = tmp_path / "upload"
        if hasattr(content, "to_netcdf"):
            content.to_netcdf(path, engine="netcdf4", **netcdf_options)
        elif isinstance(content, str | bytes):
            path.write_bytes(content.encode() if isinstance(content, str) else content)
        else:
            path = content
        with open_source(path) as source:
            if isinstance(source, GridSource):
                return source, [source.read(index) for index in range(len(source.times))]
            return source, source.read(source.times[0] - 1, source.times[-1])

    return read


@pytest.fixture
def refusal(read, tmp_path):
    """The message with which the content is refused: one line that leaves the path out."""

    def refusal(content, kind=InputError, **netcdf_options):
        with pytest.raises(kind) as caught:
            read(content, **netcdf_options)
        message = str(caught.value)
        assert "\n" not in message and str(tmp_path) not in message
        return message

    return refusal
