"""`--model FOLDER` in the commands on files."""

import numpy as np
import pytest
import xarray as xr

from tests.model_folders import write_folder
from tests.rain_files import NOON, drifting_shower, radar_file
from tests.support import run_rainfront


@pytest.fixture(scope="module")
def home(tmp_path_factory):
    home = tmp_path_factory.mktemp("home")
    radar_file(home / "radar.nc", NOON + 300 * np.arange(16), drifting_shower(16))
    write_folder(home / "mine", cell_km=(0.5, 15))
    return home


def test_a_forecast_names_the_folder_and_its_weights(home):
    done = run_rainfront("forecast", "radar.nc", "--model", "mine", "--out", "f.nc", cwd=home)
    assert (done.returncode, done.stderr) == (0, "")
    file = xr.load_dataset(home / "f.nc")
    assert file.model == "mine"
    assert file.weights in (home / "mine" / "card.json").read_text()


def test_a_hindcast_says_once_how_often_it_fell_back_and_why(home):
    options = "--model", "mine", "--every", 5, "--out", "h.nc"
    done = run_rainfront("hindcast", "radar.nc", *options, cwd=home)
    assert done.returncode == 0
    (line,) = done.stderr.splitlines()
    assert "optical-flow made 8 of the forecasts" in line
    assert "frames are missing" in line
