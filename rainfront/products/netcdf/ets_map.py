"""ETS maps as CF NetCDF."""

from collections.abc import Mapping
from pathlib import Path

import numpy as np

from rainfront.products.netcdf import cf, variables
from rainfront.verification import EtsMap


def write_ets_map(ets_map: EtsMap, path: Path, attributes: Mapping[str, str]) -> None:
    about = {"title": "Equitable threat score of hourly totals", **attributes}
    with cf.new_file(path, ets_map.grid, about) as file:
        file.createDimension("lead_hour", len(ets_map.leads_min))
        cf.add_coordinate(
            file,
            "lead_hour",
            ("lead_hour",),
            np.divide(ets_map.leads_min, 60),
            standard_name="forecast_period",
            units="hour",
        )
        variables.add_thresholds(file, ets_map.thresholds_mm)
        for name, meaning, values in (
            ("ets", "equitable threat score, missing where undefined", ets_map.ets()),
            ("events", "cases in which the observed total reached the threshold", ets_map.events()),
        ):
            axes = "lead_hour", "threshold"
            cf.add_field(file, name, axes, ets_map.grid, long_name=meaning, units="1")[:] = values
