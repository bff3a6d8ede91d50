import bz2
import gzip
import io
import tarfile
import tempfile
import tracemalloc
import zipfile

import numpy as np
import pytest

from rainfront.errors import TooLargeError
from rainfront.readers.compressed import unpacked
from tests.radar_files import odim_composite

ROWS = b"station,time,lat,lon,rain_mm\nA,2020-06-01T12:00Z,50,10,0.5\n"
CLUTTER = {"__MACOSX/._rain": b"x", "README.txt": b"x", "folder/": b""}


def zipped(content, others=CLUTTER, method=zipfile.ZIP_DEFLATED):
    with zipfile.ZipFile(packed := io.BytesIO(), "w", method) as archive:
        for name, member in {**others, "folder/rain": content}.items():
            archive.writestr(name, member)
    return packed.getvalue()


PACKERS = [gzip.compress, bz2.compress, zipped, lambda content: zipped(gzip.compress(content))]


@pytest.fixture(autouse=True)
def nothing_is_left_behind(tmp_path, monkeypatch):
    (folder := tmp_path / "temporary").mkdir()
    monkeypatch.setattr(tempfile, "tempdir", str(folder))
    yield
    assert not list(folder.iterdir())


@pytest.mark.parametrize("pack", PACKERS)
def test_packed_files_read_as_plain_ones(read, refusal, tmp_path, pack):
    assert read(pack(ROWS))[1].amount_mm.tolist() == [0.5]
    plain = odim_composite(tmp_path / "plain", np.full((3, 3), 144, np.uint8))
    packed = pack(plain.read_bytes())
    np.testing.assert_array_equal(read(packed)[1][0].rates_mm_h, read(plain)[1][0].rates_mm_h)
    assert "truncated" in refusal(packed[:-5])
    assert "empty" in refusal(pack(b""))


@pytest.mark.parametrize("pack", [gzip.compress, bz2.compress])
def test_a_bomb_is_refused_in_little_memory(refusal, pack):
    bomb = pack(bytes(2**20)) * 5000
    tracemalloc.start()
    try:
        assert "limit" in refusal(bomb, TooLargeError)
        assert tracemalloc.get_traced_memory()[1] < 100e6
    finally:
        tracemalloc.stop()


def test_a_zip_bomb_is_refused(refusal):
    assert "limit" in refusal(zipped(bytes(65 * 2**20)), TooLargeError)


def test_a_large_file_is_unpacked_whole_and_keeps_its_name(tmp_path):
    packed = gzip.compress(ROWS * 20_000) * 30
    (tmp_path / "packed").write_bytes(packed)
    with unpacked(tmp_path / "packed", packed, "rain.csv.gz", 2**26) as (path, name):
        assert (name, path.read_bytes() == ROWS * 600_000) == ("rain.csv", True)


def test_archives_that_are_not_one_data_file_name_the_cause(refusal):
    assert "2 data files" in refusal(zipped(ROWS, {"more.csv": ROWS}))
    assert "as CSV" in refusal(zipped(ROWS, {"[Content_Types].xml": b""}))
    assert "deflate" in refusal(zipped(ROWS, method=zipfile.ZIP_BZIP2))
    assert "times over" in refusal(gzip.compress(gzip.compress(gzip.compress(ROWS))))
    with tarfile.open(fileobj=(tar := io.BytesIO()), mode="w:gz") as archive:
        archive.addfile(tarfile.TarInfo("rain"))
    assert "tar archive" in refusal(tar.getvalue())
