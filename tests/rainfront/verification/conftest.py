import numpy as np
import pytest

from rainfront.frames import Forecast, Frames
from rainfront.grid import Grid
from rainfront.verification import Truth

ISSUE_TIME = 1_700_000_400


@pytest.fixture(scope="session")
def case():
    """Makes a forecast and its truth from (lead, row, column) rates; cells are 1 km by default."""

    def make(said, seen, *, step_min=6, grid=None, gauges=None):
        leads, rows, columns = np.shape(seen)
        grid = grid or Grid(
            crs="+proj=aeqd +lat_0=47 +lon_0=8",
            x_first=0,
            y_first=0,
            dx=1000,
            dy=-1000,
            columns=columns,
            rows=rows,
        )
        times = ISSUE_TIME + 60 * step_min * np.arange(1, leads + 1)
        forecast, observed = (
            Frames(grid, step_min, times, np.asarray(rates, np.float32), "radar")
            for rates in (said, seen)
        )
        return Forecast(forecast, ISSUE_TIME, "test"), Truth(observed, gauges)

    return make
