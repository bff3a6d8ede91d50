import subprocess
import sys

import pytest

from app.cli import console
from tests.harness import radar_file

SLOW_TO_IMPORT = {"scipy.spatial", "scipy.sparse", "scipy.linalg", "scipy.special", "scipy.io"}
SLOW_TO_IMPORT |= {"shapely", "pandas", "xarray", "matplotlib", "sqlalchemy", "torch"}

RUN_AND_LIST_MODULES = """
import sys
from app.cli.main import cli
cli(standalone_mode=False)
print(*sys.modules)
"""


def test_a_radar_forecast_imports_only_what_it_needs(tmp_path):
    (tmp_path / "scan.nc").write_bytes(radar_file(6))
    command = [sys.executable, "-c", RUN_AND_LIST_MODULES, "forecast", "scan.nc", "--out", "f.nc"]
    modules = set(subprocess.check_output(command, cwd=tmp_path, text=True).split())
    assert "netCDF4" in modules
    assert not SLOW_TO_IMPORT & modules


@pytest.mark.parametrize(("quiet_s", "said"), [(0, "rainfront: Reading: 25%\n"), (3600, "")])
def test_only_long_work_shows_its_progress(monkeypatch, capsys, quiet_s, said):
    monkeypatch.setattr(console, "_QUIET_S", quiet_s)
    with console.progress("Reading") as show:
        show(0.25)
    assert capsys.readouterr().err == said
