"""Live scores after a replay equal those of `rainfront evaluate` on the same files."""

import csv

import httpx
import pytest
import xarray as xr

from app.client import Feed
from rainfront.archive.stream import open_archive
from rainfront.config import load_domains
from tests.support import real_data

PHOENIX = "gauges/phoenix/test/phoenix_2013.nc"
GOTHENBURG = ["gauges/openmrg_gauges.nc", "gauges/openmrg_radar.nc"]
LABELS = ("model", "truth", "quantity", "lead_min", "threshold", "scale_km")


def by_label(rows):
    """Values as numbers, whether they come from JSON or CSV; -1 where there is none."""

    def number(value):
        return -1 if value in (None, "") else float(value)

    return {
        (*(row[name] for name in LABELS[:3]), *(number(row.get(name)) for name in LABELS[3:])): {
            name: number(value)
            for name, value in row.items()
            if name not in (*LABELS, "unit", "start", "end")
        }
        for row in rows
    }


@pytest.mark.parametrize(
    ("names", "model", "start", "end"),
    [
        ([PHOENIX], "optical-flow", "2013-09-09T15:01", "2013-09-09T18:00"),
        (GOTHENBURG[1:], "optical-flow", "2015-07-29T06:01", "2015-07-29T09:00"),
        (GOTHENBURG, "auto", "2015-07-29T06:00", "2015-07-29T09:00"),
    ],
    ids=["gauges", "radar", "merged"],
)
def test_live_scores_equal_offline_ones(
    rainfront, start_sqlite, monkeypatch, tmp_path, names, model, start, end
):
    paths = [tmp_path / f"{number}.nc" for number in range(len(names))]
    for name, path in zip(names, paths, strict=True):
        with xr.open_dataset(real_data(name)) as whole:
            whole.sel(time=slice(start, end)).drop_encoding().to_netcdf(path)
    config = tmp_path / "domains.toml"
    rainfront("init *.nc --replay --out domains.toml")
    config.write_text(config.read_text().replace('"auto"', f'"{model}"'))
    monkeypatch.setattr("rainfront.report.page.report_html", lambda *_: "")  # slow to draw
    rainfront("evaluate *.nc --config domains.toml --out offline")

    service = start_sqlite(**load_domains(config)["default"].model_dump(exclude={"name"}))
    monkeypatch.setattr(httpx, "Client", lambda **_: service.http)
    feed = Feed("", "test", None)
    with open_archive(paths, pytest.fail) as archive:
        for observed in archive.observations(None, None):
            feed.send(observed)
            service.work()
    service.wait(3)
    service.wait(200)

    for table in ("scores", "fss"):
        live = by_label(service.get("scores", table=table)["rows"])
        with (tmp_path / "offline" / f"{table}.csv").open() as file:
            offline = by_label(csv.DictReader(file))
        assert live.keys() == offline.keys()
        assert sum(row["events"] for row in live.values()) > 10_000
        for label, row in live.items():
            assert row == pytest.approx(offline[label], rel=1e-6, abs=1e-9), label
