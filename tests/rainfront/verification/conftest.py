import numpy as np
import pytest

from rainfront.chances import RATES_MM_H, TOTALS_MM, Chances
from rainfront.frames import Forecast, Frames
from rainfront.grid import Grid
from rainfront.verification import Truth

ISSUE_TIME = 1_700_000_400


@pytest.fixture(scope="session")
def case():
    """Makes a forecast and its truth from (lead, row, column) rates; cells are 1 km by default."""

    def make(said, seen, *, step_min=6, grid=None, gauges=None, chances=None):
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
        if chances is not None:  # of hourly totals, from the first threshold on
            totals = np.zeros((len(chances), len(TOTALS_MM), rows, columns), np.float32)
            totals[:, : np.shape(chances)[1]] = chances
            rates = np.full((leads, len(RATES_MM_H), rows, columns), 0.5, np.float32)
            chances = Chances(grid, totals, rates)
        return Forecast(forecast, ISSUE_TIME, "test", chances=chances), Truth(observed, gauges)

    return make
